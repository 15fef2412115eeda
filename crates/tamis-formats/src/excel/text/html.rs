//! The tables of an HTML page. Each is a sheet of text, in which `colspan` and `rowspan` merge.

use calamine::{DataRef, Dimensions};
use encoding_rs::Encoding;
use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use tamis_error::{Remedy, phrase};
use tamis_run::{Error, Result};

use super::{Grid, named_apart};
use crate::excel::cells::{MOST_COLUMNS, past_the_last_cell};
use crate::excel::choice::quoted;
use crate::excel::unreadable;

/// Browsers have this limit too.
const WIDEST_CELL: u32 = 1000;
const DEEPEST_TABLE: usize = 200;

fn tokens(html: &[u8]) -> impl Iterator<Item = Token> {
    let mut emitter = DefaultEmitter::<()>::default();
    // So that a tag in a script or a style is text.
    emitter.naively_switch_states(true);
    Tokenizer::new_with_emitter(html, emitter).flatten()
}

fn attribute<'a>(tag: &'a StartTag<()>, name: &str) -> Option<&'a str> {
    std::str::from_utf8(&tag.attributes.get(name.as_bytes())?.value.0).ok().map(str::trim)
}

pub(super) fn declared_encoding(head: &[u8]) -> Option<&'static Encoding> {
    tokens(head).find_map(|token| {
        let Token::StartTag(tag) = token else { return None };
        let label = match (&tag.name.0[..], attribute(&tag, "charset")) {
            (b"meta", Some(label)) => label.to_owned(),
            (b"meta", None) => {
                let content = attribute(&tag, "content")?.to_lowercase();
                content.split_once("charset=")?.1.trim_matches([' ', ';', '"', '\'']).to_owned()
            }
            _ => return None,
        };
        // A tag that can be read as ASCII is not in UTF-16, whatever it says.
        Encoding::for_label_no_replacement(label.as_bytes()).map(Encoding::output_encoding)
    })
}

struct Cell {
    text: String,
    columns: u32,
    /// 0 stands for all that follow.
    rows: u32,
}

/// Where the text of a table goes.
#[derive(Default, Clone, Copy, PartialEq)]
enum Within {
    #[default]
    Table,
    Caption,
    Row,
    Cell,
}

#[derive(Default)]
struct Table {
    /// Its place among the page's tables.
    number: usize,
    id: String,
    caption: String,
    rows: Vec<Vec<Cell>>,
    /// These are shown last, wherever they are written.
    foot: Vec<Vec<Cell>>,
    is_in_foot: bool,
    within: Within,
}

impl Table {
    fn section(&mut self) -> &mut Vec<Vec<Cell>> {
        if self.is_in_foot { &mut self.foot } else { &mut self.rows }
    }

    fn text(&mut self) -> Option<&mut String> {
        match self.within {
            Within::Caption => Some(&mut self.caption),
            Within::Cell => Some(&mut self.section().last_mut()?.last_mut()?.text),
            Within::Table | Within::Row => None,
        }
    }

    /// A stretch of white space is one space, as a browser shows it.
    fn add_text(&mut self, written: &str) {
        let Some(text) = self.text() else { return };
        for c in written.chars() {
            if !c.is_ascii_whitespace() {
                text.push(c);
            } else if !text.ends_with([' ', '\n']) {
                text.push(' ');
            }
        }
    }

    /// The edge of a paragraph ends a line only if there is one, and `<br>` always does.
    fn end_line(&mut self, is_break: bool) {
        let Some(text) = self.text() else { return };
        text.truncate(text.trim_end_matches(' ').len());
        if is_break || !text.ends_with('\n') {
            text.push('\n');
        }
    }

    fn start_row(&mut self) {
        self.section().push(Vec::new());
        self.within = Within::Row;
    }

    /// A tag of a cell or a row also ends the one before it.
    fn start(&mut self, tag: &StartTag<()>) {
        let span = |name| attribute(tag, name).and_then(|count| count.parse().ok()).unwrap_or(1u32);
        match &tag.name.0[..] {
            b"tr" => self.start_row(),
            b"td" | b"th" => {
                if !matches!(self.within, Within::Row | Within::Cell) {
                    self.start_row();
                }
                let (columns, rows) = (span("colspan").clamp(1, WIDEST_CELL), span("rowspan"));
                if let Some(row) = self.section().last_mut() {
                    row.push(Cell { text: String::new(), columns, rows });
                }
                self.within = Within::Cell;
            }
            b"caption" => self.within = Within::Caption,
            name @ (b"thead" | b"tbody" | b"tfoot") => {
                (self.within, self.is_in_foot) = (Within::Table, name == b"tfoot");
            }
            b"br" => self.end_line(true),
            name if is_paragraph(name) => self.end_line(false),
            _ => {}
        }
    }

    fn end(&mut self, name: &[u8]) {
        match name {
            b"td" | b"th" if self.within == Within::Cell => self.within = Within::Row,
            b"tr" | b"caption" => self.within = Within::Table,
            b"thead" | b"tbody" | b"tfoot" => {
                (self.within, self.is_in_foot) = (Within::Table, false);
            }
            b"br" => self.end_line(true),
            name if is_paragraph(name) => self.end_line(false),
            _ => {}
        }
    }

    fn into_grid(self) -> Result<Grid> {
        let name = match (self.caption.trim(), self.id.as_str()) {
            ("", "") => format!("Table{}", self.number + 1),
            ("", name) | (name, _) => name.to_owned(),
        };
        let (mut grid, height) = (Grid { name, ..Grid::default() }, self.rows.len() as u32);
        // For each column, the first row that no cell from above reaches into.
        let mut free_from = Vec::<u32>::new();
        for (row, cells) in (0..height).zip(self.rows) {
            let mut column = 0;
            for Cell { text, columns, rows } in cells {
                while free_from.get(column as usize).is_some_and(|free| *free > row) {
                    column += 1;
                }
                if column >= MOST_COLUMNS {
                    return Err(past_the_last_cell());
                }
                let below = if rows == 0 { height } else { row.saturating_add(rows).min(height) };
                let right = column + columns;
                if below > row + 1 {
                    free_from.resize(free_from.len().max(right as usize), 0);
                    free_from[column as usize..right as usize].fill(below);
                }
                if (below, right) != (row + 1, column + 1) {
                    grid.merges.push(Dimensions::new((row, column), (below - 1, right - 1)));
                }
                if !text.trim().is_empty() {
                    grid.cells.push(((row, column), DataRef::String(text.trim().to_owned())));
                }
                column = right;
            }
        }
        Ok(grid)
    }
}

fn is_paragraph(name: &[u8]) -> bool {
    matches!(name, b"p" | b"div" | b"li" | b"hr" | [b'h', b'1'..=b'6'])
}

/// The tables of a page, as its tags pass by.
#[derive(Default)]
struct Tables {
    /// From the outermost.
    open: Vec<Table>,
    closed: Vec<Table>,
    started: usize,
}

impl Tables {
    fn start(&mut self, tag: &StartTag<()>) -> Result<()> {
        // Only a cell holds a table, so anywhere else the one before lacks its end tag.
        if self.open.last().is_some_and(|outer| outer.within != Within::Cell) {
            self.end();
        }
        if self.open.len() == DEEPEST_TABLE {
            let message = format!("its tables are nested past the limit of {DEEPEST_TABLE}");
            return Err(unreadable(message).past_limit());
        }
        let id = attribute(tag, "id").unwrap_or_default().to_owned();
        self.open.push(Table { number: self.started, id, ..Table::default() });
        self.started += 1;
        Ok(())
    }

    /// A table of one row or one column inside a cell only lays out the text of that cell.
    fn end(&mut self) {
        let Some(mut table) = self.open.pop() else { return };
        table.rows.append(&mut table.foot);
        let is_layout = table.rows.len() < 2 || table.rows.iter().all(|row| row.len() < 2);
        match self.open.last_mut() {
            Some(outer) if is_layout => {
                for row in table.rows {
                    outer.end_line(false);
                    row.iter().for_each(|cell| outer.add_text(&format!("{} ", cell.text)));
                }
            }
            _ => self.closed.push(table),
        }
    }
}

pub(in crate::excel) struct Page {
    /// Those that hold something.
    pub(super) tables: Vec<Grid>,
}

impl Page {
    pub(super) fn read(html: &str) -> Result<Self> {
        let (mut tables, mut is_code, mut is_ended) = (Tables::default(), false, false);
        for token in tokens(html.as_bytes()) {
            match (token, tables.open.last_mut()) {
                (Token::StartTag(tag), _) if tag.name.0 == b"table" => tables.start(&tag)?,
                (Token::EndTag(tag), _) if tag.name.0 == b"table" => tables.end(),
                (Token::StartTag(tag), Some(table)) => {
                    is_code = matches!(&tag.name.0[..], b"script" | b"style");
                    table.start(&tag);
                }
                (Token::EndTag(tag), Some(table)) => {
                    (is_code, is_ended) = (false, matches!(&tag.name.0[..], b"body" | b"html"));
                    table.end(&tag.name.0);
                }
                (Token::String(text), Some(table)) if !is_code => {
                    table.add_text(&String::from_utf8_lossy(&text.value.0));
                }
                _ => {}
            }
        }
        if !is_ended && !tables.open.is_empty() {
            return Err(unreadable("the page ends inside a table").hint(
                "the file may have been cut off: export it again, or add </table> if it is whole",
            ));
        }
        while !tables.open.is_empty() {
            tables.end();
        }
        tables.closed.sort_by_key(|table| table.number);
        let mut tables: Vec<_> =
            tables.closed.into_iter().map(Table::into_grid).collect::<Result<_>>()?;
        if tables.iter().any(|table| !table.cells.is_empty()) {
            tables.retain(|table| !table.cells.is_empty());
        }
        if tables.is_empty() {
            return Err(unreadable("it is HTML or XML without a table")
                .hint("if it is XML of another kind, scan() reads it"));
        }
        Ok(Self { tables: named_apart(tables) })
    }

    /// The name of the one table that is more than lines of text, as titles and notes are. Excel
    /// shows all the tables on one sheet, so nobody expects that only the first is read.
    pub(in crate::excel) fn main_table(&self) -> Result<String> {
        const MOST_TITLES: usize = 5;
        let holds_data = |table: &&Grid| {
            let share_a_row = |pair: &[((u32, u32), DataRef)]| pair[0].0.0 == pair[1].0.0;
            table.cells.len() > MOST_TITLES || table.cells.windows(2).any(share_a_row)
        };
        let mut rivals: Vec<_> = self.tables.iter().filter(holds_data).collect();
        if rivals.is_empty() {
            rivals.extend(&self.tables);
        }
        if let [only] = rivals[..] {
            return Ok(only.name.clone());
        }
        let names = quoted(rivals.iter().take(20).map(|table| table.name.as_str()));
        Err(Error::parse(format!("it is a web page with {} tables", rivals.len())).hint(phrase![
            "pass ",
            Remedy::option("sheet"),
            format!(", one of {names}; "),
            Remedy::setting("sheet", "*"),
            " reads them all"
        ]))
    }
}

//! Delimited text, as people publish it.

mod cells;
mod delimiter;
mod detect;
mod escapes;
mod index;
mod parser;
mod record;
mod sample;
mod several;
mod sniff;
mod values;
mod writer;

use std::sync::Arc;

use tamis_error::{Phrase, Remedy, phrase};
use tamis_expr::convert::Marks;
use tamis_io::Document;
use tamis_run::{Error, Result, Run};
use tamis_scan::{
    ColumnSpec, Dialect, FieldColumn, Kind, Parser, Prepare, Several, Shape, Spans, Start,
    TextFormat, TextSource, Traits, Typing,
};

use crate::footer::{AboveFooter, Footer};
use crate::header::{GivenRows, Heading};
pub(crate) use cells::each_cell;
pub use delimiter::Delimiter;
pub use escapes::Escapes;
pub(crate) use record::Syntax;
use record::{NONE, is_line_end};
pub(crate) use several::other_kind;
pub use writer::{CsvSink, CsvWriter};

pub type CsvSource = TextSource<Csv>;

/// The quote, the escape and the comment's mark are one ASCII character each.
#[derive(Debug, Clone)]
pub struct Csv {
    /// With none, it is found among `,`, `;`, tab and `|`.
    pub delimiter: Option<Delimiter>,
    pub quote: Option<u8>,
    /// With none, it is a backslash for [`Escapes::C`].
    pub escape: Option<u8>,
    pub escapes: Escapes,
    /// Lines that start with it are skipped.
    pub comment: Option<u8>,
    /// As in pandas, a comment may also start within a line, outside quotes.
    pub has_inline_comments: bool,
    pub header: bool,
    /// The rows that make the header, counted from 0 after `skip_rows`. With none, it has one.
    pub header_rows: Vec<usize>,
    /// Replaces the header's names.
    pub names: Option<Vec<String>>,
    /// Rows above the header. With none, titles are found.
    pub skip_rows: Option<usize>,
    /// Rows at the end that are no data. With none, notes are found, and totals are asked about.
    pub skip_footer: Option<usize>,
    pub pad_short_rows: bool,
    /// Pads short rows, except a last one without a line end, where the file may have been cut.
    pub pads_ended_rows: bool,
    /// A row with too many fields is skipped, and is no bad record.
    pub skips_long_rows: bool,
    /// A row of nothing but delimiters is a row of nulls.
    pub keeps_empty_rows: bool,
    /// Spaces at the start of a field are not part of it, so a quote after them opens a value.
    pub skip_spaces: bool,
}

impl Default for Csv {
    fn default() -> Self {
        Self {
            delimiter: None,
            quote: Some(b'"'),
            escape: None,
            escapes: Escapes::Plain,
            comment: None,
            has_inline_comments: false,
            header: true,
            header_rows: Vec::new(),
            names: None,
            skip_rows: None,
            skip_footer: None,
            pad_short_rows: false,
            pads_ended_rows: false,
            skips_long_rows: false,
            keeps_empty_rows: false,
            skip_spaces: false,
        }
    }
}

impl Csv {
    fn syntax(&self, delimiter: Delimiter) -> Syntax {
        let escape = self.escape.or((self.escapes == Escapes::C).then_some(b'\\'));
        Syntax {
            delimiter,
            quote: self.quote.unwrap_or(NONE),
            escape: escape.filter(|escape| Some(*escape) != self.quote),
            escapes: self.escapes,
            comment: self.comment,
            inline_comment: self.comment.filter(|_| self.has_inline_comments),
            skips_spaces: self.skip_spaces,
        }
    }

    fn check(&self) -> Result<()> {
        let escape = self.syntax(NONE.into()).escape;
        let marks: Vec<_> = [self.quote, escape, self.comment].into_iter().flatten().collect();
        let is_usable = |(at, mark): (usize, &u8)| {
            (1..0x80).contains(mark) && !is_line_end(*mark) && !marks[..at].contains(mark)
        };
        if !marks.iter().enumerate().all(is_usable) {
            return Err(Error::plan(
                "quotechar, escapechar and comment must be different ASCII characters, and no line end",
            ));
        }
        if self.delimiter.as_ref().is_some_and(|delimiter| !delimiter.goes_with(&marks)) {
            return Err(Error::plan(phrase![
                Remedy::option("delimiter"),
                " must be some text without a line end, the quotechar, the escapechar or the comment's mark"
            ]));
        }
        let is_space = self.delimiter.as_ref().and_then(Delimiter::byte) == Some(b' ');
        if self.skip_spaces && (is_space || marks.contains(&b' ')) {
            let error = Error::plan(
                "with skipinitialspace, a space cannot be the delimiter or another mark",
            );
            let whitespace = Remedy::setting("delimiter", "whitespace");
            return Err(error.hint(phrase![whitespace, " splits at runs of spaces"]));
        }
        self.given_rows().check()
    }

    fn given_rows(&self) -> GivenRows<'_> {
        let header_rows = if self.header { &self.header_rows[..] } else { &[] };
        GivenRows { skip_rows: self.skip_rows, header_rows }
    }
}

impl TextFormat for Csv {
    fn name(&self) -> &'static str {
        "CSVSource"
    }

    fn file_kind(&self) -> tamis_io::FileKind {
        crate::file_kinds::CSV
    }

    fn columns(&self, root: &Shape, typing: &Typing) -> Vec<ColumnSpec> {
        root.columns(|field| typing.text(field, &field.key, Kind::TEXT))
    }

    fn for_several(&self, documents: &Several) -> Result<Option<Prepare>> {
        several::settle(self, documents).map(Some)
    }

    fn prepare(&self, document: &Document, _: &Run) -> Result<Arc<dyn Dialect>> {
        self.check()?;
        Ok(Arc::new(sniff::sniff(self, document)?))
    }
}

struct CsvDialect {
    syntax: Syntax,
    names: Vec<String>,
    /// The fewest fields that a row may have.
    required: usize,
    /// How many empty fields the rows have after the last column, as when each ends in a delimiter.
    trailing: usize,
    pads_ended_rows: bool,
    skips_long_rows: bool,
    keeps_empty_rows: bool,
    heading: Heading,
    footer: Footer,
    header_line: Option<u64>,
    marks: Marks,
    start: Start,
}

impl Dialect for CsvDialect {
    fn start(&self) -> Start {
        self.start.clone()
    }

    fn parser(self: Arc<Self>, spans: &mut Spans) -> Result<Box<dyn Parser>> {
        spans.declare_fields(&self.names).map_err(|failure| failure.error)?;
        let footer = self.footer.clone();
        Ok(Box::new(AboveFooter { rows: parser::CsvParser::new(self), footer }))
    }

    fn explain(&self) -> Vec<Phrase> {
        let delimiter = &self.syntax.delimiter;
        let header = self
            .header_line
            .map_or("no header".to_owned(), |line| format!("header on line {line}"));
        vec![format!("format: CSV, {delimiter}, {header}").into()]
    }

    fn traits(&self) -> Traits {
        Traits {
            fixed_columns: true,
            has_header: true,
            loose_names: true,
            nested_as_json: true,
            decimal_comma_likely: self.syntax.delimiter.byte() == Some(b';'),
            long_record_hint: Some(|| "look for a quote that is never closed".into()),
            ..Traits::default()
        }
    }

    fn read_fields(&self, column: &mut FieldColumn) {
        values::read(&self.syntax, column);
    }

    fn marks_nearby(&self) -> Marks {
        self.marks
    }
}

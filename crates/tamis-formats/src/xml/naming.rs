//! The styles of an XML document's paths, and the columns that they make.

use foldhash::{HashMap, HashSet};
use tamis_error::{Phrase, Remedy, phrase};
use tamis_scan::{ColumnSpec, Content, Kind, Pick, Reading, Repeats, Shape, Style, Typing};

use super::nil::HAS_NULL_TEXT;
use super::text::local_name;

/// Repeats make a list. Children make a struct, with the element's own text in `#text`.
pub(crate) const ELEMENT: Style = Style::new(Content::TextOrMembers, Repeats::List);
/// An element that is a list even if it never repeats.
pub(crate) const LIST: Style = Style::new(Content::TextOrMembers, Repeats::AlwaysList);
/// Its key starts with `@`, which the name keeps only where it would clash.
pub(crate) const ATTRIBUTE: Style = Style::TEXT.marked();
/// Repeats are further columns, with a suffix.
pub(crate) const NUMBERED: Style = Style::new(Content::Text, Repeats::Columns);
/// Like [`NUMBERED`], for a value from outside its owner. Its key starts with `^`, which the name
/// drops; a clash gives it a suffix.
pub(crate) const INHERITED: Style = NUMBERED.marked();
/// Like [`ELEMENT`], but named by the data, and marked as [`INHERITED`] is.
pub(crate) const KEYED: Style = ELEMENT.marked();
/// The pairs of a tag as one map.
pub(super) const MAP: Style = KEYED.of_maps();
/// A key that its map already has, which makes the map's values lists.
pub(super) const REPEATED_KEY: Kind = Kind::detail(7);

/// The tags of HTML, JATS, DocBook and the like that only say how text looks.
const FORMATTING: [&str; 20] = [
    "b",
    "big",
    "bold",
    "br",
    "em",
    "emphasis",
    "i",
    "inf",
    "italic",
    "sc",
    "small",
    "span",
    "strong",
    "sub",
    "subscript",
    "sup",
    "superscript",
    "tt",
    "u",
    "underline",
];

pub(super) const OWN_TEXT: &str = "#text";

pub(super) fn many_columns_hint() -> Phrase {
    phrase![
        "if its names are data, such as ids, make rows of what they name with ",
        Remedy::option("row_tag"),
        ", or name the tags of ",
        Remedy::option("keyed"),
        " in ",
        Remedy::option("maps")
    ]
}

pub(crate) fn columns(row: &Shape, typing: &Typing) -> Vec<ColumnSpec> {
    let has_text = row.facts.kinds.has(Kind::MIXED);
    let own_text = has_text.then(|| text(row, Kind::MIXED, typing));
    members(&row.children.iter().collect::<Vec<_>>(), own_text, typing)
}

/// The names of the elements below `shape`, at any depth.
pub(super) fn elements(shape: &Shape) -> Vec<&str> {
    let mut names = Vec::new();
    for child in &shape.children {
        if matches!(child.style, ELEMENT | LIST) {
            names.push(&*child.key);
        }
        names.extend(elements(child));
    }
    names
}

fn members(children: &[&Shape], own_text: Option<Reading>, typing: &Typing) -> Vec<ColumnSpec> {
    named(children, own_text, |child| ColumnSpec::new(child, reading(child, typing)))
}

/// The `column` of each child and of any text of their owner's, under names that do not clash.
pub(super) fn named(
    children: &[&Shape],
    own_text: Option<Reading>,
    column: impl Fn(&Shape) -> ColumnSpec,
) -> Vec<ColumnSpec> {
    let mut names = Names::reserved_for(children);
    let mut columns = Vec::new();
    for child in children {
        let key = &*child.key;
        let bare = if child.style.is_marked { &key[1..] } else { key };
        let name = match child.style {
            ATTRIBUTE => names.claim(bare, Some(key)),
            INHERITED | KEYED | MAP => names.claim(bare, None),
            _ => key.to_owned(),
        };
        let column = ColumnSpec { name, ..column(child) };
        if child.style.repeats != Repeats::Columns {
            columns.push(column);
            continue;
        }
        columns.push(ColumnSpec { pick: Pick::Nth(0), ..column.clone() });
        for nth in 1..child.facts.most {
            let name = names.claim(bare, None);
            columns.push(ColumnSpec { name, pick: Pick::Nth(nth), ..column.clone() });
        }
    }
    if let Some(reading) = own_text {
        let name = names.claim(OWN_TEXT, None);
        columns.push(ColumnSpec {
            name,
            key: "".into(),
            aliases: Vec::new(),
            pick: Pick::Own,
            reading,
        });
    }
    columns
}

pub(super) fn reading(shape: &Shape, typing: &Typing) -> Reading {
    let kinds = shape.facts.kinds;
    if shape.style.is_map {
        let has_repeats = shape.children.iter().any(|child| child.facts.kinds.has(REPEATED_KEY));
        let repeats = if has_repeats { Pick::All } else { Pick::Last };
        return Reading::map(shape, repeats, |value| reading(value, typing));
    }
    if kinds.has(Kind::ARRAY) {
        return Reading::items(shape, |item| reading(item, typing));
    }
    let is_mixed = kinds.has(Kind::MIXED);
    let is_prose = is_mixed && is_prose(shape);
    let is_always_text =
        is_prose || (is_mixed && (holds_one_value(shape) || mostly_formats(shape)));
    let read_as_text = match (is_always_text, is_mixed) {
        (true, _) => Kind::TEXT | Kind::OBJECT,
        (false, true) => Kind::TEXT | Kind::MIXED,
        (false, false) => Kind::TEXT,
    };
    let text = text(shape, read_as_text, typing);
    let is_member = |child: &&Shape| !is_prose || child.style == ATTRIBUTE;
    let children: Vec<_> = shape.children.iter().filter(is_member).collect();
    if !children.is_empty() {
        let has_text = is_mixed || kinds.has(Kind::NOT_BLANK | HAS_NULL_TEXT);
        Reading::Struct(members(&children, has_text.then_some(text), typing))
    } else if kinds.has(Kind::OBJECT) && !kinds.has(Kind::TEXT | Kind::MIXED) {
        Reading::Null { objects: true }
    } else {
        text
    }
}

fn text(shape: &Shape, kinds: Kind, typing: &Typing) -> Reading {
    typing.text(shape, shape.key.trim_start_matches('@'), kinds)
}

/// Whether the children of an element with mixed content only format its text. They are members
/// too if they elsewhere stand without text, where joining them would make one value of several.
fn is_prose(shape: &Shape) -> bool {
    (!shape.facts.kinds.has(Kind::UNMIXED) || holds_one_value(shape))
        && shape.children.iter().all(|child| child.style == ATTRIBUTE || only_formats(child))
}

/// Any other tag in text may mark a value of its own, and so does an attribute.
fn only_formats(tag: &Shape) -> bool {
    is_formatting(tag)
        && tag.children.iter().all(|child| child.style != ATTRIBUTE && only_formats(child))
}

fn is_formatting(tag: &Shape) -> bool {
    FORMATTING.contains(&local_name(&tag.key).to_lowercase().as_str())
}

/// Then an element without text of its own is a text too, as a title that is all in italics is.
fn mostly_formats(shape: &Shape) -> bool {
    let tags = || shape.children.iter().filter(|child| child.style != ATTRIBUTE);
    2 * tags().filter(|tag| is_formatting(tag)).count() > tags().count()
}

fn holds_one_value(shape: &Shape) -> bool {
    let mut elements = shape.children.iter().filter(|child| child.style != ATTRIBUTE);
    let is_single = |only: &Shape| only.facts.most <= 1 && holds_one_value(only);
    elements.next().is_none_or(is_single) && elements.next().is_none()
}

/// Hands out the names of one struct's members, each once.
struct Names {
    taken: HashSet<String>,
    /// The last suffix that was tried for each name.
    suffixes: HashMap<String, u32>,
}

impl Names {
    /// Elements keep their own names, so whatever is marked has to yield to them.
    fn reserved_for(children: &[&Shape]) -> Self {
        let unmarked = children.iter().filter(|child| !child.style.is_marked);
        let taken = unmarked.map(|child| child.key.to_string()).collect();
        Self { taken, suffixes: HashMap::default() }
    }

    /// The first that is free of `name`, `second_choice`, `name.1`, `name.2` and so on.
    fn claim(&mut self, name: &str, second_choice: Option<&str>) -> String {
        for choice in [name].into_iter().chain(second_choice) {
            if self.taken.insert(choice.to_owned()) {
                return choice.to_owned();
            }
        }
        let suffix = self.suffixes.entry(name.to_owned()).or_default();
        loop {
            *suffix += 1;
            let numbered = format!("{name}.{suffix}");
            if self.taken.insert(numbered.clone()) {
                return numbered;
            }
        }
    }
}

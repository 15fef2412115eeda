//! What the fuzzers check. Each function takes any bytes as a [`Case`], and panics on a fault.
//!
//! Excel has no fuzzer: calamine parses a workbook, and the scan reads only lines that Tamis wrote.

mod case;
mod json_oracle;
mod outcome;

use tamis_formats::crystal::{Crystal, Groups, Names, Values};
use tamis_formats::csv::{Csv, Delimiter};
use tamis_formats::json::Json;
use tamis_formats::xml::{Namespaces, Xml};

pub use case::Case;

pub fn csv(input: &[u8]) {
    let Some(case) = Case::new(input) else { return };
    case.compare_paths(Csv {
        delimiter: match (case.has('a'), case.has('m')) {
            (false, false) => None,
            (true, false) => Some(b','.into()),
            (false, true) => Some(Delimiter::WHITESPACE),
            (true, true) => Some("::".into()),
        },
        quote: if case.has('b') { None } else { Some(b'"') },
        escape: case.has('c').then_some(b'\\'),
        comment: case.has('d').then_some(b'#'),
        has_inline_comments: case.has('l'),
        header: !case.has('e'),
        skip_rows: case.has('f').then_some(0),
        skip_footer: case.has('g').then_some(usize::from(case.has('h'))),
        pad_short_rows: case.has('i'),
        keeps_empty_rows: case.has('j'),
        skip_spaces: case.has('k'),
        ..Csv::default()
    });
}

pub fn json(input: &[u8]) {
    let Some(case) = Case::new(input) else { return };
    let paths = [('a', "d.r"), ('c', "d.*"), ('d', "*.r"), ('b', ".")];
    let records = paths.iter().find(|(switch, _)| case.has(*switch)).map(|(_, path)| *path);
    case.compare_paths(Json {
        makes_fragments: false,
        records: records.map(str::to_owned),
        key_column: case.has('k').then(|| "key".to_owned()),
        parents: case.has('p').then(|| ("parent".to_owned(), "p".to_owned())).into_iter().collect(),
    });
    json_oracle::check(&case);
}

pub fn xml(input: &[u8]) {
    let Some(case) = Case::new(input) else { return };
    let mut format = Xml { html_entities: case.has('h'), strict: !case.has('g'), ..Xml::default() };
    if case.has('a') {
        format.row_tags.push("r".into());
    }
    if case.has('b') {
        format.row_tags.push("g/s".into());
        format.tag_column = Some("tag".into());
    }
    if case.has('c') {
        format.lists.push("l".into());
    }
    if case.has('d') {
        format.keyed.push(("p".into(), "k".into(), "v".into()));
    }
    if case.has('e') {
        format.parents.push(("group".into(), "g/n".into()));
    }
    if case.has('f') {
        format.namespaces = Namespaces::Strip;
    }
    case.compare_paths(format);
}

pub fn crystal(input: &[u8]) {
    let Some(case) = Case::new(input) else { return };
    let groups = if case.has('a') {
        Groups::Fields
    } else if case.has('b') {
        Groups::Named(vec!["g".into()])
    } else {
        Groups::None
    };
    case.compare_paths(Crystal {
        row_tag: if case.has('c') { "Group" } else { "Details" }.into(),
        names: if case.has('d') { Names::Field } else { Names::Name },
        values: if case.has('e') { Values::Formatted } else { Values::Raw },
        groups,
        subreport: case.has('f').then(|| "s".into()),
        ..Crystal::default()
    });
}

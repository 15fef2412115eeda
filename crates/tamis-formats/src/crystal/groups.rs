//! `groups=`: the values in the headers and footers around each row.

use std::sync::Arc;

use foldhash::HashMap;
use tamis_expr::PlanError;
use tamis_io::Document;
use tamis_run::{Result, Run};
use tamis_scan::read_blocks;

use super::vocabulary::{Report, taken_up};
use super::{Crystal, Groups};
use crate::xml::dialect::XmlDialect;
use crate::xml::inherited::{Enclosing, Inherited};
use crate::xml::prolog::Prolog;
use crate::xml::scopes::Scopes;

/// The mark of a field. The report's is 0, and a group's is its depth.
pub(super) const FIELD: u32 = 1 << 20;
/// How far `explain` looks for names to offer.
const OFFER_BYTES: u64 = 16 << 20;

/// Each value that `wanted` takes, by its group's depth, whether it is a text, and its name.
fn gather(
    options: &Crystal,
    document: &Document,
    prolog: &Prolog,
    run: &Run,
    until: u64,
    wanted: impl Fn(u32, bool, &str) -> bool,
) -> Result<Inherited> {
    let mut scopes = Scopes::<(Arc<str>, Box<str>)>::default();
    read_blocks(
        document,
        XmlDialect::new(document, prolog, Report::new(options, true)),
        run,
        |block| {
            scopes.extend(block.offset, block.spans, |node, index| {
                let entry = block.spans.entries(node)[index];
                (
                    Arc::clone(block.spans.key(node)),
                    prolog.entities.decoded(&block.text()[entry.range()], entry.kind).into(),
                )
            });
            scopes
                .dissolve(FIELD, |depth, (key, _)| wanted(depth, taken_up(key).0, taken_up(key).1));
            Ok(block.offset < until)
        },
    )?;

    // A name is a new column at each depth, and each time that one group repeats it.
    let (mut columns, mut inherited) = (HashMap::default(), Inherited::default());
    for (element, scope) in (0u32..).zip(scopes.all) {
        let parent = scope.parent.map(|parent| parent as u32);
        inherited.elements.push(Enclosing { start: scope.start, end: scope.end, parent });
        let mut repeats = HashMap::<String, usize>::default();
        for (key, text) in scope.values {
            let name = taken_up(&key).1;
            let nth = *repeats.entry(name.to_owned()).and_modify(|nth| *nth += 1).or_default();
            let column =
                *columns.entry((scope.number, name.to_owned(), nth)).or_insert_with(|| {
                    let mut choices = [name.to_owned()]
                        .into_iter()
                        .chain((1..).map(|suffix| format!("{name}.{suffix}")));
                    inherited
                        .names
                        .extend(choices.find(|choice| !inherited.names.contains(choice)));
                    inherited.names.len() - 1
                });
            inherited.add(element, column as u32, &text);
        }
    }
    Ok(inherited)
}

pub(super) fn find(
    options: &Crystal,
    document: &Document,
    prolog: &Prolog,
    run: &Run,
) -> Result<Inherited> {
    let names = match &options.groups {
        Groups::None => return Ok(Inherited::default()),
        Groups::Fields => {
            return gather(options, document, prolog, run, u64::MAX, |depth, is_text, _| {
                depth > 0 && !is_text
            });
        }
        Groups::Named(names) => names,
    };
    let inherited = gather(options, document, prolog, run, u64::MAX, |_, _, name| {
        names.iter().any(|wanted| wanted == name)
    })?;
    match names.iter().find(|name| !inherited.names.contains(name)) {
        Some(name) => Err(PlanError::unknown(
            "group value",
            name,
            on_offer(options, document, prolog).iter().map(String::as_str),
        )
        .into()),
        None => Ok(inherited),
    }
}

pub(super) fn on_offer(options: &Crystal, document: &Document, prolog: &Prolog) -> Vec<String> {
    let seen = std::cell::RefCell::new(Vec::<String>::new());
    _ = gather(options, document, prolog, &Run::default(), OFFER_BYTES, |_, _, name| {
        let mut seen = seen.borrow_mut();
        if seen.iter().all(|other| other != name) {
            seen.push(name.to_owned());
        }
        false
    });
    seen.into_inner()
}

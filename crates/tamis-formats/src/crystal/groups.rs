//! `groups=`: the values in the headers and footers around each row.

use std::ops::ControlFlow;
use std::sync::Arc;

use foldhash::HashMap;
use tamis_expr::PlanError;
use tamis_io::Document;
use tamis_run::{Result, Run};
use tamis_scan::{Block, ElementMark, Spans};

use super::vocabulary::{Report, taken_up};
use super::{Crystal, Groups};
use crate::inherited::{Enclosing, Inherited};
use crate::xml::outline::{Outliner, Summary, outline};
use crate::xml::prolog::Prolog;
use crate::xml::scopes::{ScopeEvent, ScopeEvents, Scopes, visit_marks};
use crate::xml::text::Entities;

/// The mark of a field. The report's is 0, and a group's is its depth.
pub(super) const FIELD: u32 = 1 << 20;
/// How far `explain` looks for names to offer.
const OFFER_BYTES: u64 = 16 << 20;

impl Outliner for Report {
    /// A value's key is one for [`taken_up`].
    type Found = ScopeEvents<Arc<str>>;

    fn add_block(
        &self,
        found: &mut Self::Found,
        block: &Block,
        entities: &Entities,
        spans: &Spans,
    ) -> ControlFlow<ElementMark> {
        visit_marks(spans, |mark, values| {
            if mark.number != FIELD {
                found.add_mark(mark, block.offset);
            }
            for value in values {
                let text = entities.text_of(value.entry, block.text(), spans);
                found.add_value(Arc::clone(spans.key(value.node)), &text);
            }
        });
        ControlFlow::Continue(())
    }
}

/// Each value that `wanted` takes, by its group's depth, whether it is a text, and its name.
fn gather(
    summaries: impl Iterator<Item = Result<Summary<Report>>>,
    mut wanted: impl FnMut(u32, bool, &str) -> bool,
) -> Result<Inherited> {
    let mut scopes = Scopes::<(Arc<str>, Box<str>)>::default();
    for summary in summaries {
        let found = summary?.found;
        for event in found.events {
            match event {
                ScopeEvent::Start { number: depth, offset } => scopes.start(depth, offset),
                ScopeEvent::End { offset, .. } => scopes.end(offset),
                ScopeEvent::Value { key, text } => {
                    let (is_text, name) = taken_up(&key);
                    if let Some(group) = scopes.innermost_open()
                        && wanted(group.number, is_text, name)
                    {
                        group.values.push((key, found.text[text].into()));
                    }
                }
            }
        }
    }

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
    let summaries = || outline(document, prolog, Report::new(options, true), run);
    let names = match &options.groups {
        Groups::None => return Ok(Inherited::default()),
        Groups::Fields => return gather(summaries(), |depth, is_text, _| depth > 0 && !is_text),
        Groups::Named(names) => names,
    };
    let inherited = gather(summaries(), |_, _, name| names.iter().any(|wanted| wanted == name))?;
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
    let summaries = outline(document, prolog, Report::new(options, true), &Run::default());
    let mut seen = Vec::<String>::new();
    _ = gather(summaries.on_this_thread().up_to(OFFER_BYTES), |_, _, name| {
        if seen.iter().all(|other| other != name) {
            seen.push(name.to_owned());
        }
        false
    });
    seen
}

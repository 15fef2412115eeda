//! Several documents as one input. They share their rows, and an option that fits one fits all.

use std::sync::Arc;

use tamis_io::Document;
use tamis_run::{Error, Result, Run};
use tamis_scan::{Dialect, Prepare, Several};

use super::Xml;
use super::detection::Rows;
use super::dialect::XmlDialect;
use super::general::General;
use super::inherited::InheritedColumns;
use super::parents::Parents;
use super::prolog::Prolog;
use super::text::Rules;

/// What is the same for every document.
struct Settled {
    rules: Rules,
    general: General,
    parents: Option<Parents>,
}

impl Settled {
    fn prepare(&self, document: &Document, run: &Run) -> Result<Arc<dyn Dialect>> {
        let prolog = Prolog::read(document, self.rules, run)?;
        let mut columns = InheritedColumns::default();
        if let Some(parents) = &self.parents {
            columns.inherited = Arc::new(parents.find(document, &prolog, run)?.inherited);
        }
        Ok(XmlDialect::new(document, &prolog, self.general.for_document(columns, &prolog)))
    }
}

/// None if no document can be read, so that each fails by itself.
pub(super) fn settle(options: &Xml, all: &Several) -> Result<Option<Prepare>> {
    let Some((_, prolog)) = readable(options, all).next() else { return Ok(None) };
    if options.row_tags.is_empty() {
        return Ok(None);
    }
    let rows = Rows::named(&options.row_tags);
    let parents =
        (!options.parents.is_empty()).then(|| Parents::new(&rows.patterns, &options.parents));
    if let Some(parents) = &parents {
        check_parents(options, parents, all)?;
    }
    let general = General::new(options, rows, InheritedColumns::default(), &prolog);
    let settled = Settled { rules: options.rules(), general, parents };
    Ok(Some(Arc::new(move |document, run| settled.prepare(document, run))))
}

fn readable(options: &Xml, all: &Several) -> impl Iterator<Item = (Document, Prolog)> {
    all.documents().filter_map(|document| {
        let prolog = Prolog::read(&document, options.rules(), all.run()).ok()?;
        Some((document, prolog))
    })
}

/// Refuses a path of `parents=` that no document has. The first one usually has them all.
fn check_parents(options: &Xml, parents: &Parents, all: &Several) -> Result<()> {
    let (mut is_found, mut around_rows) = (vec![false; options.parents.len()], None);
    for (document, prolog) in readable(options, all) {
        let Ok(found) = parents.find(&document, &prolog, all.run()) else { continue };
        is_found.iter_mut().zip(found.is_found).for_each(|(any, own)| *any |= own);
        around_rows = around_rows.or(found.around_rows);
        if !is_found.contains(&false) {
            break;
        }
    }
    all.run().check()?;
    parents.check_found(&is_found, around_rows.as_deref())
}

fn root_name(document: &Document, run: &Run) -> Option<String> {
    let prolog = Prolog::read(document, Rules { html_entities: true, strict: false }, run).ok()?;
    Some(prolog.root.to_string())
}

/// Refuses a document without rows that is a web page, as a failed download leaves, or that has
/// another root than most while there are rejects to tell of it.
pub(super) fn check_root(document: &Document, all: &Several) -> Result<()> {
    let Some(own) = root_name(document, all.run()) else { return Ok(()) };
    let is_page = own.eq_ignore_ascii_case("html");
    if !is_page && !all.run().is_rejecting() {
        return Ok(());
    }
    let usual = all.usual_kind(|document| root_name(document, all.run()));
    let message = match usual {
        Some(usual) if usual == own => return Ok(()),
        Some(usual) => {
            format!("the file has no rows, and its root is <{own}> where others have <{usual}>")
        }
        None if is_page => "the file has no rows, and is a web page".to_owned(),
        None => return Ok(()),
    };
    Err(Error::parse(message))
}

//! Several documents as one input. They share their rows, and an option that fits one fits all.

use std::sync::Arc;

use foldhash::HashSet;
use tamis_error::{Remedy, phrase};
use tamis_io::Document;
use tamis_run::{Error, Result, Run};
use tamis_scan::{Dialect, Prepare, Several};

use super::Xml;
use super::detection::Rows;
use super::dialect::XmlDialect;
use super::findings::{Findings, Watch};
use super::general::General;
use super::largest::Largest;
use super::parents::Parents;
use super::prolog::Prolog;
use super::text::{Rules, name_at};
use super::vocabulary::Vocabulary;
use crate::inherited::InheritedColumns;

/// What is the same for every document.
struct Settled {
    rules: Rules,
    general: General,
    parents: Option<Parents>,
    /// The roots of the documents that hold something else than the rows that were detected.
    foreign_roots: HashSet<String>,
    /// Where each document is a row, the root that they all have to have.
    only_root: Option<String>,
    usual: Option<Usual>,
}

/// The first document's dialect, which serves every document that starts as it does.
struct Usual {
    /// Where the text starts, and the text up to the byte after the name of the root.
    start: (u64, Vec<u8>),
    dialect: Arc<dyn Dialect>,
}

impl Usual {
    fn of(document: &Document, prolog: &Prolog, dialect: Arc<dyn Dialect>) -> Option<Self> {
        let root = (prolog.start.offset - document.start()) as usize;
        let mut head = document.head(root + 256).ok()?;
        head.truncate(root + name_at(&head, root + 1).ok()?.len() + "<>".len());
        prolog.is_plain().then(|| Self { start: (document.start(), head), dialect })
    }

    fn fits(&self, document: &Document) -> bool {
        let (offset, text) = &self.start;
        document.start() == *offset && document.peek(text.len()).is_ok_and(|head| *head == **text)
    }
}

impl Settled {
    fn prepare(&self, document: &Document, run: &Run) -> Result<Arc<dyn Dialect>> {
        if let Some(usual) = self.usual.as_ref().filter(|usual| usual.fits(document)) {
            return Ok(Arc::clone(&usual.dialect));
        }
        let prolog = Prolog::read(document, self.rules, run)?;
        let is_other = self.only_root.as_ref().is_some_and(|root| **root != *prolog.root);
        if is_other || self.foreign_roots.contains(&*prolog.root) {
            let message = format!(
                "the file has the root <{}>, and not the rows that others have",
                prolog.root
            );
            let (rejects, row_tag) = (Remedy::option("rejects"), Remedy::option("row_tag"));
            let set_aside = phrase![", or set the file aside with ", rejects];
            let hint = phrase!["name the rows with ", row_tag, set_aside];
            return Err(Error::parse(message).hint(hint));
        }
        let mut columns = InheritedColumns::default();
        if let Some(parents) = &self.parents {
            columns.inherited = Arc::new(parents.find(document, &prolog, run)?.inherited);
        }
        Ok(XmlDialect::new(document, &prolog, self.general.for_document(columns, &prolog)))
    }
}

/// None if no document can be read or holds anything, so that each is judged by itself.
pub(super) fn settle(options: &Xml, all: &Several) -> Result<Option<Prepare>> {
    let watch = Watch::of_several(options, all)?;
    let findings = match (&watch, &options.row_tags[..]) {
        (Some(watch), _) => Some(watch.guess.findings.clone()),
        _ if options.document_rows.is_some() => {
            let usual = all.usual_kind(|document| root_name(document, all.run())).map(Arc::from);
            let roots = || readable(options, all).map(|(_, prolog)| Arc::clone(&prolog.root));
            let first =
                || roots().find(|root| !root.eq_ignore_ascii_case("html")).or(roots().next());
            usual
                .or_else(first)
                .map(|root| Findings { rows: Rows::roots(&root), ..Findings::default() })
        }
        (None, []) => Findings::among(&Largest::of(all, options.rules())?)?,
        (None, tags) => {
            let rows = readable(options, all).next().map(|(first, _)| Rows::named(tags, &first));
            rows.transpose()?.map(|rows| Findings { rows, ..Findings::default() })
        }
    };
    findings.map_or(Ok(None), |findings| prepare_with(options, &findings, watch, all))
}

pub(super) fn prepare_with(
    options: &Xml,
    findings: &Findings,
    watch: Option<Watch>,
    all: &Several,
) -> Result<Option<Prepare>> {
    let Some((first, prolog)) = readable(options, all).next() else { return Ok(None) };
    findings.rows.check_for_ledger(all.run())?;
    let new_parents = || Parents::new(&findings.rows.patterns, &options.parents, &first);
    let parents = (!options.parents.is_empty()).then(new_parents).transpose()?;
    if let Some(parents) = &parents {
        check_parents(options, parents, all)?;
    }
    let general = General::new(options, findings, watch, &first, &prolog)?;
    let foreign_roots = findings.foreign_roots.clone();
    let rules = options.rules();
    let only_root = options.document_rows.and_then(|_| general.record_name());
    let mut settled = Settled { rules, general, parents, foreign_roots, only_root, usual: None };
    if settled.parents.is_none()
        && let Ok(dialect) = settled.prepare(&first, all.run())
    {
        settled.usual = Usual::of(&first, &prolog, dialect);
    }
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

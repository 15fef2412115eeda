//! Several documents as one input. An option that fits one of them fits all.

use std::sync::Arc;

use tamis_error::{Remedy, phrase};
use tamis_io::Document;
use tamis_run::{Error, Result};
use tamis_scan::{Prepare, Several};

use super::Json;
use super::added::Added;
use super::arrangement::Arrangement;
use super::path::Path;
use super::surroundings::Surroundings;
use super::tokens::{Token, Tokens, unquoted};

/// Refuses the options that are wrong for the input as a whole, so that no file is blamed for them.
pub(super) fn settle(options: &Json, all: &Several) -> Result<Prepare> {
    let records = Arrangement::path(options.records.as_deref());
    options.check_added(records.as_ref())?;
    match &records {
        Some(records) => check_parents(options, records, all)?,
        None if options.records.is_none() && all.run().is_rejecting() => check_not_wrappers(all)?,
        None => {}
    }
    let options = options.clone();
    Ok(Arc::new(move |document, run| Ok(Arc::new(options.dialect(document, true, run)?))))
}

/// Refuses a path of `parents=` that no document has. The first one usually has them all.
fn check_parents(options: &Json, records: &Path, all: &Several) -> Result<()> {
    let (mut lacking, mut first_with_rows) = (None::<Vec<usize>>, None);
    for document in all.documents() {
        let Ok(added) = Added::find(options, &document, records, all.run()) else { continue };
        let lacking = lacking.get_or_insert_with(|| added.lacking.clone());
        lacking.retain(|column| added.lacking.contains(column));
        if lacking.is_empty() {
            return Ok(());
        }
        if added.has_rows {
            first_with_rows.get_or_insert((document, added));
        }
    }
    all.run().check()?;
    match lacking.zip(first_with_rows) {
        Some((lacking, (document, added))) => Err(added
            .nothing_at(lacking[0], &document, records, all.run())
            .in_file(document.name())),
        None => Ok(()),
    }
}

/// Asks for `records=` if most documents need it, each of which would otherwise be a reject.
fn check_not_wrappers(all: &Several) -> Result<()> {
    let question = |document: &Document| {
        let error = Arrangement::detect(document, None, false).err()?;
        let remedies = error.hint.as_ref()?.remedies();
        let asks = remedies.iter().any(|remedy| remedy.option == "records");
        asks.then(|| error.clone().in_file(document.name()))
    };
    match all.usual_kind(|document| Some(question(document).is_some().to_string())) {
        Some("true") => {
            all.documents().find_map(|document| question(&document)).map_or(Ok(()), Err)
        }
        _ => Ok(()),
    }
}

fn first_key(document: &Document) -> Option<String> {
    let head = document.head(1024).ok()?;
    Tokens::new(&head).find_map(|(_, token)| match token {
        Token::Key(key) => Some(unquoted(key).into_owned()),
        _ => None,
    })
}

/// Refuses a document that lacks the records' path and starts unlike most, as an API's answer to a
/// failed request does, while there are rejects to tell of it.
pub(super) fn check_kind(document: &Document, records: &Path, all: &Several) -> Result<()> {
    if !all.run().is_rejecting() {
        return Ok(());
    }
    let Some((own, usual)) = first_key(document).zip(all.usual_kind(first_key)) else {
        return Ok(());
    };
    if own == usual || !Surroundings::find(document, records, &[], all.run())?.lacks_path() {
        return Ok(());
    }
    Err(Error::parse(phrase![
        "the file has nothing at ",
        Remedy::setting("records", records.written.as_str()),
        format!(", and its first key is {own:?} where others have {usual:?}")
    ]))
}

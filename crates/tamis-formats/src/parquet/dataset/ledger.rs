//! A dataset's ledger: under `_tamis/ledger`, a JSON file for each run that has loaded files.

use std::time::SystemTime;

use chrono::{DateTime, SecondsFormat, Utc};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use tamis_io::{Folder, Transaction};
use tamis_run::{Error, LoadedFile, Result, Run};

const LEDGER: &str = "_tamis/ledger/";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Page {
    version: u32,
    /// The root, if the folder holds related tables.
    table: Option<String>,
    loaded_at: String,
    files: Vec<LoadedFile>,
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

/// The path and the entries of each page of that table.
pub(super) fn read(
    folder: &dyn Folder,
    table: Option<&str>,
    run: &Run,
) -> Result<Vec<(String, Vec<LoadedFile>)>> {
    let mut pages = Vec::new();
    for path in folder.list(LEDGER)?.into_iter().filter(|path| path.ends_with(".json")) {
        run.check()?;
        let failed =
            |why: String| Error::sink(format!("cannot read {path}: {why}")).in_file(folder.name());
        let text = folder.file(&path).read()?.ok_or_else(Error::changed)?;
        let Versioned { version } =
            serde_json::from_slice(&text).map_err(|e| failed(e.to_string()))?;
        if version != VERSION {
            return Err(
                failed(format!("its version is {version}")).hint("use a later version of Tamis")
            );
        }
        let page: Page = serde_json::from_slice(&text).map_err(|e| failed(e.to_string()))?;
        if page.table.as_deref() == table {
            pages.push((path, page.files));
        }
    }
    Ok(pages)
}

/// Adds a page with the transaction's other files, which also removes the `removed` pages.
pub(super) fn add(
    folder: &dyn Folder,
    transaction: &mut Transaction,
    table: Option<String>,
    files: &[LoadedFile],
    removed: &[String],
    run: &Run,
) -> Result<()> {
    // The folder was not locked between the choice of these files and the start of their rows.
    let (pages, new) = (read(folder, table.as_deref(), run)?, files.iter());
    let new: HashSet<_> = new.map(|entry| (&entry.file, &entry.digest)).collect();
    let mut kept =
        pages.iter().filter(|(path, _)| !removed.contains(path)).flat_map(|page| &page.1);
    if let Some(both) = kept.find(|entry| new.contains(&(&entry.file, &entry.digest))) {
        return Err(Error::sink(format!("another run has just loaded {}", both.file))
            .hint("run this one again")
            .in_file(folder.name()));
    }
    let loaded_at =
        DateTime::<Utc>::from(SystemTime::now()).to_rfc3339_opts(SecondsFormat::Secs, true);
    let page = Page { version: VERSION, table, loaded_at, files: files.to_vec() };
    let path = format!("{LEDGER}{}.json", transaction.id());
    transaction.add(path).write(&serde_json::to_vec_pretty(&page).expect("plain data"))
}

//! Leaves out the input files that a sink has loaded before, and lists those that it loads now.

use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tamis_error::{Phrase, Remedy, phrase};
use tamis_io::{Input, Listing, Sequential, Stored};

use crate::{Error, ErrorKind, Pipeline, Pool, Report, Result, Run, Sink, lock};

/// One entry of a ledger.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoadedFile {
    /// Its absolute path or its address, and for a member its path in the archive after a `#`.
    pub file: String,
    pub size: u64,
    /// While this stays the same, so do its bytes, which then need not be read.
    pub stamp: String,
    /// The SHA-256 of its bytes, in hexadecimal.
    pub digest: String,
    /// Its records that were not rejected.
    pub rows: u64,
}

/// What a run knows of its sink's ledger.
pub(crate) struct Ledger {
    loaded: Arc<[LoadedFile]>,
    choice: Option<Choice>,
}

/// The files that are left of the run's one input.
struct Choice {
    input: Arc<str>,
    listing: Arc<Listing>,
    /// With the names that they are counted under.
    new: Vec<(Arc<str>, LoadedFile)>,
    already_loaded: u64,
}

fn refused(why: &str) -> Error {
    Error::plan(phrase![option(), " ", why])
}

fn option() -> Phrase {
    phrase![Remedy::setting("skip_loaded", true)]
}

impl Pipeline {
    /// Does `write` with the files that `sink` lacks, if it keeps a ledger. With none, it is done.
    /// `root` names the root table where there are several.
    pub(crate) fn write_new_files(
        &self,
        sink: &dyn Sink,
        root: Option<&str>,
        run: &Run,
        write: impl FnOnce() -> Result<Report>,
    ) -> Result<Report> {
        run.count_by_file();
        if !sink.skips_loaded() {
            return write();
        }
        let loaded = sink.loaded_files(root, run)?.into();
        lock(run.inputs()).ledger = Some(Ledger { loaded, choice: None });
        write().or_else(|error| match run.with_choice(|choice| Arc::clone(&choice.listing)) {
            Some(new) if new.files.is_empty() => Ok(run.report()),
            Some(new) if run.has_loaded_before() => self.excuse_if_without_rows(error, &new, run),
            _ => Err(error),
        })
    }
}

impl Run {
    fn with_choice<T>(&self, look: impl FnOnce(&Choice) -> T) -> Option<T> {
        lock(self.inputs()).ledger.as_ref()?.choice.as_ref().map(look)
    }

    /// How many of the input's files were left out, since the sink's ledger has them.
    pub fn files_already_loaded(&self) -> u64 {
        self.with_choice(|choice| choice.already_loaded).unwrap_or(0)
    }

    pub(crate) fn has_ledger(&self) -> bool {
        lock(self.inputs()).ledger.is_some()
    }

    /// Whether the sink keeps a ledger, and that has entries.
    pub(crate) fn has_loaded_before(&self) -> bool {
        lock(self.inputs()).ledger.as_ref().is_some_and(|ledger| !ledger.loaded.is_empty())
    }

    /// Makes this file, one of the `new` ones, all that a source finds from now on.
    pub(crate) fn choose_only(&self, new: &Listing, file: &Arc<dyn Stored>) -> Result<()> {
        let listing = only(new, |other| Arc::ptr_eq(other, file))?;
        let mut inputs = lock(self.inputs());
        if let Some(choice) = inputs.ledger.as_mut().and_then(|ledger| ledger.choice.as_mut()) {
            choice.listing = Arc::new(listing);
        }
        Ok(())
    }

    /// Fails if the run goes by a ledger, and says `why` it cannot.
    pub fn refuse_ledger(&self, why: &str) -> Result<()> {
        if self.has_ledger() { Err(refused(why)) } else { Ok(()) }
    }

    /// Whether an input has only failed to be listed since there is nothing new in it. A pattern or
    /// an address that nothing was ever loaded from is more likely misspelt.
    pub(crate) fn is_empty_inbox(&self, input: &Input, error: &Error) -> bool {
        let is_there = error.kind == ErrorKind::Plan;
        self.has_ledger() && (is_there || self.has_loaded_before()) && input.has_no_files()
    }

    /// Refuses a sink with a ledger, if the run has not gone by that.
    pub(crate) fn check_ledger_of(&self, sink: &dyn Sink) -> Result<()> {
        match sink.skips_loaded() && self.with_choice(|_| ()).is_none() {
            true => Err(refused("needs a pipeline that reads files, and writes them itself")),
            false => Ok(()),
        }
    }

    /// The files of `listing` that are to be read. If none is, the error ends the run.
    pub(crate) fn without_loaded(
        &self,
        input: Arc<str>,
        all: Arc<Listing>,
    ) -> Result<Arc<Listing>> {
        let ledger = lock(self.inputs()).ledger.as_ref().map(|ledger| Arc::clone(&ledger.loaded));
        let Some(loaded) = ledger else { return Ok(all) };
        let listing = match self.with_choice(|own| (own.input == input, Arc::clone(&own.listing))) {
            Some((true, listing)) => listing,
            Some((false, _)) => {
                return Err(refused("cannot tell which of two inputs it is meant for")
                    .hint("read the other one into memory first"));
            }
            None => {
                let choice = choose(input, &all, &loaded, self)?;
                let listing = Arc::clone(&choice.listing);
                lock(self.inputs()).ledger = Some(Ledger { loaded, choice: Some(choice) });
                listing
            }
        };
        if listing.files.is_empty() { Err(refused("leaves no file to read")) } else { Ok(listing) }
    }

    /// The entries that the ledger gains by this run. None if it keeps none.
    pub(crate) fn newly_loaded(&self) -> Option<Vec<LoadedFile>> {
        let new = self.with_choice(|choice| choice.new.clone())?;
        let mut rows: HashMap<_, u64> = new.iter().map(|(name, _)| (&**name, 0)).collect();
        for counts in self.files() {
            // A sheet is counted under its workbook's name, with its own after a `#`.
            let file = tamis_io::splits(&counts.name).find(|(name, _)| rows.contains_key(name));
            if let Some(rows) = file.and_then(|(name, _)| rows.get_mut(name)) {
                *rows +=
                    counts.rows_read.saturating_sub(counts.rows_skipped + counts.rows_rejected);
            }
        }
        let mut seen = HashSet::default();
        let distinct = new.iter().filter(|(_, entry)| seen.insert((&entry.file, &entry.digest)));
        Some(
            distinct
                .map(|(name, entry)| LoadedFile { rows: rows[&**name], ..entry.clone() })
                .collect(),
        )
    }
}

fn choose(input: Arc<str>, all: &Listing, loaded: &[LoadedFile], run: &Run) -> Result<Choice> {
    let mut by_file = HashMap::<&str, Vec<&LoadedFile>>::default();
    loaded.iter().for_each(|entry| by_file.entry(&entry.file).or_default().push(entry));
    let entries_of = |file: &str| by_file.get(file).map_or(&[][..], Vec::as_slice);

    // Bytes in memory have neither a place of their own nor a time.
    let is_unstamped = |stored: &&Arc<dyn Stored>| {
        stored.version().is_some_and(|own| own.modified.is_none() && own.tag.is_empty())
    };
    if let Some(stored) = all.archives.iter().chain(&all.files).find(is_unstamped) {
        return Err(refused("needs files, and cannot tell some bytes from others")
            .hint("write them to a file with a name of its own")
            .in_file(stored.name()));
    }

    let places: Vec<_> = all.files.iter().map(|stored| place_of(&**stored)).collect();
    let mut unsure = Vec::new();
    for (stored, file) in all.files.iter().zip(&places) {
        let version = stored.version();
        if version.is_none() && stored.open().is_ok() {
            let error = refused("needs files, and cannot tell one stream from another");
            return Err(error.in_file(stored.name()));
        }
        let stamp = version.map(|own| format!("{} {} {}", own.fingerprint(), own.tag, own.entry));
        if !entries_of(file).iter().any(|entry| Some(&entry.stamp) == stamp.as_ref()) {
            unsure.push((Arc::clone(stored), file.clone(), stamp.unwrap_or_default()));
        }
    }

    let present: HashSet<_> = places.iter().map(String::as_str).collect();
    let gone = loaded.iter().filter(|entry| !present.contains(entry.file.as_str()));
    let gone: HashSet<_> = gone.map(|entry| (telling_names(&entry.file), &entry.digest)).collect();
    let (mut new, mut kept) = (Vec::new(), HashSet::default());
    let files = Vec::from_iter(unsure.iter().map(|(stored, ..)| Arc::clone(stored)));
    let own_run = run.clone();
    let digests = Pool::each(run, files.len() > 1, files.into_iter(), move |stored| {
        // A file that cannot be read fails when its turn comes, and is tried again next time.
        digest_of(&*stored, &own_run).map(Some).or_else(|_| own_run.check().map(|()| None))
    });
    for ((stored, file, stamp), digest) in unsure.into_iter().zip(digests) {
        let (digest, earlier) = (digest?, entries_of(&file));
        let is_loaded = |digest: &String| {
            earlier.iter().any(|entry| entry.digest == *digest)
                || gone.contains(&(telling_names(&file), digest))
        };
        if digest.as_ref().is_some_and(is_loaded) {
            continue;
        }
        // One that gave no rows, as a damaged one does, may be mended.
        if earlier.iter().any(|entry| entry.rows > 0) {
            return Err(changed().in_file(stored.name()));
        }
        kept.insert(Arc::as_ptr(&stored).cast::<()>());
        let size = stored.len().unwrap_or_default();
        let entry = digest.map(|digest| LoadedFile { file, size, stamp, digest, rows: 0 });
        new.extend(entry.map(|entry| (stored.name(), entry)));
    }
    let listing = only(all, |file| kept.contains(&Arc::as_ptr(file).cast::<()>()))?;
    let already_loaded = (all.files.len() - listing.files.len()) as u64;
    Ok(Choice { input, listing: Arc::new(listing), new, already_loaded })
}

fn only(all: &Listing, is_kept: impl Fn(&Arc<dyn Stored>) -> bool) -> Result<Listing> {
    all.expanded(|file| Ok(Vec::from_iter(is_kept(file).then(|| Arc::clone(file)))))
}

fn changed() -> Error {
    Error::sink("the file has changed since it was loaded").hint(phrase![
        "put back the file that was loaded; or give this one a new name, to load it as well; or \
         load every file anew with ",
        Remedy::setting("mode", "replace")
    ])
}

/// The same text however the path was written.
fn place_of(stored: &dyn Stored) -> String {
    let place = stored.place();
    if place.contains("://") {
        return place.to_string();
    }
    let mut plain = PathBuf::new();
    for step in Path::new(&*place).components() {
        if step != Component::ParentDir || !plain.pop() {
            plain.push(step);
        }
    }
    plain.to_string_lossy().into_owned()
}

/// What stays of a path when its folder is moved: its own name, and the folders that make columns.
fn telling_names(file: &str) -> Vec<&str> {
    let mut names = file.rsplit(['/', '\\', '#']);
    names.next().into_iter().chain(names.filter(|name| name.contains('='))).collect()
}

fn digest_of(stored: &dyn Stored, run: &Run) -> Result<String> {
    let mut bytes = Sequential { bytes: stored.open_in_sequence()?, offset: 0 };
    let mut buffer = vec![0; stored.len().unwrap_or(u64::MAX).clamp(1, 1 << 20) as usize];
    let mut hasher = Sha256::new();
    loop {
        run.check()?;
        match bytes.read(&mut buffer)? {
            0 => return Ok(hexadecimal(&hasher.finalize())),
            len => hasher.update(&buffer[..len]),
        }
    }
}

pub(crate) fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

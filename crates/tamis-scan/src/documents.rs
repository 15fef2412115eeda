//! A source's files in one run, each with the dialect that it is read in.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use encoding_rs::Encoding;
use tamis_io::{Document, KeptTexts, SMALL_FILE, Stored, Version};
use tamis_run::{Error, Pool, Result, Run, lock};

use crate::seams::{Files, OpenFile};
use crate::{Dialect, Prepare, Several, TextFormat, always, damage};

/// How a source's files are prepared. That may have taken a pass to find, so it is kept for as long
/// as they stay the same.
#[derive(Clone, Default)]
pub(crate) struct Examined(Arc<Mutex<Option<Finding>>>);

#[derive(Clone)]
struct Finding {
    versions: Arc<[Version]>,
    prepare: Prepare,
    /// It takes the place of a guess that was wrong.
    is_corrected: bool,
}

/// Makes documents of stored files.
#[derive(Clone)]
pub(crate) struct Opener {
    pub format: Arc<dyn TextFormat>,
    pub encoding: Option<&'static Encoding>,
    pub run: Run,
    pub kept: Arc<KeptTexts>,
}

impl Opener {
    pub(crate) fn document(&self, stored: &Arc<dyn Stored>) -> Result<Document> {
        self.run.check()?;
        let text = self.format.unpack(stored, &self.run)?;
        let declared_encoding = |head: &[u8]| self.format.declared_encoding(head);
        Ok(Document::new(text, self.encoding, declared_encoding)?.keeping_in(&self.kept))
    }
}

type Prepared = Result<(Document, Arc<dyn Dialect>)>;

pub(crate) struct Documents {
    pub stored: Arc<[Arc<dyn Stored>]>,
    pub format: Arc<dyn TextFormat>,
    pub run: Run,
    /// Whether large files are taken to be undamaged, as the surveys of shares show them to be.
    pub trusts_large_files: bool,
    opener: Opener,
    prepared: Vec<OnceLock<Box<Prepared>>>,
    versions: OnceLock<Option<Arc<[Version]>>>,
    several: Several,
    settled: OnceLock<Result<Option<Prepare>>>,
    known: OnceLock<Option<Finding>>,
    examined: Examined,
}

impl Documents {
    pub(crate) fn new(stored: Vec<Arc<dyn Stored>>, opener: Opener, examined: Examined) -> Self {
        let stored: Arc<[_]> = stored.into();
        Self {
            several: Several::new(Arc::clone(&stored), opener.clone()),
            prepared: vec![OnceLock::new(); stored.len()],
            stored,
            format: Arc::clone(&opener.format),
            run: opener.run.clone(),
            trusts_large_files: false,
            opener,
            versions: OnceLock::new(),
            settled: OnceLock::new(),
            known: OnceLock::new(),
            examined,
        }
    }

    /// None if some file cannot say whether it has changed.
    pub(crate) fn versions(&self) -> Option<Arc<[Version]>> {
        self.versions
            .get_or_init(|| self.stored.iter().map(|file| file.version()).collect())
            .clone()
    }

    /// The length of a file's text, if that can be read from any offset without what comes before.
    pub(crate) fn len_if_seekable(&self, index: usize) -> Option<u64> {
        let text = self.opener.document(&self.stored[index]).ok()?.open().ok()?;
        text.len().filter(|_| !text.is_decoded())
    }

    /// The first file that is no reject.
    pub(crate) fn first(&self) -> Prepared {
        let is_rejected = |file: &Prepared| file.as_ref().is_err_and(|error| self.rejects(error));
        let mut files = (0..self.count()).map(|index| self.prepared(index));
        files.find(|file| !is_rejected(file)).unwrap_or_else(|| self.prepared(0))
    }

    /// On every thread, up to the first failure, which is reported when its turn comes.
    pub(crate) fn prepare_all(self: &Arc<Self>) {
        let waiting = self.prepared.iter().filter(|file| file.get().is_none()).count();
        let next = Arc::new(AtomicUsize::new(0));
        let mut helpers = Pool::<(), ()>::new(&self.run);
        for _ in 1..self.run.threads().min(waiting) {
            let (files, next) = (Arc::clone(self), Arc::clone(&next));
            // Whatever no helper gets to is prepared on this thread.
            _ = helpers.submit(move |()| files.prepare_from(&next));
        }
        // There is no need to wait for the helpers: asking for a file waits for whoever has it.
        self.prepare_from(&next);
    }

    fn prepare_from(&self, next: &AtomicUsize) {
        loop {
            let index = next.fetch_add(1, Relaxed);
            if index >= self.count() || self.prepared(index).is_err_and(|e| !self.rejects(&e)) {
                next.store(self.count(), Relaxed);
                return;
            }
        }
    }

    /// What an earlier run has found in these files.
    fn known(&self) -> Option<&Finding> {
        let find = || lock(&self.examined.0).clone();
        let is_theirs = |finding: &Finding| Some(&finding.versions) == self.versions().as_ref();
        self.known.get_or_init(|| find().filter(is_theirs)).as_ref()
    }

    /// Whether what was surveyed under a guess at these files is void.
    pub(crate) fn is_corrected(&self) -> bool {
        self.known().is_some_and(|finding| finding.is_corrected)
    }

    fn keep(&self, prepare: Prepare, is_corrected: bool) {
        let finding = self.versions().map(|versions| Finding { versions, prepare, is_corrected });
        *lock(&self.examined.0) = finding;
    }

    /// See [`TextFormat::for_several`]. Its failure is that of no one file.
    fn settled(&self) -> Result<Option<&Prepare>> {
        let settle = || {
            if let Some(known) = self.known() {
                return Ok(Some(Arc::clone(&known.prepare)));
            }
            let prepare = match self.count() {
                1 => None,
                _ => self.format.for_several(&self.several)?,
            };
            Ok(prepare.inspect(|prepare| self.keep(Arc::clone(prepare), false)))
        };
        self.settled.get_or_init(settle).as_ref().map(Option::as_ref).map_err(Error::clone)
    }

    fn prepare(&self, index: usize) -> Prepared {
        let (stored, settled) = (&self.stored[index], self.settled()?);
        let prepare = || -> Prepared {
            let document = self.opener.document(stored)?;
            let dialect = match settled {
                Some(prepare) => prepare(&document, &self.run)?,
                None => self.format.prepare(&document, &self.run)?,
            };
            if self.count() == 1 && settled.is_none() {
                self.keep(always(Arc::clone(&dialect)), false);
            }
            let judge = Arc::clone(&dialect);
            Ok((document.checking_its_end(move |last| judge.may_end_with(last)), dialect))
        };
        prepare().map_err(|error| error.in_file(stored.name()))
    }

    /// See [`Dialect::correction`], which is kept for the next run.
    pub(crate) fn confirm(&self, dialect: &Arc<dyn Dialect>, read: Option<u64>) -> Result<()> {
        let of_lone = |error: Error| match &self.stored[..] {
            [only] => error.in_file(only.name()),
            _ => error,
        };
        let Some(right) = dialect.correction(read, &self.several).map_err(of_lone)? else {
            return Ok(());
        };
        self.keep(right, true);
        Err(self.run.misled())
    }

    /// Confirms what is guessed of several documents, as far as they have been read.
    pub(crate) fn confirm_several(&self) -> Result<()> {
        if self.count() == 1 {
            return Ok(());
        }
        self.first().map_or(Ok(()), |(_, dialect)| self.confirm(&dialect, Some(u64::MAX)))
    }

    pub(crate) fn rejects_files(&self) -> bool {
        self.count() > 1 && self.run.is_rejecting()
    }

    /// Fails for a file whose rows must not come out, since it will be a reject.
    fn check_intact(&self, index: usize, prepared: (Document, Arc<dyn Dialect>)) -> Result<()> {
        let checked = damage::count_records(&prepared.0, &prepared.1, &self.run)
            .and_then(|records| self.check_file(&OpenFile::new(index, prepared)?, records));
        // Any other error is left to come at its place.
        checked.or_else(|error| if self.rejects(&error) { Err(error) } else { self.run.check() })
    }
}

impl Files for Documents {
    fn count(&self) -> usize {
        self.stored.len()
    }

    fn name(&self, index: usize) -> Arc<str> {
        self.stored[index].name()
    }

    fn stored_len(&self, index: usize) -> Option<u64> {
        self.stored[index].len()
    }

    fn prepared(&self, index: usize) -> Prepared {
        let prepare = || -> Prepared {
            let (document, dialect) = self.prepare(index)?;
            let is_large = self.stored_len(index).is_some_and(|len| len > SMALL_FILE);
            if self.rejects_files() && !(self.trusts_large_files && is_large) {
                self.check_intact(index, (document.clone(), Arc::clone(&dialect)))?;
            }
            Ok((if self.count() > 1 { document.let_go() } else { document }, dialect))
        };
        Prepared::clone(self.prepared[index].get_or_init(|| Box::new(prepare())))
    }

    fn prepared_for_bundle(&self, index: usize) -> Prepared {
        self.prepared[index].get().map_or_else(|| self.prepare(index), |kept| Prepared::clone(kept))
    }

    fn rejects(&self, error: &Error) -> bool {
        self.rejects_files() && error.is_damage() && self.settled().is_ok()
    }

    fn check_morsel(&self, file: &OpenFile, end: u64) -> Result<()> {
        if self.count() == 1 { self.confirm(&file.dialect, Some(end)) } else { Ok(()) }
    }

    fn check_file(&self, file: &OpenFile, records: u64) -> Result<()> {
        let OpenFile { document, dialect, .. } = file;
        let checked = match (self.count(), records) {
            (1, 0) => (dialect.check_empty(document, &self.run))
                .and_then(|()| dialect.check_whole(document, &self.run)),
            (1, _) => dialect.check_whole(document, &self.run),
            (_, 0) => dialect.check_kind(document, &self.several),
            _ => Ok(()),
        };
        checked.map_err(|error| error.in_file(document.name()))
    }

    fn check_all(&self, records: u64) -> Result<()> {
        if self.count() == 1 {
            return Ok(());
        }
        self.confirm_several()?;
        for index in (0..self.count()).filter(|_| records == 0) {
            let (document, dialect) = self.prepared_for_bundle(index)?;
            let checked = dialect.check_empty(&document, &self.run);
            checked.map_err(|error| error.in_file(document.name()))?;
        }
        self.first().map_or(Ok(()), |(_, dialect)| dialect.check_all(&self.several))
    }
}

//! A source's files in one run, each with the dialect that it is read in.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use encoding_rs::Encoding;
use tamis_io::{Document, Stored, Version};
use tamis_run::{Pool, Result, Run, lock};

use crate::seams::Files;
use crate::{Dialect, TextFormat};

/// The first file's dialect, which may have taken a pass to find, for as long as it stays the same.
pub(crate) type Examined = Arc<Mutex<Option<(Version, Arc<dyn Dialect>)>>>;

type Prepared = Result<(Document, Arc<dyn Dialect>)>;

pub(crate) struct Documents {
    pub stored: Vec<Arc<dyn Stored>>,
    pub prepared: Vec<OnceLock<Prepared>>,
    pub format: Arc<dyn TextFormat>,
    pub encoding: Option<&'static Encoding>,
    pub examined: Examined,
    pub run: Run,
}

impl Documents {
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
            if index >= self.count() || self.prepared(index).is_err() {
                next.store(self.count(), Relaxed);
                return;
            }
        }
    }
}

impl Files for Documents {
    fn count(&self) -> usize {
        self.stored.len()
    }

    fn stored_len(&self, index: usize) -> Option<u64> {
        self.stored[index].len()
    }

    fn prepared(&self, index: usize) -> Prepared {
        let stored = &self.stored[index];
        let prepare = || -> Prepared {
            self.run.check()?;
            let text = self.format.unpack(stored, &self.run)?;
            let document =
                Document::new(text, self.encoding, |head| self.format.declared_encoding(head))?;
            let version = (index == 0).then(|| stored.version()).flatten();
            let known = lock(&self.examined).clone();
            let dialect = match known.filter(|(then, _)| Some(then) == version.as_ref()) {
                Some((_, dialect)) => dialect,
                None => self.format.prepare(&document, &self.run)?,
            };
            if let Some(version) = version {
                *lock(&self.examined) = Some((version, Arc::clone(&dialect)));
            }
            let judge = Arc::clone(&dialect);
            Ok((document.checking_its_end(move |last| judge.may_end_with(last)), dialect))
        };
        self.prepared[index]
            .get_or_init(|| prepare().map_err(|error| error.in_file(stored.name())))
            .clone()
    }
}

//! The footers that this process has read. A frame opens a file several times for each question.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ::parquet::arrow::arrow_reader::ArrowReaderMetadata;
use foldhash::HashMap;
use tamis_io::{FileId, Stored, Version};
use tamis_run::Result;

const MOST_BYTES: usize = 32 << 20;

/// Some file systems count time in steps this long, within which a change may leave no trace.
const COARSEST_CLOCK: Duration = Duration::from_secs(2);

/// Nobody waits for this lock, which a forked child may find held for ever. Whoever cannot have
/// it does without the cache.
static FOOTERS: Mutex<Option<Footers>> = Mutex::new(None);

/// The file's footer, for which `read` is only called if this version's has not been kept.
pub(super) fn cached(
    stored: &dyn Stored,
    read: impl FnOnce() -> Result<ArrowReaderMetadata>,
) -> Result<ArrowReaderMetadata> {
    let Some(key) = Key::of(stored) else { return read() };
    if let Some(footer) = with_footers(|footers| footers.get(&key)).flatten() {
        if super::is_local(stored) {
            // Any read fails if the file has changed since it was listed, and a count makes no other.
            stored.open()?.read_at(0, &mut [0u8; 1])?;
        }
        return Ok(footer);
    }
    let footer = read()?;
    // The fields are held as Arrow's schema, and again as a tree for the decoder.
    let bytes = footer.metadata().memory_size() + 2 * footer.schema().fields().size();
    with_footers(|footers| footers.keep(key, footer.clone(), bytes));
    Ok(footer)
}

fn with_footers<T>(work: impl FnOnce(&mut Footers) -> T) -> Option<T> {
    let mut footers = FOOTERS.try_lock().ok()?;
    Some(work(footers.get_or_insert_with(Footers::default)))
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    id: FileId,
    place: Arc<str>,
    version: Version,
}

impl Key {
    /// None if other bytes could come to have the same key. So it is with bytes in memory, which
    /// have no identity, and on the web, where a tag is often just a time in seconds.
    fn of(stored: &dyn Stored) -> Option<Self> {
        let (id, version) = (stored.id()?, stored.version()?);
        let is_on_the_web = !super::is_local(stored) && version.name.starts_with("http");
        let is_new = version
            .modified
            .is_some_and(|time| !time.elapsed().is_ok_and(|age| age > COARSEST_CLOCK));
        if is_on_the_web || is_new {
            return None;
        }
        Some(Self { id, place: stored.place(), version })
    }
}

#[derive(Default)]
struct Footers {
    by_key: HashMap<Key, ArrowReaderMetadata>,
    /// Each key with the size of its footer. The oldest is first, and is the first to go.
    sizes: VecDeque<(Key, usize)>,
    bytes: usize,
}

impl Footers {
    fn get(&self, key: &Key) -> Option<ArrowReaderMetadata> {
        self.by_key.get(key).cloned()
    }

    fn keep(&mut self, key: Key, footer: ArrowReaderMetadata, bytes: usize) {
        if bytes > MOST_BYTES || self.by_key.contains_key(&key) {
            return;
        }
        self.by_key.insert(key.clone(), footer);
        self.sizes.push_back((key, bytes));
        self.bytes += bytes;
        while self.bytes > MOST_BYTES
            && let Some((oldest, size)) = self.sizes.pop_front()
        {
            self.by_key.remove(&oldest);
            self.bytes -= size;
        }
    }
}

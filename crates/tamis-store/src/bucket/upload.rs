//! Writes an object whole or not at all: in one request if it is small, or else in parts.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use object_store::multipart::PartId;
use object_store::path::Path;
use object_store::{MultipartId, ObjectStoreExt};
use tamis_error::{Error, ErrorKind, Remedy, Result, phrase};
use tamis_io::{Destination, FileId, Folder, OnTermination, Stored, Upload};
use tokio::task::JoinSet;

use super::client::Bucket;
use super::folder::Prefix;
use super::path_of;
use crate::Url;
use crate::cloud::part_size_in;
use crate::runtime::{lost, runtime, tidy_up, wait};

const USUAL_PART: u64 = 8 << 20;
const PARTS_AT_ONCE: usize = 3;
// These three are the limits of S3 and Google, which Azure is held to as well.
const SMALLEST_PART: u64 = 5 << 20;
const LARGEST_PART: u64 = 5 << 30;
const MOST_PARTS: usize = 10_000;
const EQUAL_PARTS: usize = 9_000;

/// The size of part `index`. Some stores take only equal parts, so parts grow only when equal ones
/// are about to run out.
fn part_size(first: u64, index: usize) -> u64 {
    let doublings = index.checked_sub(EQUAL_PARTS).map_or(0, |past| past / 100 + 1);
    (first << doublings).min(LARGEST_PART)
}

fn first_part_size(url: &Url) -> Result<u64> {
    let Some(given) = part_size_in(&url.options) else { return Ok(USUAL_PART) };
    let size = given.parse::<u64>().ok();
    size.filter(|size| (SMALLEST_PART..=LARGEST_PART).contains(size)).ok_or_else(|| {
        Error::plan(format!("part_size must be a number of bytes from 5 MiB to 5 GiB, not {given}"))
    })
}

impl Destination for Url {
    fn name(&self) -> Arc<str> {
        Url::name(self)
    }

    fn path(&self) -> &std::path::Path {
        self.key().as_ref()
    }

    fn create(&self) -> io::Result<Box<dyn Upload>> {
        if !self.is_in_cloud() {
            return Err(io::Error::other("a web address can only be read"));
        }
        Ok(Box::new(ObjectUpload::new(self).map_err(|error| for_sink(error, &Url::name(self)))?))
    }

    fn is_atomic(&self) -> bool {
        true
    }

    fn id(&self) -> Option<FileId> {
        let bucket = self.is_in_cloud().then(|| Bucket::of(self))?.ok()?;
        Some(FileId::Address(bucket.id_of(self.key())))
    }

    fn as_folder(&self) -> Option<Arc<dyn Folder>> {
        self.is_in_cloud().then(|| Arc::new(Prefix(self.clone())) as _)
    }

    fn existing(&self) -> Result<Option<Arc<dyn Stored>>> {
        if !self.is_in_cloud() {
            return Ok(None);
        }
        let error = match Bucket::of(self).and_then(|bucket| self.object(&bucket, self.key())) {
            Ok(object) => return Ok(Some(object)),
            Err(error) => error,
        };
        let error = match error.kind {
            ErrorKind::Io(io::ErrorKind::NotFound, _) => return Ok(None),
            ErrorKind::Io(io::ErrorKind::PermissionDenied, _) => error.hint(
                "check the credentials; to see what it would replace, this run must also be \
                 allowed to read and list the bucket",
            ),
            _ => error,
        };
        Err(for_sink(error, &Url::name(self)).into())
    }
}

pub(super) fn as_sink_error(mut error: Error) -> Error {
    if matches!(error.kind, ErrorKind::Io(..)) {
        error.kind = ErrorKind::Sink;
        error.message = phrase!["cannot write: ", error.message.clone()];
    }
    error
}

fn for_sink(error: Error, name: &str) -> io::Error {
    io::Error::other(as_sink_error(error).in_file(name))
}

struct Multipart {
    id: MultipartId,
    _abort: OnTermination,
}

struct SentPart {
    index: usize,
    id: PartId,
}

/// Writes one object: in parts, unless it all fits the first.
struct ObjectUpload {
    name: Arc<str>,
    bucket: Bucket,
    path: Path,
    first_size: u64,
    held: Vec<u8>,
    /// Until it is complete.
    upload: Option<Multipart>,
    started: usize,
    sending: JoinSet<Result<SentPart>>,
    sent: BTreeMap<usize, PartId>,
}

impl ObjectUpload {
    fn new(url: &Url) -> Result<Self> {
        Ok(Self {
            name: url.name(),
            bucket: Bucket::of(url)?,
            path: path_of(url.key())?,
            first_size: first_part_size(url)?,
            held: Vec::new(),
            upload: None,
            started: 0,
            sending: JoinSet::new(),
            sent: BTreeMap::new(),
        })
    }

    fn upload_id(&self) -> Option<MultipartId> {
        self.upload.as_ref().map(|upload| upload.id.clone())
    }

    fn begin(&mut self) -> Result<MultipartId> {
        let path = self.path.clone();
        let id = self.bucket.ask(|store| async move { store.create_multipart(&path).await })?;
        let abort = self.bucket.abort(self.path.clone(), id.clone());
        self.upload =
            Some(Multipart { id: id.clone(), _abort: OnTermination::call(move || tidy_up(abort)) });
        Ok(id)
    }

    /// Starts to send what is held.
    fn send(&mut self) -> Result<()> {
        if self.started == MOST_PARTS {
            return Err(Error::sink("cannot write: the object needs more than 10,000 parts")
                .hint(phrase!["give a larger part_size in ", Remedy::option("storage_options")]));
        }
        let id = self.upload_id().map_or_else(|| self.begin(), Ok)?;
        let (path, index, part) = (self.path.clone(), self.started, std::mem::take(&mut self.held));
        self.started += 1;
        let request = self.bucket.request(|store| async move {
            store.put_part(&path, &id, index, part.into()).await.map(|id| SentPart { index, id })
        })?;
        self.sending.spawn_on(request, runtime()?.handle());
        Ok(())
    }

    /// Waits until no more than `pending` parts are on their way.
    fn wait_for_parts(&mut self, pending: usize) -> Result<()> {
        while self.sending.len() > pending {
            let mut sending = std::mem::take(&mut self.sending);
            let (done, rest) = wait(async move {
                let done = sending.join_next().await;
                (done, sending)
            })?;
            self.sending = rest;
            let part = done.and_then(|joined| joined.ok()).ok_or_else(lost)??;
            self.sent.insert(part.index, part.id);
        }
        Ok(())
    }

    /// Of a multipart upload.
    fn send_the_rest(&mut self) -> Result<()> {
        if self.upload.is_some() && !self.held.is_empty() {
            self.send()?;
        }
        self.wait_for_parts(0)
    }

    fn finish(&mut self) -> Result<()> {
        let path = self.path.clone();
        let Some(id) = self.upload_id() else {
            let whole = std::mem::take(&mut self.held);
            return self
                .bucket
                .ask(|store| async move { store.put(&path, whole.into()).await.map(drop) });
        };
        self.send_the_rest()?;
        // A store joins whichever parts it is given.
        if self.sent.len() < self.started {
            return Err(lost());
        }
        let parts: Vec<PartId> = std::mem::take(&mut self.sent).into_values().collect();
        self.bucket
            .ask(|store| async move { store.complete_multipart(&path, &id, parts).await })?;
        self.upload = None;
        Ok(())
    }
}

impl Write for ObjectUpload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let size = part_size(self.first_size, self.started).min(self.bucket.cloud.largest_part());
        let room = size - self.held.len() as u64;
        let len = room.min(bytes.len() as u64);
        self.held.extend_from_slice(&bytes[..len as usize]);
        if len == room {
            let sent = self.send().and_then(|()| self.wait_for_parts(PARTS_AT_ONCE));
            sent.map_err(|error| for_sink(error, &self.name))?;
        }
        Ok(len as usize)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for ObjectUpload {
    fn prepare(&mut self, _: bool) -> io::Result<()> {
        let sent = self.send_the_rest();
        sent.map_err(|error| for_sink(error, &self.name))
    }

    fn commit(mut self: Box<Self>) -> io::Result<()> {
        let finished = self.finish();
        finished.map_err(|error| for_sink(error, &self.name))
    }
}

impl Drop for ObjectUpload {
    fn drop(&mut self) {
        let Some(id) = self.upload_id() else { return };
        let abort = self.bucket.abort(self.path.clone(), id);
        let mut sending = std::mem::take(&mut self.sending);
        tidy_up(async move {
            // A part that arrived after the abort could be kept.
            sending.shutdown().await;
            abort.await;
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_equal_up_to_70_gib_and_reach_past_a_tib() {
        let sizes: Vec<_> = (0..MOST_PARTS).map(|index| part_size(USUAL_PART, index)).collect();
        let equal: u64 = sizes.iter().take_while(|size| **size == USUAL_PART).sum();
        assert_eq!(equal >> 30, 70);
        assert_eq!((sizes.iter().sum::<u64>() * 10) >> 40, 13);
        assert!(sizes.is_sorted() && sizes[MOST_PARTS - 1] == LARGEST_PART);
    }
}

//! Writes an object whole or not at all: in one request if it is small, or else in parts.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Arc;

use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStoreExt};
use tamis_formats::output::{Destination, Upload};
use tamis_run::{Error, ErrorKind, Result};
use tokio::task::JoinHandle;

use crate::Url;
use crate::client::Store;
use crate::runtime::{runtime, wait};

const PART: usize = 8 << 20;
const PARTS_AT_ONCE: usize = 3;

impl Destination for Url {
    fn name(&self) -> Arc<str> {
        Url::name(self)
    }

    fn create(&self) -> io::Result<Box<dyn Upload>> {
        if !self.is_s3() {
            return Err(io::Error::other("a web address can only be read"));
        }
        let (store, path) = (self.store().map_err(for_sink)?, self.path().map_err(for_sink)?);
        let (held, upload, sending, parts) = Default::default();
        Ok(Box::new(Parts { url: self.clone(), store, path, held, upload, sending, parts }))
    }

    fn is_atomic(&self) -> bool {
        true
    }
}

fn for_sink(mut error: Error) -> io::Error {
    if matches!(error.kind, ErrorKind::Io(..)) {
        (error.kind, error.message) = (ErrorKind::Sink, format!("cannot write: {}", error.message));
    }
    io::Error::other(error)
}

struct Parts {
    url: Url,
    store: Store,
    path: Path,
    held: Vec<u8>,
    /// Aborted when dropped, unless it has been completed.
    upload: Option<Box<dyn MultipartUpload>>,
    sending: VecDeque<JoinHandle<object_store::Result<()>>>,
    parts: usize,
}

impl Parts {
    /// An upload has at most 10,000 parts, so they grow with it.
    fn part_size(&self) -> usize {
        PART << (self.parts / 1000)
    }

    fn ask<T: Send + 'static>(
        &self,
        request: impl Future<Output = object_store::Result<T>> + Send + 'static,
    ) -> Result<T> {
        wait(request)?.map_err(|error| self.url.failed(&error))
    }

    /// Sends what is held, and waits until no more than `pending` parts are on their way.
    fn send(&mut self, pending: usize) -> Result<()> {
        if self.upload.is_none() {
            let (store, path) = (Arc::clone(&self.store), self.path.clone());
            self.upload = Some(self.ask(async move { store.put_multipart(&path).await })?);
        }
        if let Some(upload) = self.upload.as_mut().filter(|_| !self.held.is_empty()) {
            self.sending.push_back(
                runtime()?.spawn(upload.put_part(std::mem::take(&mut self.held).into())),
            );
            self.parts += 1;
        }
        while let Some(part) =
            (self.sending.len() > pending).then(|| self.sending.pop_front()).flatten()
        {
            self.ask(async move { part.await? })?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        if self.upload.is_some() {
            self.send(0)?;
        }
        let (store, path, held) =
            (Arc::clone(&self.store), self.path.clone(), std::mem::take(&mut self.held));
        let upload = self.upload.take();
        self.ask(async move {
            let Some(mut upload) = upload else {
                return store.put(&path, held.into()).await.map(drop);
            };
            let outcome = upload.complete().await.map(drop);
            if outcome.is_err() {
                _ = upload.abort().await;
            }
            outcome
        })
    }
}

impl Write for Parts {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = bytes.len().min(self.part_size() - self.held.len());
        self.held.extend_from_slice(&bytes[..len]);
        if self.held.len() == self.part_size() {
            self.send(PARTS_AT_ONCE).map_err(for_sink)?;
        }
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for Parts {
    fn commit(mut self: Box<Self>) -> io::Result<()> {
        self.finish().map_err(for_sink)
    }
}

impl Drop for Parts {
    fn drop(&mut self) {
        self.sending.iter().for_each(JoinHandle::abort);
        // The run is already failing with a better error than any from here.
        self.upload.take().map(|mut upload| wait(async move { upload.abort().await }));
    }
}

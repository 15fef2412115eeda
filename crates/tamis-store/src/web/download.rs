//! A web address that is read as one body of any length.

use std::io::{self, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures::StreamExt;
use futures::stream::BoxStream;
use object_store::client::{HttpError, HttpResponse};
use tamis_error::Result;
use tamis_io::{FileId, Input, ReadAt, Stored, Version};

use super::broke_off;
use crate::object::Address;
use crate::runtime::wait;
use crate::transport::header;

/// The body of `response`, kept in a temporary file as far as it is read.
pub(super) fn download(address: Address, response: HttpResponse) -> Result<Arc<dyn Stored>> {
    let is_chunked = header(&response, "transfer-encoding")
        .is_some_and(|codings| codings.to_ascii_lowercase().ends_with("chunked"));
    let may_be_cut = !is_chunked && header(&response, "content-length").is_none();
    let body = Body {
        name: Arc::clone(&address.name),
        process: std::process::id(),
        rest: Some(response.into_body().bytes_stream()),
        current: Bytes::new(),
    };
    let spooled = Input::from_reader(address.name, body).unopened()?.swap_remove(0);
    Ok(Arc::new(Download { spooled, id: address.id, may_be_cut }))
}

struct Download {
    spooled: Arc<dyn Stored>,
    id: Arc<str>,
    /// The server marks the end only by closing the connection.
    may_be_cut: bool,
}

impl Stored for Download {
    fn name(&self) -> Arc<str> {
        self.spooled.name()
    }

    fn id(&self) -> Option<FileId> {
        Some(FileId::Address(Arc::clone(&self.id)))
    }

    fn version(&self) -> Option<Version> {
        None
    }

    fn may_be_cut(&self) -> bool {
        self.may_be_cut
    }

    fn open(&self) -> Result<Arc<dyn ReadAt>> {
        self.spooled.open()
    }
}

struct Body {
    name: Arc<str>,
    /// A forked child has none of the threads that serve the connection.
    process: u32,
    /// None after a failure, which must not look like the end.
    rest: Option<BoxStream<'static, Result<Bytes, HttpError>>>,
    current: Bytes,
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.process != std::process::id() {
            return Err(io::Error::other("a download cannot go on in a forked process"));
        }
        while self.current.is_empty() {
            let rest =
                self.rest.take().ok_or_else(|| io::Error::other("the download has failed"))?;
            let (next, rest) = wait(rest.into_future()).map_err(io::Error::other)?;
            let Some(next) = next else { return Ok(0) };
            self.current = next.map_err(|error| {
                io::Error::other(broke_off(Some(&error)).in_file(Arc::clone(&self.name)))
            })?;
            self.rest = Some(rest);
        }
        (&mut self.current).reader().read(buffer)
    }
}

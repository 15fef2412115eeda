//! A web address that has no ranges, read as one body of any length.

use std::io::{self, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures::StreamExt;
use futures::stream::BoxStream;
use object_store::client::{
    HttpConnector, HttpError, HttpRequest, HttpRequestBody, ReqwestConnector,
};
use tamis_run::{Error, ErrorKind, Result};
use tamis_scan::input::{Input, Stored};

use crate::Url;
use crate::runtime::wait;

impl Url {
    pub(crate) fn download(&self) -> Result<Vec<Arc<dyn Stored>>> {
        let client = ReqwestConnector::default().connect(&self.web_options()?);
        let (client, mut request) = (
            client.map_err(|error| self.failed(&error))?,
            HttpRequest::new(HttpRequestBody::empty()),
        );
        let address = self.address().replace(' ', "%20").parse();
        *request.uri_mut() = address.map_err(|error| self.broken(&error))?;
        let response = wait(async move { client.execute(request).await })?
            .map_err(|error| self.broken(&error))?;
        let kind = match response.status().as_u16() {
            200 => {
                let rest = Some(response.into_body().bytes_stream());
                return Input::from_reader(
                    self.name(),
                    Download { url: self.clone(), rest, current: Bytes::new() },
                )
                .resolve();
            }
            404 | 410 => io::ErrorKind::NotFound,
            401 | 403 => io::ErrorKind::PermissionDenied,
            _ => io::ErrorKind::Other,
        };
        Err(Error::new(
            ErrorKind::Io(kind, None),
            format!("the server answers {}", response.status()),
        )
        .in_file(self.name()))
    }

    fn broken(&self, error: &dyn std::error::Error) -> Error {
        Error::new(ErrorKind::Io(io::ErrorKind::Other, None), self.explain(error))
            .in_file(self.name())
    }
}

struct Download {
    url: Url,
    /// None after a failure, which must not look like the end.
    rest: Option<BoxStream<'static, Result<Bytes, HttpError>>>,
    current: Bytes,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.is_empty() {
            let rest =
                self.rest.take().ok_or_else(|| io::Error::other("the download has failed"))?;
            let (next, rest) = wait(rest.into_future()).map_err(io::Error::other)?;
            let Some(next) = next else { return Ok(0) };
            self.current = next.map_err(|error| io::Error::other(self.url.broken(&error)))?;
            self.rest = Some(rest);
        }
        (&mut self.current).reader().read(buffer)
    }
}

//! A web address that is read in ranges, all of one version.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::{FutureExt, StreamExt};
use object_store::client::HttpResponse;
use tamis_error::{Error, Result};
use tamis_io::Stored;

use super::{Client, broke_off, refused};
use crate::object::{Address, Fetch, FetchRange, Object};
use crate::transport::{backoff, date, header};

const MOST_RESUMPTIONS: u32 = 5;

/// The range that a response holds, and the size of the whole.
pub(super) fn content_range(response: &HttpResponse) -> Option<(Range<u64>, u64)> {
    if response.status() != 206 {
        return None;
    }
    let given = header(response, "content-range")?;
    let (range, size) = given.strip_prefix("bytes ")?.split_once('/')?;
    let (first, last) = range.split_once('-')?;
    let end = last.parse::<u64>().ok()?.checked_add(1)?;
    Some((first.parse().ok()?..end, size.parse().ok()?))
}

/// The header that changes whenever a byte does.
#[derive(Clone)]
pub(super) struct Validator {
    header: &'static str,
    value: String,
}

impl Validator {
    /// A weak tag allows other bytes, and a date says nothing of a change within its own second.
    pub(super) fn of(response: &HttpResponse) -> Option<Self> {
        let is_strong = header(response, "etag").is_some_and(|tag| !tag.starts_with("W/"));
        let name = match is_strong {
            true => "etag",
            false if date(response, "last-modified")? < date(response, "date")? => "last-modified",
            false => return None,
        };
        Some(Self { header: name, value: header(response, name)?.to_owned() })
    }
}

#[derive(Clone)]
pub(super) struct Ranges {
    pub client: Client,
    pub size: u64,
    pub validator: Validator,
}

impl Ranges {
    /// `response` holds the range `head`.
    pub(super) fn into_stored(
        self,
        address: Address,
        head: Range<u64>,
        response: HttpResponse,
    ) -> Result<Arc<dyn Stored>> {
        let head = self.clone().read(head, Some(response)).boxed();
        let object = Object::new(address, self.size, Some(self.validator.value.clone()), self);
        Ok(object.with_head(head)?.into_stored())
    }

    async fn ask(&self, range: Range<u64>) -> Result<HttpResponse> {
        let Validator { header: name, value } = &self.validator;
        let tag = (*name == "etag").then_some(value.as_str());
        let response = self.client.get(Some(range.clone()), tag).await?;
        // Not every server heeds If-Match.
        let is_same = header(&response, name) == Some(value.as_str());
        match (response.status().as_u16(), content_range(&response)) {
            (206, Some((_, size))) if size != self.size => Err(Error::changed()),
            (206, Some((given, _))) if is_same && given.start == range.start => Ok(response),
            (412 | 416, _) => Err(Error::changed()),
            (200 | 206, _) if !is_same => Err(Error::changed()),
            _ => Err(refused(&response)),
        }
    }

    /// Where a body breaks off, it asks for the rest.
    async fn read(self, range: Range<u64>, mut begun: Option<HttpResponse>) -> Result<Vec<Bytes>> {
        let (mut parts, mut at, mut resumptions) = (Vec::new(), range.start, 0);
        loop {
            let response = match begun.take() {
                Some(response) => response,
                None => self.ask(at..range.end).await?,
            };
            let mut body = response.into_body().bytes_stream();
            let failure = loop {
                match body.next().await {
                    Some(Ok(part)) => {
                        at += part.len() as u64;
                        parts.push(part);
                    }
                    Some(Err(error)) => break Some(error),
                    None => break None,
                }
            };
            if at >= range.end {
                return Ok(parts);
            }
            if resumptions == MOST_RESUMPTIONS {
                return Err(broke_off(failure.as_ref()));
            }
            tokio::time::sleep(backoff(resumptions)).await;
            resumptions += 1;
        }
    }
}

impl FetchRange for Ranges {
    fn fetch(&self, range: Range<u64>) -> Result<Fetch> {
        Ok(self.clone().read(range, None).boxed())
    }
}

//! The keys under a prefix, as the store spells them. `object_store`'s own listing fails as a whole
//! on one key such as `a//b`, and drops the slash that marks a folder.

use std::time::SystemTime;

use chrono::DateTime;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::Event;
use tamis_error::Result;

use super::Stamp;
use super::bucket::Bucket;
use crate::transport::{RawListing, failed};

#[derive(Default)]
pub(super) struct Listing {
    pub objects: Vec<(String, Stamp)>,
    /// Each with its slash. Only a listing that is not recursive has them.
    pub folders: Vec<String>,
}

impl Listing {
    pub(super) fn of(bucket: &Bucket, prefix: &str, is_recursive: bool) -> Result<Self> {
        let (mut listing, mut page_token) = (Self::default(), None);
        loop {
            let delimiter = (!is_recursive).then(|| "/".into());
            let mut options = PaginatedListOptions { delimiter, page_token, ..Default::default() };
            options.extensions.insert(RawListing::default());
            let prefix = (!prefix.is_empty()).then(|| prefix.to_owned());
            let mut page = bucket.ask(|store| async move {
                store.list_paginated(prefix.as_deref(), options).await
            })?;
            let RawListing(xml) = page.result.extensions.remove().unwrap_or_default();
            page_token = listing.add_page(&String::from_utf8_lossy(&xml)).map_err(|error| {
                failed(None, format!("cannot read the store's list of objects: {error}"))
            })?;
            if page_token.is_none() {
                return Ok(listing);
            }
        }
    }

    /// Returns the token of the next page.
    fn add_page(&mut self, xml: &str) -> Result<Option<String>, Box<dyn std::error::Error>> {
        let mut reader = Reader::from_str(xml);
        let (mut depth, mut is_truncated, mut token) = (0, false, None);
        loop {
            let tag = match reader.read_event()? {
                Event::Start(tag) => tag,
                Event::End(_) if depth > 1 => {
                    depth -= 1;
                    continue;
                }
                Event::End(_) => break,
                Event::Empty(_) if depth == 0 => break,
                Event::Eof => return Err("it ends early".into()),
                _ => continue,
            };
            let name = tag.local_name().into_inner();
            if depth == 0 || matches!(name, "Contents" | "CommonPrefixes") {
                self.objects.extend((name == "Contents").then(<(String, Stamp)>::default));
                depth += 1;
                continue;
            }
            let text = unescape(&reader.read_text(tag.name())?)?.into_owned();
            match (name, self.objects.last_mut()) {
                ("Key", Some((key, _))) => *key = text,
                ("Size", Some((_, stamp))) => stamp.size = text.trim().parse()?,
                ("ETag", Some((_, stamp))) => stamp.tag = Some(text),
                ("LastModified", Some((_, stamp))) => {
                    stamp.modified = DateTime::parse_from_rfc3339(&text).ok().map(SystemTime::from)
                }
                ("Prefix", _) if depth > 1 => self.folders.push(text),
                ("IsTruncated", _) => is_truncated = text.trim() == "true",
                ("NextContinuationToken", _) if !text.is_empty() => token = Some(text),
                _ => {}
            }
        }
        if is_truncated && token.is_none() {
            return Err("it is incomplete, and names no next page".into());
        }
        Ok(token)
    }
}

//! The keys under a prefix, as the store spells them. `object_store`'s own listing fails as a whole
//! on one key such as `a//b`, and drops the slash that marks a folder.

use std::num::ParseIntError;
use std::time::SystemTime;

use chrono::DateTime;
use object_store::list::PaginatedListOptions;
use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::Event;
use tamis_error::Result;

use super::Stamp;
use super::client::Bucket;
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

    /// Returns the token of the next page. Of two names, the first is S3's and Google's, and the
    /// second is Azure's.
    fn add_page(&mut self, xml: &str) -> Result<Option<String>, Box<dyn std::error::Error>> {
        let mut reader = Reader::from_str(xml);
        let (mut open, mut is_truncated, mut token) = (Vec::<Element>::new(), false, None);
        let mut is_azure = false;
        loop {
            let tag = match reader.read_event()? {
                Event::Start(tag) => tag,
                Event::End(_) if open.len() > 1 => {
                    open.pop();
                    continue;
                }
                Event::End(_) => break,
                Event::Empty(_) if open.is_empty() => break,
                Event::Eof => return Err("it ends early".into()),
                _ => continue,
            };
            let name = tag.local_name().into_inner();
            let Some(&parent) = open.last() else {
                is_azure = name == "EnumerationResults";
                open.push(Element::List);
                continue;
            };
            if let Some(element) = parent.child(name) {
                let is_new_object = parent == Element::List && element == Element::Object;
                self.objects.extend(is_new_object.then(<(String, Stamp)>::default));
                open.push(element);
                continue;
            }
            let text = unescape(&reader.read_text(tag.name())?)?.into_owned();
            match (parent, name) {
                (Element::Object, _) => self.describe_last_object(name, text)?,
                (Element::Folder, "Prefix" | "Name") => self.folders.push(text),
                (Element::List, "IsTruncated") => is_truncated = text.trim() == "true",
                (Element::List, "NextContinuationToken") if !text.is_empty() => token = Some(text),
                // In an S3 listing, a marker is no token.
                (Element::List, "NextMarker") if is_azure && !text.is_empty() => token = Some(text),
                _ => {}
            }
        }
        if is_truncated && token.is_none() {
            return Err("it is incomplete, and names no next page".into());
        }
        Ok(token)
    }

    fn describe_last_object(&mut self, name: &str, text: String) -> Result<(), ParseIntError> {
        let Some((key, stamp)) = self.objects.last_mut() else { return Ok(()) };
        match name {
            "Key" | "Name" => *key = text,
            "Size" | "Content-Length" => stamp.size = text.trim().parse()?,
            "ETag" | "Etag" => stamp.tag = Some(text),
            "LastModified" => {
                stamp.modified = DateTime::parse_from_rfc3339(&text).ok().map(SystemTime::from)
            }
            "Last-Modified" => {
                stamp.modified = DateTime::parse_from_rfc2822(&text).ok().map(SystemTime::from)
            }
            // An Azure account with real folders lists each as an object.
            "ResourceType" if text == "directory" => key.push('/'),
            _ => {}
        }
        Ok(())
    }
}

/// What an element that holds others tells about.
#[derive(Clone, Copy, PartialEq)]
enum Element {
    List,
    Object,
    Folder,
}

impl Element {
    fn child(self, name: &str) -> Option<Self> {
        match name {
            "Blobs" => Some(Self::List),
            "Contents" | "Blob" => Some(Self::Object),
            "Properties" => Some(self),
            "CommonPrefixes" | "BlobPrefix" => Some(Self::Folder),
            _ => None,
        }
    }
}

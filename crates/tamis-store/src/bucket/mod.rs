//! The objects that a URL names in a bucket, which Azure calls a container. All clouds share this.

mod client;
mod folder;
mod listing;
mod objects;
mod upload;

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use futures::{FutureExt, TryStreamExt};
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStoreExt};
use tamis_error::{Error, ErrorKind, Result};
use tamis_io::Stored;

use self::client::Bucket;
pub(crate) use self::objects::Objects;
use crate::cloud::Cloud;
use crate::object::{Address, Fetch, FetchRange, Object};
use crate::{Url, UrlParts};

impl Url {
    fn key(&self) -> &str {
        self.parts().path.trim_start_matches('/')
    }

    /// The object of this very key.
    fn object(&self, bucket: &Bucket, key: &str) -> Result<Arc<dyn Stored>> {
        let path = path_of(key)?;
        let meta = bucket.ask(|store| async move { store.head(&path).await })?;
        self.stored(bucket, key, Stamp::of(&meta))
    }

    /// An object that was found in this URL's bucket. Its name is a URL that leads to it.
    fn stored(&self, bucket: &Bucket, key: &str, stamp: Stamp) -> Result<Arc<dyn Stored>> {
        let (UrlParts { scheme, login, host, .. }, id) = (self.parts(), bucket.id_of(key));
        let name = if self.cloud == Some(Cloud::Azure) && !login.is_empty() {
            format!("{scheme}://{login}@{host}/{key}")
        } else {
            format!("{scheme}://{host}/{key}")
        };
        let address = Address { name: name.into(), place: Arc::clone(&id), id };
        let (size, tag) = (stamp.size, stamp.bare_tag().map(str::to_owned));
        let origin = Revision { bucket: bucket.clone(), path: path_of(key)?, stamp };
        Ok(Object::new(address, size, tag, origin).into_stored())
    }

    pub fn remove(&self) -> Result<()> {
        let remove = || -> Result<()> {
            let path = path_of(self.key())?;
            Bucket::of(self)?.ask(|store| async move {
                match store.delete(&path).await {
                    Err(object_store::Error::NotFound { .. }) => Ok(()),
                    other => other,
                }
            })
        };
        remove().map_err(|error| error.in_file(self.name()))
    }
}

fn path_of(key: &str) -> Result<Path> {
    if key.is_empty() || key.ends_with('/') {
        let error = Error::new(ErrorKind::Io(io::ErrorKind::IsADirectory, None), "is a folder");
        return Err(error.hint("name an object"));
    }
    // A path that is spelt otherwise would be another object.
    Path::parse(key).ok().filter(|path| path.as_ref() == key).ok_or_else(|| {
        Error::plan(format!("cannot use the key {key:?}"))
            .hint("rename the object: no part of a key may be empty, . or .., or hold a control character")
    })
}

/// What tells one version of an object from another.
#[derive(Clone, Default)]
struct Stamp {
    size: u64,
    /// As the store spells it.
    tag: Option<String>,
    modified: Option<SystemTime>,
}

impl Stamp {
    fn of(meta: &ObjectMeta) -> Self {
        Self { size: meta.size, tag: meta.e_tag.clone(), modified: Some(meta.last_modified.into()) }
    }

    /// A listing may leave out the quotes that a header has.
    fn bare_tag(&self) -> Option<&str> {
        let tag = self.tag.as_deref()?.trim_start_matches("W/").trim_matches('"');
        (!tag.is_empty()).then_some(tag)
    }

    /// A header has whole seconds.
    fn seconds(&self) -> Option<u64> {
        Some(self.modified?.duration_since(UNIX_EPOCH).ok()?.as_secs())
    }

    fn is_same(&self, other: &Self) -> bool {
        self.size == other.size
            && match (self.bare_tag(), other.bare_tag()) {
                (Some(own), Some(other)) => own == other,
                _ => self.seconds() == other.seconds(),
            }
    }
}

/// An object as it was when the run began.
struct Revision {
    bucket: Bucket,
    path: Path,
    stamp: Stamp,
}

impl FetchRange for Revision {
    fn fetch(&self, range: Range<u64>) -> Result<Fetch> {
        let (path, stamp) = (self.path.clone(), self.stamp.clone());
        let tag =
            stamp.tag.clone().filter(|tag| stamp.bare_tag().is_some() && !tag.starts_with("W/"));
        let options = GetOptions::new().with_range(Some(range)).with_if_match(tag);
        let request = self.bucket.request(|store| async move {
            let response = store.get_opts(&path, options).await?;
            // Not every store heeds If-Match.
            if !stamp.is_same(&Stamp::of(&response.meta)) {
                return Ok(None);
            }
            response.into_stream().try_collect::<Vec<Bytes>>().await.map(Some)
        })?;
        Ok(async move { request.await?.ok_or_else(Error::changed) }.boxed())
    }
}

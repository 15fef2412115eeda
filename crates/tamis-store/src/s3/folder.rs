//! The objects under a prefix, as a folder that a sink fills.

use std::sync::Arc;

use object_store::ObjectStoreExt;
use tamis_error::{Error, Result};
use tamis_io::{Folder, Output};

use super::bucket::Bucket;
use super::listing::Listing;
use super::path_of;
use super::upload::as_sink_error;
use crate::Url;

/// S3 copies no larger object in one request.
const LARGEST_COPY: u64 = 5 << 30;

pub(super) struct Prefix(pub Url);

impl Prefix {
    fn url(&self, path: &str) -> Url {
        Url { text: format!("{}/{path}", self.0.text.trim_end_matches('/')), ..self.0.clone() }
    }

    fn failed(&self, error: Error) -> Error {
        as_sink_error(error).in_file(self.0.name())
    }
}

impl Folder for Prefix {
    fn name(&self) -> Arc<str> {
        self.0.name()
    }

    fn file(&self, path: &str) -> Output {
        self.url(path).into_output()
    }

    fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let list = || Listing::of(&Bucket::of(&self.0)?, self.url(prefix).key(), true);
        let start = self.url("").key().len();
        let keys = list().map_err(|error| self.failed(error))?.objects.into_iter();
        let files = keys.filter(|(key, _)| !key.ends_with('/'));
        let mut paths: Vec<_> =
            files.filter_map(|(key, _)| Some(key.get(start..)?.to_owned())).collect();
        paths.sort();
        Ok(paths)
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let (from, to) = (self.url(from), self.url(to));
        let rename = || {
            let bucket = Bucket::of(&self.0)?;
            let object = from.object(&bucket, from.key())?;
            if object.len() > Some(LARGEST_COPY) {
                to.into_output().copy_from(&*object)?;
            } else {
                let (from, to) = (path_of(from.key())?, path_of(to.key())?);
                bucket.ask(|store| async move { store.copy(&from, &to).await })?;
            }
            from.remove()
        };
        rename().map_err(|error| self.failed(error))
    }

    fn remove(&self, path: &str) -> Result<()> {
        self.url(path).remove().map_err(|error| self.failed(error))
    }
}

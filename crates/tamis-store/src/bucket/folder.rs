//! The objects under a prefix, as a folder that a sink fills.

use std::sync::Arc;

use object_store::path::Path;
use object_store::{GetOptions, ObjectStoreExt};
use tamis_error::{Error, Result};
use tamis_io::{Folder, Output};

use super::client::Bucket;
use super::listing::Listing;
use super::path_of;
use super::upload::as_sink_error;
use crate::Url;
use crate::runtime::wait;
use crate::transport::{CopyStatus, backoff, failed};

/// S3 copies no larger object in one request.
const LARGEST_COPY: u64 = 5 << 30;

/// Returns once the copy is whole, so that the original may be removed.
fn copy(bucket: &Bucket, from: Path, to: Path) -> Result<()> {
    let target = to.clone();
    bucket.ask(|store| async move { store.copy(&from, &target).await })?;
    if !bucket.cloud.copies_later() {
        return Ok(());
    }
    let mut waits = 0;
    loop {
        let (target, options) = (to.clone(), GetOptions::new().with_head(true));
        let status = bucket.ask(|store| async move {
            let mut response = store.get_opts(&target, options).await?;
            Ok(response.extensions.remove::<CopyStatus>())
        })?;
        match status.as_ref().map(|CopyStatus(status)| status.as_str()) {
            None | Some("success") => return Ok(()),
            Some("pending") => wait(async move { tokio::time::sleep(backoff(waits)).await })?,
            Some(other) => return Err(failed(None, format!("the copy to {to} ended as {other}"))),
        }
        waits += 1;
    }
}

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
                copy(&bucket, path_of(from.key())?, path_of(to.key())?)?;
            }
            from.remove()
        };
        rename().map_err(|error| self.failed(error))
    }

    fn remove(&self, path: &str) -> Result<()> {
        self.url(path).remove().map_err(|error| self.failed(error))
    }
}

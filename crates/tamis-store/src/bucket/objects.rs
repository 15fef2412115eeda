//! The objects that a key, a folder or a pattern names.

use std::io;
use std::sync::Arc;

use tamis_error::{Error, ErrorKind, Result};
use tamis_io::{
    Choice, Container, FileId, FileKind, Found, Located, Location, MATCHING, fixed_start, is_junk,
    splits,
};

use super::Stamp;
use super::client::Bucket;
use super::listing::Listing;
use crate::Url;

const WILDCARDS: [char; 3] = ['*', '?', '['];

pub(crate) struct Objects(pub Url);

impl Objects {
    fn find(&self, bucket: &Bucket, key: &str, kind: &FileKind) -> Result<Located> {
        if key.contains(WILDCARDS) {
            return self.matching(bucket, key);
        }
        if key.is_empty() || key.ends_with('/') {
            return self.in_folder(bucket, key, kind);
        }
        // A folder is only what some keys start with, and an empty object may be its mark.
        let object = match self.0.object(bucket, key) {
            Ok(object) if !object.is_empty() => return Ok(Located::one(object)),
            Err(error) if !matches!(error.kind, ErrorKind::Io(io::ErrorKind::NotFound, _)) => {
                return Err(error);
            }
            object => object,
        };
        match self.in_folder(bucket, &format!("{key}/"), kind) {
            Err(error) if matches!(error.kind, ErrorKind::Io(..)) => object.map(Located::one),
            folder => folder,
        }
    }

    fn in_folder(&self, bucket: &Bucket, prefix: &str, kind: &FileKind) -> Result<Located> {
        let objects = files(&sorted(Listing::of(bucket, prefix, true)?));
        if objects.is_empty() {
            return Err(no_match());
        }
        let paths: Vec<_> = objects.iter().map(|(key, _)| below(prefix, key)).collect();
        let Choice { taken, skipped } = kind.choose(&paths, Container::Folder, &self.0.name())?;
        let files = taken.into_iter().map(|at| self.found(bucket, prefix, &objects[at]));
        Ok(Located { files: files.collect::<Result<_>>()?, skipped, part: None, is_folder: true })
    }

    /// The object whose key is `pattern` itself, or else those that it matches, in order of name.
    fn matching(&self, bucket: &Bucket, pattern: &str) -> Result<Located> {
        let (prefix, rest) = pattern.split_at(fixed_start(pattern).len());
        let listing =
            sorted(Listing::of(bucket, prefix, rest.contains('/') || rest.contains("**"))?);
        if let Some((key, stamp)) = listing.objects.iter().find(|(key, _)| key == pattern) {
            return Ok(Located::one(self.0.stored(bucket, key, stamp.clone())?));
        }
        let glob = glob::Pattern::new(pattern).map_err(|_| no_match())?;
        let mut objects = files(&listing);
        objects.retain(|(key, _)| glob.matches_with(key, MATCHING) && !is_junk(below(prefix, key)));
        if objects.is_empty() {
            return Err(no_match());
        }
        let files = objects.iter().map(|object| self.found(bucket, prefix, object));
        Ok(Located { files: files.collect::<Result<_>>()?, ..Located::default() })
    }

    fn found(
        &self,
        bucket: &Bucket,
        prefix: &str,
        (key, stamp): &(String, Stamp),
    ) -> Result<Found> {
        Ok(Found::below(below(prefix, key), self.0.stored(bucket, key, stamp.clone())?))
    }
}

impl Location for Objects {
    fn name(&self) -> Arc<str> {
        self.0.name()
    }

    fn resolve(&self, kind: &FileKind) -> Result<Located> {
        let resolve = || {
            let bucket = Bucket::of(&self.0)?;
            Located::splitting(self.0.key(), |key, part| {
                Ok(self.find(&bucket, key, kind)?.with_part(part))
            })
        };
        resolve().map_err(|error| error.in_file(self.0.name()))
    }

    fn has_no_files(&self) -> bool {
        self.resolve(&FileKind::default()).is_err_and(|error| error.message == no_match().message)
    }

    fn would_match(&self, file: &FileId, kind: &FileKind) -> bool {
        let FileId::Address(address) = file else { return false };
        let Ok(bucket) = Bucket::of(&self.0) else { return false };
        let root = bucket.id_of("");
        let Some(key) = address.strip_prefix(&*root) else { return false };
        splits(self.0.key()).any(|(own, _)| {
            if own.contains(WILDCARDS) {
                return glob::Pattern::new(own).is_ok_and(|own| own.matches_with(key, MATCHING));
            }
            let folder = own.trim_end_matches('/');
            let path =
                if folder.is_empty() { Some(key) } else { key.strip_prefix(&format!("{folder}/")) };
            path.is_some_and(|path| kind.would_take(path))
        })
    }
}

fn below<'a>(prefix: &str, key: &'a str) -> &'a str {
    key.strip_prefix(prefix).unwrap_or(key)
}

fn no_match() -> Error {
    Error::new(ErrorKind::Io(io::ErrorKind::NotFound, None), "no object matches")
}

fn sorted(mut listing: Listing) -> Listing {
    listing.objects.sort_by(|a, b| a.0.cmp(&b.0));
    listing.folders.sort();
    listing
}

/// The objects of a sorted listing that do not just mark a folder. Consoles mark one with its name
/// and a slash, Hadoop with a suffix, and file systems with an empty object of its bare name.
fn files(Listing { objects, folders }: &Listing) -> Vec<(String, Stamp)> {
    let is_folder = |key: &str, stamp: &Stamp| {
        let has_contents = || {
            let inside = format!("{key}/");
            let next = objects.get(objects.partition_point(|(key, _)| *key < inside));
            next.is_some_and(|(key, _)| key.starts_with(&inside))
                || folders.binary_search(&inside).is_ok()
        };
        key.ends_with('/') || (stamp.size == 0 && (key.ends_with("_$folder$") || has_contents()))
    };
    objects.iter().filter(|(key, stamp)| !is_folder(key, stamp)).cloned().collect()
}

//! Reads objects by ranges, several at once and ahead of the scan.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, TryStreamExt};
use object_store::path::Path;
use object_store::{GetOptions, OBJECT_STORE_COALESCE_DEFAULT, ObjectMeta};
use tamis_run::{Error, ErrorKind, Result, lock};
use tamis_scan::input::{Location, ReadAt, Stored, Version};

use crate::Url;
use crate::client::Store;
use crate::runtime::{runtime, wait};

/// The first piece is small, since a format looks at it before anything else is wanted.
const HEAD: u64 = 512 << 10;
const PIECE: u64 = 4 << 20;
const PIECES_AHEAD: u64 = 4;

/// The parts of a range as they arrived, by their offsets; joining them would copy every byte.
type Body = Arc<Vec<(u64, Bytes)>>;
type Piece = Shared<BoxFuture<'static, Result<Body>>>;

impl Location for Url {
    fn name(&self) -> Arc<str> {
        Url::name(self)
    }

    fn resolve(&self) -> Result<Vec<Arc<dyn Stored>>> {
        let (store, path) = (self.store()?, self.path()?);
        let found = match self.key().find(['*', '?', '[']).filter(|_| self.is_s3()) {
            Some(wildcard) => self.matches(&store, &self.key()[..wildcard])?,
            None => {
                // A signed web address allows no HEAD, and only a range shows that ranges work.
                let options = match self.is_s3() {
                    true => GetOptions::new().with_head(true),
                    false => GetOptions::new().with_range(Some(0..1)),
                };
                let client = Arc::clone(&store);
                match wait(
                    async move { client.get_opts(&path, options).await.map(|got| got.meta) },
                )? {
                    Ok(meta) => vec![(self.clone(), meta)],
                    Err(error) if self.is_s3() || error.to_string().contains("error sending") => {
                        return Err(self.failed(&error));
                    }
                    Err(_) => return self.download(),
                }
            }
        };
        let stored = |(url, meta)| {
            let object = Object { url, store: Arc::clone(&store), meta, head: Mutex::default() };
            Arc::new(Remote(Arc::new(object))) as _
        };
        Ok(found.into_iter().map(stored).collect())
    }
}

impl Url {
    /// The object of this very name, or else those that it matches as a pattern, by name.
    fn matches(&self, store: &Store, fixed: &str) -> Result<Vec<(Url, ObjectMeta)>> {
        let folder = Path::parse(fixed.rsplit_once('/').unwrap_or_default().0).ok();
        let listed = wait(store.list(folder.as_ref()).try_collect::<Vec<_>>())?;
        let mut listed = listed.map_err(|error| self.failed(&error))?;
        let is_named = |meta: &ObjectMeta| meta.location.as_ref() == self.key();
        let options = glob::MatchOptions {
            case_sensitive: true,
            require_literal_separator: true,
            require_literal_leading_dot: true,
        };
        match glob::Pattern::new(self.key()).ok().filter(|_| !listed.iter().any(is_named)) {
            Some(pattern) => {
                listed.retain(|meta| pattern.matches_with(meta.location.as_ref(), options))
            }
            None => listed.retain(is_named),
        }
        if listed.is_empty() {
            let error =
                Error::new(ErrorKind::Io(io::ErrorKind::NotFound, None), "no object matches");
            return Err(error.in_file(self.name()));
        }
        listed.sort_by(|a, b| a.location.cmp(&b.location));
        let bucket = &self.text[..self.text.len() - self.key().len()];
        let named = |meta: ObjectMeta| {
            (Url { text: format!("{bucket}{}", meta.location), ..self.clone() }, meta)
        };
        Ok(listed.into_iter().map(named).collect())
    }
}

struct Object {
    url: Url,
    store: Store,
    meta: ObjectMeta,
    head: Mutex<Option<Piece>>,
}

impl Object {
    /// Starts to fetch a range of the object as it was when the run began.
    fn fetch(&self, range: Range<u64>) -> Result<Piece> {
        let (url, store, meta) = (self.url.clone(), Arc::clone(&self.store), self.meta.clone());
        let tag = meta.e_tag.clone().filter(|tag| !tag.starts_with("W/"));
        let options = GetOptions::new().with_range(Some(range.clone())).with_if_match(tag);
        let task = runtime()?.spawn(async move {
            let response =
                store.get_opts(&meta.location, options).await.map_err(|e| url.failed(&e))?;
            let is_same = url.is_s3() || response.meta == meta;
            let (mut parts, mut body, mut end) = (response.into_stream(), Vec::new(), range.start);
            while let Some(part) = parts.try_next().await.map_err(|error| url.failed(&error))? {
                let start = end;
                end += part.len() as u64;
                body.push((start, part));
            }
            match is_same && end == range.end {
                true => Ok(Arc::new(body)),
                false => {
                    Err(Error::parse("the object changed while it was read").in_file(url.name()))
                }
            }
        });
        let lost = |_| Err(Error::new(ErrorKind::Internal, "a request to the store was lost"));
        Ok(task.map(move |outcome| outcome.unwrap_or_else(lost)).boxed().shared())
    }
}

struct Remote(Arc<Object>);

impl Stored for Remote {
    fn name(&self) -> Arc<str> {
        self.0.url.name()
    }

    fn version(&self) -> Option<Version> {
        let ObjectMeta { size, last_modified, e_tag, .. } = &self.0.meta;
        // Without a tag, nothing tells that an object is the one that was surveyed.
        let tag = e_tag.clone()?;
        Some(Version {
            name: self.name(),
            len: *size,
            modified: Some((*last_modified).into()),
            tag,
        })
    }

    fn len(&self) -> Option<u64> {
        Some(self.0.meta.size)
    }

    fn open(&self) -> Result<Arc<dyn ReadAt>> {
        Ok(Arc::new(Pieces {
            object: Arc::clone(&self.0),
            held: Mutex::default(),
            in_sequence: true,
        }))
    }

    fn open_ranges(&self, ranges: &[Range<u64>]) -> Result<Arc<dyn ReadAt>> {
        let mut joined = Vec::<Range<u64>>::new();
        for range in
            ranges.iter().filter(|range| range.start < range.end && range.end <= self.0.meta.size)
        {
            match joined.last_mut() {
                Some(last)
                    if (last.end..last.end + OBJECT_STORE_COALESCE_DEFAULT)
                        .contains(&range.start)
                        && range.end - last.start < 2 * PIECE =>
                {
                    last.end = range.end
                }
                _ => joined.push(range.clone()),
            }
        }
        let fetch = |range: Range<u64>| Ok((range.start, (range.end, self.0.fetch(range)?)));
        let held = Mutex::new(joined.into_iter().map(fetch).collect::<Result<_>>()?);
        Ok(Arc::new(Pieces { object: Arc::clone(&self.0), held, in_sequence: false }))
    }
}

struct Pieces {
    object: Arc<Object>,
    /// By where they start, with where they end.
    held: Mutex<BTreeMap<u64, (u64, Piece)>>,
    in_sequence: bool,
}

impl Pieces {
    /// A piece that holds the first byte of `wanted`.
    fn piece(&self, wanted: Range<u64>) -> Result<Piece> {
        let (size, mut held) = (self.object.meta.size, lock(&self.held));
        if self.in_sequence && wanted.start < HEAD {
            return match &mut *lock(&self.object.head) {
                Some(head) => Ok(head.clone()),
                none => Ok(none.insert(self.object.fetch(0..HEAD.min(size))?).clone()),
            };
        }
        if self.in_sequence {
            let first = wanted.start - (wanted.start - HEAD) % PIECE;
            for start in
                (0..=PIECES_AHEAD).map(|ahead| first + ahead * PIECE).filter(|start| *start < size)
            {
                if let std::collections::btree_map::Entry::Vacant(place) = held.entry(start) {
                    let end = size.min(start + PIECE);
                    place.insert((end, self.object.fetch(start..end)?));
                }
            }
        }
        match held.range(..=wanted.start).next_back() {
            Some((_, (end, piece))) if wanted.start < *end => Ok(piece.clone()),
            _ => self.object.fetch(wanted),
        }
    }
}

impl ReadAt for Pieces {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let end = self.object.meta.size.min(offset + buffer.len() as u64).max(offset);
        let mut at = offset;
        while at < end {
            let piece = self.piece(at..end)?;
            let body = piece.clone().now_or_never().map_or_else(|| wait(piece), Ok)??;
            let first = body.partition_point(|(start, _)| *start <= at) - 1;
            for (start, part) in body[first..].iter().take_while(|(start, _)| *start < end) {
                let target = &mut buffer[(at - offset) as usize..(end - offset) as usize];
                at += (&part[(at - start) as usize..]).read(target)? as u64;
            }
        }
        Ok((end - offset) as usize)
    }

    fn len(&self) -> Option<u64> {
        Some(self.object.meta.size)
    }

    fn release(&self, offset: u64) {
        // A guess looks a little behind its start.
        lock(&self.held).retain(|_, (end, _)| !self.in_sequence || *end + HEAD > offset);
    }
}

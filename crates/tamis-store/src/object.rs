//! Reads objects by ranges, several at once and ahead of the scan.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use object_store::OBJECT_STORE_COALESCE_DEFAULT;
use tamis_error::{Error, Result, lock};
use tamis_io::{FileId, ReadAt, Stored, Version};

use crate::runtime::{lost, runtime, wait};

/// The first piece is small, since a format looks at it before anything else is wanted.
pub(crate) const HEAD: u64 = 512 << 10;
const PIECE: u64 = 4 << 20;
const PIECES_AHEAD: u64 = 4;

/// A range, in the parts that it arrives in; joining them would copy every byte.
pub(crate) type Fetch = BoxFuture<'static, Result<Vec<Bytes>>>;
/// Those parts by their offsets.
type FetchedParts = Arc<Vec<(u64, Bytes)>>;
/// A range that is on its way, or has come.
type Piece = Shared<BoxFuture<'static, Result<FetchedParts>>>;

/// One version of an object.
pub(crate) trait FetchRange: Send + Sync {
    /// It fails if the object is no longer that version.
    fn fetch(&self, range: Range<u64>) -> Result<Fetch>;
}

/// Where an object is.
#[derive(Clone)]
pub(crate) struct Address {
    /// Without secrets.
    pub name: Arc<str>,
    /// With its server, and spelt alike by every URL that leads to it.
    pub id: Arc<str>,
    /// With all that decides which bytes come, which on the web includes the query.
    pub place: Arc<str>,
}

pub(crate) struct Object {
    address: Address,
    size: u64,
    /// What tells this version from others.
    tag: Option<String>,
    origin: Box<dyn FetchRange>,
    head: Mutex<Option<HeadPiece>>,
}

/// An object's first piece.
struct HeadPiece {
    piece: Piece,
    /// The process that asked for it. A forked child would wait for it in vain.
    asker: u32,
}

impl Object {
    pub(crate) fn new(
        address: Address,
        size: u64,
        tag: Option<String>,
        origin: impl FetchRange + 'static,
    ) -> Self {
        Self { address, size, tag, origin: Box::new(origin), head: Mutex::default() }
    }

    /// For an object whose first piece is on its way already.
    pub(crate) fn with_head(self, head: Fetch) -> Result<Self> {
        let head = self.start(0..HEAD.min(self.size), head)?;
        Ok(Self {
            head: Mutex::new(Some(HeadPiece { piece: head, asker: std::process::id() })),
            ..self
        })
    }

    /// A frame keeps its objects for later runs, which may follow a failure or a fork.
    fn head(&self) -> Result<Piece> {
        let (mut head, process) = (lock(&self.head), std::process::id());
        if let Some(HeadPiece { piece, asker }) = &*head
            && piece.peek().map_or(*asker == process, Result::is_ok)
        {
            return Ok(piece.clone());
        }
        let piece = self.fetch(0..HEAD.min(self.size))?;
        *head = Some(HeadPiece { piece: piece.clone(), asker: process });
        Ok(piece)
    }

    pub(crate) fn into_stored(self) -> Arc<dyn Stored> {
        Arc::new(Remote(Arc::new(self)))
    }

    fn fetch(&self, range: Range<u64>) -> Result<Piece> {
        self.start(range.clone(), self.origin.fetch(range)?)
    }

    fn start(&self, range: Range<u64>, fetch: Fetch) -> Result<Piece> {
        let name = Arc::clone(&self.address.name);
        let by_offset = move |parts: Vec<Bytes>| -> Result<FetchedParts> {
            let (mut body, mut end) = (Vec::new(), range.start);
            for part in parts {
                let start = end;
                end += part.len() as u64;
                body.push((start, part));
            }
            if end == range.end { Ok(Arc::new(body)) } else { Err(Error::changed()) }
        };
        let task = runtime()?.spawn(async move {
            fetch.await.and_then(by_offset).map_err(|error| error.in_file(name))
        });
        Ok(task.map(|outcome| outcome.unwrap_or_else(|_| Err(lost()))).boxed().shared())
    }
}

struct Remote(Arc<Object>);

impl Stored for Remote {
    fn name(&self) -> Arc<str> {
        Arc::clone(&self.0.address.name)
    }

    fn id(&self) -> Option<FileId> {
        Some(FileId::Address(Arc::clone(&self.0.address.id)))
    }

    fn place(&self) -> Arc<str> {
        Arc::clone(&self.0.address.place)
    }

    fn version(&self) -> Option<Version> {
        // Without a tag, nothing tells that an object is the one that was surveyed.
        let tag = self.0.tag.clone()?;
        Some(Version {
            name: self.name(),
            len: self.0.size,
            modified: None,
            tag: tag.into(),
            entry: 0,
        })
    }

    fn len(&self) -> Option<u64> {
        Some(self.0.size)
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
            ranges.iter().filter(|range| range.start < range.end && range.end <= self.0.size)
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
        let fetch = |range: Range<u64>| {
            Ok((range.start, HeldPiece { end: range.end, piece: self.0.fetch(range)? }))
        };
        let held = Mutex::new(joined.into_iter().map(fetch).collect::<Result<_>>()?);
        Ok(Arc::new(Pieces { object: Arc::clone(&self.0), held, in_sequence: false }))
    }
}

struct Pieces {
    object: Arc<Object>,
    /// By the offset of their start.
    held: Mutex<BTreeMap<u64, HeldPiece>>,
    in_sequence: bool,
}

struct HeldPiece {
    end: u64,
    piece: Piece,
}

impl Pieces {
    /// A piece that holds the first byte of `wanted`.
    fn piece(&self, wanted: Range<u64>) -> Result<Piece> {
        let (size, mut held) = (self.object.size, lock(&self.held));
        if self.in_sequence && wanted.start < HEAD {
            return self.object.head();
        }
        if self.in_sequence {
            let first = wanted.start - (wanted.start - HEAD) % PIECE;
            for start in
                (0..=PIECES_AHEAD).map(|ahead| first + ahead * PIECE).filter(|start| *start < size)
            {
                if let std::collections::btree_map::Entry::Vacant(place) = held.entry(start) {
                    let end = size.min(start + PIECE);
                    place.insert(HeldPiece { end, piece: self.object.fetch(start..end)? });
                }
            }
        }
        match held.range(..=wanted.start).next_back() {
            Some((_, HeldPiece { end, piece })) if wanted.start < *end => Ok(piece.clone()),
            _ => self.object.fetch(wanted),
        }
    }
}

impl ReadAt for Pieces {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let end = self.object.size.min(offset + buffer.len() as u64).max(offset);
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
        Some(self.object.size)
    }

    fn release(&self, offset: u64) {
        // A worker that guesses where its morsel's first record is also reads a little before it.
        lock(&self.held).retain(|_, held| !self.in_sequence || held.end + HEAD > offset);
    }
}

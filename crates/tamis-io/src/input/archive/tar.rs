//! Tar. It has no directory, so listing it is a pass over all of it. If that pass has to decompress
//! or download the members, it keeps them.

use std::io::{self, Read};
use std::sync::Arc;

use foldhash::HashMap;
use tamis_error::{Error, Result};
use tar::{EntryType, Header};

use super::members::ArchiveBytes;
use super::spool::Slice;
use super::window::Window;
use super::{Contents, Directory, Entry, MemberBytes, Work, is_remote, len_of, tidied, unreadable};
use crate::{Compression, ReadAt, Sequential, Stored};

pub(super) const BLOCK: usize = 512;

/// The oldest headers have no signature, but all have a checksum.
pub(super) fn is_header(head: &[u8]) -> bool {
    let Some(block) = head.get(..BLOCK).filter(|block| block.contains(&0)) else { return false };
    let header = Header::from_byte_slice(block);
    let Ok(stated) = header.cksum() else { return false };
    let mut summed = header.clone();
    summed.set_cksum();
    summed.cksum().is_ok_and(|sum| sum == stated)
}

pub(super) fn directory(
    stored: &dyn Stored,
    compression: Option<Compression>,
    wanted: &dyn Fn(&str) -> bool,
    work: &Work,
) -> Result<Directory> {
    let keeps_members = compression.is_some() || is_remote(stored);
    let mut pass = Pass { keeps_members, wanted, work, found: Found::default(), end: 0 };
    let len = if keeps_members {
        let bytes = Sequential { bytes: stored.open_in_sequence()?, offset: 0 };
        let bytes: Box<dyn Read + Send> = match compression {
            Some(compression) => compression.decoder(bytes)?,
            None => Box::new(bytes),
        };
        let bytes = io::BufReader::with_capacity(128 << 10, work.metered(bytes));
        let mut archive = whole(bytes.take(u64::MAX));
        pass.add_all(archive.entries().map_err(failed)?)?;
        u64::MAX - archive.into_inner().limit()
    } else {
        pass.add_all(whole(Window::on(stored)?).entries_with_seek().map_err(failed)?)?;
        len_of(stored)?
    };
    // A cut between two members shows only by the empty block that is missing after the last.
    if len < pass.end.saturating_add(BLOCK as u64) {
        return Err(failed(io::Error::other("it ends early")));
    }
    let Found { entries, places, left_out, .. } = pass.found;
    Ok(Directory { entries, left_out, contents: Box::new(Tar { places, keeps_members }) })
}

/// Reading on after an end mark finds archives that were joined, and verifies any checksum.
fn whole<R: Read>(bytes: R) -> tar::Archive<R> {
    let mut archive = tar::Archive::new(bytes);
    archive.set_ignore_zeros(true);
    archive
}

fn failed(error: io::Error) -> Error {
    unreadable("tar", error)
}

#[derive(Clone)]
enum Place {
    InArchive { start: u64, len: u64 },
    Kept(Arc<dyn ReadAt>),
    NotKept,
}

#[derive(Default)]
struct Found {
    entries: Vec<Entry>,
    places: Vec<Place>,
    left_out: Vec<Box<str>>,
    positions: HashMap<Box<str>, usize>,
}

impl Found {
    /// A tar is updated by adding a file again.
    fn add(&mut self, entry: Entry, place: Place) {
        let at = *self.positions.entry(entry.path.clone()).or_insert(self.entries.len());
        if at == self.entries.len() {
            self.entries.push(entry);
            self.places.push(place);
        } else {
            self.left_out.push(std::mem::replace(&mut self.entries[at], entry).path);
            self.places[at] = place;
        }
    }
}

struct Pass<'a> {
    keeps_members: bool,
    wanted: &'a dyn Fn(&str) -> bool,
    work: &'a Work<'a>,
    found: Found,
    /// Where the last member's blocks end.
    end: u64,
}

impl Pass<'_> {
    fn add_all<R: Read>(&mut self, mut members: tar::Entries<R>) -> Result<()> {
        members.try_for_each(|member| self.add(member.map_err(failed)?))
    }

    fn add<R: Read>(&mut self, mut member: tar::Entry<R>) -> Result<()> {
        (self.work.check)()?;
        let path = tidied(&String::from_utf8_lossy(&member.path_bytes()));
        let (kind, start, len) =
            (member.header().entry_type(), member.raw_file_position(), member.size());
        let is_sparse = kind == EntryType::GNUSparse;
        let stored_len =
            if is_sparse { member.header().entry_size().map_err(failed)? } else { len };
        self.work.afford(len)?;
        self.end = start + stored_len.div_ceil(BLOCK as u64).saturating_mul(BLOCK as u64);
        match kind {
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let place = match (self.keeps_members || is_sparse, (self.wanted)(&path)) {
                    _ if path.is_empty() || path.ends_with('/') => return Ok(()),
                    (false, _) => Place::InArchive { start, len },
                    (true, false) => Place::NotKept,
                    (true, true) => {
                        self.work.spend(len.saturating_sub(stored_len))?;
                        Place::Kept(self.work.spool.add(&mut member, len)?)
                    }
                };
                self.found.add(Entry { path, len }, place);
            }
            // The second name of a file that is stored once.
            EntryType::Link => {
                let target = member.link_name_bytes().unwrap_or_default();
                match self.found.positions.get(&tidied(&String::from_utf8_lossy(&target))) {
                    Some(&at) => {
                        let (len, place) =
                            (self.found.entries[at].len, self.found.places[at].clone());
                        self.work.spend(len)?;
                        self.found.add(Entry { path, len }, place);
                    }
                    None => self.found.left_out.push(path),
                }
            }
            EntryType::Symlink => self.found.left_out.push(path),
            _ => {}
        }
        Ok(())
    }
}

struct Tar {
    places: Vec<Place>,
    keeps_members: bool,
}

impl Contents for Tar {
    fn prepare(&self, _: &[usize], _: &ArchiveBytes, _: &Work) -> Result<()> {
        Ok(())
    }

    fn read(&self, entry: usize, archive: &ArchiveBytes) -> Result<MemberBytes> {
        Ok(MemberBytes::AtOffsets(match self.places[entry].clone() {
            Place::InArchive { start, len } => {
                Arc::new(Slice { bytes: archive.at_offsets()?, start, len })
            }
            Place::Kept(bytes) => bytes,
            Place::NotKept => {
                return Err(Error::parse("it is a link to a member that was not picked")
                    .hint("pick that member too"));
            }
        }))
    }

    fn reads_the_archive(&self) -> bool {
        !self.keeps_members
    }
}

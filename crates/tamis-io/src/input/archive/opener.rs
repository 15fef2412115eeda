//! Puts the members of archives in their place among a location's files.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use tamis_error::{Error, ErrorKind, Result, lock};

use super::members::{Members, Shared};
use super::pick::Pick;
use super::{Archive, Format, Packing, Work};
use crate::input::choice::{Container, FileKind, has_archive_extension, is_junk, listed};
use crate::input::listing::{Unreadable, WithSheet};
use crate::input::{Check, Found, Listing, Located, Stored};

const MOST_DEPTH: usize = 4;

/// By an archive's place, and the text after its `#`.
type Archives = HashMap<(Arc<str>, Option<String>), Arc<Archive>>;

/// Keeps the archives of a location's last listing, which may have taken a pass over each.
#[derive(Default)]
pub(in crate::input) struct Opener(Mutex<Archives>);

impl Opener {
    pub(in crate::input) fn list(
        &self,
        located: Located,
        kind: &FileKind,
        check: Check,
    ) -> Result<Listing> {
        let Located { files, skipped, part, is_folder } = located;
        let mut lister = Lister {
            kind,
            check,
            shared: &Arc::default(),
            known: lock(&self.0).clone(),
            opened: Archives::default(),
            listing: Listing { skipped, is_by_extension: is_folder, ..Listing::default() },
            no_match: None,
        };
        let is_alone = files.len() == 1;
        for file in files {
            lister.add(file, part.as_deref(), is_alone, None)?;
        }
        *lock(&self.0) = lister.opened;
        match lister.no_match {
            Some(error) if lister.listing.files.is_empty() => Err(error),
            _ => Ok(lister.listing),
        }
    }
}

struct Lister<'a> {
    kind: &'a FileKind,
    check: Check<'a>,
    shared: &'a Arc<Shared>,
    known: Archives,
    opened: Archives,
    listing: Listing,
    /// Of the first archive that has nothing to read, which is only an error if all are so.
    no_match: Option<Error>,
}

/// The archives that a file is in.
#[derive(Clone, Copy)]
struct Within<'a> {
    work: &'a Work<'a>,
    depth: usize,
}

impl Lister<'_> {
    fn add(
        &mut self,
        file: Found,
        part: Option<&str>,
        is_alone: bool,
        within: Option<Within>,
    ) -> Result<()> {
        let name = file.stored.name();
        // A look at the first bytes of each of many files would take as long as reading them.
        let may_be_archive = has_archive_extension(&name)
            || match self.kind.ends(&name) {
                true => part.is_some() && !self.kind.has_sheets,
                false => part.is_some() || is_alone,
            };
        if !may_be_archive {
            return self.add_plain(file, part);
        }
        (self.check)()?;
        match self.add_members(&file, part, within) {
            Ok(true) => {}
            Ok(false) => return self.add_plain(file, part),
            Err(error) if error.kind == ErrorKind::Plan => {
                self.listing.skipped.add(&name);
                self.no_match.get_or_insert(error.in_file(name));
            }
            Err(error) if error.kind == ErrorKind::Parse && !error.is_past_limit() => {
                let stored = Arc::new(Unreadable { name, version: file.stored.version(), error });
                self.listing.add(Found { stored, folders: file.folders });
            }
            Err(error) => return Err(error.in_file(name)),
        }
        self.listing.archives.push(file.stored);
        Ok(())
    }

    fn add_plain(&mut self, mut file: Found, part: Option<&str>) -> Result<()> {
        match part {
            None => {}
            Some(sheet) if self.kind.has_sheets => {
                file.stored = Arc::new(WithSheet { workbook: file.stored, sheet: sheet.into() });
            }
            Some(part) => {
                return Err(Error::plan(format!("it is no archive, so it has no member {part:?}"))
                    .hint("leave out the # and what follows it; a sheet is read by ExcelSource")
                    .in_file(file.stored.name()));
            }
        }
        self.listing.add(file);
        Ok(())
    }

    /// False if the file is no archive after all.
    fn add_members(
        &mut self,
        file: &Found,
        part: Option<&str>,
        within: Option<Within>,
    ) -> Result<bool> {
        let (stored, name, pick) = (&file.stored, file.stored.name(), Pick::new(part));
        let Packing { format: Some(format), compression } =
            Packing::of(&**stored)?.fitting(&name)?
        else {
            return Ok(false);
        };
        let shared = self.shared;
        let own_work;
        let Within { work, depth } = match within {
            Some(within) => within,
            None => {
                own_work = Work::on(&**stored, self.check, &shared.spool)?;
                Within { work: &own_work, depth: 0 }
            }
        };
        if depth == MOST_DEPTH {
            return Err(too_deep());
        }
        let key = (stored.place(), part.map(str::to_owned));
        let known = self
            .known
            .get(&key)
            .filter(|known| known.version.is_some() && known.version == stored.version());
        let may_be_workbook =
            self.kind.has_sheets && format == Format::Zip && !has_archive_extension(&name);
        let wanted = |path: &str| pick.may_take(path);
        let archive = match known {
            Some(known) => Arc::clone(known),
            None => match Archive::open(Arc::clone(stored), format, compression, &wanted, work) {
                Ok(Some(archive)) => Arc::new(archive),
                Ok(None) => return Ok(false),
                // A damaged workbook is for its own reader to explain.
                Err(error) if may_be_workbook && error.kind == ErrorKind::Parse => {
                    return Ok(false);
                }
                Err(error) => return Err(error),
            },
        };
        self.opened.insert(key, Arc::clone(&archive));

        let paths: Vec<_> = archive.directory.entries.iter().map(|entry| &*entry.path).collect();
        let picked = pick.among(&paths, self.kind, Container::Archive(format.name()), &name)?;
        let taken = &picked.choice.taken;
        let members = Members::prepare(Arc::clone(&archive), taken, shared, work)?;
        self.listing.is_by_extension |= picked.is_by_extension;
        self.listing.skipped.extend(&picked.choice.skipped);
        for path in archive.directory.left_out.iter().filter(|path| pick.may_take(path)) {
            self.listing.skipped.add(path);
        }
        for &entry in taken {
            let member = Found::below(&paths[entry][picked.given..], members.member(entry));
            let member = member.within(file.folders.as_deref());
            self.add(
                member,
                picked.part,
                taken.len() == 1,
                Some(Within { work, depth: depth + 1 }),
            )?;
        }
        Ok(true)
    }
}

fn too_deep() -> Error {
    Error::parse(format!("the archives are nested past the limit of {MOST_DEPTH} levels"))
        .past_limit()
}

/// The one file in an archive that was taken for a plain file, by its name.
pub(in crate::input) fn sole_member(stored: &Arc<dyn Stored>) -> Result<Arc<dyn Stored>> {
    let (shared, name) = (Arc::<Shared>::default(), stored.name());
    let Packing { format: Some(format), compression } = Packing::of(&**stored)? else {
        return Err(Error::changed());
    };
    // An archive can be made to hold itself.
    if name.matches('#').count() > 2 * MOST_DEPTH {
        return Err(too_deep());
    }
    let work = Work::on(&**stored, &|| Ok(()), &shared.spool)?;
    let wanted = |path: &str| !is_junk(path);
    let Some(archive) = Archive::open(Arc::clone(stored), format, compression, &wanted, &work)?
    else {
        return Err(Error::parse("it is a workbook").hint("read it with ExcelSource"));
    };
    let entries = &archive.directory.entries;
    let files: Vec<_> = (0..entries.len()).filter(|at| wanted(&entries[*at].path)).collect();
    let [sole] = files[..] else {
        let paths: Vec<_> = files.iter().map(|at| &*entries[*at].path).collect();
        return Err(Error::parse(format!("it is an archive, which holds {}", listed(&paths)))
            .hint(format!("pick its members, as in {:?}", format!("{name}#**/*"))));
    };
    Ok(Members::prepare(Arc::new(archive), &files, &shared, &work)?.member(sole))
}

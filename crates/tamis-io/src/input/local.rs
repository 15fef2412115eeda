//! A path on this machine: a file, a pipe, a folder or a pattern.

use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

use tamis_error::{Error, Result, lock};

use super::file::LocalFile;
use super::folder::{files_in, has_no_files};
use super::stream::{CopiedStream, of_pipe};
use super::{FileKind, Found, Located, Location, MATCHING, is_junk, splits};
use crate::{FileId, redact};

pub(super) struct Local {
    /// As it was written, which is how its files are named.
    path: PathBuf,
    /// What a relative path starts from, whatever the working folder is later.
    folder: PathBuf,
    /// A pipe gives its bytes once, so every run shares them.
    pipe: Mutex<Option<CopiedStream>>,
}

impl Local {
    pub(super) fn new(folder: PathBuf, path: PathBuf) -> Self {
        let folder = if path.is_absolute() { PathBuf::new() } else { folder };
        Self { path, folder, pipe: Mutex::default() }
    }

    /// What is at `written`, or else what it matches as a pattern. `part` followed it.
    fn find(&self, written: &Path, part: Option<&str>, kind: &FileKind) -> Result<Located> {
        let is_empty = written.as_os_str().is_empty();
        let path = if is_empty { PathBuf::new() } else { self.folder.join(written) };
        let name = written.to_string_lossy();
        let located = match path.metadata() {
            Ok(metadata) if metadata.is_file() => {
                Located::one(LocalFile::stored(name.into(), path, &metadata)?)
            }
            Ok(metadata) if metadata.is_dir() => {
                // A folder has members as an archive does.
                let members = part.map(|part| written.join(part).to_string_lossy().into_owned());
                let find =
                    |whole: &str, part: Option<&str>| self.find(Path::new(whole), part, kind);
                match members.map(|members| Located::splitting(&members, find)) {
                    Some(Ok(members)) => return Ok(members),
                    _ => files_in(&path, &name, kind)?,
                }
            }
            Ok(_) => self.as_pipe(&path)?,
            // As a pattern, it would match the working folder.
            Err(error) if is_empty => return Err(self.failed(error)),
            Err(error) => self.matches(written, kind)?.ok_or_else(|| self.failed(error))?,
        };
        Ok(located.with_part(part))
    }

    /// The files that a pattern matches, by name. If it matches only folders, it is their files.
    fn matches(&self, pattern: &Path, kind: &FileKind) -> Result<Option<Located>> {
        let escaped = glob::Pattern::escape(&self.folder.to_string_lossy());
        let whole = Path::new(&escaped).join(pattern);
        let paths = whole.to_str().and_then(|whole| glob::glob_with(whole, MATCHING).ok());
        let fixed = pattern.components().take_while(has_no_wildcard);
        let fixed = fixed.filter(|part| *part != Component::CurDir).count();
        let (mut located, mut folders) = (Located::default(), Vec::new());
        for path in paths.into_iter().flatten() {
            // A folder that cannot be listed stays in, to fail when it is read.
            let is_listed = path.is_ok();
            let path = path.unwrap_or_else(|error| error.path().to_owned());
            let written = path.strip_prefix(&self.folder).unwrap_or(&path);
            let name: Arc<str> = written.to_string_lossy().into();
            let mut below = written.components();
            below.by_ref().take(fixed).for_each(drop);
            let below = below.as_path().to_string_lossy().into_owned();
            match path.metadata() {
                _ if is_junk(&below) => {}
                Ok(metadata) if metadata.is_dir() && is_listed => folders.push((path, name, below)),
                metadata => {
                    let stored = LocalFile::among_others(None, name, path, metadata);
                    located.files.push(Found::below(&below, stored));
                }
            }
        }
        if located.files.is_empty() {
            // A ** matches the folders within a folder too.
            folders.dedup_by(|(inner, ..), (outer, ..)| inner.starts_with(outer));
            for (path, name, below) in folders {
                located.add_folder(&below, files_in(&path, &name, kind)?);
            }
        }
        Ok((!located.files.is_empty()).then_some(located))
    }

    /// Whether `written` is a folder or a pattern that takes in `file`. None if it is neither.
    fn takes_in(&self, written: &Path, file: &Path, kind: &FileKind) -> Option<bool> {
        let is_there = self.folder.join(written).exists();
        let is_fixed = |part: &Component| is_there || has_no_wildcard(part);
        let start: PathBuf = written.components().take_while(is_fixed).collect();
        let rest: PathBuf = written.components().skip_while(is_fixed).collect();
        // The file's own folder has had its links resolved too.
        let start = self.folder.join(start).canonicalize().ok()?;
        let Ok(within) = file.strip_prefix(&start) else { return is_there.then_some(false) };
        let text = within.to_string_lossy();
        if is_there {
            return Some(start.is_dir() && kind.would_take(&text));
        }
        let pattern = glob::Pattern::new(&rest.to_string_lossy()).ok()?;
        (pattern.matches_path_with(within, MATCHING) && !is_junk(&text)).then_some(true)
    }

    fn failed(&self, error: impl Into<Error>) -> Error {
        error.into().in_file(self.name())
    }

    fn as_pipe(&self, path: &Path) -> Result<Located> {
        let pipe = match &mut *lock(&self.pipe) {
            Some(pipe) => pipe.clone(),
            none => {
                let pipe = open_pipe(path).map_err(|error| self.failed(of_pipe(error)))?;
                none.insert(CopiedStream::new(self.name(), None, Box::new(pipe))).clone()
            }
        };
        Ok(Located::one(Arc::new(pipe)))
    }
}

fn has_no_wildcard(part: &Component<'_>) -> bool {
    !part.as_os_str().to_string_lossy().contains(['*', '?', '['])
}

/// Opening waits for a writer, and the standard library would go on waiting after Ctrl-C.
#[cfg(unix)]
fn open_pipe(path: &Path) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags};
    Ok(rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?.into())
}

#[cfg(not(unix))]
fn open_pipe(path: &Path) -> io::Result<File> {
    File::open(path)
}

impl Location for Local {
    /// It may be an address that was given in the wrong place.
    fn name(&self) -> Arc<str> {
        redact(&self.path.to_string_lossy()).into()
    }

    fn has_no_files(&self) -> bool {
        let path = self.folder.join(&self.path);
        if path.exists() {
            return !self.path.as_os_str().is_empty() && has_no_files(&path);
        }
        let matches_nothing = |pattern: &Path| {
            let start: PathBuf = pattern.components().take_while(has_no_wildcard).collect();
            start != pattern
                && self.folder.join(start).read_dir().is_ok()
                && matches!(self.matches(pattern, &FileKind::default()), Ok(None))
        };
        let text = self.path.to_string_lossy();
        splits(&text).all(|(whole, _)| matches_nothing(Path::new(whole)))
    }

    fn would_match(&self, file: &FileId, kind: &FileKind) -> bool {
        let FileId::Path(file) = file else { return false };
        let text = self.path.to_string_lossy();
        let answer =
            splits(&text).find_map(|(whole, _)| self.takes_in(Path::new(whole), file, kind));
        answer.unwrap_or(false)
    }

    fn resolve(&self, kind: &FileKind) -> Result<Located> {
        match self.path.to_str() {
            Some(text) => {
                Located::splitting(text, |whole, part| self.find(Path::new(whole), part, kind))
            }
            None => self.find(&self.path, None, kind),
        }
    }
}

//! What a location names, and the files that a source reads once its archives are opened.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use tamis_error::{Error, ErrorKind, Result};

use super::{ReadAt, Stored, Version};
use crate::FileId;

/// The files of folders and archives that a source leaves unread.
#[derive(Debug, Clone, Default)]
pub struct Skipped {
    pub count: u64,
    /// The paths of the first few.
    pub examples: Vec<String>,
}

impl Skipped {
    const EXAMPLES: usize = 3;

    pub(super) fn add(&mut self, path: &str) {
        self.count += 1;
        if self.examples.len() < Self::EXAMPLES {
            self.examples.push(path.to_owned());
        }
    }

    pub(super) fn extend(&mut self, other: &Self) {
        self.count += other.count;
        let room = Self::EXAMPLES - self.examples.len();
        self.examples.extend(other.examples.iter().take(room).cloned());
    }
}

/// A file, with the folders on the way to it that may be named `key=value`.
pub struct Found {
    pub stored: Arc<dyn Stored>,
    pub(super) folders: Option<Box<str>>,
}

impl Found {
    /// `path` leads to it from the given folder, or from a pattern's fixed start.
    pub fn below(path: &str, stored: Arc<dyn Stored>) -> Self {
        let folders = path.contains('=').then(|| path.rsplit_once('/')).flatten();
        Self { stored, folders: folders.map(|(folders, _)| folders.into()) }
    }

    /// The same file, in a folder or an archive that is itself in these folders.
    pub(super) fn within(self, outer: Option<&str>) -> Self {
        let folders = match (outer, self.folders) {
            (Some(outer), Some(inner)) => Some(format!("{outer}/{inner}").into()),
            (outer, inner) => inner.or(outer.map(Box::from)),
        };
        Self { stored: self.stored, folders }
    }
}

/// The files that a location names. Any of them may be an archive.
#[derive(Default)]
pub struct Located {
    pub files: Vec<Found>,
    pub skipped: Skipped,
    /// What follows a `#`: the members or the sheet to read of each file.
    pub part: Option<String>,
    /// The files were chosen by their extensions.
    pub is_folder: bool,
}

impl Located {
    pub fn one(stored: Arc<dyn Stored>) -> Self {
        Self { files: vec![Found { stored, folders: None }], ..Self::default() }
    }

    /// What `find` gives for all of `text`, or else for the most of it that ends before a `#`. It
    /// is also told what follows.
    pub fn splitting(
        text: &str,
        mut find: impl FnMut(&str, Option<&str>) -> Result<Self>,
    ) -> Result<Self> {
        use io::ErrorKind::{InvalidFilename, NotADirectory, NotFound, PermissionDenied};
        // A store may not tell those who cannot list it that a name is missing.
        let is_missing = |error: &Error| {
            let ErrorKind::Io(kind, _) = error.kind else { return false };
            matches!(kind, NotFound | NotADirectory | InvalidFilename | PermissionDenied)
        };
        let missing = match find(text, None) {
            Err(error) if is_missing(&error) => error,
            found => return found,
        };
        let mut others = splits(text).skip(1).map(|(whole, part)| find(whole, part));
        others.find(|found| !found.as_ref().is_err_and(is_missing)).unwrap_or(Err(missing))
    }

    /// Adds the files of a folder that a pattern has matched, at `path` below its fixed start.
    pub(super) fn add_folder(&mut self, path: &str, folder: Self) {
        let outer = path.contains('=').then_some(path);
        self.files.extend(folder.files.into_iter().map(|file| file.within(outer)));
        self.skipped.extend(&folder.skipped);
        self.is_folder = true;
    }

    pub fn with_part(self, part: Option<&str>) -> Self {
        Self { part: part.map(str::to_owned), ..self }
    }
}

/// How a pattern matches a path.
pub const MATCHING: glob::MatchOptions = glob::MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

/// The folders of a pattern that come before any wildcard, with their last slash.
pub fn fixed_start(pattern: &str) -> &str {
    let wildcard = pattern.find(['*', '?', '[']).unwrap_or(pattern.len());
    &pattern[..pattern[..wildcard].rfind('/').map_or(0, |at| at + 1)]
}

/// Each way to read `text` as a name and what follows a `#`, with the longest name first.
pub fn splits(text: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let marks = text.rmatch_indices('#').filter(|(at, _)| *at > 0);
    let marks =
        marks.map(|(at, _)| (&text[..at], Some(&text[at + 1..]).filter(|part| !part.is_empty())));
    [(text, None)].into_iter().chain(marks)
}

/// The files of an input, with its archives opened.
#[derive(Default)]
pub struct Listing {
    /// What is read, in order. There is at least one.
    pub files: Vec<Arc<dyn Stored>>,
    /// The files that some of those are members of.
    pub archives: Vec<Arc<dyn Stored>>,
    pub skipped: Skipped,
    /// For the positions of some files, the folders that may be named `key=value`.
    pub(super) folders: Vec<(usize, Box<str>)>,
    /// Some were chosen by their extensions, not by a name or a pattern.
    pub is_by_extension: bool,
}

impl Listing {
    pub(super) fn add(&mut self, file: Found) {
        self.folders.extend(file.folders.map(|folders| (self.files.len(), folders)));
        self.files.push(file.stored);
    }

    /// With the documents of each file in its place, as a workbook's sheets, and in its folders.
    pub fn expanded(
        &self,
        documents_of: impl Fn(&Arc<dyn Stored>) -> Result<Vec<Arc<dyn Stored>>>,
    ) -> Result<Self> {
        let (archives, skipped) = (self.archives.clone(), self.skipped.clone());
        let mut all = Self { archives, skipped, files: Vec::new(), folders: Vec::new(), ..*self };
        let mut folders = self.folders.iter().peekable();
        for (at, file) in self.files.iter().enumerate() {
            let own = folders.next_if(|(position, _)| *position == at);
            for document in documents_of(file)? {
                all.folders.extend(own.map(|(_, own)| (all.files.len(), own.clone())));
                all.files.push(document);
            }
        }
        Ok(all)
    }

    pub(super) fn extend(&mut self, other: &Self) {
        let before = self.files.len();
        self.folders
            .extend(other.folders.iter().map(|(at, folders)| (before + at, folders.clone())));
        self.files.extend_from_slice(&other.files);
        self.archives.extend_from_slice(&other.archives);
        self.skipped.extend(&other.skipped);
        self.is_by_extension |= other.is_by_extension;
    }
}

/// A file that fails when its turn comes, so that it can be rejected and the others read.
pub(super) struct Unreadable {
    pub name: Arc<str>,
    pub version: Option<Version>,
    pub error: Error,
}

impl Stored for Unreadable {
    fn name(&self) -> Arc<str> {
        Arc::clone(&self.name)
    }

    fn version(&self) -> Option<Version> {
        self.version.clone()
    }

    fn open(&self) -> Result<Arc<dyn ReadAt>> {
        Err(self.error.clone().in_file(self.name()))
    }
}

/// A workbook whose sheet was named after a `#`.
pub(super) struct WithSheet {
    pub workbook: Arc<dyn Stored>,
    pub sheet: Arc<str>,
}

impl Stored for WithSheet {
    fn name(&self) -> Arc<str> {
        self.workbook.name()
    }

    fn sheet(&self) -> Option<&str> {
        Some(&self.sheet)
    }

    fn id(&self) -> Option<FileId> {
        self.workbook.id()
    }

    fn place(&self) -> Arc<str> {
        self.workbook.place()
    }

    /// What was found out about one sheet does not hold for another.
    fn version(&self) -> Option<Version> {
        let version = self.workbook.version()?;
        Some(Version { name: format!("{}#{}", version.name, self.sheet).into(), ..version })
    }

    fn len(&self) -> Option<u64> {
        self.workbook.len()
    }

    fn may_be_cut(&self) -> bool {
        self.workbook.may_be_cut()
    }

    fn open(&self) -> Result<Arc<dyn ReadAt>> {
        self.workbook.open()
    }

    fn open_ranges(&self, ranges: &[Range<u64>]) -> Result<Arc<dyn ReadAt>> {
        self.workbook.open_ranges(ranges)
    }

    fn hold(&self) {
        self.workbook.hold();
    }
}

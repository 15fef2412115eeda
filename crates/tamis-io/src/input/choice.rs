//! Which of the files in a folder or an archive a source takes.

use std::borrow::Cow;
use std::cmp::Ordering;

use tamis_error::{Error, Result};

use super::Skipped;

const COMPRESSIONS: [&str; 5] = ["gz", "zst", "zstd", "bz2", "xz"];
const ARCHIVES: [&str; 9] = ["zip", "zipx", "7z", "tar", "tgz", "tbz", "tbz2", "txz", "tzst"];
/// What file managers, office programs and Hadoop's writers leave among the data.
const JUNK: [&str; 11] = [
    "__MACOSX",
    ".DS_Store",
    "Thumbs.db",
    "desktop.ini",
    "lost+found",
    "_SUCCESS",
    "_metadata",
    "_common_metadata",
    "_temporary",
    "_delta_log",
    "_spark_metadata",
];
const JUNK_STARTS: [&str; 5] = ["._", "~$", ".~lock.", "_committed_", "_started_"];

/// What a source knows its files by, where it has to pick them out from others.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileKind {
    /// In lower case, without the dot. With none, any file will do.
    pub extensions: Cow<'static, [&'static str]>,
    /// Such a file may be a workbook, whose sheet can be named after a `#`.
    pub has_sheets: bool,
}

/// Any file.
impl Default for FileKind {
    fn default() -> Self {
        Self { has_sheets: true, ..Self::with_extensions(&[]) }
    }
}

/// What holds the files that are chosen from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Container {
    Folder,
    /// With the name of its format.
    Archive(&'static str),
}

/// What was chosen from some paths.
#[derive(Default)]
pub struct Choice {
    /// Positions among the paths, in the order in which they are read.
    pub taken: Vec<usize>,
    pub skipped: Skipped,
}

impl FileKind {
    pub const fn with_extensions(extensions: &'static [&'static str]) -> Self {
        Self { extensions: Cow::Borrowed(extensions), has_sheets: false }
    }

    /// Whether the path has one of the extensions, under any that says how the file is packed.
    pub fn fits(&self, path: &str) -> bool {
        let mut stem = path;
        while let Some((before, extension)) = split_extension(stem)
            && (is_among(extension, &COMPRESSIONS) || is_among(extension, &ARCHIVES))
        {
            stem = before;
        }
        self.extensions.is_empty() || self.ends(stem)
    }

    /// Whether the path ends with one of the extensions.
    pub fn ends(&self, path: &str) -> bool {
        split_extension(path).is_some_and(|(_, extension)| is_among(extension, &self.extensions))
    }

    /// Whether a new file at this path below a folder would be read with it.
    pub fn would_take(&self, path: &str) -> bool {
        !is_junk(path) && !is_hidden(path, Container::Folder) && self.fits(path)
    }

    /// The files of this kind. If there are none, it is the sole file, or else the archives, or
    /// else a folder's files without an extension, as Hive writes them. `name` is the container's.
    pub fn choose(&self, paths: &[&str], container: Container, name: &str) -> Result<Choice> {
        let mut files: Vec<_> = (0..paths.len()).filter(|at| !is_junk(paths[*at])).collect();
        files.sort_by(|a, b| in_order(paths[*a], paths[*b]));
        let visible = |fits: &dyn Fn(&str) -> bool| -> Vec<usize> {
            let is_taken = |at: &usize| fits(paths[*at]) && !is_hidden(paths[*at], container);
            files.iter().copied().filter(is_taken).collect()
        };
        let mut taken = visible(&|path| self.fits(path));
        if taken.is_empty() {
            taken = match (visible(&|_| true), container) {
                (sole, _) if sole.len() == 1 => sole,
                (_, Container::Archive(_)) if files.len() == 1 => files.clone(),
                _ => visible(&has_archive_extension),
            };
        }
        if taken.is_empty() && container == Container::Folder {
            taken = visible(&has_no_extension);
        }
        if taken.is_empty() {
            let paths: Vec<_> = files.iter().map(|at| paths[*at]).collect();
            return Err(self.none_among(&paths, container, name));
        }
        let (mut skipped, mut next) = (Skipped::default(), taken.iter().peekable());
        for at in files {
            if next.next_if_eq(&&at).is_none() {
                skipped.add(paths[at]);
            }
        }
        Ok(Choice { taken, skipped })
    }

    fn none_among(&self, paths: &[&str], container: Container, name: &str) -> Error {
        let (noun, mark) = match container {
            Container::Folder => ("folder".to_owned(), '/'),
            Container::Archive(format) => (format!("{format} archive"), '#'),
        };
        let Some(first) = paths.first() else {
            return Error::plan(format!("the {noun} holds no files")).in_file(name);
        };
        let wanted = match &*self.extensions {
            _ if paths.iter().any(|path| self.fits(path)) => "that is not hidden".to_owned(),
            extensions => format!("that ends in .{}", extensions.join(", .")),
        };
        let message = format!("the {noun} has no file {wanted}; it holds {}", listed(paths));
        // Bytes and streams have no name for a pattern to follow.
        let (advice, example) = match name.starts_with('<') {
            true => ("save it as a file, and pick its members", "FILE"),
            false => ("pick the files to read", name.trim_end_matches('/')),
        };
        let example = format!("{example}{mark}{}", pattern_for(first));
        Error::plan(message)
            .hint(format!("{advice} by name or by a pattern, as in {example:?}"))
            .in_file(name)
    }
}

/// The first few paths, for a message.
pub(super) fn listed(paths: &[&str]) -> String {
    const SHOWN: usize = 8;
    match paths.len() {
        0 => "no files".to_owned(),
        1..=SHOWN => paths.join(", "),
        all => format!("{} and {} more", paths[..SHOWN].join(", "), all - SHOWN),
    }
}

/// A pattern that matches this path and those like it.
pub(super) fn pattern_for(path: &str) -> String {
    match split_extension(path) {
        _ if path.split('/').any(|name| name.starts_with('.')) => path.to_owned(),
        Some((_, extension)) if path.contains('/') => format!("**/*.{extension}"),
        Some((_, extension)) => format!("*.{extension}"),
        None => "**/*".to_owned(),
    }
}

/// By name within each folder, with a folder's files where its own name falls.
pub(super) fn in_order(a: &str, b: &str) -> Ordering {
    let rank = |byte: u8| if byte == b'/' { 0 } else { byte };
    match a.bytes().zip(b.bytes()).find(|(a, b)| a != b) {
        Some((a, b)) => rank(a).cmp(&rank(b)),
        None => a.len().cmp(&b.len()),
    }
}

/// Whether the path is, or lies in, something that never holds data.
pub fn is_junk(path: &str) -> bool {
    path.split('/').any(|name| {
        JUNK.contains(&name)
            || JUNK_STARTS.iter().any(|start| name.starts_with(start))
            || (name.starts_with('.') && name.ends_with(".crc"))
    })
}

/// Whether only its very name picks the file. In a folder, an underscore sets a name aside as a
/// dot does, as it does for Spark and pyarrow.
fn is_hidden(path: &str, container: Container) -> bool {
    path.split('/').any(|name| match name.as_bytes() {
        b"." | b".." => false,
        [b'.', ..] => true,
        [b'_', ..] => container == Container::Folder && !name.contains('='),
        _ => false,
    })
}

pub(super) fn has_archive_extension(path: &str) -> bool {
    split_extension(without_compression(path))
        .is_some_and(|(_, extension)| is_among(extension, &ARCHIVES))
}

fn has_no_extension(path: &str) -> bool {
    split_extension(without_compression(path)).is_none()
}

fn without_compression(path: &str) -> &str {
    match split_extension(path) {
        Some((stem, extension)) if is_among(extension, &COMPRESSIONS) => stem,
        _ => path,
    }
}

fn split_extension(path: &str) -> Option<(&str, &str)> {
    let at = path.bytes().rposition(|byte| matches!(byte, b'.' | b'/' | b'#'))?;
    Some((&path[..at], path[at..].strip_prefix('.')?))
}

fn is_among(extension: &str, extensions: &[&str]) -> bool {
    extensions.iter().any(|known| known.eq_ignore_ascii_case(extension))
}

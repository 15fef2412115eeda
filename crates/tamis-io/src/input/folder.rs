//! The files in a local folder, and in the folders below it.

use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use tamis_error::{Error, Result};

use super::choice::{Choice, Container, FileKind, is_junk};
use super::file::LocalFile;
use super::{Found, Located, Stored};

/// Asking about fewer files than this takes too little time to start a thread for.
const FILES_FOR_A_THREAD: usize = 2000;
const MOST_THREADS: usize = 4;
/// The first few folders with this many files are kept open, and their files are opened by name.
const FILES_FOR_AN_OPEN_FOLDER: usize = 200;
const MOST_OPEN_FOLDERS: usize = 16;

/// `name` is the folder's as it was written, which its files' names start with.
pub(super) fn files_in(folder: &Path, name: &str, kind: &FileKind) -> Result<Located> {
    let prefix = if name.ends_with('/') { name.to_owned() } else { format!("{name}/") };
    let real = folder.canonicalize().map_err(|error| Error::from(error).in_file(name))?;
    let mut walk = Walk { kind, entries: Vec::new(), roots: vec![real], open_folders: 0 };
    walk.add(folder, &prefix)?;
    let paths: Vec<_> = walk.entries.iter().map(|entry| &entry.name[prefix.len()..]).collect();
    let Choice { taken, skipped } = kind.choose(&paths, Container::Folder, name)?;
    let found = |at: usize| {
        let Entry { name, file } = &walk.entries[at];
        let stored = match file {
            File::Examined(stored) => Arc::clone(stored),
            File::At(path) => {
                LocalFile::among_others(None, Arc::clone(name), path.clone(), path.metadata())
            }
        };
        Found::below(paths[at], stored)
    };
    let files = taken.into_iter().map(found).collect();
    Ok(Located { files, skipped, part: None, is_folder: true })
}

/// Whether the folder can be listed, and has no file but those that are set aside.
pub(super) fn has_no_files(folder: &Path) -> bool {
    let Ok(real) = folder.canonicalize() else { return false };
    let any = FileKind::default();
    let mut walk = Walk { kind: &any, entries: Vec::new(), roots: vec![real], open_folders: 0 };
    walk.add(folder, "").is_ok() && !walk.entries.iter().any(|entry| any.would_take(&entry.name))
}

struct Entry {
    name: Arc<str>,
    file: File,
}

enum File {
    /// It is likely to be read, and asking about it is quickest while its folder is open.
    Examined(Arc<dyn Stored>),
    At(PathBuf),
}

/// Each file takes a system call, so a large folder is shared among threads.
fn examined(files: &[(Arc<str>, DirEntry)], folder: Option<&Arc<fs::File>>) -> Vec<Entry> {
    let examine = |files: &[(Arc<str>, DirEntry)]| -> Vec<Entry> {
        let entries = files.iter().map(|(name, entry)| {
            let stored = LocalFile::among_others(
                folder.cloned(),
                Arc::clone(name),
                entry.path(),
                entry.metadata(),
            );
            Entry { name: Arc::clone(name), file: File::Examined(stored) }
        });
        entries.collect()
    };
    if files.len() < 2 * FILES_FOR_A_THREAD {
        return examine(files);
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let threads = (files.len() / FILES_FOR_A_THREAD).min(cores).min(MOST_THREADS);
    let share = files.len().div_ceil(threads);
    let (own, rest) = files.split_at(share);
    thread::scope(|scope| {
        let mut helpers = Vec::new();
        for files in rest.chunks(share) {
            let helper = crate::new_thread("list").spawn_scoped(scope, move || examine(files));
            helpers.push((files, helper));
        }
        let mut entries = examine(own);
        for (files, helper) in helpers {
            // Whatever a helper could not do is done here.
            let done = helper.ok().and_then(|helper| helper.join().ok());
            entries.extend(done.unwrap_or_else(|| examine(files)));
        }
        entries
    })
}

struct Walk<'a> {
    kind: &'a FileKind,
    entries: Vec<Entry>,
    /// The real paths of the folder, and of those that links have led to.
    roots: Vec<PathBuf>,
    open_folders: usize,
}

impl Walk<'_> {
    /// The names of the folder's entries start with `prefix`.
    fn add(&mut self, folder: &Path, prefix: &str) -> Result<()> {
        let failed = |error| Error::from(error).in_file(prefix);
        let (mut name, mut folders, mut likely) = (prefix.to_owned(), Vec::new(), Vec::new());
        for entry in folder.read_dir().map_err(failed)? {
            let entry = entry.map_err(failed)?;
            name.truncate(prefix.len());
            name.push_str(&entry.file_name().to_string_lossy());
            let own = &name[prefix.len()..];
            if is_junk(own) {
                continue;
            }
            let file_type = entry.file_type().map_err(failed)?;
            let is_link = file_type.is_symlink();
            if file_type.is_dir() || (is_link && entry.path().is_dir()) {
                if !own.starts_with('.') {
                    folders.push((format!("{name}/"), entry.path(), is_link));
                }
            } else if file_type.is_file() && self.kind.fits(own) {
                likely.push((Arc::<str>::from(name.as_str()), entry));
            } else if file_type.is_file() || is_link {
                self.entries
                    .push(Entry { name: name.as_str().into(), file: File::At(entry.path()) });
            }
        }
        // Most folders are then in their final order, which is slower to compare by.
        likely.sort_unstable_by(|(a, _), (b, _)| a[prefix.len()..].cmp(&b[prefix.len()..]));
        let stays_open =
            likely.len() >= FILES_FOR_AN_OPEN_FOLDER && self.open_folders < MOST_OPEN_FOLDERS;
        let open = stays_open.then(|| fs::File::open(folder).ok()).flatten().map(Arc::new);
        self.open_folders += usize::from(stays_open);
        self.entries.extend(examined(&likely, open.as_ref()));
        drop(likely);
        folders.sort();
        for (prefix, path, is_link) in folders {
            if !is_link || self.leads_somewhere_new(&path) {
                self.add(&path, &prefix)?;
            }
        }
        Ok(())
    }

    /// A link to a folder that is read anyway would give its rows twice, or without end.
    fn leads_somewhere_new(&mut self, link: &Path) -> bool {
        let Ok(real) = link.canonicalize() else { return true };
        if self.roots.iter().any(|root| real.starts_with(root) || root.starts_with(&real)) {
            return false;
        }
        self.roots.push(real);
        true
    }
}

//! The files in a local folder, and in the folders below it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tamis_error::{Error, Result};

use super::choice::{Choice, Container, FileKind, is_junk};
use super::file::LocalFile;
use super::{Found, Located, Stored};

/// `name` is the folder's as it was written, which its files' names start with.
pub(super) fn files_in(folder: &Path, name: &str, kind: &FileKind) -> Result<Located> {
    let prefix = if name.ends_with('/') { name.to_owned() } else { format!("{name}/") };
    let real = folder.canonicalize().map_err(|error| Error::from(error).in_file(name))?;
    let mut walk = Walk { kind, entries: Vec::new(), roots: vec![real] };
    walk.add(folder, &prefix)?;
    let paths: Vec<_> = walk.entries.iter().map(|entry| &entry.name[prefix.len()..]).collect();
    let Choice { taken, skipped } = kind.choose(&paths, Container::Folder, name)?;
    let found = |at: usize| {
        let Entry { name, file } = &walk.entries[at];
        let stored = match file {
            File::Examined(stored) => Arc::clone(stored),
            File::At(path) => {
                LocalFile::among_others(Arc::clone(name), path.clone(), path.metadata())
            }
        };
        Found::below(paths[at], stored)
    };
    let files = taken.into_iter().map(found).collect();
    Ok(Located { files, skipped, part: None, is_folder: true })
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

struct Walk<'a> {
    kind: &'a FileKind,
    entries: Vec<Entry>,
    /// The real paths of the folder, and of those that links have led to.
    roots: Vec<PathBuf>,
}

impl Walk<'_> {
    /// The names of the folder's entries start with `prefix`.
    fn add(&mut self, folder: &Path, prefix: &str) -> Result<()> {
        let failed = |error| Error::from(error).in_file(prefix);
        let (mut name, mut folders, first) = (prefix.to_owned(), Vec::new(), self.entries.len());
        for entry in folder.read_dir().map_err(failed)? {
            let entry = entry.map_err(failed)?;
            name.truncate(prefix.len());
            name.push_str(&entry.file_name().to_string_lossy());
            let own = &name[prefix.len()..];
            if is_junk(own) {
                continue;
            }
            let (path, file_type) = (entry.path(), entry.file_type().map_err(failed)?);
            let is_link = file_type.is_symlink();
            if file_type.is_dir() || (is_link && path.is_dir()) {
                if !own.starts_with('.') {
                    folders.push((format!("{name}/"), path, is_link));
                }
            } else if file_type.is_file() || is_link {
                let name: Arc<str> = name.as_str().into();
                let file = if !is_link && self.kind.fits(own) {
                    File::Examined(LocalFile::among_others(
                        Arc::clone(&name),
                        path,
                        entry.metadata(),
                    ))
                } else {
                    File::At(path)
                };
                self.entries.push(Entry { name, file });
            }
        }
        // Most folders are then in their final order, which is slower to compare by.
        self.entries[first..]
            .sort_unstable_by(|a, b| a.name[prefix.len()..].cmp(&b.name[prefix.len()..]));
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

//! The members that the text after a `#` names.

use glob::Pattern;
use tamis_error::{Error, Result};

use super::tidied;
use crate::input::choice::{Choice, Container, FileKind, in_order, is_junk, listed, pattern_for};
use crate::input::{MATCHING, fixed_start, splits};

/// Some members of an archive.
pub(super) struct Picked<'a> {
    pub choice: Choice,
    /// The length of the folders in their paths that were given, and so make no columns.
    pub given: usize,
    /// What follows a further `#`.
    pub part: Option<&'a str>,
    pub is_by_extension: bool,
}

/// Each way to read the text: as a name, a folder or a pattern, with what follows it.
pub(super) struct Pick<'a>(Vec<Reading<'a>>);

struct Reading<'a> {
    name: Box<str>,
    /// With its slash.
    folder: String,
    pattern: Option<Pattern>,
    part: Option<&'a str>,
}

impl Reading<'_> {
    fn matches(&self, path: &str) -> bool {
        self.pattern.as_ref().is_some_and(|pattern| pattern.matches_with(path, MATCHING))
            && !is_junk(path)
    }
}

impl<'a> Pick<'a> {
    pub(super) fn new(text: Option<&'a str>) -> Self {
        let reading = |(name, part): (&str, Option<&'a str>)| {
            let name = tidied(name);
            let folder = format!("{}/", name.trim_end_matches('/'));
            Reading { pattern: Pattern::new(&name).ok(), folder, name, part }
        };
        Self(text.into_iter().flat_map(splits).map(reading).collect())
    }

    /// False if the member will not be picked, whatever others there are.
    pub(super) fn may_take(&self, path: &str) -> bool {
        let names = |one: &Reading| {
            *one.name == *path || path.starts_with(&one.folder) || one.matches(path)
        };
        if self.0.is_empty() { !is_junk(path) } else { self.0.iter().any(names) }
    }

    /// `archive` is the name of what holds them.
    pub(super) fn among(
        &self,
        paths: &[&str],
        kind: &FileKind,
        container: Container,
        archive: &str,
    ) -> Result<Picked<'a>> {
        let Some(whole) = self.0.first() else {
            let choice = kind.choose(paths, container, archive)?;
            return Ok(Picked { choice, given: 0, part: None, is_by_extension: true });
        };
        let all = |fits: &dyn Fn(&str) -> bool| -> Vec<usize> {
            (0..paths.len()).filter(|at| fits(paths[*at])).collect()
        };
        for reading @ Reading { name, folder, part, .. } in &self.0 {
            let named = |taken, given| {
                let choice = Choice { taken, ..Choice::default() };
                Ok(Picked { choice, given, part: *part, is_by_extension: false })
            };
            let exact = all(&|path| *path == **name);
            if !exact.is_empty() {
                return named(exact, name.len());
            }
            let inside = all(&|path| path.starts_with(folder));
            if !inside.is_empty() {
                let below: Vec<_> = inside.iter().map(|at| &paths[*at][folder.len()..]).collect();
                let mut choice = kind.choose(&below, container, archive)?;
                choice.taken.iter_mut().for_each(|at| *at = inside[*at]);
                return Ok(Picked {
                    choice,
                    given: folder.len(),
                    part: *part,
                    is_by_extension: true,
                });
            }
            let mut matched = all(&|path| reading.matches(path));
            if !matched.is_empty() {
                matched.sort_by(|a, b| in_order(paths[*a], paths[*b]));
                return named(matched, fixed_start(name).len());
            }
        }
        let mut paths: Vec<_> = paths.iter().copied().filter(|path| !is_junk(path)).collect();
        paths.sort_by(|a, b| in_order(a, b));
        let message =
            format!("no member matches {:?}; the archive holds {}", whole.name, listed(&paths));
        let error = Error::plan(message).in_file(archive);
        Err(match paths.iter().find(|path| kind.fits(path)).or(paths.first()) {
            Some(path) => {
                let example = format!("{archive}#{}", pattern_for(path));
                error.hint(format!(
                    "a * stays within one folder, and ** crosses them, as in {example:?}"
                ))
            }
            None => error,
        })
    }
}

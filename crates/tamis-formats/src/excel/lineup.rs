//! Lines up the columns of several sheets, whose headers people type anew each time.

use foldhash::{HashMap, HashSet};
use tamis_plan::loose;

/// The names of the columns so far. One that differs from them only in case or padding is no new one.
#[derive(Default)]
pub(super) struct Lineup {
    names: HashSet<String>,
    first_spellings: HashMap<String, String>,
}

impl Lineup {
    pub(super) fn add(&mut self, mut names: Vec<String>) {
        self.respell(&mut names);
        for name in names {
            self.first_spellings.entry(loose(&name)).or_insert_with(|| name.clone());
            self.names.insert(name);
        }
    }

    /// Gives a sheet's names the spelling of their columns, and keeps them all different.
    pub(super) fn respell(&self, names: &mut [String]) {
        let mut taken: HashSet<_> = names.iter().cloned().collect();
        for name in names.iter_mut().filter(|name| !self.names.contains(&**name)) {
            if let Some(first) = self.first_spellings.get(&loose(name))
                && taken.insert(first.clone())
            {
                name.clone_from(first);
            }
        }
    }
}

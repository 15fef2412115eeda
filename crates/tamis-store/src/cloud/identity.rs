//! The settings that say who signs a request. `object_store` passes over any that are incomplete,
//! and signs with the machine's identity instead.

use tamis_error::{Error, Remedy, Result, phrase};

use super::settings::{Setting, last};

/// Who signs the requests.
#[derive(Clone, Copy)]
pub(super) enum Signer<K: 'static> {
    Nobody,
    Named(&'static Identity<K>),
    /// One that no setting names: the machine's own, or one from the files of the cloud's tools.
    Implicit,
}

/// A set of settings that names a signer.
#[derive(PartialEq)]
pub(super) struct Identity<K: 'static> {
    pub needed: &'static [K],
    pub optional: &'static [K],
    /// Needed too, but alone they name an identity of lower rank.
    pub borrowed: &'static [K],
}

impl<K: 'static> Identity<K> {
    pub(super) const fn of(needed: &'static [K]) -> Self {
        Self { needed, optional: &[], borrowed: &[] }
    }
}

impl<K: Setting> Identity<K> {
    /// Those that any of `values` names, in falling rank.
    pub(super) fn named_in(values: &[(K, String)]) -> Vec<&'static Self> {
        let mut named = Vec::<&'static Self>::new();
        for identity in K::IDENTITIES {
            let is_free = |key: K| !named.iter().any(|earlier| earlier.has(key));
            if values.iter().any(|(key, _)| identity.is_named_by(*key) && is_free(*key)) {
                named.push(identity);
            }
        }
        named
    }

    fn is_named_by(&self, key: K) -> bool {
        self.needed.contains(&key) || self.optional.contains(&key)
    }

    pub(super) fn has(&self, key: K) -> bool {
        self.is_named_by(key) || self.borrowed.contains(&key)
    }

    pub(super) fn check_whole(&self, values: &[(K, String)]) -> Result<()> {
        let shown = |key: K| key.as_ref().to_uppercase();
        let Some(given) = values.iter().map(|(key, _)| *key).find(|key| self.is_named_by(*key))
        else {
            return Ok(());
        };
        for &key in self.needed.iter().chain(self.borrowed) {
            let fault = match last(values, key) {
                None => format!("{} but no {}", shown(given), shown(key)),
                Some("") => format!("an empty {}", shown(key)),
                Some(_) => continue,
            };
            let hint = phrase![
                "give all of an identity, as variables or in ",
                Remedy::option("storage_options"),
                ", or none of it"
            ];
            let message = format!("the credentials for {} have {fault}", K::CLOUD);
            return Err(Error::plan(message).hint(hint));
        }
        Ok(())
    }
}

//! A bucket's settings, from `storage_options=` and the environment, in the same way for any cloud.

use object_store::ClientConfigKey;
use tamis_error::{Error, Remedy, Result, phrase};

use super::identity::{Identity, Signer};
use crate::StorageOptions;

const PART_SIZE: &str = "part_size";

/// The name of one of a cloud's settings.
pub(super) trait Setting: Copy + PartialEq + AsRef<str> + 'static {
    const CLOUD: &'static str;
    /// For the hint about an unknown option.
    const USUAL_OPTIONS: &'static str;
    /// What the names of its variables start with.
    const VARIABLES: &'static [&'static str];
    /// In falling rank.
    const IDENTITIES: &'static [Identity<Self>];
    const ANONYMOUS: Self;

    /// What an option or a variable sets, given its name in lower case. None if it is unknown.
    fn read(name: &str, value: &str) -> Result<Option<Values<Self>>>;

    fn of_client(key: ClientConfigKey) -> Self;

    fn as_client(self) -> Option<ClientConfigKey>;

    fn is_secret(self) -> bool;
}

/// Of two with one key, the later counts.
pub(super) type Values<K> = Vec<(K, String)>;

pub(super) fn last<K: Setting>(values: &[(K, String)], wanted: K) -> Option<&str> {
    values.iter().rfind(|(key, _)| *key == wanted).map(|(_, value)| value.as_str())
}

/// As `object_store` reads it.
pub(super) fn is_true(value: &str) -> bool {
    matches!(value.to_ascii_lowercase().as_str(), "1" | "true" | "on" | "yes" | "y")
}

fn is_false(value: &str) -> bool {
    matches!(value.to_ascii_lowercase().as_str(), "0" | "false" | "off" | "no" | "n")
}

pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// An option that is no setting of a client, under any of its `names`.
pub(super) fn option<'a>(options: &'a StorageOptions, names: &[&str]) -> Option<&'a str> {
    let found = options.iter().rfind(|(name, _)| names.contains(&name.to_lowercase().as_str()));
    found.map(|(_, value)| value.as_str())
}

pub(crate) fn part_size_in(options: &StorageOptions) -> Option<&str> {
    option(options, &[PART_SIZE])
}

pub(super) fn parse<K: Setting>(options: &StorageOptions) -> Result<Values<K>> {
    let mut values = Values::<K>::new();
    for (name, value) in options {
        match name.to_lowercase().as_str() {
            PART_SIZE => {}
            "anon" | "anonymous" => values.push((K::ANONYMOUS, value.clone())),
            other => values.extend(K::read(other, value)?.ok_or_else(|| unknown::<K>(name))?),
        }
    }
    Ok(values)
}

fn unknown<K: Setting>(name: &str) -> Error {
    // No option has so long a word, but a key that stands in a name's place does.
    let name = if name.split('_').any(|word| word.len() > 30) { "***" } else { name };
    Error::plan(format!("no storage option named {name:?}")).hint(format!(
        "for {}, the usual ones are {}",
        K::CLOUD,
        K::USUAL_OPTIONS
    ))
}

fn variables<K: Setting>() -> Result<Values<K>> {
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let mut names: Vec<_> =
        names.filter(|name| K::VARIABLES.iter().any(|start| name.starts_with(*start))).collect();
    names.sort();
    let mut values = Values::<K>::new();
    for name in names {
        if let Some(value) = variable(&name) {
            values.extend(K::read(&name.to_lowercase(), &value)?.unwrap_or_default());
        }
    }
    Ok(values)
}

/// What the user has set. The options outrank the variables.
pub(super) struct Given<K> {
    pub options: Values<K>,
    pub variables: Values<K>,
}

impl<K: Setting> Given<K> {
    pub(super) fn of(options: &StorageOptions) -> Result<Self> {
        Ok(Self { options: parse(options)?, variables: variables()? })
    }

    /// The signer that no identity in the environment can outrank, if there is one.
    pub(super) fn fixed_signer(&self, has_profile: bool) -> Result<Option<Signer<K>>> {
        let named = Identity::named_in(&self.options);
        let count = named.len() + usize::from(has_profile);
        let mut anonymous = last(&self.options, K::ANONYMOUS);
        // The environment has no say once the options name an identity.
        if count == 0 {
            anonymous = anonymous.or(last(&self.variables, K::ANONYMOUS));
        }
        if anonymous.is_some_and(|value| !is_true(value) && !is_false(value)) {
            return Err(Error::plan("the storage option anon must be true or false"));
        }
        if anonymous.is_some_and(is_true) {
            return Ok(Some(Signer::Nobody));
        }
        if count > 1 {
            let message =
                phrase![Remedy::option("storage_options"), " names more than one identity"];
            return Err(Error::plan(message).hint("give the settings of one alone"));
        }
        Ok(named.first().copied().map(Signer::Named))
    }

    pub(super) fn identity_in_environment(&self) -> Option<&'static Identity<K>> {
        Identity::named_in(&self.variables).first().copied()
    }

    /// The first that is named at all.
    pub(super) fn signer(&self) -> Result<Signer<K>> {
        let in_environment = self.identity_in_environment().map(Signer::Named);
        Ok(self.fixed_signer(false)?.or(in_environment).unwrap_or(Signer::Implicit))
    }

    /// All the settings, without those of any identity but the signer's, which must be whole.
    pub(super) fn merge(self, signer: Signer<K>) -> Result<Values<K>> {
        let mut values = [self.variables, self.options].concat();
        values.retain(|(key, _)| {
            let is_of_identity = K::IDENTITIES.iter().any(|identity| identity.has(*key));
            !is_of_identity || matches!(signer, Signer::Named(identity) if identity.has(*key))
        });
        if let Signer::Named(identity) = signer {
            identity.check_whole(&values)?;
        }
        values.push((K::ANONYMOUS, matches!(signer, Signer::Nobody).to_string()));
        Ok(values)
    }
}

/// What the endpoint implies for the client. `asks_for_keys` is whether it talks to others too.
pub(super) fn implied_by<K: Setting>(endpoint: Option<&str>, asks_for_keys: bool) -> Values<K> {
    let is_plain = endpoint.is_some_and(|url| url.starts_with("http://"));
    // Reading the certificates takes longer than a small request does.
    let needs_no_tls = is_plain && !asks_for_keys;
    vec![
        (K::of_client(ClientConfigKey::AllowHttp), is_plain.to_string()),
        (K::of_client(ClientConfigKey::NoSystemCertificates), needs_no_tls.to_string()),
    ]
}

//! The settings that say who signs a request. `object_store` passes over any that are incomplete,
//! and signs with the instance's role instead.

use object_store::aws::AmazonS3ConfigKey as Key;
use tamis_error::{Error, Remedy, Result, phrase};

use super::settings::last;

/// A set of settings that names a signer.
#[derive(PartialEq)]
pub(super) struct Identity {
    needed: &'static [Key],
    optional: &'static [Key],
}

pub(super) const KEYS: Identity =
    Identity { needed: &[Key::AccessKeyId, Key::SecretAccessKey], optional: &[Key::Token] };

/// In falling rank.
static IDENTITIES: [Identity; 4] = [
    KEYS,
    Identity { needed: &[Key::WebIdentityTokenFile, Key::RoleArn], optional: &[] },
    Identity { needed: &[Key::ContainerCredentialsRelativeUri], optional: &[] },
    Identity {
        needed: &[Key::ContainerCredentialsFullUri, Key::ContainerAuthorizationTokenFile],
        optional: &[],
    },
];

impl Identity {
    pub(super) fn of(key: Key) -> Option<&'static Self> {
        IDENTITIES.iter().find(|identity| identity.has(key))
    }

    /// Those that have any setting among `values`.
    pub(super) fn named_in(values: &[(Key, String)]) -> impl Iterator<Item = &'static Self> {
        IDENTITIES.iter().filter(move |identity| values.iter().any(|(key, _)| identity.has(*key)))
    }

    pub(super) fn has(&self, key: Key) -> bool {
        self.needed.contains(&key) || self.optional.contains(&key)
    }

    pub(super) fn check_whole(&self, values: &[(Key, String)]) -> Result<()> {
        let given = values.iter().map(|(key, _)| key).find(|key| self.has(**key));
        let missing = self.needed.iter().find(|key| last(values, **key).is_none());
        let (Some(given), Some(missing)) = (given, missing) else { return Ok(()) };
        let [given, missing] =
            [*given, *missing].map(|key| AsRef::<str>::as_ref(&key).to_uppercase());
        Err(Error::plan(format!("the credentials for S3 have {given} but no {missing}")).hint(
            phrase![
                "give both, as variables or in ",
                Remedy::option("storage_options"),
                ", or neither"
            ],
        ))
    }
}

pub(super) fn no_credentials(profile: Option<&str>) -> Error {
    match profile {
        Some(name) => Error::plan(format!("the AWS profile {name:?} has no credentials"))
            .hint("add them to it, or name no profile"),
        None => Error::plan("there are no credentials for S3").hint(phrase![
            "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or pass ",
            Remedy::option("storage_options"),
            "; {\"anon\": True} reads a public bucket"
        ]),
    }
}

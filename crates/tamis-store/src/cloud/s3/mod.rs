//! S3 and compatible stores. An AWS profile ranks below the options and the environment.

mod profile;

use std::sync::Arc;

use object_store::ClientConfigKey;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use percent_encoding::percent_decode_str;
use tamis_error::{Error, Remedy, Result, phrase};

use self::profile::Profile;
pub(crate) use self::profile::ProfileKeys;
pub use self::profile::profiles_with;
use super::Access;
use super::identity::{Identity, Signer};
use super::settings::{Given, Setting, Values, implied_by, is_true, last, option, parse, variable};
use crate::transport::{Connector, client_options, retry_config};
use crate::{StorageOptions, Url};

const PROFILE: [&str; 3] = ["profile", "profile_name", "aws_profile"];

const KEYS: Identity<Key> = Identity {
    needed: &[Key::AccessKeyId, Key::SecretAccessKey],
    optional: &[Key::Token],
    borrowed: &[],
};

impl Setting for Key {
    const CLOUD: &'static str = "S3";
    const USUAL_OPTIONS: &'static str =
        "endpoint_url, region, access_key_id, secret_access_key, session_token, profile and anon";
    const VARIABLES: &'static [&'static str] = &["AWS_"];
    const IDENTITIES: &'static [Identity<Self>] = &[
        KEYS,
        Identity::of(&[Key::WebIdentityTokenFile, Key::RoleArn]),
        Identity::of(&[Key::ContainerCredentialsRelativeUri]),
        Identity::of(&[Key::ContainerCredentialsFullUri, Key::ContainerAuthorizationTokenFile]),
    ];
    const ANONYMOUS: Self = Key::SkipSignature;

    /// Under the names that boto and fsspec use too.
    fn read(name: &str, value: &str) -> Result<Option<Values<Self>>> {
        let key = match name {
            _ if PROFILE.contains(&name) => return Ok(Some(Values::new())),
            "key" => Some(Key::AccessKeyId),
            "secret" => Some(Key::SecretAccessKey),
            "region_name" => Some(Key::Region),
            "aws_ec2_metadata_service_endpoint" => Some(Key::MetadataEndpoint),
            other => other.parse().ok(),
        };
        Ok(key.map(|key| vec![(key, value.to_owned())]))
    }

    fn of_client(key: ClientConfigKey) -> Self {
        Key::Client(key)
    }

    fn as_client(self) -> Option<ClientConfigKey> {
        if let Key::Client(key) = self { Some(key) } else { None }
    }

    fn is_secret(self) -> bool {
        matches!(self, Key::SecretAccessKey | Key::Token)
    }
}

pub(super) fn access(url: &Url) -> Result<Access> {
    let mut given = Given::<Key>::of(&url.options)?;
    given.options = with_specific_endpoint(given.options);
    let login = url.parts().login.splitn(2, ':').filter(|part| !part.is_empty());
    let keys = login.map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned());
    given.options.extend([Key::AccessKeyId, Key::SecretAccessKey].into_iter().zip(keys));

    let Choice { signer, profile_keys, profile_values } =
        Choice::of(&given, option(&url.options, &PROFILE))?;
    // A secret or a token belongs to one key.
    if last(&given.options, Key::AccessKeyId).is_some() {
        given.variables.retain(|(key, _)| !KEYS.has(*key));
    }
    let mut values = given.merge(signer)?;
    for (key, value) in profile_values {
        let other_spelling = if key == Key::Region { Key::DefaultRegion } else { Key::Endpoint };
        if last(&values, key).or(last(&values, other_spelling)).is_none() {
            values.push((key, value));
        }
    }
    let values = [implied(&values, signer), values].concat();

    // AWS has many endpoints for one bucket.
    let root = endpoint(&values).map(|url| url.trim_end_matches('/'));
    let root = root.filter(|url| !url.ends_with(".amazonaws.com")).unwrap_or("s3:/").to_owned();
    let (bucket, credentials) = (url.parts().host.to_owned(), profile_keys.clone());
    let mut access = Access::new(&root, url.parts().host, values, move |values: Values<Key>| {
        let mut builder = AmazonS3Builder::new()
            .with_http_connector(Connector)
            .with_client_options(client_options())
            .with_retry(retry_config());
        for (key, value) in values {
            builder = builder.with_config(key, value);
        }
        if let Some(keys) = credentials {
            builder = builder.with_credentials(keys);
        }
        // Last, so that a variable such as AWS_BUCKET does not outrank the URL.
        builder.with_bucket_name(bucket).build()
    });
    if let Some(keys) = profile_keys {
        access.settings.push(("profile".to_owned(), keys.name.clone().unwrap_or_default()));
        access.profile = Some(keys);
    }
    Ok(access)
}

fn parse_options(options: &StorageOptions) -> Result<Values<Key>> {
    parse(options).map(with_specific_endpoint)
}

/// Under the more specific key, so that no variable outranks it.
fn with_specific_endpoint(values: Values<Key>) -> Values<Key> {
    let specific = |key: Key| if key == Key::Endpoint { Key::S3Endpoint } else { key };
    values.into_iter().map(|(key, value)| (specific(key), value)).collect()
}

fn endpoint(values: &[(Key, String)]) -> Option<&str> {
    last(values, Key::S3Endpoint).or(last(values, Key::Endpoint))
}

fn implied(values: &[(Key, String)], signer: Signer<Key>) -> Values<Key> {
    let mut implied = implied_by(endpoint(values), last(values, Key::AccessKeyId).is_none());
    // A signature covers the SHA-256 of the body, which the store checks. Not every store takes
    // this other header, so it is sent only in place of that.
    if matches!(signer, Signer::Nobody) || last(values, Key::UnsignedPayload).is_some_and(is_true) {
        implied.push((Key::Checksum, "sha256".to_owned()));
    }
    implied
}

/// The signer, with what came of any profile that was read.
struct Choice {
    signer: Signer<Key>,
    /// If the profile signs.
    profile_keys: Option<Arc<ProfileKeys>>,
    profile_values: Values<Key>,
}

impl Choice {
    /// The first signer that is named at all.
    fn of(given: &Given<Key>, profile_option: Option<&str>) -> Result<Self> {
        if let Some(signer) = given.fixed_signer(profile_option.is_some())? {
            return Ok(Self { signer, profile_keys: None, profile_values: Values::new() });
        }
        let name = (profile_option.map(str::to_owned))
            .or_else(|| variable("AWS_PROFILE"))
            .or_else(|| variable("AWS_DEFAULT_PROFILE"));
        // As in AWS's own tools, keys in the environment outrank a profile that is named there.
        let in_environment = given
            .identity_in_environment()
            .filter(|identity| profile_option.is_none() && (name.is_none() || **identity == KEYS));
        let profile = Profile::read(name.as_deref(), in_environment.is_none())?;
        let may_ask_instance =
            !variable("AWS_EC2_METADATA_DISABLED").is_some_and(|value| is_true(&value));
        let (signer, profile_keys) = match (in_environment, profile.keys) {
            (Some(identity), _) => (Signer::Named(identity), None),
            (None, Some(keys)) => {
                (Signer::Implicit, Some(Arc::new(ProfileKeys::new(name, Arc::new(keys)))))
            }
            (None, None) if name.is_none() && may_ask_instance => (Signer::Implicit, None),
            (None, None) => return Err(no_credentials(name.as_deref())),
        };
        Ok(Self { signer, profile_keys, profile_values: profile.values })
    }
}

fn no_credentials(profile: Option<&str>) -> Error {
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

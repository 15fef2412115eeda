//! A bucket's settings, from the options, the environment and an AWS profile.

use std::sync::Arc;

use object_store::ClientConfigKey;
use object_store::aws::{AmazonS3ConfigKey as Key, AwsCredential};
use percent_encoding::percent_decode_str;
use tamis_error::{Error, Remedy, Result, phrase};

use super::identity::{Identity, KEYS, no_credentials};
use super::profile::Profile;
use crate::{StorageOptions, Url};

/// Of two with one key, the later counts.
pub(super) type Values = Vec<(Key, String)>;

pub(super) fn last(values: &[(Key, String)], wanted: Key) -> Option<&str> {
    values.iter().rfind(|(key, _)| *key == wanted).map(|(_, value)| value.as_str())
}

pub(super) fn endpoint(values: &[(Key, String)]) -> Option<&str> {
    last(values, Key::S3Endpoint).or(last(values, Key::Endpoint))
}

/// As `object_store` reads it.
fn is_true(value: &str) -> bool {
    matches!(value.to_ascii_lowercase().as_str(), "1" | "true" | "on" | "yes" | "y")
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The settings that the `AWS_` variables make.
fn variables() -> Values {
    let setting = |name: &str| -> Option<(Key, String)> {
        let key = match name {
            "AWS_EC2_METADATA_SERVICE_ENDPOINT" => Key::MetadataEndpoint,
            _ if name.starts_with("AWS_") => name.to_lowercase().parse().ok()?,
            _ => return None,
        };
        Some((key, variable(name)?))
    };
    std::env::vars_os().filter_map(|(name, _)| setting(name.to_str()?)).collect()
}

/// `storage_options=`, under the names that boto and fsspec use too.
#[derive(Default)]
pub(crate) struct Options {
    pub values: Vec<(Key, String)>,
    pub profile: Option<String>,
    pub part_size: Option<String>,
}

impl Options {
    pub(crate) fn parse(given: &StorageOptions) -> Result<Self> {
        let mut options = Self::default();
        for (name, value) in given {
            let key = match name.to_lowercase().as_str() {
                "profile" | "profile_name" | "aws_profile" => {
                    options.profile = Some(value.clone());
                    continue;
                }
                "part_size" => {
                    options.part_size = Some(value.clone());
                    continue;
                }
                "key" => Key::AccessKeyId,
                "secret" => Key::SecretAccessKey,
                "region_name" => Key::Region,
                "anon" | "anonymous" => Key::SkipSignature,
                other => other.parse().map_err(|_| {
                    Error::plan(format!("no storage option named {name:?}")).hint(
                        "the usual ones are endpoint_url, region, access_key_id, \
                         secret_access_key, session_token, profile and anon",
                    )
                })?,
            };
            // The more specific key, so that no variable outranks it.
            let key = if key == Key::Endpoint { Key::S3Endpoint } else { key };
            options.values.push((key, value.clone()));
        }
        Ok(options)
    }

    /// With any keys that the URL holds.
    fn of(url: &Url) -> Result<Self> {
        let mut options = Self::parse(&url.options)?;
        let login = url.parts().login.splitn(2, ':').filter(|part| !part.is_empty());
        let keys = login.map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned());
        options.values.extend([Key::AccessKeyId, Key::SecretAccessKey].into_iter().zip(keys));
        Ok(options)
    }
}

/// Who signs the requests.
pub(super) enum Signer {
    Nobody,
    Given(&'static Identity),
    /// Without a name, the default one.
    Profile(Option<String>, Arc<AwsCredential>),
    Instance,
}

impl Signer {
    /// The first that is named at all, with the settings of any profile that was read.
    fn choose(options: &Options, variables: &[(Key, String)]) -> Result<(Self, Values)> {
        let given: Vec<_> = Identity::named_in(&options.values).collect();
        let count = given.len() + usize::from(options.profile.is_some());
        let mut anonymous = last(&options.values, Key::SkipSignature);
        // The environment has no say once the options name an identity.
        if count == 0 {
            anonymous = anonymous.or(last(variables, Key::SkipSignature));
        }
        if anonymous.is_some_and(is_true) {
            return Ok((Self::Nobody, Values::new()));
        }
        if count > 1 {
            return Err(Error::plan(phrase![
                Remedy::option("storage_options"),
                " names more than one identity"
            ])
            .hint("give keys, a profile, a web identity or a container's address alone"));
        }
        if let Some(&identity) = given.first() {
            return Ok((Self::Given(identity), Values::new()));
        }
        let name = (options.profile.clone())
            .or_else(|| variable("AWS_PROFILE"))
            .or_else(|| variable("AWS_DEFAULT_PROFILE"));
        // As in AWS's own tools, keys in the environment outrank a profile that is named there.
        let in_environment = Identity::named_in(variables)
            .next()
            .filter(|identity| options.profile.is_none() && (name.is_none() || **identity == KEYS));
        let profile = Profile::read(name.as_deref(), in_environment.is_none())?;
        let may_ask_instance =
            !variable("AWS_EC2_METADATA_DISABLED").is_some_and(|value| is_true(&value));
        let signer = match (in_environment, profile.keys) {
            (Some(identity), _) => Self::Given(identity),
            (None, Some(keys)) => Self::Profile(name, Arc::new(keys)),
            (None, None) if name.is_none() && may_ask_instance => Self::Instance,
            (None, None) => return Err(no_credentials(name.as_deref())),
        };
        Ok((signer, profile.values))
    }
}

pub(super) struct Settings {
    /// They name no identity but the signer's.
    pub values: Values,
    pub signer: Signer,
}

impl Settings {
    /// In rising rank: what the others imply, the profile, the environment and the options.
    pub(super) fn of(url: &Url) -> Result<Self> {
        let (options, mut values) = (Options::of(url)?, variables());
        let (signer, of_profile) = Signer::choose(&options, &values)?;
        // A secret or a token belongs to one key.
        let has_key = last(&options.values, Key::AccessKeyId).is_some();
        values.retain(|(key, _)| *key != Key::SkipSignature && !(has_key && KEYS.has(*key)));
        values.extend(options.values);
        let identity = if let Signer::Given(identity) = &signer { Some(*identity) } else { None };
        values.retain(|(key, _)| Identity::of(*key).is_none_or(|of| Some(of) == identity));
        if let Some(identity) = identity {
            identity.check_whole(&values)?;
        }
        for (key, value) in of_profile {
            let other_spelling =
                if key == Key::Region { Key::DefaultRegion } else { Key::Endpoint };
            if last(&values, key).or(last(&values, other_spelling)).is_none() {
                values.push((key, value));
            }
        }
        let mut settings = Self { values, signer };
        let implied = settings.implied();
        settings.values.splice(..0, implied);
        Ok(settings)
    }

    fn implied(&self) -> Values {
        let is_plain = endpoint(&self.values).is_some_and(|url| url.starts_with("http://"));
        // Reading the certificates takes longer than a small request does.
        let needs_no_tls = is_plain && last(&self.values, Key::AccessKeyId).is_some();
        let is_anonymous = matches!(self.signer, Signer::Nobody);
        let mut implied = vec![
            (Key::Client(ClientConfigKey::AllowHttp), is_plain.to_string()),
            (Key::Client(ClientConfigKey::NoSystemCertificates), needs_no_tls.to_string()),
            (Key::SkipSignature, is_anonymous.to_string()),
        ];
        // A signature covers the SHA-256 of the body, which the store checks. Not every store
        // takes this other header, so it is sent only in place of that.
        if is_anonymous || last(&self.values, Key::UnsignedPayload).is_some_and(is_true) {
            implied.push((Key::Checksum, "sha256".to_owned()));
        }
        implied
    }
}

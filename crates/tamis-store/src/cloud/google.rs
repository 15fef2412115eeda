//! Google Cloud Storage.

use std::path::{Path, PathBuf};

use object_store::ClientConfigKey;
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey as Key};
use tamis_error::{Error, Remedy, Result, phrase};

use super::Access;
use super::identity::{Identity, Signer};
use super::settings::{Given, Setting, Values, implied_by, last, variable};
use crate::transport::{Connector, client_options, retry_config};
use crate::{Url, UrlParts};

const USUAL_ENDPOINT: &str = "https://storage.googleapis.com";

impl Setting for Key {
    const CLOUD: &'static str = "Google Cloud Storage";
    const USUAL_OPTIONS: &'static str = "service_account, service_account_key, \
        application_credentials, bearer_token, endpoint_url and anon";
    const VARIABLES: &'static [&'static str] = &["GOOGLE_", "STORAGE_EMULATOR_HOST"];
    const IDENTITIES: &'static [Identity<Self>] = &[
        Identity::of(&[Key::BearerToken]),
        Identity::of(&[Key::ServiceAccountKey]),
        Identity::of(&[Key::ServiceAccount]),
        Identity::of(&[Key::ApplicationCredentials]),
    ];
    const ANONYMOUS: Self = Key::SkipSignature;

    /// Under the names that gcsfs uses too.
    fn read(name: &str, value: &str) -> Result<Option<Values<Self>>> {
        let key = match name {
            "token" => return read_token(value).map(Some),
            // Only making or listing buckets needs one.
            "project" => return Ok(Some(Values::new())),
            "storage_emulator_host" if !value.contains("://") => {
                return Ok(Some(vec![(Key::BaseUrl, format!("http://{value}"))]));
            }
            "endpoint" | "endpoint_url" | "storage_emulator_host" => Some(Key::BaseUrl),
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
        matches!(self, Key::BearerToken | Key::ServiceAccountKey)
    }
}

/// gcsfs has this one option for every kind of identity.
fn read_token(value: &str) -> Result<Values<Key>> {
    let key = match value {
        "anon" => return Ok(vec![(Key::SkipSignature, true.to_string())]),
        "google_default" => return Ok(Values::new()),
        "cloud" | "cache" | "browser" => {
            return Err(Error::plan(format!("cannot sign in with the token {value:?}"))
                .hint("give a service account's file, or no token for the default credentials"));
        }
        _ if value.trim_start().starts_with('{') => Key::ServiceAccountKey,
        _ if value.ends_with(".json") || Path::new(value).is_file() => Key::ApplicationCredentials,
        _ => Key::BearerToken,
    };
    Ok(vec![(key, value.to_owned())])
}

pub(super) fn access(url: &Url) -> Result<Access> {
    let UrlParts { login, host: bucket, .. } = url.parts();
    if !login.is_empty() {
        return Err(Error::plan("a gs:// address cannot hold a login")
            .hint(phrase!["give the credentials in ", Remedy::option("storage_options")]));
    }
    let given = Given::<Key>::of(&url.options)?;
    let signer = given.signer()?;
    let mut values = given.merge(signer)?;
    if matches!(signer, Signer::Nobody) {
        // Or else the file of default credentials is read, and must be valid.
        values.push((Key::BearerToken, String::new()));
    }
    let file = credentials_file(&values, signer);
    let endpoint = last(&values, Key::BaseUrl).unwrap_or(USUAL_ENDPOINT);
    let endpoint = endpoint.trim_end_matches('/').to_owned();
    let asks_for_keys = last(&values, Key::BearerToken).is_none();
    let mut all = implied_by(Some(endpoint.as_str()), asks_for_keys);
    // Objects are removed one at a time, which needs no second API.
    all.push((Key::DisableBulkDelete, true.to_string()));
    all.extend(values);
    all.extend([(Key::BaseUrl, endpoint.clone()), (Key::Bucket, bucket.to_owned())]);
    let mut access = Access::new(&endpoint, bucket, all, |values: Values<Key>| {
        let builder = GoogleCloudStorageBuilder::new()
            .with_http_connector(Connector)
            .with_client_options(client_options())
            .with_retry(retry_config());
        values.into_iter().fold(builder, |all, (key, value)| all.with_config(key, value)).build()
    });
    // A client reads the file once, so a new key or a new login needs a new client.
    let modified = file.and_then(|file| file.metadata().ok()?.modified().ok());
    access.settings.push(("credentials_modified".to_owned(), format!("{modified:?}")));
    Ok(access)
}

fn credentials_file(values: &[(Key, String)], signer: Signer<Key>) -> Option<PathBuf> {
    if !matches!(signer, Signer::Implicit) {
        let named = last(values, Key::ServiceAccount).or(last(values, Key::ApplicationCredentials));
        return named.map(PathBuf::from);
    }
    // Where `gcloud` puts it.
    let (home, folder) =
        if cfg!(windows) { ("APPDATA", "gcloud") } else { ("HOME", ".config/gcloud") };
    Some(Path::new(&variable(home)?).join(folder).join("application_default_credentials.json"))
}

//! The client for a URL, and its errors without secrets.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::http::HttpBuilder;
use object_store::path::Path;
use object_store::{
    ClientConfigKey, ClientOptions, HeaderMap, HeaderValue, ObjectStore, RetryConfig,
};
use percent_encoding::percent_decode_str;
use tamis_run::{Error, ErrorKind, Result, lock};

use crate::Url;

pub(crate) type Store = Arc<dyn ObjectStore>;
type Settings = Vec<(Key, String)>;
/// By process, bucket and settings.
type Stores = HashMap<(u32, String, Settings), Store>;

const CREDENTIALS: [Key; 3] = [Key::AccessKeyId, Key::SecretAccessKey, Key::Token];

fn retries() -> RetryConfig {
    RetryConfig {
        max_retries: 5,
        retry_timeout: Duration::from_secs(120),
        ..RetryConfig::default()
    }
}

impl Url {
    pub(crate) fn store(&self) -> Result<Store> {
        // Making a client reads the system's certificates, and loses the open connections.
        static MADE: Mutex<Option<Stores>> = Mutex::new(None);
        if !self.is_s3() {
            return self.web_client();
        }
        let key = (std::process::id(), self.parts().2.to_owned(), self.settings()?);
        if let Some(store) = lock(&MADE).as_ref().and_then(|made| made.get(&key)) {
            return Ok(Arc::clone(store));
        }
        let builder = AmazonS3Builder::new().with_bucket_name(&key.1).with_retry(retries());
        let builder =
            key.2.iter().fold(builder, |builder, (key, value)| builder.with_config(*key, value));
        let store: Store = Arc::new(builder.build().map_err(|error| self.refused(&error))?);
        lock(&MADE).get_or_insert_default().insert(key, Arc::clone(&store));
        Ok(store)
    }

    fn web_client(&self) -> Result<Store> {
        let builder =
            HttpBuilder::new().with_url(self.address()).with_client_options(self.web_options()?);
        Ok(Arc::new(builder.with_retry(retries()).build().map_err(|error| self.refused(&error))?))
    }

    /// A web address without its login, which goes in a header.
    pub(crate) fn address(&self) -> String {
        let (scheme, _, host, path) = self.parts();
        format!("{scheme}://{host}{path}")
    }

    pub(crate) fn web_options(&self) -> Result<ClientOptions> {
        let (scheme, login, ..) = self.parts();
        let mut headers = HeaderMap::new();
        if !login.is_empty() {
            let login: Vec<_> =
                percent_decode_str(login).chain((!login.contains(':')).then_some(b':')).collect();
            let value = HeaderValue::try_from(format!("Basic {}", STANDARD.encode(login)));
            headers.insert("authorization", value.expect("ASCII"));
        }
        // A server without ranges sends one body, which may take any time as long as it moves.
        let mut options = ClientOptions::new()
            .with_allow_http(scheme.eq_ignore_ascii_case("http"))
            .with_timeout_disabled()
            .with_read_timeout(Duration::from_secs(60))
            .with_default_headers(headers);
        // The options of a list of inputs may be meant for the S3 ones among them.
        for (key, value) in self.given()? {
            if let Key::Client(key) = key {
                options = options.with_config(key, value);
            }
        }
        Ok(options)
    }

    /// The options, under the names that boto and fsspec use too.
    fn given(&self) -> Result<Settings> {
        let setting = |(name, value): (&String, &String)| {
            let key = match name.to_lowercase().as_str() {
                "key" => Ok(Key::AccessKeyId),
                "secret" => Ok(Key::SecretAccessKey),
                "region_name" => Ok(Key::Region),
                "anon" | "anonymous" => Ok(Key::SkipSignature),
                other => other.parse(),
            };
            let key = key.map_err(|_| {
                Error::plan(format!("no storage option named {name:?}")).hint(
                    "the usual ones are endpoint_url, region, access_key_id, secret_access_key, \
                     session_token and anon",
                )
            })?;
            Ok((if key == Key::Endpoint { Key::S3Endpoint } else { key }, value.clone()))
        };
        self.options.iter().map(setting).collect()
    }

    /// In rising rank: what the endpoint implies, the environment, the options, and the URL's keys.
    fn settings(&self) -> Result<Settings> {
        let mut given = self.given()?;
        if let Some((id, secret)) = self.parts().1.split_once(':') {
            given.extend([
                (Key::AccessKeyId, id.to_owned()),
                (Key::SecretAccessKey, secret.to_owned()),
            ]);
        }
        let has_keys = given.iter().any(|(key, _)| *key == Key::AccessKeyId);
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            let name = name.to_str().filter(|name| name.starts_with("AWS_"))?;
            let key = name
                .to_lowercase()
                .parse()
                .ok()
                .filter(|key| !(has_keys && CREDENTIALS.contains(key)))?;
            Some((key, value.into_string().ok().filter(|value| !value.is_empty())?))
        });
        let mut settings: Settings = variables.chain(given).collect();
        let last =
            |wanted: Key| settings.iter().rfind(|(key, _)| *key == wanted).map(|(_, value)| value);
        let signers = [
            Key::AccessKeyId,
            Key::SkipSignature,
            Key::WebIdentityTokenFile,
            Key::ContainerCredentialsRelativeUri,
            Key::ContainerCredentialsFullUri,
        ];
        let may_ask_instance = !std::env::var("AWS_EC2_METADATA_DISABLED")
            .is_ok_and(|value| value.eq_ignore_ascii_case("true"));
        if !may_ask_instance && signers.into_iter().all(|key| last(key).is_none()) {
            return Err(Error::plan("there are no credentials for S3").in_file(self.name()).hint(
                "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or pass storage_options=; \
                 {\"anon\": True} reads a public bucket",
            ));
        }
        let is_plain = last(Key::S3Endpoint)
            .or(last(Key::Endpoint))
            .is_some_and(|url| url.starts_with("http://"));
        // Reading the certificates takes longer than a small request does.
        let needs_no_tls = is_plain && last(Key::AccessKeyId).is_some();
        let implied = [
            (ClientConfigKey::AllowHttp, is_plain),
            (ClientConfigKey::NoSystemCertificates, needs_no_tls),
        ];
        settings.splice(..0, implied.map(|(key, value)| (Key::Client(key), value.to_string())));
        Ok(settings)
    }

    pub(crate) fn key(&self) -> &str {
        self.parts().3.trim_start_matches('/')
    }

    /// A web client is made for the whole URL, so that its query is kept.
    pub(crate) fn path(&self) -> Result<Path> {
        let key = if self.is_s3() { self.key() } else { "" };
        if self.is_s3() && (key.is_empty() || key.ends_with('/')) {
            let error = Error::new(ErrorKind::Io(io::ErrorKind::IsADirectory, None), "is a folder");
            return Err(error
                .in_file(self.name())
                .hint("name an object, or a pattern such as folder/*.csv"));
        }
        Path::parse(key).map_err(|error| Error::plan(error.to_string()).in_file(self.name()))
    }

    /// An error with its causes, which say why a connection failed.
    pub(crate) fn explain(&self, error: &dyn std::error::Error) -> String {
        let causes = std::iter::successors(Some(error), |error| error.source());
        let mut message = error.to_string();
        message.extend(
            causes
                .last()
                .map(|root| format!(": {root}"))
                .filter(|root| !error.to_string().contains(&root[2..])),
        );
        let (_, user, _, path) = self.parts();
        let query = path.split_once('?').filter(|_| !self.is_s3()).unwrap_or_default().1;
        let keys = self.settings().into_iter().flatten().filter_map(|(key, value)| {
            let login = value.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
            login
                .map(|(login, _)| login.to_owned())
                .or(CREDENTIALS[1..].contains(&key).then_some(value))
        });
        let values = query.split('&').map(|pair| pair.split_once('=').unwrap_or(("", pair)).1);
        let parts = [query, user].into_iter().chain(values.filter(|value| value.len() > 7));
        let secrets = parts.map(str::to_owned).chain(keys).filter(|secret| !secret.is_empty());
        secrets.fold(message, |message, secret| message.replace(&secret, "***"))
    }

    fn refused(&self, error: &object_store::Error) -> Error {
        Error::plan(self.explain(error)).in_file(self.name())
    }

    pub(crate) fn failed(&self, error: &object_store::Error) -> Error {
        use object_store::Error as E;
        let of_kind = |kind| Error::new(ErrorKind::Io(kind, None), self.explain(error));
        let error = match error {
            E::NotFound { .. } => of_kind(io::ErrorKind::NotFound),
            E::PermissionDenied { .. } | E::Unauthenticated { .. } => {
                of_kind(io::ErrorKind::PermissionDenied)
                    .hint("check the credentials and the region")
            }
            E::Precondition { .. } => Error::parse("the object was replaced while it was read"),
            _ => of_kind(io::ErrorKind::Other),
        };
        error.in_file(self.name())
    }
}

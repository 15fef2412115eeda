//! The client for a bucket, and its errors without secrets.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::BoxFuture;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::client::{HttpError, HttpErrorKind};
use object_store::multipart::MultipartStore;
use object_store::path::Path;
use object_store::{MultipartId, RetryConfig, RetryError};
use tamis_error::{Error, Result, lock};
use tamis_io::redact;

use super::profile::ProfileKeys;
use super::settings::{Settings, Signer, Values, endpoint};
use crate::Url;
use crate::runtime::wait;
use crate::transport::{Connector, bad_setting, causes, client_options, failed, root_cause};

/// What tells one client from another.
#[derive(PartialEq, Eq, Hash)]
struct ClientKey {
    bucket: String,
    values: Values,
    /// Empty for the default one.
    profile: Option<String>,
}

#[derive(Clone)]
pub(super) struct Bucket {
    store: AmazonS3,
    /// The endpoint with the bucket.
    root: Arc<str>,
    profile: Option<Arc<ProfileKeys>>,
    /// For a store that repeats one in its complaint.
    secrets: Arc<[String]>,
}

impl Bucket {
    pub(super) fn of(url: &Url) -> Result<Self> {
        // Making a client reads the system's certificates, and loses the open connections.
        static MADE: Mutex<Option<HashMap<ClientKey, Bucket>>> = Mutex::new(None);
        let Settings { values, signer } = Settings::of(url)?;
        let profile = match signer {
            Signer::Profile(name, keys) => Some((name, keys)),
            _ => None,
        };
        let client_key = ClientKey {
            bucket: url.parts().host.to_owned(),
            values,
            profile: profile.as_ref().map(|(name, _)| name.clone().unwrap_or_default()),
        };
        let made = lock(&MADE).as_ref().and_then(|made| made.get(&client_key)).cloned();
        if let Some(bucket) = made {
            if let (Some(current), Some((_, keys))) = (&bucket.profile, profile) {
                current.set(keys);
            }
            return Ok(bucket);
        }
        let profile = profile.map(|(name, keys)| Arc::new(ProfileKeys::new(name, keys)));
        let bucket = Self::new(&client_key, profile)?;
        lock(&MADE).get_or_insert_default().insert(client_key, bucket.clone());
        Ok(bucket)
    }

    fn new(client_key: &ClientKey, profile: Option<Arc<ProfileKeys>>) -> Result<Self> {
        // These retries are for what the transport cannot see: a body that breaks off, and an
        // error under the status 200.
        let mut builder = AmazonS3Builder::new()
            .with_http_connector(Connector)
            .with_client_options(client_options())
            .with_retry(RetryConfig { max_retries: 5, ..RetryConfig::default() });
        for (key, value) in &client_key.values {
            builder = builder.with_config(*key, value);
        }
        if let Some(keys) = &profile {
            builder = builder.with_credentials(Arc::<ProfileKeys>::clone(keys));
        }
        // Last, so that a variable such as AWS_BUCKET does not outrank the URL.
        let store = builder.with_bucket_name(&client_key.bucket).build();
        let store = store.map_err(|error| bad_setting(&error))?;
        let secrets = client_key.values.iter().filter(|(key, value)| {
            matches!(key, Key::SecretAccessKey | Key::Token) && !value.is_empty()
        });
        let secrets = secrets.map(|(_, value)| value.clone()).collect();
        // AWS has many endpoints for one bucket.
        let endpoint = endpoint(&client_key.values).map(|url| url.trim_end_matches('/'));
        let endpoint = endpoint.filter(|url| !url.ends_with(".amazonaws.com")).unwrap_or("s3:/");
        let root = format!("{}/{}", redact(endpoint), client_key.bucket).into();
        Ok(Self { store, root, profile, secrets })
    }

    /// See [`Address::id`](crate::object::Address::id).
    pub(super) fn id_of(&self, key: &str) -> Arc<str> {
        format!("{}/{key}", self.root).into()
    }

    /// Discards the parts of an upload. It never waits for a profile, as the process may be ending.
    pub(super) fn abort(&self, path: Path, upload: MultipartId) -> BoxFuture<'static, ()> {
        let store = self.store.clone();
        // The run is already failing with a better error than any from here.
        async move { _ = store.abort_multipart(&path, &upload).await }.boxed()
    }

    /// A request that is ready to run.
    pub(super) fn request<T, F>(
        &self,
        send: impl FnOnce(AmazonS3) -> F,
    ) -> Result<BoxFuture<'static, Result<T>>>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        if let Some(keys) = &self.profile {
            keys.renew()?;
        }
        let (sent, secrets) = (send(self.store.clone()), Arc::clone(&self.secrets));
        Ok(sent.map(move |outcome| outcome.map_err(|error| explain(&error, &secrets))).boxed())
    }

    /// Runs a request and waits for it.
    pub(super) fn ask<T, F>(&self, send: impl FnOnce(AmazonS3) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        wait(self.request(send)?)?
    }
}

fn explain(error: &object_store::Error, secrets: &[String]) -> Error {
    use object_store::Error as E;
    let unsent = causes(error).find_map(|cause| cause.downcast_ref::<HttpError>());
    if unsent.is_some_and(|unsent| unsent.kind() == HttpErrorKind::InvalidRequest) {
        return bad_setting(error);
    }
    let answer = causes(error).find_map(|cause| cause.downcast_ref::<RetryError>());
    let message = match answer.and_then(|answer| Some((answer.status()?, answer.body()))) {
        Some((status, body)) => {
            // The rest of the body may repeat the request, with its token.
            let said = ["Code", "Message"].into_iter().filter_map(|tag| element(body?, tag));
            said.fold(format!("the server answers {status}"), |all, part| format!("{all}: {part}"))
        }
        None => root_cause(error),
    };
    let message = secrets.iter().fold(message, |message, secret| message.replace(secret, "***"));
    // By the variant, since a status may be that of a server of credentials.
    match error {
        E::Precondition { .. } => Error::changed(),
        E::NotFound { .. } => failed(Some(404), message),
        E::PermissionDenied { .. } | E::Unauthenticated { .. } => {
            // Python's PermissionError shows the hint alone.
            let hint = format!("check the credentials and the region; {message}");
            failed(Some(403), "access is denied".to_owned()).hint(hint)
        }
        _ => failed(None, message),
    }
}

fn element<'a>(xml: &'a str, tag: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{tag}>"))?.1.split_once('<')?.0)
}

//! The client for a bucket, and its errors without secrets.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::BoxFuture;
use object_store::client::{HttpError, HttpErrorKind};
use object_store::path::Path;
use object_store::{MultipartId, RetryError};
use tamis_error::{Error, Result, lock};

use crate::Url;
use crate::cloud::{Access, Cloud, ProfileKeys, Store};
use crate::runtime::wait;
use crate::transport::{bad_setting, causes, failed, root_cause};

/// What tells one client from another.
#[derive(PartialEq, Eq, Hash)]
struct ClientKey {
    root: Arc<str>,
    settings: Vec<(String, String)>,
}

/// Its fields are those of an [`Access`].
#[derive(Clone)]
pub(super) struct Bucket {
    pub cloud: Cloud,
    store: Arc<dyn Store>,
    root: Arc<str>,
    profile: Option<Arc<ProfileKeys>>,
    secrets: Arc<[String]>,
}

impl Bucket {
    pub(super) fn of(url: &Url) -> Result<Self> {
        // Making a client reads the system's certificates, and loses the open connections.
        static MADE: Mutex<Option<HashMap<ClientKey, Bucket>>> = Mutex::new(None);
        let cloud = url.cloud.ok_or_else(|| Error::plan("a web address can only be read"))?;
        let Access { root, settings, secrets, profile, connect } = cloud.access(url)?;
        let client_key = ClientKey { root: Arc::clone(&root), settings };
        let made = lock(&MADE).as_ref().and_then(|made| made.get(&client_key)).cloned();
        if let Some(bucket) = made {
            if let (Some(current), Some(newer)) = (&bucket.profile, profile) {
                current.follow(&newer);
            }
            return Ok(bucket);
        }
        let store = connect().map_err(|error| bad_setting(&error))?;
        let bucket = Self { cloud, store, root, profile, secrets };
        lock(&MADE).get_or_insert_default().insert(client_key, bucket.clone());
        Ok(bucket)
    }

    /// See [`Address::id`](crate::object::Address::id).
    pub(super) fn id_of(&self, key: &str) -> Arc<str> {
        format!("{}/{key}", self.root).into()
    }

    /// Discards the parts of an upload. It never waits for a profile, as the process may be ending.
    pub(super) fn abort(&self, path: Path, upload: MultipartId) -> BoxFuture<'static, ()> {
        let store = Arc::clone(&self.store);
        // The run is already failing with a better error than any from here.
        async move { _ = store.abort_multipart(&path, &upload).await }.boxed()
    }

    /// A request that is ready to run.
    pub(super) fn request<T, F>(
        &self,
        send: impl FnOnce(Arc<dyn Store>) -> F,
    ) -> Result<BoxFuture<'static, Result<T>>>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        if let Some(keys) = &self.profile {
            keys.renew()?;
        }
        let (sent, secrets) = (send(Arc::clone(&self.store)), Arc::clone(&self.secrets));
        Ok(sent.map(move |outcome| outcome.map_err(|error| explain(&error, &secrets))).boxed())
    }

    /// Runs a request and waits for it.
    pub(super) fn ask<T, F>(&self, send: impl FnOnce(Arc<dyn Store>) -> F) -> Result<T>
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
            let hint = format!("check the credentials, and in S3 the region; {message}");
            failed(Some(403), "access is denied".to_owned()).hint(hint)
        }
        _ => failed(None, message),
    }
}

/// Its first line. Azure adds the time and the request's number.
fn element<'a>(xml: &'a str, tag: &str) -> Option<&'a str> {
    xml.split_once(&format!("<{tag}>"))?.1.split_once('<')?.0.lines().next()
}

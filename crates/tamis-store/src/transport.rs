//! How every request is sent: its time limits and its retries. `object_store` has retries of its
//! own, but they take no notice of `Retry-After`.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use chrono::DateTime;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use object_store::{ClientOptions, RetryConfig};
use tamis_error::{Error, ErrorKind, Remedy, lock, phrase};

/// How long a server may say nothing.
const SILENCE: Duration = Duration::from_secs(60);
/// A request with more bytes than this is an upload, which gets time by its size.
const UPLOAD: usize = 64 << 10;
const SLOWEST_BYTES_A_SECOND: usize = 8 << 10;
/// About half a minute of them.
const RETRIES_WHEN_BUSY: u32 = 9;
/// About six seconds of them, since a mistyped address fails in the same way.
const RETRIES_WHEN_UNREACHABLE: u32 = 6;
/// A retry sends the same signature, which does not last.
const LAST_RETRY: Duration = Duration::from_secs(300);

/// A body may take any time as long as it moves.
pub(crate) fn client_options() -> ClientOptions {
    ClientOptions::new().with_timeout_disabled().with_read_timeout(SILENCE)
}

/// These retries are for what the transport cannot see: a body that breaks off, and an error under
/// the status 200.
pub(crate) fn retry_config() -> RetryConfig {
    RetryConfig { max_retries: 5, ..RetryConfig::default() }
}

#[derive(Debug)]
pub(crate) struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let transport = Transport { options: options.clone(), clients: Mutex::default() };
        transport.client(false)?;
        Ok(HttpClient::new(transport))
    }
}

/// In a request's extensions, it asks for a listing as the store sent it, which then comes in the
/// response's extensions. `object_store` is left an empty listing to parse.
#[derive(Clone, Default)]
pub(crate) struct RawListing(pub Bytes);

/// Every cloud's client takes this for one.
const EMPTY_LISTING: &[u8] = b"<ListBucketResult><Blobs/></ListBucketResult>";

/// In a response's extensions, how far Azure is with the copy that makes the object.
#[derive(Clone)]
pub(crate) struct CopyStatus(pub String);

#[derive(Debug)]
struct Transport {
    options: ClientOptions,
    /// By process, since a forked child cannot use its parent's connections, and by whether they
    /// are for uploads.
    clients: Mutex<HashMap<ClientUse, HttpClient>>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct ClientUse {
    process: u32,
    is_for_uploads: bool,
}

impl Transport {
    fn client(&self, is_for_uploads: bool) -> object_store::Result<HttpClient> {
        let key = ClientUse { process: std::process::id(), is_for_uploads };
        if let Some(client) = lock(&self.clients).get(&key) {
            return Ok(client.clone());
        }
        // The clock of a read timeout would run while an upload is still being sent.
        let options = self.options.clone();
        let options = if is_for_uploads { options.with_read_timeout_disabled() } else { options };
        let client = ReqwestConnector::default().connect(&options)?;
        lock(&self.clients).insert(key, client.clone());
        Ok(client)
    }

    async fn attempt(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let len = request.body().content_length();
        let client = self
            .client(len > UPLOAD)
            .map_err(|error| HttpError::new(HttpErrorKind::InvalidRequest, error))?;
        if len > UPLOAD {
            let limit = SILENCE + Duration::from_secs((len / SLOWEST_BYTES_A_SECOND) as u64);
            let response = tokio::time::timeout(limit, client.execute(request)).await;
            return response.map_err(|elapsed| HttpError::new(HttpErrorKind::Timeout, elapsed))?;
        }
        let is_listing = request.extensions().get::<RawListing>().is_some();
        let mut response = client.execute(request).await?;
        if let Some(status) = header(&response, "x-ms-copy-status").map(str::to_owned) {
            response.extensions_mut().insert(CopyStatus(status));
        }
        if !is_listing || !response.status().is_success() {
            return Ok(response);
        }
        let (mut head, body) = response.into_parts();
        let listing = body.bytes().await;
        let listing = listing.map_err(|error| HttpError::new(HttpErrorKind::Interrupted, error))?;
        head.extensions.insert(RawListing(listing));
        Ok(HttpResponse::from_parts(head, Bytes::from_static(EMPTY_LISTING).into()))
    }
}

#[async_trait]
impl HttpService for Transport {
    /// Every request here can be repeated without harm.
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (started, mut retries) = (Instant::now(), 0);
        let host = request.uri().host().unwrap_or("the server").to_owned();
        loop {
            let (most, asked, failure) = match self.attempt(request.clone()).await {
                Ok(response) if !is_busy(&response) => return Ok(response),
                Ok(response) => {
                    let failure = format!("{host} answers {}", response.status());
                    (RETRIES_WHEN_BUSY, retry_after(&response), failure)
                }
                Err(error) => {
                    let most = if may_pass(&error) { RETRIES_WHEN_UNREACHABLE } else { 0 };
                    (most, None, format!("the request to {host} failed: {}", root_cause(&error)))
                }
            };
            let pause = backoff(retries).max(asked.unwrap_or_default());
            if retries >= most || started.elapsed().saturating_add(pause) > LAST_RETRY {
                let wait = asked.map(|wait| format!(", and asks to wait {} s", wait.as_secs()));
                let tries = (retries > 0).then(|| format!(" (tried {} times)", retries + 1));
                let message: String = [Some(failure), wait, tries].into_iter().flatten().collect();
                // Of this kind, so that `object_store` does not start over.
                return Err(HttpError::new_boxed(HttpErrorKind::Unknown, message.into()));
            }
            tokio::time::sleep(pause).await;
            retries += 1;
        }
    }
}

fn is_busy(response: &HttpResponse) -> bool {
    matches!(response.status().as_u16(), 408 | 429 | 500 | 502..=599)
}

fn may_pass(error: &HttpError) -> bool {
    use HttpErrorKind::{Connect, Interrupted, Request, Timeout};
    matches!(error.kind(), Connect | Request | Timeout | Interrupted)
}

/// From 0.1 s, doubling up to 8 s, and spread so that threads do not all come back together.
pub(crate) fn backoff(retries: u32) -> Duration {
    let millis = (100_u64 << retries.min(7)).min(8000);
    Duration::from_millis(millis + RandomState::new().hash_one(retries) % (millis / 4))
}

/// It is given in seconds or as a date.
fn retry_after(response: &HttpResponse) -> Option<Duration> {
    if let Ok(seconds) = header(response, "retry-after")?.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let now = date(response, "date").unwrap_or_else(SystemTime::now);
    date(response, "retry-after")?.duration_since(now).ok()
}

pub(crate) fn header<'a>(response: &'a HttpResponse, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

pub(crate) fn date(response: &HttpResponse, name: &str) -> Option<SystemTime> {
    DateTime::parse_from_rfc2822(header(response, name)?).ok().map(SystemTime::from)
}

pub(crate) fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// Why something failed. The errors that wrap it add the address, which may hold secrets.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

/// The error for settings that no client, or no request, can be made from.
pub(crate) fn bad_setting(error: &(dyn std::error::Error + 'static)) -> Error {
    let cause = root_cause(error);
    // A parser of JSON quotes what it did not expect, which may be a key.
    let cause = cause.split_once("string \"").map_or(cause.as_str(), |(before, _)| before);
    let cause = cause.trim_end_matches([':', ' ']);
    Error::plan(format!("a setting of the store is not valid: {cause}")).hint(phrase![
        "check ",
        Remedy::option("storage_options"),
        " and the store's variables, for stray spaces or line ends too"
    ])
}

/// The error for a request that failed, with the status of its answer if it had one.
pub(crate) fn failed(status: Option<u16>, message: String) -> Error {
    let kind = match status {
        Some(404 | 410) => io::ErrorKind::NotFound,
        Some(401 | 403) => io::ErrorKind::PermissionDenied,
        _ => io::ErrorKind::Other,
    };
    Error::new(ErrorKind::Io(kind, None), message)
}

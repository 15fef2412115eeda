//! Web addresses as inputs.

mod download;
mod ranges;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpRequestBody, HttpResponse,
};
use object_store::{HeaderMap, HeaderValue};
use percent_encoding::percent_decode_str;
use tamis_error::{Error, Result, lock};
use tamis_io::{FileKind, Located, Location, Stored};

use self::download::download;
use self::ranges::{Ranges, Validator, content_range};
use crate::cloud::client_settings;
use crate::object::{Address, HEAD};
use crate::runtime::wait;
use crate::transport::{Connector, bad_setting, client_options, failed, root_cause};
use crate::{Url, UrlParts};

pub(crate) struct Page {
    /// Without its `#`, which no server is sent.
    url: Url,
    /// What followed that.
    part: Option<String>,
    /// A download that waits for its run, with the process that began it. To ask again would
    /// spend a link that works once, or make the server export its data twice.
    previewed: Mutex<Option<Previewed>>,
}

struct Previewed {
    /// A forked child cannot go on with its parent's download.
    process: u32,
    download: Arc<dyn Stored>,
}

impl Page {
    pub(crate) fn new(mut url: Url) -> Self {
        let path = url.parts().path;
        let mark = path.find('#').map(|at| url.text.len() - path.len() + at);
        let part = mark.map(|at| url.text.split_off(at)[1..].to_owned());
        Self { url, part: part.filter(|part| !part.is_empty()), previewed: Mutex::default() }
    }

    /// Asks for the first piece: a signed address allows no HEAD, and only a range shows that
    /// ranges work.
    fn ask(&self) -> Result<Arc<dyn Stored>> {
        let (name, client) = (self.url.name(), Client::new(&self.url)?);
        // Without its signature, a signed link is the object that it is a link to.
        let id = percent_decode_str(&name).decode_utf8_lossy().into();
        let address = Address { name, id, place: self.url.text.as_str().into() };
        let get = |range: Option<Range<u64>>| -> Result<HttpResponse> {
            let client = client.clone();
            wait(async move { client.get(range, None).await })?
        };
        let mut response = get(Some(0..HEAD))?;
        match (content_range(&response), Validator::of(&response)) {
            (Some((range, size)), Some(validator)) if range == (0..HEAD.min(size)) => {
                return Ranges { client, size, validator }.into_stored(address, range, response);
            }
            (Some((range, size)), _) if range == (0..size) => return download(address, response),
            _ => {}
        }
        // The range was refused, or nothing would show that further ones are of the same version.
        if matches!(response.status().as_u16(), 206 | 400 | 405 | 406 | 416 | 501) {
            drop(response);
            response = get(None)?;
        }
        if response.status() == 200 { download(address, response) } else { Err(refused(&response)) }
    }
}

impl Location for Page {
    fn name(&self) -> Arc<str> {
        self.url.name()
    }

    fn resolve(&self, _: &FileKind) -> Result<Located> {
        let previewed = lock(&self.previewed).take();
        let stored = match previewed {
            Some(Previewed { process, download }) if process == std::process::id() => download,
            _ => self.ask().map_err(|error| error.in_file(self.url.name()))?,
        };
        Ok(Located::one(stored).with_part(self.part.as_deref()))
    }

    fn preview(&self, kind: &FileKind) -> Result<Located> {
        let found = self.resolve(kind)?;
        let download = Arc::clone(&found.files[0].stored);
        if download.version().is_none() {
            *lock(&self.previewed) = Some(Previewed { process: std::process::id(), download });
        }
        Ok(found)
    }
}

#[derive(Clone)]
struct Client {
    http: HttpClient,
    /// A plain GET of the address.
    request: Arc<HttpRequest>,
}

impl Client {
    fn new(url: &Url) -> Result<Self> {
        let UrlParts { scheme, login, host, path } = url.parts();
        let invalid = |why: String| Error::plan(format!("the address is not valid: {why}"));
        if login.contains(['/', '?']) {
            return Err(invalid("its password holds a / or a ?".to_owned())
                .hint("write / as %2F and ? as %3F"));
        }
        let address = url::Url::parse(&format!("{scheme}://{host}{path}"))
            .map_err(|error| invalid(error.to_string()))?;
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        *request.uri_mut() =
            address.as_str().try_into().map_err(|_| invalid("it cannot be sent".to_owned()))?;
        let mut headers = HeaderMap::new();
        if !login.is_empty() {
            let login: Vec<_> =
                percent_decode_str(login).chain((!login.contains(':')).then_some(b':')).collect();
            headers.insert("authorization", ascii(&format!("Basic {}", STANDARD.encode(login))));
        }
        let mut options = client_options()
            .with_allow_http(scheme.eq_ignore_ascii_case("http"))
            .with_default_headers(headers);
        for (key, value) in client_settings(&url.options)? {
            options = options.with_config(key, value);
        }
        let http = Connector.connect(&options).map_err(|error| bad_setting(&error))?;
        Ok(Self { http, request: Arc::new(request) })
    }

    async fn get(&self, range: Option<Range<u64>>, tag: Option<&str>) -> Result<HttpResponse> {
        let mut request = HttpRequest::clone(&self.request);
        if let Some(Range { start, end }) = range {
            request.headers_mut().insert("range", ascii(&format!("bytes={start}-{}", end - 1)));
        }
        if let Some(tag) = tag {
            request.headers_mut().insert("if-match", ascii(tag));
        }
        self.http.execute(request).await.map_err(|error| failed(None, root_cause(&error)))
    }
}

fn ascii(text: &str) -> HeaderValue {
    HeaderValue::from_str(text).expect("ASCII")
}

fn refused(response: &HttpResponse) -> Error {
    let status = response.status();
    let detail = if status.is_success() { ", but not with the bytes asked for" } else { "" };
    failed(Some(status.as_u16()), format!("the server answers {status}{detail}"))
}

fn broke_off(cause: Option<&HttpError>) -> Error {
    let cause = cause.map(|cause| format!(": {}", root_cause(cause)));
    failed(None, format!("the download broke off{}", cause.unwrap_or_default()))
}

//! Object stores and web servers, as inputs and outputs. It knows no format.

mod bucket;
mod cloud;
mod object;
mod runtime;
mod transport;
mod web;

use std::collections::BTreeMap;
use std::sync::Arc;

use tamis_error::{Error, Result};
use tamis_io::{Input, Output, redact};

use cloud::Cloud;
pub use cloud::profiles_with;
pub use runtime::interrupt_with;

/// Settings of a store, such as `endpoint_url`. They outrank the environment's variables.
pub type StorageOptions = BTreeMap<String, String>;

/// An object, or for reading a pattern of them.
#[derive(Clone)]
pub struct Url {
    text: String,
    options: StorageOptions,
    /// None on the web.
    cloud: Option<Cloud>,
}

/// The pieces of `scheme://login@host/path`.
struct UrlParts<'a> {
    scheme: &'a str,
    /// A user with any password, S3's two keys, or Azure's container.
    login: &'a str,
    /// In a cloud, the bucket, or Azure's account.
    host: &'a str,
    /// With any query.
    path: &'a str,
}

impl Url {
    /// None if `text` is a local path. The error for another scheme does not repeat its password.
    pub fn parse(text: &str, options: &StorageOptions) -> Option<Result<Self>> {
        let scheme = text.split_once("://")?.0.to_ascii_lowercase();
        let is_scheme =
            scheme.len() > 1 && scheme.chars().all(|c| c.is_alphanumeric() || "+.-".contains(c));
        is_scheme.then(|| {
            let cloud = Cloud::of_scheme(&scheme);
            if cloud.is_some() || matches!(scheme.as_str(), "http" | "https") {
                return Ok(Self { text: text.to_owned(), options: options.clone(), cloud });
            }
            Err(Error::plan(format!("cannot read or write {scheme}:// addresses as files")).hint(
                "files may be local, s3://, gs://, az:// or https://; databases have SQLSource \
                 and SQLSink",
            ))
        })
    }

    /// Without a login, or a query, which may be a signature.
    pub fn name(&self) -> Arc<str> {
        let query = self.text.rfind('?').filter(|_| self.has_sas_token());
        redact(&self.text[..query.unwrap_or(self.text.len())]).into()
    }

    /// Otherwise a `?` in a cloud is a wildcard, or part of a key.
    fn has_sas_token(&self) -> bool {
        self.cloud == Some(Cloud::Azure)
            && ["?sig=", "&sig="].into_iter().any(|mark| self.parts().path.contains(mark))
    }

    fn parts(&self) -> UrlParts<'_> {
        let (scheme, rest) = self.text.split_once("://").unwrap_or_default();
        let end_from = |at: usize| rest[at..].find(['/', '?']).map_or(rest.len(), |len| at + len);
        let mut end = end_from(0);
        // A colon that starts no port starts a password, which may hold a slash, as AWS keys do.
        if let Some((before, after)) = rest[..end].split_once(':')
            && !rest[..end].contains('@')
            && !before.starts_with('[')
            && (self.is_in_cloud() || after.parse::<u16>().is_err())
        {
            let at = if self.is_in_cloud() { rest.find('@') } else { rest.rfind('@') };
            end = at.map_or(end, end_from);
        }
        let (authority, path) = rest.split_at(end);
        let (login, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        UrlParts { scheme, login, host, path }
    }

    fn is_in_cloud(&self) -> bool {
        self.cloud.is_some()
    }

    pub fn into_input(self) -> Input {
        match self.cloud {
            Some(_) => Input::at(bucket::Objects(self)),
            None => Input::at(web::Page::new(self)),
        }
    }

    pub fn into_output(self) -> Output {
        Output(Arc::new(self))
    }
}

//! S3, compatible stores and web servers, as inputs and outputs. It knows no format.

mod client;
mod download;
mod object;
mod runtime;
mod upload;

use std::collections::BTreeMap;
use std::sync::Arc;

use object_store::ObjectStoreExt;
use tamis_formats::output::Output;
use tamis_run::{Error, Result};
use tamis_scan::input::Input;

pub use runtime::interrupt_with;

/// Settings of a store, such as `endpoint_url`. They outrank the `AWS_` variables.
pub type StorageOptions = BTreeMap<String, String>;

/// An object, or for reading a pattern of them.
#[derive(Clone)]
pub struct Url {
    text: String,
    options: StorageOptions,
}

impl Url {
    /// None if `text` is a local path. The error for another scheme does not repeat its password.
    pub fn parse(text: &str, options: &StorageOptions) -> Option<Result<Self>> {
        let scheme = text.split_once("://")?.0.to_ascii_lowercase();
        let is_scheme =
            scheme.len() > 1 && scheme.chars().all(|c| c.is_alphanumeric() || "+.-".contains(c));
        is_scheme.then(|| match scheme.as_str() {
            "s3" | "s3a" | "http" | "https" => {
                Ok(Self { text: text.to_owned(), options: options.clone() })
            }
            _ => Err(Error::plan(format!("cannot read or write {scheme}:// addresses as files"))
                .hint(
                    "files may be local, s3:// or https://; databases have SQLSource and SQLSink",
                )),
        })
    }

    /// Without a password, or a query, which may be a signature.
    pub fn name(&self) -> Arc<str> {
        let (scheme, _, host, path) = self.parts();
        let path = if self.is_s3() { path } else { path.split(['?', '#']).next().unwrap_or(path) };
        format!("{scheme}://{host}{path}").into()
    }

    /// The scheme, the user with any password, the bucket or host, and the rest.
    fn parts(&self) -> (&str, &str, &str, &str) {
        let (scheme, rest) = self.text.split_once("://").unwrap_or_default();
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        (scheme, user, host, path)
    }

    fn is_s3(&self) -> bool {
        self.text.starts_with(['s', 'S'])
    }

    pub fn into_input(self) -> Input {
        Input::at(self)
    }

    pub fn into_output(self) -> Output {
        Output(Arc::new(self))
    }

    pub fn remove(&self) -> Result<()> {
        let (store, path) = (self.store()?, self.path()?);
        match runtime::wait(async move { store.delete(&path).await })? {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            other => other.map_err(|error| self.failed(&error)),
        }
    }
}

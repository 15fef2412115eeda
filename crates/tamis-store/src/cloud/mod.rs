//! What each cloud has of its own: its settings, its identities and the forms of its URLs.

mod azure;
mod google;
mod identity;
mod s3;
mod settings;

use std::sync::Arc;

use object_store::aws::AmazonS3ConfigKey;
use object_store::azure::AzureConfigKey;
use object_store::gcp::GoogleConfigKey;
use object_store::list::PaginatedListStore;
use object_store::multipart::MultipartStore;
use object_store::{ClientConfigKey, ObjectStore};
use tamis_error::Result;
use tamis_io::redact;

pub(crate) use self::s3::ProfileKeys;
pub use self::s3::profiles_with;
pub(crate) use self::settings::part_size_in;
use self::settings::{Setting, Values, parse};
use crate::{StorageOptions, Url};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cloud {
    S3,
    Google,
    Azure,
}

impl Cloud {
    pub(crate) fn of_scheme(scheme: &str) -> Option<Self> {
        match scheme {
            "s3" | "s3a" => Some(Self::S3),
            "gs" | "gcs" => Some(Self::Google),
            "az" | "azure" | "abfs" | "abfss" | "wasb" | "wasbs" => Some(Self::Azure),
            _ => None,
        }
    }

    pub(crate) fn access(self, url: &Url) -> Result<Access> {
        match self {
            Self::S3 => s3::access(url),
            Self::Google => google::access(url),
            Self::Azure => azure::access(url),
        }
    }

    /// Of an upload, in bytes.
    pub(crate) fn largest_part(self) -> u64 {
        if self == Self::Azure { 4000 << 20 } else { 5 << 30 }
    }

    /// Whether the store may answer a request to copy before the copy is made.
    pub(crate) fn copies_later(self) -> bool {
        self == Self::Azure
    }
}

/// What is asked of a cloud's client.
pub(crate) trait Store: ObjectStore + MultipartStore + PaginatedListStore {}

impl<T: ObjectStore + MultipartStore + PaginatedListStore> Store for T {}

type Connect = Box<dyn FnOnce() -> object_store::Result<Arc<dyn Store>>>;

/// How to reach a bucket.
pub(crate) struct Access {
    /// The endpoint with the bucket.
    pub root: Arc<str>,
    /// With the root, they tell one client from another.
    pub settings: Vec<(String, String)>,
    /// For a store that repeats one in its complaint.
    pub secrets: Arc<[String]>,
    pub profile: Option<Arc<ProfileKeys>>,
    pub connect: Connect,
}

impl Access {
    fn new<K: Setting, S: Store>(
        endpoint: &str,
        bucket: &str,
        values: Values<K>,
        connect: impl FnOnce(Values<K>) -> object_store::Result<S> + 'static,
    ) -> Self {
        let secrets = values.iter().filter(|(key, value)| key.is_secret() && !value.is_empty());
        let secrets = secrets.map(|(_, value)| value.clone()).collect();
        let settings = values.iter().map(|(key, value)| (key.as_ref().to_owned(), value.clone()));
        let settings = settings.collect();
        Self {
            root: format!("{}/{bucket}", redact(endpoint)).into(),
            settings,
            secrets,
            profile: None,
            connect: Box::new(move || {
                connect(values).map(|store| Arc::new(store) as Arc<dyn Store>)
            }),
        }
    }
}

/// The options that a web address heeds. Those of a list of inputs may be meant for the objects of
/// any one cloud among them.
pub(crate) fn client_settings(options: &StorageOptions) -> Result<Values<ClientConfigKey>> {
    fn of<K: Setting>(options: &StorageOptions) -> Result<Values<ClientConfigKey>> {
        let values = parse::<K>(options)?.into_iter();
        Ok(values.filter_map(|(key, value)| Some((key.as_client()?, value))).collect())
    }
    of::<AmazonS3ConfigKey>(options).or_else(|error| {
        of::<GoogleConfigKey>(options).or_else(|_| of::<AzureConfigKey>(options)).map_err(|_| error)
    })
}

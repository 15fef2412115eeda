//! AWS profiles, which the program that uses this crate reads for it.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use object_store::CredentialProvider;
use object_store::aws::{AmazonS3ConfigKey as Key, AwsCredential};
use tamis_error::{Error, Result, lock};

use super::{KEYS, no_credentials, parse_options};
use crate::StorageOptions;
use crate::cloud::settings::{Values, last};

type Reader = fn(Option<&str>, bool) -> Result<StorageOptions>;

static READER: OnceLock<Reader> = OnceLock::new();

/// Sets what reads a profile, given its name (None for the default one, which need not exist) and
/// whether its keys are wanted. It gives the region, the endpoint and the keys as storage options.
/// Without one, to name a profile is an error.
pub fn profiles_with(read: fn(Option<&str>, bool) -> Result<StorageOptions>) {
    _ = READER.set(read);
}

#[derive(Default)]
pub(super) struct Profile {
    /// The region and the endpoint.
    pub values: Values<Key>,
    pub keys: Option<AwsCredential>,
}

impl Profile {
    pub(super) fn read(name: Option<&str>, with_keys: bool) -> Result<Self> {
        let mut values = match (READER.get(), name) {
            (Some(read), _) => parse_options(&read(name, with_keys)?)?,
            (None, None) => return Ok(Self::default()),
            (None, Some(name)) => {
                return Err(Error::plan(format!("nothing here reads the AWS profile {name:?}"))
                    .hint("give its keys as storage options"));
            }
        };
        let value = |key: Key| last(&values, key).map(str::to_owned);
        let keys =
            value(Key::AccessKeyId).zip(value(Key::SecretAccessKey)).map(|(key_id, secret_key)| {
                AwsCredential { key_id, secret_key, token: value(Key::Token) }
            });
        values.retain(|(key, _)| !KEYS.has(*key));
        Ok(Self { values, keys })
    }
}

/// A profile's keys, which may expire during a run.
#[derive(Debug)]
pub(crate) struct ProfileKeys {
    pub(super) name: Option<String>,
    current: Mutex<DatedKeys>,
}

#[derive(Debug)]
struct DatedKeys {
    keys: Arc<AwsCredential>,
    read_at: Instant,
}

impl ProfileKeys {
    pub(super) fn new(name: Option<String>, keys: Arc<AwsCredential>) -> Self {
        Self { name, current: Mutex::new(DatedKeys { keys, read_at: Instant::now() }) }
    }

    /// Takes over the keys of the same profile, read since.
    pub(crate) fn follow(&self, newer: &Self) {
        let keys = Arc::clone(&lock(&newer.current).keys);
        self.set(keys);
    }

    fn set(&self, keys: Arc<AwsCredential>) {
        *lock(&self.current) = DatedKeys { keys, read_at: Instant::now() };
    }

    /// The thread that starts a request calls this, since reading a profile may block.
    pub(crate) fn renew(&self) -> Result<()> {
        let age = lock(&self.current).read_at.elapsed();
        if age > Duration::from_secs(60) {
            let name = self.name.as_deref();
            let keys = Profile::read(name, true)?.keys.ok_or_else(|| no_credentials(name))?;
            self.set(Arc::new(keys));
        }
        Ok(())
    }
}

#[async_trait]
impl CredentialProvider for ProfileKeys {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let keys = Arc::clone(&lock(&self.current).keys);
        Ok(keys)
    }
}

//! Which storage account is meant. The URL, the options and the environment may each name one.

use object_store::azure::AzureConfigKey as Key;
use tamis_error::{Error, Remedy, Result, phrase};

use crate::cloud::identity::{Identity, Signer};
use crate::cloud::settings::{Given, Values, is_true, last, variable};

const USUAL_DOMAIN: &str = "core.windows.net";
const FABRIC_DOMAIN: &str = "fabric.microsoft.com";
/// A URL sends the credentials to no other.
const DOMAINS: [&str; 4] =
    [USUAL_DOMAIN, FABRIC_DOMAIN, "core.chinacloudapi.cn", "core.usgovcloudapi.net"];

const EMULATOR_ACCOUNT: &str = "devstoreaccount1";
/// Every Azurite has this one, which Microsoft publishes.
const EMULATOR_KEY: &str =
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";

pub(super) struct Account {
    /// Empty if only the endpoint is known, which is enough for any signer but a key.
    pub name: String,
    pub endpoint: String,
}

impl Account {
    fn in_domain(name: &str, domain: &str) -> Self {
        Self { name: name.to_owned(), endpoint: format!("https://{name}.blob.{domain}") }
    }

    /// Of `account.dfs.core.windows.net` and the like.
    pub(super) fn at_host(host: &str) -> Option<Self> {
        let (name, rest) = host.split_once('.')?;
        let domain = rest.strip_prefix("dfs.").or(rest.strip_prefix("blob."))?;
        (is_name(name) && DOMAINS.contains(&domain)).then(|| Self::in_domain(name, domain))
    }

    pub(super) fn choose(in_url: Option<Self>, given: &Given<Key>) -> Result<Self> {
        let (in_options, in_environment) = (name_in(&given.options), name_in(&given.variables));
        let url_name = in_url.as_ref().map(|account| account.name.clone());
        let name = url_name.or(in_options.clone()).or(in_environment.clone());
        let is_other = |named: &Option<String>| named.is_some() && *named != name;
        let signer = given.signer()?;
        let signs_with = |key: Key| matches!(signer, Signer::Named(identity) if identity.has(key));
        if is_other(&in_options) {
            return Err(Error::plan(phrase![
                Remedy::option("storage_options"),
                " names another Azure account than the address does"
            ]));
        }
        if is_other(&in_environment)
            && given.fixed_signer(false)?.is_none()
            && (signs_with(Key::AccessKey) || signs_with(Key::SasKey))
        {
            return Err(Error::plan("the key in the environment is for another Azure account")
                .hint(phrase!["give this one's in ", Remedy::option("storage_options")]));
        }
        // The environment's endpoint is that of its own account.
        let variables: &[(Key, String)] =
            if is_other(&in_environment) { &[] } else { given.variables.as_slice() };
        let setting = |key: Key| last(&given.options, key).or(last(variables, key));
        match (setting(Key::Endpoint), in_url, name.clone()) {
            (Some(endpoint), _, name) if name.is_some() || !signs_with(Key::AccessKey) => {
                let endpoint = endpoint.trim_end_matches('/').to_owned();
                Ok(Self { name: name.unwrap_or_default(), endpoint })
            }
            (_, Some(account), _) => Ok(account),
            (_, _, Some(name)) if is_name(&name) => {
                let is_fabric = setting(Key::UseFabricEndpoint).is_some_and(is_true);
                Ok(Self::in_domain(&name, if is_fabric { FABRIC_DOMAIN } else { USUAL_DOMAIN }))
            }
            _ => Err(Error::plan("the name of the Azure account is missing or not valid").hint(
                phrase![
                    "set AZURE_STORAGE_ACCOUNT_NAME, or give account_name in ",
                    Remedy::option("storage_options")
                ],
            )),
        }
    }
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

/// Outright, or by an endpoint.
fn name_in(values: &[(Key, String)]) -> Option<String> {
    last(values, Key::AccountName).map(str::to_owned).or_else(|| {
        let endpoint = url::Url::parse(last(values, Key::Endpoint)?).ok()?;
        Some(Account::at_host(endpoint.host_str()?)?.name)
    })
}

/// With what `use_emulator` stands for in its place, as far as nothing else is given.
pub(super) fn with_emulator(mut values: Values<Key>) -> Values<Key> {
    let is_wanted = last(&values, Key::UseEmulator).is_some_and(is_true);
    values.retain(|(key, _)| *key != Key::UseEmulator);
    if !is_wanted {
        return values;
    }
    let name = last(&values, Key::AccountName).unwrap_or(EMULATOR_ACCOUNT).to_owned();
    let server = variable("AZURITE_BLOB_STORAGE_URL");
    let server = server.as_deref().unwrap_or("http://127.0.0.1:10000").trim_end_matches('/');
    let mut all = vec![(Key::Endpoint, format!("{server}/{name}")), (Key::AccountName, name)];
    if Identity::named_in(&values).is_empty() {
        all.push((Key::AccessKey, EMULATOR_KEY.to_owned()));
    }
    all.extend(values);
    all
}

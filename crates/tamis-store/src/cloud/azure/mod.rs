//! Azure Blob Storage, and Data Lake Storage through the same API.

mod account;
mod connection_string;

use object_store::ClientConfigKey;
use object_store::azure::{AzureConfigKey as Key, MicrosoftAzureBuilder};
use tamis_error::{Error, Remedy, Result, phrase};

use self::account::{Account, with_emulator};
use super::Access;
use super::identity::Identity;
use super::settings::{Given, Setting, Values, implied_by, is_true, last};
use crate::transport::{Connector, client_options, retry_config};
use crate::{Url, UrlParts};

impl Setting for Key {
    const CLOUD: &'static str = "Azure";
    const USUAL_OPTIONS: &'static str = "account_name, account_key, sas_token, connection_string, \
        client_id, client_secret, tenant_id, endpoint_url and anon";
    const VARIABLES: &'static [&'static str] = &["AZURE_", "IDENTITY_ENDPOINT"];
    const IDENTITIES: &'static [Identity<Self>] = &[
        Identity::of(&[Key::AccessKey]),
        Identity::of(&[Key::SasKey]),
        Identity::of(&[Key::Token]),
        Identity::of(&[Key::UseAzureCli]),
        Identity::of(&[
            Key::FabricTokenServiceUrl,
            Key::FabricWorkloadHost,
            Key::FabricSessionToken,
            Key::FabricClusterIdentifier,
        ]),
        // A workload identity.
        Identity {
            needed: &[Key::FederatedTokenFile],
            optional: &[],
            borrowed: &[Key::ClientId, Key::AuthorityId],
        },
        // A service principal.
        Identity {
            needed: &[Key::ClientSecret, Key::AuthorityId],
            optional: &[],
            borrowed: &[Key::ClientId],
        },
        // One of the machine's managed identities.
        Identity {
            needed: &[],
            optional: &[Key::ClientId, Key::ObjectId, Key::MsiResourceId],
            borrowed: &[],
        },
    ];
    const ANONYMOUS: Self = Key::SkipSignature;

    /// Under the names that adlfs and Azure's command line use too.
    fn read(name: &str, value: &str) -> Result<Option<Values<Self>>> {
        let key = match name {
            "connection_string" | "azure_storage_connection_string" => {
                return connection_string::read(value).map(Some);
            }
            "azure_storage_account" => Some(Key::AccountName),
            "azure_storage_key" => Some(Key::AccessKey),
            "endpoint_url" => Some(Key::Endpoint),
            other => other.parse().ok(),
        };
        Ok(match key {
            // It would choose a signer other than the one that is named.
            None | Some(Key::CredentialType) => None,
            Some(Key::UseAzureCli) if !is_true(value) => Some(Values::new()),
            Some(key) => Some(vec![(key, value.to_owned())]),
        })
    }

    fn of_client(key: ClientConfigKey) -> Self {
        Key::Client(key)
    }

    fn as_client(self) -> Option<ClientConfigKey> {
        if let Key::Client(key) = self { Some(key) } else { None }
    }

    fn is_secret(self) -> bool {
        matches!(
            self,
            Key::AccessKey
                | Key::SasKey
                | Key::Token
                | Key::ClientSecret
                | Key::FabricSessionToken
                | Key::EncryptionKey
        )
    }
}

pub(super) fn access(url: &Url) -> Result<Access> {
    let (container, in_url) = container_of(url)?;
    let Given { options, variables } = Given::<Key>::of(&url.options)?;
    let given = Given { options: with_emulator(options), variables: with_emulator(variables) };
    let Account { name, endpoint } = Account::choose(in_url, &given)?;
    let signer = given.signer()?;
    let values = given.merge(signer)?;
    let asks_for_keys = last(&values, Key::AccessKey).or(last(&values, Key::SasKey)).is_none();
    let mut all = implied_by(Some(endpoint.as_str()), asks_for_keys);
    all.extend(values);
    all.extend([
        (Key::AccountName, name),
        (Key::Endpoint, endpoint.clone()),
        (Key::ContainerName, container.to_owned()),
    ]);
    Ok(Access::new(&endpoint, container, all, |values: Values<Key>| {
        let builder = MicrosoftAzureBuilder::new()
            .with_http_connector(Connector)
            .with_client_options(client_options())
            .with_retry(retry_config());
        values.into_iter().fold(builder, |all, (key, value)| all.with_config(key, value)).build()
    }))
}

/// Of `az://container/key`, or of `abfss://container@account.dfs.core.windows.net/key`.
fn container_of(url: &Url) -> Result<(&str, Option<Account>)> {
    let UrlParts { login, host, .. } = url.parts();
    // A signature would otherwise become part of an object's name.
    if login.contains(':') || url.has_sas_token() {
        return Err(Error::plan("an Azure address cannot hold a key or a SAS token").hint(
            phrase!["give account_key or sas_token in ", Remedy::option("storage_options")],
        ));
    }
    match Account::at_host(host) {
        None if login.is_empty() && !host.contains('.') => Ok((host, None)),
        Some(account) if !login.is_empty() => Ok((login, Some(account))),
        _ => Err(Error::plan("the address names no Azure container").hint(
            "write az://CONTAINER/KEY, or abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/KEY",
        )),
    }
}

//! `AccountName=…;AccountKey=…`, as Azure's portal gives it. No error quotes any of it.

use object_store::azure::AzureConfigKey as Key;
use tamis_error::{Error, Result};

use crate::cloud::settings::{Values, is_true, last};

pub(super) fn read(text: &str) -> Result<Values<Key>> {
    let (mut values, mut protocol, mut domain) = (Values::<Key>::new(), "https", None);
    for part in text.split(';').map(str::trim).filter(|part| !part.is_empty()) {
        let (name, value) = part.split_once('=').ok_or_else(|| invalid("a part without a ="))?;
        let mut set = |key: Key| values.push((key, value.to_owned()));
        match name.to_ascii_lowercase().as_str() {
            "accountname" => set(Key::AccountName),
            "accountkey" => set(Key::AccessKey),
            "sharedaccesssignature" => set(Key::SasKey),
            "blobendpoint" => set(Key::Endpoint),
            "usedevelopmentstorage" if is_true(value) => set(Key::UseEmulator),
            "defaultendpointsprotocol" => protocol = value,
            "endpointsuffix" => domain = Some(value),
            "queueendpoint" | "tableendpoint" | "fileendpoint" => {}
            other if other.ends_with("secondaryendpoint") => {}
            _ => return Err(invalid("a part with an unknown name")),
        }
    }
    let signers = [Key::AccessKey, Key::SasKey, Key::UseEmulator];
    if !values.iter().any(|(key, _)| signers.contains(key)) {
        return Err(invalid("no AccountKey and no SharedAccessSignature"));
    }
    if let (Some(account), Some(domain)) = (last(&values, Key::AccountName), domain) {
        let endpoint = format!("{protocol}://{account}.blob.{domain}");
        // First, so that a BlobEndpoint outranks it.
        values.insert(0, (Key::Endpoint, endpoint));
    }
    Ok(values)
}

fn invalid(fault: &str) -> Error {
    Error::plan(format!("the Azure connection string has {fault}"))
        .hint("copy it whole, and quote it in a shell")
}

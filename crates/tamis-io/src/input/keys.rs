//! The folders named `key=value` that files are in.

use percent_encoding::percent_decode_str;
use tamis_error::{Error, Remedy, Result, phrase};

use super::Listing;

/// The value by which Hive names the folder of nulls.
pub const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// Which folders named `key=value` become columns.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Partitioning {
    /// Those below the given folder or archive, or below a glob's fixed start.
    #[default]
    BelowStart,
    /// All that are in a file's name.
    WholePath,
    Off,
}

/// What a file's folders say of one key.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum FolderValue {
    #[default]
    NoFolder,
    Null,
    Text(String),
}

pub struct FolderKey {
    pub name: String,
    /// One for each file.
    pub values: Vec<FolderValue>,
}

impl Listing {
    /// In the order in which they first occur.
    pub fn keys(&self, partitioning: Partitioning) -> Result<Vec<FolderKey>> {
        let mut keys = Vec::new();
        match partitioning {
            Partitioning::Off => {}
            Partitioning::BelowStart => {
                for (file, folders) in &self.folders {
                    self.add_keys(&mut keys, *file, folders)?;
                }
            }
            Partitioning::WholePath => {
                for (file, stored) in self.files.iter().enumerate() {
                    let name = stored.name();
                    self.add_keys(&mut keys, file, name.rsplit_once('/').unwrap_or_default().0)?;
                }
            }
        }
        Ok(keys)
    }

    fn add_keys(&self, keys: &mut Vec<FolderKey>, file: usize, folders: &str) -> Result<()> {
        for (key, value) in folders.split('/').filter_map(|folder| folder.split_once('=')) {
            // A member's first folder follows its archive's name.
            let name = unescaped(key.rsplit('#').next().unwrap_or(key));
            if name.is_empty() {
                continue;
            }
            let value = if value == NULL_FOLDER {
                FolderValue::Null
            } else {
                FolderValue::Text(unescaped(value))
            };
            let at = keys.iter().position(|key| key.name == name).unwrap_or(keys.len());
            if at == keys.len() {
                keys.push(FolderKey {
                    name,
                    values: vec![FolderValue::NoFolder; self.files.len()],
                });
            }
            let FolderKey { name, values } = &mut keys[at];
            if values[file] != FolderValue::NoFolder && values[file] != value {
                let off = Remedy::setting("hive_partitioning", false);
                return Err(Error::plan(format!("its folders give {name:?} two values"))
                    .hint(phrase![
                        "rename one of them, or pass ",
                        off,
                        " to make no columns of them"
                    ])
                    .in_file(self.files[file].name()));
            }
            values[file] = value;
        }
        Ok(())
    }
}

/// Writers escape what a name cannot hold as a URL does, such as `:` by `%3A`.
fn unescaped(text: &str) -> String {
    percent_decode_str(text).decode_utf8().unwrap_or(text.into()).into_owned()
}

//! The columns that folders named `key=value` make, in any format.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, StringArray, UInt32Array};
use arrow::array::{make_comparator, new_null_array};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{SortOptions, cast, take};
use arrow::datatypes::DataType;
use tamis_error::{Remedy, phrase};
use tamis_expr::Function;
use tamis_expr::render::value_text;
use tamis_io::{FolderKey, FolderValue, Listing, Partitioning};
use tamis_plan::Condition;

use crate::{Error, Result};

/// One key, with its value for each file of an input.
pub struct Partition {
    key: FolderKey,
    /// Integers if all are, and otherwise text.
    values: ArrayRef,
    is_everywhere: bool,
    listing: Arc<Listing>,
}

impl Partition {
    pub fn all_of(listing: &Arc<Listing>, partitioning: Partitioning) -> Result<Vec<Arc<Self>>> {
        let keys = listing.keys(partitioning)?.into_iter();
        Ok(keys.map(|key| Arc::new(Self::new(key, Arc::clone(listing)))).collect())
    }

    fn new(key: FolderKey, listing: Arc<Listing>) -> Self {
        let texts = || key.values.iter().map(text_of);
        // A number has to read back as it was written, which 007 would not.
        let integer =
            |text: &str| text.parse::<i64>().ok().filter(|number| number.to_string() == text);
        let values: ArrayRef = match texts().flatten().all(|text| integer(text).is_some()) {
            true => Arc::new(Int64Array::from_iter(texts().map(|text| text.and_then(integer)))),
            false => Arc::new(StringArray::from_iter(texts())),
        };
        let is_everywhere = !key.values.contains(&FolderValue::NoFolder);
        Self { key, values, is_everywhere, listing }
    }

    pub fn name(&self) -> &str {
        &self.key.name
    }

    /// The most that it adds to a row of that file.
    pub fn bytes_in(&self, file: usize) -> usize {
        text_of(&self.key.values[file]).map_or(0, str::len) + size_of::<i64>()
    }

    /// `own` is the type of the files' column of that name, if they have one.
    pub fn data_type(&self, own: Option<&DataType>) -> DataType {
        let of_folders = self.values.data_type();
        match own {
            None | Some(DataType::Null) => of_folders.clone(),
            // Integers with gaps are floats to pandas, and the folders leave no gaps.
            Some(own) if own.is_floating() && of_folders.is_integer() && self.is_everywhere => {
                of_folders.clone()
            }
            Some(own) => own.clone(),
        }
    }

    /// The column for rows of these `files`. Their `own` values have to agree with their folders,
    /// and stand where there is no folder.
    pub fn column(&self, files: &UInt32Array, own: Option<&ArrayRef>) -> Result<ArrayRef> {
        let of_folders = take(&self.values, files, None)?;
        let Some(own) = own.filter(|own| !own.data_type().is_null()) else { return Ok(of_folders) };
        let spelt = cast(&of_folders, &DataType::Utf8)?;
        let stated = cast(&spelt, own.data_type())
            .unwrap_or_else(|_| new_null_array(own.data_type(), own.len()));
        let compare = make_comparator(own, &stated, SortOptions::default())?;
        let has_own = match own.logical_nulls() {
            Some(nulls) => BooleanArray::new(nulls.into_inner(), None),
            None => BooleanArray::from(vec![true; own.len()]),
        };
        for (row, file) in files.values().iter().enumerate() {
            let agrees = match (&self.key.values[*file as usize], has_own.value(row)) {
                (FolderValue::NoFolder, _) | (FolderValue::Null, false) => true,
                (FolderValue::Null, true) => false,
                (FolderValue::Text(_), false) => stated.is_valid(row),
                (FolderValue::Text(text), true) => {
                    compare(row, row).is_eq() || is_same_integer(own, row, text)
                }
            };
            if !agrees {
                return Err(self.contradiction(*file as usize, own, row));
            }
        }
        Ok(cast(&zip(&has_own, own, &stated)?, &self.data_type(Some(own.data_type())))?)
    }

    fn contradiction(&self, file: usize, own: &ArrayRef, row: usize) -> Error {
        let name = self.name();
        let folder = text_of(&self.key.values[file])
            .map_or("no value".to_owned(), |text| format!("{text:?}"));
        let found = match own.is_valid(row) {
            true => format!("has {:?}", value_text(own, row)),
            false => format!("is of type {}", own.data_type()),
        };
        let off = Remedy::setting("hive_partitioning", false);
        Error::plan(format!(
            "its folder gives {name:?} {folder}, but the column of that name {found}"
        ))
        .hint(phrase!["move the file or mend it, or keep the file's own column with ", off])
        .in_file(self.listing.files[file].name())
    }

    /// False if that file's folder fails the condition, which is on a column of the folders alone.
    pub fn may_pass(&self, file: usize, Condition { function, value, .. }: &Condition) -> bool {
        let order = match (text_of(&self.key.values[file]), self.values.data_type().is_integer()) {
            (None, _) => return true,
            (Some(text), true) => {
                text.parse::<i64>().ok().zip(value.as_int()).map(|(a, b)| a.cmp(&b))
            }
            // Ordering text can be an error, which skipping the file would hide.
            (Some(text), false) if *function == Function::Equal => {
                value.as_str().map(|value| text.cmp(value))
            }
            (Some(_), false) => None,
        };
        order.is_none_or(|order| match function {
            Function::Equal => order == Ordering::Equal,
            Function::Less => order.is_lt(),
            Function::LessOrEqual => order.is_le(),
            Function::Greater => order.is_gt(),
            Function::GreaterOrEqual => order.is_ge(),
            _ => true,
        })
    }
}

fn text_of(value: &FolderValue) -> Option<&str> {
    match value {
        FolderValue::Text(text) => Some(text),
        FolderValue::NoFolder | FolderValue::Null => None,
    }
}

/// A month that is `1` in a file's text is `01` in its folder's name.
fn is_same_integer(own: &ArrayRef, row: usize, folder: &str) -> bool {
    let own = own.as_string_opt::<i32>().and_then(|own| own.value(row).trim().parse::<i64>().ok());
    own.is_some() && own == folder.parse().ok()
}

impl fmt::Debug for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Partition({:?})", self.name())
    }
}

/// An input has one of each name.
impl PartialEq for Partition {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

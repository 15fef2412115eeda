//! What the scan has to know about a format, as plain data.

use tamis_error::Phrase;
use tamis_plan::Nulls;

/// A dialect's [`traits`](crate::Dialect::traits). Each field decides one thing.
#[derive(Debug, Clone, Copy)]
pub struct Traits {
    /// The parser declares every column before it reads a record, so no record can add one.
    pub fixed_columns: bool,
    /// A header lists the columns, so asking for one that it lacks is a mistake.
    pub has_header: bool,
    /// People type the names, so their letter case and padding should not matter.
    pub loose_names: bool,
    /// Values are flat, so a cast to a list or a struct reads their text as JSON.
    pub nested_as_json: bool,
    /// What a null stands for.
    pub nulls: Nulls,
    /// A record's raw text is JSON, which user code may read in place of its columns.
    pub records_are_json: bool,
    /// A comma in a number is more likely a decimal mark than a separator of thousands.
    pub decimal_comma_likely: bool,
    /// No record, good or bad, ends before its line does.
    pub one_record_a_line: bool,
    /// Bytes that end a value or need a second look in one, for [`crate::Block::stops`]. No two may
    /// have the same low four bits.
    pub stop_bytes: Option<&'static [u8]>,
    /// What to try when a record is longer than [`crate::MAX_RECORD_BYTES`].
    pub long_record_hint: Option<fn() -> Phrase>,
    /// What to try when the records make more than [`crate::MAX_COLUMNS`].
    pub many_columns_hint: Option<fn() -> Phrase>,
    /// Values are elements, which in another file may repeat or have attributes. The key of an
    /// attribute starts with `@`.
    pub has_elements: bool,
}

impl Default for Traits {
    fn default() -> Self {
        Self {
            fixed_columns: false,
            has_header: false,
            loose_names: false,
            nested_as_json: false,
            nulls: Nulls::Absent,
            records_are_json: false,
            decimal_comma_likely: false,
            one_record_a_line: false,
            stop_bytes: None,
            long_record_hint: None,
            many_columns_hint: None,
            has_elements: false,
        }
    }
}

//! An XML element is plain text in one file, and a struct in another where it has attributes.
//! Wherever a plain value is wanted, such a struct stands for its own text.

use arrow::datatypes::DataType;

/// The member that holds an element's own text.
pub const OWN_TEXT: &str = "#text";

/// The type of a struct's own text, if it has that member.
pub fn own_text(data_type: &DataType) -> Option<&DataType> {
    let DataType::Struct(members) = data_type else { return None };
    members.find(OWN_TEXT).map(|(_, member)| member.data_type())
}

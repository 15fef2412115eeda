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

/// The members of an element with own text that are among `children`, and so are no attributes.
pub(crate) fn children_of<'a>(
    data_type: &'a DataType,
    children: &'a [String],
) -> impl Iterator<Item = &'a String> {
    let members = match data_type {
        DataType::Struct(members) if own_text(data_type).is_some() => &members[..],
        _ => &[],
    };
    members
        .iter()
        .map(|member| member.name())
        .filter(move |name| children.binary_search(name).is_ok())
}

/// Whether values of this type are, or hold at any depth, structs with own text.
pub fn holds_own_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::List(item) => holds_own_text(item.data_type()),
        DataType::Struct(members) => {
            members.iter().any(|own| own.name() == OWN_TEXT || holds_own_text(own.data_type()))
        }
        _ => false,
    }
}

//! An XML schema, from the tuples that `tamis._xsd` makes of it.

use pyo3::prelude::*;
use tamis::{Target, Xsd, XsdMember, XsdText, XsdType};

use crate::errors::plan_error;
use crate::options::target;

/// Its column, its namespace, its local name and the type of its text.
type Attribute<'py> = (String, String, String, Bound<'py, PyAny>);
/// The same three names, the place of its type, and whether it is a list.
type Child = (String, String, String, usize, bool);
/// Its text, attributes and children, and whether it takes other elements and other attributes.
type Type<'py> = (Option<Bound<'py, PyAny>>, Vec<Attribute<'py>>, Vec<Child>, bool, bool);

fn text(name: &Bound<PyAny>) -> PyResult<XsdText> {
    match target(name)? {
        Target::Datetime => Ok(XsdText::DateTime),
        Target::Exact(data_type) => Ok(XsdText::Of(data_type)),
        _ => Err(plan_error(name.py(), "a schema's types have to be exact")),
    }
}

pub(super) fn from_python(given: Vec<Type>) -> PyResult<Xsd> {
    // Each attribute gets a type of its own, after those of the elements.
    let (count, mut types, mut of_attributes) = (given.len(), Vec::new(), Vec::new());
    for (own_text, attributes, children, takes_other_elements, takes_other_attributes) in given {
        let attribute = |(column, namespace, local_name, name): Attribute| {
            of_attributes.push(XsdType { text: Some(text(&name)?), ..XsdType::default() });
            let of_type = count + of_attributes.len() - 1;
            Ok(XsdMember { column, namespace, local_name, of_type, is_list: false })
        };
        let child = |(column, namespace, local_name, of_type, is_list): Child| XsdMember {
            column,
            namespace,
            local_name,
            of_type,
            is_list,
        };
        types.push(XsdType {
            text: own_text.as_ref().map(text).transpose()?,
            attributes: attributes.into_iter().map(attribute).collect::<PyResult<_>>()?,
            children: children.into_iter().map(child).collect(),
            takes_other_elements,
            takes_other_attributes,
        });
    }
    Ok(Xsd(types.into_iter().chain(of_attributes).collect()))
}

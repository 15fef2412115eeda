//! Values that a cast wants as they were written. `1.10` is not `1.1` as text, and a decimal must
//! not be a float on its way.
//!
//! Binding notes their paths, and the source is asked to keep those as text. Binding again then
//! gives every other use of them the type that they would have had.

use std::collections::BTreeSet;

use arrow::datatypes::DataType;
use tamis_expr::convert::{CastOptions, Conversion, Target};
use tamis_expr::maps::as_entries;
use tamis_expr::{Inferred, OWN_TEXT, own_text, path_step, reads_otherwise};

/// Paths such as `a`, `a.b` and `a[]`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct AsWritten {
    /// They are to become decimals, so their fractions must not be floats on the way.
    pub decimals: Vec<String>,
    /// They are to become text, or be read in another way, so no type is to be inferred for them.
    pub texts: Vec<String>,
    /// For each set of paths, their column is to come a second time with their JSON in their place.
    pub twins: BTreeSet<Vec<String>>,
}

/// It starts the name of a twin, and is not seen when that is printed.
const TWIN_MARK: &str = "\u{2064}JSON of ";

impl AsWritten {
    pub fn twin_name(paths: &[String]) -> String {
        format!("{TWIN_MARK}{}", paths.join(", "))
    }

    /// Whether a column's name, or a path, is that of a twin.
    pub fn is_twin(name: &str) -> bool {
        name.starts_with(TWIN_MARK)
    }

    /// Notes the values at or within `path` that a cast from `from` to `to` needs the text of.
    pub(crate) fn add_cast(
        &mut self,
        path: String,
        from: &DataType,
        to: &Target,
        options: &CastOptions,
    ) {
        if let Some(text) = own_text(from).filter(|_| to.is_plain()) {
            return self.add_cast(format!("{path}.{OWN_TEXT}"), text, to, options);
        }
        if let Target::Exact(element) = to
            && let Some(text) = own_text(element).filter(|_| !from.is_nested())
        {
            return self.add_cast(path, from, &text.clone().into(), options);
        }
        match (from, to) {
            (DataType::Struct(from), Target::Exact(DataType::Struct(to))) => {
                for member in to {
                    let Some((_, own)) = from.find(member.name()) else { continue };
                    let to = member.data_type().clone().into();
                    self.add_cast(
                        format!("{path}.{}", path_step(member.name())),
                        own.data_type(),
                        &to,
                        options,
                    );
                }
            }
            (DataType::List(from), Target::Exact(DataType::List(to))) => {
                let to = to.data_type().clone().into();
                self.add_cast(format!("{path}[]"), from.data_type(), &to, options);
            }
            (DataType::Map(..), Target::Exact(to)) if to.is_nested() => {
                if let (Some(from), Some(to)) = (as_entries(from), as_entries(to)) {
                    self.add_cast(path, &from, &to.into(), options);
                }
            }
            // A lone value becomes a list of one.
            (_, Target::Exact(DataType::List(to))) => {
                self.add_cast(path, from, &to.data_type().clone().into(), options);
            }
            (DataType::Float64, _) if to.is_decimal() => self.decimals.push(path),
            _ if to.is_text() && (from.is_primitive() || from == &DataType::Boolean) => {
                self.texts.push(path);
            }
            _ if reads_otherwise(from, to, options) => self.texts.push(path),
            _ => {}
        }
    }

    /// The paths of both, each once and in order.
    pub fn merged(&self, other: &Self) -> Self {
        let union = |own: &[String], other: &[String]| {
            let paths: BTreeSet<_> = own.iter().chain(other).cloned().collect();
            paths.into_iter().collect()
        };
        Self {
            decimals: union(&self.decimals, &other.decimals),
            texts: union(&self.texts, &other.texts),
            twins: &self.twins | &other.twins,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.decimals.is_empty() && self.texts.is_empty() && self.twins.is_empty()
    }
}

/// The conversions, among those `withheld` by path, for the value at `path`.
pub(crate) fn inferred(
    path: &str,
    data_type: &DataType,
    withheld: &[(String, Conversion)],
) -> Option<Inferred> {
    match data_type {
        DataType::Struct(fields) => {
            let of_member = |field: &arrow::datatypes::FieldRef| {
                inferred(
                    &format!("{path}.{}", path_step(field.name())),
                    field.data_type(),
                    withheld,
                )
            };
            let members: Vec<_> = fields.iter().map(of_member).collect();
            members.iter().any(Option::is_some).then_some(Inferred::Members(members))
        }
        DataType::List(item) => inferred(&format!("{path}[]"), item.data_type(), withheld)
            .map(|items| Inferred::Items(Box::new(items))),
        DataType::Map(..) => inferred(path, &as_entries(data_type)?, withheld)
            .map(|entries| Inferred::Entries(Box::new(entries))),
        DataType::Utf8 => {
            let (_, conversion) = withheld.iter().find(|(kept, _)| kept == path)?;
            Some(Inferred::Text(Box::new(conversion.clone())))
        }
        _ => None,
    }
}

//! The rows of one frame after another.

use arrow::datatypes::DataType;
use tamis_run::Result;

use super::in_order::ordered_relation;
use super::relation::common_type;
use super::{Lowering, Relation, names};
use crate::ordered::Concatenated;
use crate::value::Kind;
use crate::{Rows, Value};

impl Lowering<'_> {
    pub(super) fn concat(
        &mut self,
        parts: &[Rows],
        given: &[Value],
        is_ordered: bool,
    ) -> Result<Relation> {
        let (mut inputs, mut types, mut bytes) =
            (Vec::new(), vec![DataType::Null; given.len()], 0.0);
        for (part, rows) in parts.iter().enumerate() {
            let own = given.iter().map(|value| match &value.0.kind {
                Kind::Stack(values) => values[part].clone(),
                _ => None,
            });
            let relation =
                self.lower(rows, &own.clone().flatten().collect::<Vec<_>>(), is_ordered)?;
            bytes += relation.bytes();
            let input = self.input(relation)?;
            let own: Vec<_> = own.map(|value| Some(value?.name().to_owned())).collect();
            for ((value, own), shared) in given.iter().zip(&own).zip(&mut types) {
                *shared = match own.as_deref().map(|own| input.type_of(own)).transpose()? {
                    None | Some(DataType::Null) => continue,
                    Some(own) if *shared == DataType::Null => own.clone(),
                    Some(own) => common_type(shared, own, "concatenate", value.label())?,
                };
            }
            inputs.push((input, own));
        }
        Ok(ordered_relation(Concatenated::new(inputs, names(given).zip(&types)), bytes))
    }
}

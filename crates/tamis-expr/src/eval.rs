//! Evaluation of a [`Typed`] expression over one batch of rows.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, Datum, StructArray, UInt32Array,
    new_null_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{nullif, take};
use arrow::datatypes::DataType;
use tamis_error::{Remedy, phrase};

use crate::convert::{Spellings, are_numerals, text_comparison};
use crate::kernels::math::Math;
use crate::kernels::{
    Value, arithmetic, calendar, checksum, compare, lists, strings, temporal, text_methods,
};
use crate::text::{Span, Texts};
use crate::{Failure, Function, Op, Typed};

/// The values that an expression's slots stand for, all of one length.
pub trait Inputs {
    fn rows(&self) -> usize;

    fn array(&mut self, slot: usize) -> ArrayRef;

    /// A text slot where it lies, if that is cheaper than an array.
    fn texts(&mut self, _slot: usize) -> Option<Texts<'_>> {
        None
    }
}

/// The expression's value in each row. Rows that fail are added to `failures`.
pub fn evaluate(
    expr: &Typed,
    inputs: &mut dyn Inputs,
    spellings: &dyn Spellings,
    failures: &mut Vec<Failure>,
) -> ArrayRef {
    Evaluator { inputs, spellings, failures }.array(expr)
}

/// The rows in which the expression is true.
pub fn evaluate_predicate(
    expr: &Typed,
    inputs: &mut dyn Inputs,
    spellings: &dyn Spellings,
    failures: &mut Vec<Failure>,
) -> BooleanBuffer {
    Evaluator { inputs, spellings, failures }.truth(expr)
}

/// A member of a struct array, null wherever the struct is; or a map's value for that key.
pub fn member(array: &ArrayRef, name: &str) -> Option<ArrayRef> {
    if let Some(map) = array.as_map_opt() {
        return Some(crate::maps::get(map, name));
    }
    let values = array.as_struct_opt()?.column_by_name(name)?;
    match array.nulls() {
        Some(nulls) if values.data_type() != &DataType::Null => {
            nullif(values, &BooleanArray::new(!nulls.inner(), None)).ok()
        }
        _ => Some(Arc::clone(values)),
    }
}

struct Evaluator<'a> {
    inputs: &'a mut dyn Inputs,
    spellings: &'a dyn Spellings,
    failures: &'a mut Vec<Failure>,
}

impl Evaluator<'_> {
    fn value(&mut self, expr: &Typed) -> Value {
        match expr.as_literal() {
            Some(literal) => Value { array: Arc::clone(literal.array()), scalar: true },
            None => Value { array: self.array(expr), scalar: false },
        }
    }

    fn array(&mut self, expr: &Typed) -> ArrayRef {
        let (args, rows) = (expr.args.as_slice(), self.inputs.rows());
        match &expr.op {
            Op::Slot(slot) => self.inputs.array(*slot),
            Op::Literal(literal) if literal.is_null() => {
                new_null_array(literal.array().data_type(), rows)
            }
            Op::Literal(literal) if let Some(value) = literal.array().as_boolean_opt() => {
                booleans(if value.value(0) {
                    BooleanBuffer::new_set(rows)
                } else {
                    BooleanBuffer::new_unset(rows)
                })
            }
            Op::Literal(literal) => {
                take(literal.array(), &UInt32Array::from_value(0, rows), None).expect("in bounds")
            }
            Op::Member(name) => of_each(&self.array(&args[0]), |structs| {
                member(structs, name).expect("typed as a member")
            }),
            Op::Convert(conversion) if args[0].data_type == DataType::Utf8 => {
                let (spellings, mut failed) = (self.spellings, Vec::new());
                let array = self.with_texts(&args[0], |texts| {
                    conversion.read_text(texts, spellings, &mut failed)
                });
                self.failures.append(&mut failed);
                array
            }
            Op::Convert(conversion) => {
                conversion.apply(&self.array(&args[0]), self.spellings, self.failures)
            }
            Op::Infer(inferred) => inferred.apply(&self.array(&args[0]), self.failures),
            Op::In(set) if args[0].data_type == DataType::Utf8 => {
                booleans(self.with_texts(&args[0], |texts| set.test_texts(texts)))
            }
            Op::In(set) => booleans(set.test(&self.array(&args[0]))),
            Op::Pattern(function, regex) => strings::with_pattern(
                *function,
                regex,
                self.array(&args[0]).as_string(),
                &args[1..],
            ),
            &Op::OfTexts(function) => {
                let (left, right) = (self.value(&args[0]), self.value(&args[1]));
                self.failures.extend(text_comparison::conflicts(function, &left, &right, rows));
                match function {
                    Function::Add => strings::concatenate(&left.array, &right.array),
                    _ => booleans(compare::compare(function, &left, &right)),
                }
            }
            Op::Call(function) => self.call(*function, args, &expr.data_type),
        }
    }

    fn call(&mut self, function: Function, args: &[Typed], result: &DataType) -> ArrayRef {
        use Function as F;
        let rows = self.inputs.rows();
        match function {
            F::And => {
                let left = self.truth(&args[0]);
                booleans(&left & &self.only_where(&left, |this| this.truth(&args[1])))
            }
            F::Or => {
                let left = self.truth(&args[0]);
                booleans(&left | &self.only_where(&!&left, |this| this.truth(&args[1])))
            }
            F::Not => booleans(!&self.truth(&args[0])),
            F::IsNull if args[0].data_type == DataType::Utf8 && args[0].as_slot().is_some() => {
                booleans(self.with_texts(&args[0], |texts| texts.test(Span::is_null)))
            }
            F::IsNumeral => {
                let is_whole =
                    args[1].as_literal().is_some_and(|whole| whole.array().as_boolean().value(0));
                booleans(self.with_texts(&args[0], |texts| are_numerals(&texts, is_whole)))
            }
            F::IsNull => booleans(!&validity(&self.array(&args[0]))),
            F::RefuseNull => {
                let array = self.array(&args[0]);
                let nulls = !&validity(&array);
                self.failures.extend(nulls.set_indices().map(refused_null));
                array
            }
            F::OrNull => {
                let (array, failed) = self.attempt(&args[0]);
                nullif(&array, &BooleanArray::new(failed, None)).expect("of one length")
            }
            F::Fails => booleans(self.attempt(&args[0]).1),
            F::When if result == &DataType::Boolean => self.choose_booleans(args),
            F::When => {
                let condition = self.truth(&args[0]);
                let then = self.only_where(&condition, |this| this.value(&args[1]));
                self.choose(condition, &then, &args[2])
            }
            F::FillNull => {
                let array = self.array(&args[0]);
                self.choose(validity(&array), &array, &args[1])
            }
            F::NotEqual => booleans(!&self.compare(F::Equal, args)),
            F::Equal | F::Less | F::LessOrEqual | F::Greater | F::GreaterOrEqual => {
                booleans(self.compare(function, args))
            }
            F::Add if result == &DataType::Utf8 => {
                strings::concatenate(&self.array(&args[0]), &self.array(&args[1]))
            }
            _ if function.is_arithmetic() => {
                let (left, right) = (self.value(&args[0]), self.value(&args[1]));
                arithmetic::binary(function, &left, &right, rows, result, self.failures)
            }
            F::NanToNull => arithmetic::nan_to_null(self.array(&args[0])),
            F::Negate | F::Abs | F::Round | F::RoundScaled | F::Truncate => {
                let digits = args.get(1).and_then(|digits| digits.as_literal()?.as_int());
                let array = self.array(&args[0]);
                arithmetic::unary(function, &array, digits.unwrap_or(0), self.failures)
            }
            F::Math => {
                let math = args[0].as_literal().and_then(|name| Math::named(name.as_str()?));
                let operands: Vec<_> = args[1..].iter().map(|arg| self.array(arg)).collect();
                math.expect("typed by its name").apply(&operands)
            }
            F::Repeat => {
                let (texts, counts) = (self.array(&args[0]), self.array(&args[1]));
                text_methods::repeat(texts.as_string(), counts.as_primitive(), self.failures)
            }
            F::WallClock => calendar::wall_clock(&self.array(&args[0])),
            F::MonthOfDay => calendar::month_of_day(&self.array(&args[0])),
            F::FirstOfMonth => calendar::first_of_month(&self.array(&args[0])),
            F::CountUp => calendar::count_up(&self.array(&args[0]), self.failures),
            F::Struct => self.make_struct(args, result),
            F::Unquote => of_each(&self.array(&args[0]), |texts| {
                strings::apply(function, texts.as_string(), &[])
            }),
            F::ListZip => {
                let (list, other) = (self.array(&args[0]), self.array(&args[1]));
                lists::zip(list.as_list(), other.as_list(), result)
            }
            F::ListScatter => {
                let (list, places) = (self.array(&args[0]), self.array(&args[1]));
                let length = args[2].as_literal().and_then(|own| own.as_int()).unwrap_or(0);
                lists::scatter(list.as_list(), places.as_list(), length as usize, self.failures)
            }
            F::Checksum => checksum::of_each(&self.array(&args[0])),
            F::ListOfOne => lists::of_one(&self.array(&args[0])),
            F::ListContains => {
                let list = self.array(&args[0]);
                booleans(lists::contains(list.as_list(), self.value(&args[1])))
            }
            _ if args[0].item_type().is_some() => {
                lists::apply(function, self.array(&args[0]).as_list(), &args[1..], result)
            }
            _ if args[0].data_type == DataType::Utf8 => {
                strings::apply(function, self.array(&args[0]).as_string(), &args[1..])
            }
            _ => temporal::apply(function, &self.array(&args[0]), &args[1..]),
        }
    }

    fn make_struct(&mut self, args: &[Typed], result: &DataType) -> ArrayRef {
        let DataType::Struct(fields) = result else { unreachable!("typed as a struct") };
        let was_valid = !&self.truth(&args[0]);
        let members: Vec<_> = args[1..].iter().map(|member| self.array(member)).collect();
        // A member that has been given a value must not be hidden by a null around it.
        let valid = members.iter().fold(was_valid, |valid, member| &valid | &validity(member));
        Arc::new(StructArray::new(fields.clone(), members, Some(NullBuffer::new(valid))))
    }

    /// Null counts as false.
    fn truth(&mut self, expr: &Typed) -> BooleanBuffer {
        compare::true_rows(self.array(expr).as_boolean())
    }

    fn compare(&mut self, function: Function, args: &[Typed]) -> BooleanBuffer {
        let wanted = args[1].as_literal().and_then(|literal| literal.as_str());
        if let (Function::Equal, Some(wanted)) = (function, wanted) {
            return self.with_texts(&args[0], |texts| compare::equal_text(texts, wanted));
        }
        let left = Value { array: self.array(&args[0]), scalar: false };
        compare::compare(function, &left, &self.value(&args[1]))
    }

    fn choose(
        &mut self,
        condition: BooleanBuffer,
        then: &dyn Datum,
        otherwise: &Typed,
    ) -> ArrayRef {
        let otherwise = self.only_where(&!&condition, |this| this.value(otherwise));
        zip(&BooleanArray::new(condition, None), then, &otherwise).expect("typed alike")
    }

    /// [`Function::When`], a word at a time.
    fn choose_booleans(&mut self, args: &[Typed]) -> ArrayRef {
        let condition = self.truth(&args[0]);
        let then = self.only_where(&condition, |this| this.array(&args[1]));
        let otherwise = self.only_where(&!&condition, |this| this.array(&args[2]));
        let choose = |then: &BooleanBuffer, otherwise: &BooleanBuffer| {
            &(&condition & then) | &(&!&condition & otherwise)
        };
        let values = choose(then.as_boolean().values(), otherwise.as_boolean().values());
        let valid = NullBuffer::new(choose(&validity(&then), &validity(&otherwise)));
        Arc::new(BooleanArray::new(values, Some(valid).filter(|valid| valid.null_count() > 0)))
    }

    /// Evaluates a branch, which can only fail in the rows that take it.
    fn only_where<T>(&mut self, taken: &BooleanBuffer, branch: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.failures.len();
        let result = branch(self);
        self.failures.extract_if(before.., |failure| !taken.value(failure.row)).for_each(drop);
        result
    }

    /// The value, and the rows in which it fails. Those are then no failures of the whole.
    fn attempt(&mut self, expr: &Typed) -> (ArrayRef, BooleanBuffer) {
        let before = self.failures.len();
        let array = self.array(expr);
        let mut failed = BooleanBufferBuilder::new(array.len());
        failed.append_n(array.len(), false);
        self.failures.drain(before..).for_each(|failure| failed.set_bit(failure.row, true));
        (array, failed.finish())
    }

    fn with_texts<T>(&mut self, expr: &Typed, read: impl FnOnce(Texts) -> T) -> T {
        if let Some(texts) = expr.as_slot().and_then(|slot| self.inputs.texts(slot)) {
            return read(texts);
        }
        let array = self.array(expr);
        let array = array.as_string::<i32>();
        read(Texts { bytes: array.values(), spans: &Span::of_array(array) })
    }
}

/// What `make` makes of the values, or of their items if they are lists.
fn of_each(array: &ArrayRef, make: impl FnOnce(&ArrayRef) -> ArrayRef) -> ArrayRef {
    match array.as_list_opt::<i32>() {
        Some(list) => lists::with_items(list, make(list.values())),
        None => make(array),
    }
}

fn refused_null(row: usize) -> Failure {
    let hint = phrase![Remedy::step("nullable_integer", "fill or drop the nulls first")];
    Failure { hint: Some(hint), ..Failure::new(row, "NaN", "cannot convert NaN to an integer") }
}

fn booleans(values: BooleanBuffer) -> ArrayRef {
    Arc::new(BooleanArray::new(values, None))
}

fn validity(array: &ArrayRef) -> BooleanBuffer {
    array.logical_nulls().map_or(BooleanBuffer::new_set(array.len()), |nulls| nulls.into_inner())
}

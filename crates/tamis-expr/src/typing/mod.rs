//! Checks an [`Expr`] against the columns in scope and makes every conversion explicit.

mod casts;
mod for_frames;
mod functions;
mod lists;
mod operators;

use arrow::datatypes::{DataType, TimeUnit};
use tamis_error::Remedy;

use crate::convert::{CastOptions, Question, Spelling, Target};
use crate::elements::children_of;
use crate::maps::key_and_value;
use crate::parts::always_needed;
use crate::{Expr, Function, Inferred, OWN_TEXT, Op, PlanError, Typed, own_text, with_stack};

type Result<T> = std::result::Result<T, PlanError>;

fn cast_remedy() -> Remedy {
    Remedy::step("cast", "CastTypes or .cast()")
}

/// What a path such as `a.b.c` may lead through.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Structs,
    /// Lists too, where it gives one list of all the values that it finds.
    Lists,
}

/// What an expression can see.
pub trait Scope {
    /// The column of this name, or else what it is the path of.
    fn column(&mut self, name: &str, reach: Reach) -> Result<Typed>;

    /// Likewise within the value `of`, which messages call `label`.
    fn member(&mut self, of: Typed, label: &str, name: &str, reach: Reach) -> Result<Typed>;

    /// Whether `value` is no list only because it never repeats in this input.
    fn may_repeat(&self, _value: &Typed) -> bool {
        false
    }

    /// Whether the items of `list` are JSON text.
    fn holds_json_text(&self, _list: &Typed) -> bool {
        false
    }

    /// Whether `value` is JSON text, as the values of a column are whose types clash.
    fn is_json_text(&self, _value: &Typed) -> bool {
        false
    }

    /// Whether `value` may be text only because its format has no other type, and nothing cast it.
    fn is_untyped(&self, _value: &Typed) -> bool {
        false
    }

    /// Says that `value` is cast to `target`, for which its text may be better than its type.
    fn is_cast(&mut self, _value: &Typed, _target: &Target, _options: &CastOptions) {}

    /// The same value with text in place of some of its parts, if a cast to `target` wants their JSON.
    fn written_for_cast(&mut self, _value: &Typed, _target: &Target) -> Option<Typed> {
        None
    }

    /// If `value` holds text that was kept as written, what it would otherwise have been.
    fn inferred(&self, _value: &Typed) -> Option<Inferred> {
        None
    }

    /// Has `value` computed for every row, ahead of the expression, and returns what stands for it.
    fn computed_first(&mut self, value: Typed) -> Typed {
        value
    }

    /// The source's options, which a cast's own override.
    fn cast_options(&self) -> &CastOptions;

    /// Asks for the spelling of the text `input` to be found. Returns the number under which it
    /// will be known, and what is known already.
    fn probe(
        &mut self,
        input: &Typed,
        question: Question,
        options: &CastOptions,
    ) -> (usize, Spelling);
}

impl Expr {
    pub fn bind(&self, scope: &mut dyn Scope) -> Result<Typed> {
        Typer::new(scope).whole(self, Typer::typed)
    }

    /// Like [`Expr::bind`], but a column that is only named keeps any text that it has as written.
    pub fn bind_reference(&self, scope: &mut dyn Scope) -> Result<Typed> {
        Typer::new(scope).reference(self, Reach::Structs)
    }

    /// Like [`Expr::bind`], for a condition.
    pub fn bind_predicate(&self, scope: &mut dyn Scope) -> Result<Typed> {
        Typer::new(scope).whole(self, Typer::condition)
    }
}

/// A type as pyarrow names it.
pub fn type_name(data_type: &DataType) -> String {
    let unit = |unit: &TimeUnit| ["s", "ms", "us", "ns"][*unit as usize];
    match data_type {
        DataType::Utf8 => "string".to_owned(),
        DataType::Boolean => "bool".to_owned(),
        DataType::Dictionary(..) => "category".to_owned(),
        DataType::Timestamp(step, None) => format!("timestamp[{}]", unit(step)),
        DataType::Timestamp(step, Some(zone)) => format!("timestamp[{}, tz={zone}]", unit(step)),
        DataType::Time32(step) => format!("time32[{}]", unit(step)),
        DataType::Time64(step) => format!("time64[{}]", unit(step)),
        DataType::Duration(step) => format!("duration[{}]", unit(step)),
        DataType::List(item) => format!("list<{}>", type_name(item.data_type())),
        DataType::Struct(_) => "struct".to_owned(),
        map if let Some((key, value)) = key_and_value(map) => {
            format!("map<{}, {}>", type_name(key), type_name(value))
        }
        other => other.to_string().to_lowercase(),
    }
}

struct Typer<'a> {
    scope: &'a mut dyn Scope,
    /// Those of the [`Expr::InParts`] that is being typed, so far.
    parts: Vec<Typed>,
}

/// Evaluation recurses, and a part that can fail in a branch is copied into each of its uses.
const DEEPEST: usize = 400;
const MOST_NODES: usize = 100_000;

/// A typed argument, with the expression that it came from for messages.
#[derive(Clone)]
struct Operand<'e> {
    typed: Typed,
    written: &'e Expr,
}

impl Operand<'_> {
    fn data_type(&self) -> &DataType {
        &self.typed.data_type
    }

    fn describe(&self) -> String {
        format!("{} ({})", self.written, type_name(self.data_type()))
    }
}

impl<'a> Typer<'a> {
    fn new(scope: &'a mut dyn Scope) -> Self {
        Self { scope, parts: Vec::new() }
    }

    /// An expression that is evaluated for every row.
    fn whole(
        &mut self,
        expr: &Expr,
        typed: fn(&mut Self, &Expr) -> Result<Typed>,
    ) -> Result<Typed> {
        match expr {
            Expr::InParts(parts, whole) => {
                self.in_parts(parts, &always_needed(parts, whole), |this| typed(this, whole))
            }
            _ => typed(self, expr),
        }
    }

    /// A part is computed ahead, unless that could fail in a row that does not need it.
    fn in_parts(
        &mut self,
        parts: &[Expr],
        is_always_needed: &[bool],
        whole: impl FnOnce(&mut Self) -> Result<Typed>,
    ) -> Result<Typed> {
        let outer = std::mem::take(&mut self.parts);
        for (number, part) in parts.iter().enumerate() {
            let mut typed = self.typed(part)?;
            if is_always_needed.get(number) == Some(&true) || !typed.can_fail() {
                typed = self.scope.computed_first(typed);
            }
            let (size, depth) = typed.size_and_depth();
            if size > MOST_NODES || depth > DEEPEST {
                let limit = format!("the limit of depth {DEEPEST}, or of {MOST_NODES} operations");
                return Err(PlanError::new(format!("a branch that can fail is past {limit}"))
                    .hint("compute some of it in a WithFields stage before this one"));
            }
            self.parts.push(typed);
        }
        let typed = whole(self);
        self.parts = outer;
        typed
    }

    fn typed(&mut self, expr: &Expr) -> Result<Typed> {
        with_stack(|| self.typed_here(expr))
    }

    fn typed_here(&mut self, expr: &Expr) -> Result<Typed> {
        use Function as F;
        match expr {
            Expr::Column(_) | Expr::Member(..) => {
                self.reference(expr, Reach::Structs).map(|value| self.read(value))
            }
            Expr::Literal(value) => Ok(Typed::literal(value.clone())),
            Expr::InParts(parts, whole) => self.in_parts(parts, &[], |this| this.typed(whole)),
            Expr::Part(number, _) => {
                self.parts.get(*number).cloned().ok_or_else(|| PlanError::new("no such part"))
            }
            Expr::Cast(input, target, options) => {
                let operand =
                    Operand { typed: self.cast_input(input, target, options)?, written: input };
                self.cast(operand, target, options)
            }
            Expr::Call(function, args) => match (function, args.as_slice()) {
                (F::And | F::Or, [left, right]) => {
                    Ok(boolean(*function, vec![self.condition(left)?, self.condition(right)?]))
                }
                (F::Not, [input]) => Ok(boolean(F::Not, vec![self.condition(input)?])),
                (F::IsNull, [input]) => Ok(boolean(F::IsNull, vec![self.typed(input)?])),
                (F::RefuseNull, [input]) => self.typed(input).map(|input| {
                    let own = input.data_type.clone();
                    input.call(F::RefuseNull, own)
                }),
                (F::NanToNull, [input]) => self.typed(input).map(|input| {
                    match input.data_type.is_floating() && input.as_literal().is_none() {
                        true => {
                            Typed::new(Op::Call(F::NanToNull), vec![input.clone()], input.data_type)
                        }
                        false
                            if input
                                .as_literal()
                                .is_some_and(|value| value.to_string() == "NaN") =>
                        {
                            Typed::literal(crate::Literal::new(arrow::array::new_null_array(
                                &input.data_type,
                                1,
                            )))
                        }
                        false => input,
                    }
                }),
                (F::ListGet, [input, index]) => {
                    self.list_get(input, index).map(|item| self.read(item))
                }
                (F::Tuple, members @ [_, ..]) => self.tuple(members),
                (F::Checksum, members @ [_, ..]) => self.checksum(members),
                (F::ListScatter, [items, places, length]) => {
                    self.list_scatter(items, places, length)
                }
                (F::ListLength, [input]) => self.list_length(input),
                (F::ListContains, [input, wanted]) => self.list_contains(input, wanted),
                (F::ListJoin, [input, separator]) => self.list_join(input, separator),
                (F::ListSlice, [input, parts @ ..]) => self.list_slice(input, parts),
                (F::Math, [name, operands @ ..]) => self.math(name, operands),
                (F::Repeat, [text, count]) => self.repeat(text, count),
                (F::KeepQuotes, [input]) => match self.reference(input, Reach::Structs)? {
                    value if self.scope.is_json_text(&value) => Ok(value),
                    _ => self.typed(&input.clone().call(F::NanToNull, [])),
                },
                (F::IsIn, [input, values @ ..]) => self.is_in(input, values),
                (F::FillNull, [input, fill]) => self.choice(F::FillNull, None, input, fill),
                (F::When, [condition, then, otherwise]) => {
                    let condition = self.condition(condition)?;
                    self.choice(F::When, Some(condition), then, otherwise)
                }
                (_, [left, right]) if function.is_ordering() => {
                    self.compare(*function, left, right)
                }
                (F::Equal | F::NotEqual, [left, right]) => self.compare(*function, left, right),
                (_, [left, right]) if function.is_arithmetic() => {
                    self.arithmetic(*function, left, right)
                }
                (_, [input, options @ ..]) => self.function(*function, input, options),
                (_, []) => Err(PlanError::new(format!("{function} needs an argument"))),
            },
        }
    }

    /// A column, a member or an item as the source has it. Anything else is typed as usual.
    fn reference(&mut self, expr: &Expr, reach: Reach) -> Result<Typed> {
        with_stack(|| match expr {
            Expr::Column(name) => self.scope.column(name, reach),
            Expr::Member(input, name) => {
                let of = self.reference(input, reach)?;
                let label = input.label().unwrap_or_else(|| input.to_string());
                self.scope.member(of, &label, name, reach)
            }
            Expr::Call(Function::ListGet, args) if args.len() == 2 => {
                self.list_get(&args[0], &args[1])
            }
            // Text that a cast has left as written must not be taken for the source's own again.
            other => self.typed(other).map(|value| match self.scope.inferred(&value) {
                Some(_) => self.scope.computed_first(value),
                None => value,
            }),
        })
    }

    /// An element with attributes gives its own text, and any other value itself.
    fn plain(&mut self, value: Typed) -> Result<Typed> {
        match own_text(&value.data_type) {
            Some(_) => self.scope.member(value, "", OWN_TEXT, Reach::Structs),
            None => Ok(value),
        }
    }

    /// Such a value as expressions see it.
    fn read(&self, value: Typed) -> Typed {
        match self.scope.inferred(&value) {
            Some(inferred) => inferred.of(value),
            None => self.unquoted(value),
        }
    }

    /// A cast takes the text as it was written, at any depth, where the type that the text seems to
    /// have would change the result, as a float does that of a cast to text or to a decimal.
    fn cast_input(&mut self, input: &Expr, target: &Target, given: &CastOptions) -> Result<Typed> {
        let reach = if target.is_list() { Reach::Lists } else { Reach::Structs };
        let value = self.reference(input, reach)?;
        if target.is_list() && self.scope.is_json_text(&value) {
            let typed = value.call(Function::JsonArray, DataType::Utf8);
            let options = CastOptions { nested_as_json: true, ..given.clone() };
            return self.cast(Operand { typed, written: input }, target, &options);
        }
        // Only the whole element shows the rows in which children stand in place of its text.
        let children = &self.scope.cast_options().child_elements;
        let has_children = children_of(&value.data_type, children).next().is_some();
        let value = if target.is_plain() && !has_children { self.plain(value)? } else { value };
        let typed =
            if input.is_reference() { self.read_for_cast(value, target, given) } else { value };
        match own_text(&typed.data_type).filter(|_| target.is_plain()).cloned() {
            Some(text) => {
                let options =
                    CastOptions { null_on_error: given.null_on_error, ..CastOptions::default() };
                self.cast(Operand { typed, written: input }, &text.into(), &options)
            }
            None => Ok(typed),
        }
    }

    fn read_for_cast(&mut self, value: Typed, target: &Target, given: &CastOptions) -> Typed {
        let options = given.or(self.scope.cast_options());
        self.scope.is_cast(&value, target, &options);
        if let Some(written) = self.scope.written_for_cast(&value, target) {
            return written;
        }
        let inferred = self.scope.inferred(&value);
        match inferred.and_then(|own| own.before_cast(&value.data_type, target, &options)) {
            Some(inferred) => inferred.of(value),
            None => self.unquoted(value),
        }
    }

    /// One stray number must not make `"a"` differ from `a` in every other row.
    fn unquoted(&self, value: Typed) -> Typed {
        match self.scope.is_json_text(&value) {
            true => value.call(Function::Unquote, DataType::Utf8),
            false => value,
        }
    }

    /// An argument that should be a plain value, in the type that kernels are written for.
    fn operand<'e>(&mut self, written: &'e Expr) -> Result<Operand<'e>> {
        let value = self.reference(written, Reach::Structs)?;
        let value = self.plain(value)?;
        self.operand_of(value, written)
    }

    fn operand_of<'e>(&mut self, value: Typed, written: &'e Expr) -> Result<Operand<'e>> {
        let keeps_quotes = matches!(written, Expr::Call(Function::KeepQuotes, _))
            && self.scope.is_json_text(&value);
        let typed = if keeps_quotes { value } else { self.read(value) };
        let operand = Operand { typed, written };
        let to = widest(operand.data_type());
        Ok(Operand { typed: self.coerce(operand, &to)?, written })
    }

    fn condition(&mut self, expr: &Expr) -> Result<Typed> {
        let operand = self.operand(expr)?;
        match operand.data_type() {
            DataType::Boolean | DataType::Null => self.coerce(operand, &DataType::Boolean),
            _ => Err(PlanError::new(format!("{} is not a condition", operand.describe()))
                .hint("compare it with a value, or cast it to bool")),
        }
    }
}

/// The one type of a family that kernels are written for.
fn widest(data_type: &DataType) -> DataType {
    use DataType as T;
    match data_type {
        T::Dictionary(_, values) => widest(values),
        T::UInt64 => T::Decimal128(38, 0),
        T::Decimal32(_, scale) | T::Decimal64(_, scale) => T::Decimal128(38, *scale),
        T::Decimal128(_, scale) | T::Decimal256(_, scale) => T::Decimal128(38, *scale),
        T::Date64 => T::Date32,
        T::Time32(_) => T::Time64(TimeUnit::Microsecond),
        other if other.is_string() => T::Utf8,
        other if other.is_integer() => T::Int64,
        other if other.is_floating() => T::Float64,
        other => other.clone(),
    }
}

fn boolean(function: Function, args: Vec<Typed>) -> Typed {
    Typed::new(Op::Call(function), args, DataType::Boolean)
}

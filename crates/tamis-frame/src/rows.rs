//! The operations that make new rows, and the values that they offer.

use std::sync::Arc;

use arrow::datatypes::{FieldRef, Schema};
use tamis_expr::{Expr, Function, col, with_stack};
use tamis_run::{Error, ErrorKind, KeptColumns, Pipeline, Policy, Recovery, Result, Run};

use crate::value::Kind;
use crate::value::next_id;
use crate::{Aggregate, Value, Window};

/// An ordered set of rows. It is immutable, and nothing is computed until a frame runs.
#[derive(Clone)]
pub struct Rows(pub(crate) Arc<Node>);

pub(crate) struct Node {
    /// Later rows have a higher one.
    pub id: u64,
    pub op: Op,
    is_ordered: bool,
    /// The most operations, windows and lookups that lead up to it, one on another.
    pub depth: usize,
}

/// A node holds the one before it, and a user's loop can chain any number.
impl Drop for Node {
    fn drop(&mut self) {
        with_stack(|| self.op = Op::Concat(Vec::new()));
    }
}

impl Op {
    fn depth(&self) -> usize {
        let deepest =
            |values: &[Value]| values.iter().map(|value| value.0.depth).max().unwrap_or(0);
        let below = match self {
            Op::Scan(..) => 0,
            Op::Filter(input, value) | Op::Explode(input, value) => {
                input.0.depth.max(value.0.depth)
            }
            Op::FirstOfEach(input, keys) | Op::Group { input, keys, .. } => {
                input.0.depth.max(deepest(keys))
            }
            Op::Sort(input, keys) => {
                keys.iter().map(|key| key.value.0.depth).fold(input.0.depth, usize::max)
            }
            Op::Slice { input, .. } => input.0.depth,
            Op::Require { input, empty, .. } => input.0.depth.max(empty.0.depth),
            Op::Join(Join { sides, keys, .. }) => sides
                .iter()
                .zip(keys)
                .map(|(side, keys)| side.0.depth.max(deepest(keys)))
                .fold(0, usize::max),
            Op::Concat(parts) => parts.iter().map(|part| part.0.depth).fold(0, usize::max),
        };
        below + 1
    }
}

#[derive(Clone)]
pub struct SortKey {
    pub value: Value,
    pub ascending: bool,
    pub nulls_first: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum How {
    Inner,
    Left,
    Right,
    Outer,
    Cross,
}

pub(crate) struct Join {
    pub sides: [Rows; 2],
    pub keys: [Vec<Value>; 2],
    pub how: How,
    pub sort: bool,
}

pub(crate) enum Op {
    /// With the columns that are kept, if its source is files.
    Scan(Pipeline, Arc<KeptColumns>),
    Filter(Rows, Value),
    /// A filter that keeps the first row with each combination of these keys.
    FirstOfEach(Rows, Vec<Value>),
    Sort(Rows, Vec<SortKey>),
    Slice {
        input: Rows,
        offset: u64,
        count: Option<u64>,
    },
    Explode(Rows, Value),
    /// The input's rows, if `empty` has none.
    Require {
        input: Rows,
        empty: Rows,
        error: Error,
    },
    Group {
        input: Rows,
        keys: Vec<Value>,
        sort: bool,
        drops_nulls: bool,
    },
    Join(Join),
    Concat(Vec<Rows>),
}

pub type Columns = Vec<(String, Value)>;

fn misuse(what: &str) -> Error {
    Error::plan(format!("these rows are not {what}"))
}

impl Rows {
    pub(crate) fn new(op: Op, is_ordered: bool) -> Self {
        Self(Arc::new(Node { id: next_id(), depth: op.depth(), op, is_ordered }))
    }

    pub(crate) fn is(&self, other: &Rows) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// False from an unordered scan until something sorts it.
    pub fn is_ordered(&self) -> bool {
        self.0.is_ordered
    }

    /// The rows whose values are also these rows'.
    pub(crate) fn parent(&self) -> Option<&Rows> {
        match &self.0.op {
            Op::Filter(input, _)
            | Op::FirstOfEach(input, _)
            | Op::Sort(input, _)
            | Op::Explode(input, _)
            | Op::Slice { input, .. }
            | Op::Require { input, .. } => Some(input),
            _ => None,
        }
    }

    fn lineage(&self) -> impl Iterator<Item = &Rows> {
        std::iter::successors(Some(self), |rows| rows.parent())
    }

    /// A pipeline's rows, the columns at its start, and whether those are all. Each run finds the
    /// types. Files that it reads have to be pinned to one version.
    pub fn scan(pipeline: Pipeline, is_ordered: bool, run: &Run) -> Result<(Rows, Columns, bool)> {
        let guess = pipeline.to_batches_with(Policy::Guess(Recovery::Report), run)?;
        let rows = Rows::new(Op::Scan(pipeline, Arc::default()), is_ordered);
        let columns =
            rows.columns(&guess.schema(), |name| guess.is_guess() || guess.is_uncast(name));
        Ok((rows, columns, guess.has_all_names()))
    }

    /// Of a scan: every column, which may take a pass over the input.
    pub fn all_columns(&self, run: &Run) -> Result<Columns> {
        let Op::Scan(pipeline, _) = &self.0.op else { return Err(misuse("a scan")) };
        Ok(self.columns(&*pipeline.schema(run)?, |_| true))
    }

    fn columns(&self, schema: &Schema, may_be_uncast: impl Fn(&str) -> bool) -> Columns {
        let column = |field: &FieldRef| {
            let name = field.name();
            let kind = Kind::Column {
                name: name.clone(),
                data_type: field.data_type().clone(),
                may_be_uncast: may_be_uncast(name),
                keeps_quotes: false,
            };
            (name.clone(), Value::new(name, self, kind))
        };
        schema.fields().iter().map(column).collect()
    }

    /// `value` for these rows. One of another filter, sort or slice of the same rows is lined up
    /// by row, and is null where it has none.
    pub fn adopt(&self, value: &Value) -> Result<Value> {
        let home = &value.0.home;
        if self.lineage().any(|rows| rows.is(home)) {
            return Ok(value.clone());
        }
        let one_to_one = home.lineage().take_while(|rows| !matches!(rows.0.op, Op::Explode(..)));
        let Some(common) =
            one_to_one.into_iter().find(|other| self.lineage().any(|rows| rows.is(other)))
        else {
            let error = Error::new(
                ErrorKind::Alignment,
                "the column comes from other rows, and cannot be lined up with these",
            );
            return Err(error.hint("merge or join the two frames first"));
        };
        let position = [common.window(Window::Position, None, &[])?];
        self.lookup(&position, home, &position, value)
    }

    fn adopt_all(&self, values: &[Value]) -> Result<Vec<Value>> {
        values.iter().map(|value| self.adopt(value)).collect()
    }

    /// `expr` over `col("0")`, `col("1")` and so on. `label` names the result in errors.
    pub fn apply(&self, expr: Expr, arguments: &[Value], label: &str) -> Result<Value> {
        Ok(Value::new(label, self, Kind::Apply(expr, self.adopt_all(arguments)?)))
    }

    /// A function of the rows in order, apart for each group of `keys`.
    pub fn window(&self, function: Window, value: Option<&Value>, keys: &[Value]) -> Result<Value> {
        if value.is_none() != (function == Window::Position) {
            return Err(Error::plan("every window function but the position takes a value"));
        }
        let (value, keys) =
            (value.map(|value| self.adopt(value)).transpose()?, self.adopt_all(keys)?);
        let label = value.as_ref().map_or("position", Value::label).to_owned();
        Ok(Value::new(&label, self, Kind::Window { function, value, keys }))
    }

    /// `value` from the one row of `other` whose keys are equal. Null matches null.
    pub fn lookup(
        &self,
        keys: &[Value],
        other: &Rows,
        other_keys: &[Value],
        value: &Value,
    ) -> Result<Value> {
        let (keys, other_keys) = (self.adopt_all(keys)?, other.adopt_all(other_keys)?);
        Ok(Value::new(
            value.label(),
            self,
            Kind::Lookup { keys, other: other.clone(), other_keys, value: other.adopt(value)? },
        ))
    }

    pub fn filter(&self, mask: &Value) -> Result<Rows> {
        Ok(Rows::new(Op::Filter(self.clone(), self.adopt(mask)?), self.is_ordered()))
    }

    pub fn first_of_each(&self, keys: &[Value]) -> Result<Rows> {
        Ok(Rows::new(Op::FirstOfEach(self.clone(), self.adopt_all(keys)?), self.is_ordered()))
    }

    /// A stable sort.
    pub fn sort(&self, keys: &[SortKey]) -> Result<Rows> {
        let keys = keys.iter().map(|key| Ok(SortKey { value: self.adopt(&key.value)?, ..*key }));
        Ok(Rows::new(Op::Sort(self.clone(), keys.collect::<Result<_>>()?), true))
    }

    pub fn slice(&self, offset: u64, count: Option<u64>) -> Rows {
        Rows::new(Op::Slice { input: self.clone(), offset, count }, self.is_ordered())
    }

    /// A row for each item of a list, and the item.
    pub fn explode(&self, list: &Value) -> Result<(Rows, Value)> {
        let rows = Rows::new(Op::Explode(self.clone(), self.adopt(list)?), self.is_ordered());
        let item = Value::new(list.label(), &rows, Kind::Item);
        Ok((rows, item))
    }

    /// These rows, but a run fails with `error` if `empty` has any.
    pub fn require_empty(&self, empty: &Rows, error: Error) -> Rows {
        Rows::new(
            Op::Require { input: self.clone(), empty: empty.clone(), error },
            self.is_ordered(),
        )
    }

    /// One row for each group, by key or by first appearance, and the keys. With no keys there
    /// is exactly one row.
    pub fn group(
        &self,
        keys: &[Value],
        sort: bool,
        drops_nulls: bool,
    ) -> Result<(Rows, Vec<Value>)> {
        let op = Op::Group { input: self.clone(), keys: self.adopt_all(keys)?, sort, drops_nulls };
        let rows = Rows::new(op, sort || keys.is_empty() || self.is_ordered());
        let keys = keys
            .iter()
            .enumerate()
            .map(|(at, key)| Value::new(key.label(), &rows, Kind::Key(at)))
            .collect();
        Ok((rows, keys))
    }

    /// Of a group. Unless it `skips_nulls`, a null makes the result null.
    pub fn aggregate(
        &self,
        function: Aggregate,
        value: Option<&Value>,
        skips_nulls: bool,
    ) -> Result<Value> {
        let Op::Group { input, .. } = &self.0.op else { return Err(misuse("groups")) };
        let value = value.map(|value| input.adopt(value)).transpose()?;
        let label = value.as_ref().map_or("size", Value::label).to_owned();
        Ok(Value::new(&label, self, Kind::Aggregate { function, value, skips_nulls }))
    }

    /// The root of a variance.
    pub fn deviation(&self, variance: &Value) -> Result<Value> {
        self.apply(
            col("0").call(Function::Power, [0.5.into()]),
            std::slice::from_ref(variance),
            variance.label(),
        )
    }

    /// These rows, but a run fails if two have the same keys.
    pub fn require_unique(&self, keys: &[Value], error: Error) -> Result<Rows> {
        let (groups, _) = self.group(keys, true, false)?;
        let repeated = groups.apply(
            col("0").gt(1),
            &[groups.aggregate(Aggregate::Size, None, true)?],
            "repeated",
        )?;
        Ok(self.require_empty(&groups.filter(&repeated)?, error))
    }

    /// pandas' merge, in its order. Null keys match.
    pub fn join(&self, right: &Rows, how: How, keys: [&[Value]; 2], sort: bool) -> Result<Rows> {
        if keys[0].len() != keys[1].len() {
            return Err(Error::plan("both sides of a merge need the same number of keys"));
        }
        let keys = [self.adopt_all(keys[0])?, right.adopt_all(keys[1])?];
        let join = Join { sides: [self.clone(), right.clone()], keys, how, sort };
        Ok(Rows::new(Op::Join(join), self.is_ordered() && right.is_ordered()))
    }

    fn as_join(&self) -> Result<&Join> {
        if let Op::Join(join) = &self.0.op { Ok(join) } else { Err(misuse("a join")) }
    }

    pub fn left(&self, value: &Value) -> Result<Value> {
        Ok(Value::new(value.label(), self, Kind::Left(self.as_join()?.sides[0].adopt(value)?)))
    }

    pub fn right(&self, value: &Value) -> Result<Value> {
        Ok(Value::new(value.label(), self, Kind::Right(self.as_join()?.sides[1].adopt(value)?)))
    }

    /// A key of a join, from whichever side has it.
    pub fn key(&self, number: usize) -> Result<Value> {
        let key = self.as_join()?.keys[0]
            .get(number)
            .ok_or_else(|| misuse("joined on that many keys"))?;
        Ok(Value::new(key.label(), self, Kind::Key(number)))
    }

    pub fn concat(parts: Vec<Rows>) -> Result<Rows> {
        let is_ordered = parts.iter().all(Rows::is_ordered);
        if parts.is_empty() {
            Err(Error::plan("there is nothing to concatenate"))
        } else {
            Ok(Rows::new(Op::Concat(parts), is_ordered))
        }
    }

    /// Of a concatenation: one value of each part, or none for nulls.
    pub fn stack(&self, values: &[Option<Value>]) -> Result<Value> {
        let parts = match &self.0.op {
            Op::Concat(parts) if parts.len() == values.len() => parts,
            _ => return Err(misuse("a concatenation of that many parts")),
        };
        let adopted = parts
            .iter()
            .zip(values)
            .map(|(part, value)| value.as_ref().map(|value| part.adopt(value)).transpose());
        let label = values.iter().flatten().next().map_or("", Value::label);
        Ok(Value::new(label, self, Kind::Stack(adopted.collect::<Result<_>>()?)))
    }
}

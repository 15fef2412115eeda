use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tamis_expr::{Expr, with_stack};

use crate::combiners::AggregatePart;
use crate::{Rows, Window};

/// Sets a column's label apart from its number, so that messages can show the label alone.
const MARK: char = '\u{2063}';

/// A column name that no other has.
pub(crate) fn fresh_name(label: &str) -> String {
    column_name(label, next_id())
}

fn column_name(label: &str, id: u64) -> String {
    format!("{label}{MARK}{id}")
}

fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

/// `text` with the names from [`fresh_name`] as their labels. It is for display only: DataFusion's
/// plans and errors name columns in nothing but text.
pub(crate) fn with_labels(text: &str) -> String {
    let text = text.replace(&MARK.escape_debug().to_string(), &MARK.to_string());
    let mut parts = text.split(MARK);
    let first = parts.next().unwrap_or_default();
    parts.fold(first.to_owned(), |text, part| {
        text + part.trim_start_matches(|c: char| c.is_ascii_digit())
    })
}

/// A column of some rows, and of any filter, sort, slice or explode of them. NaN is null.
#[derive(Clone)]
pub struct Value(pub(crate) Arc<Definition>);

pub(crate) struct Definition {
    /// A later value has a higher one.
    pub id: u64,
    /// What its user calls it.
    pub label: String,
    /// What plans call it, which is unique.
    pub name: String,
    /// The rows that it is computed on.
    pub home: Rows,
    pub kind: Kind,
    /// As that of rows. Row-wise work adds nothing, since it is lowered in a loop.
    pub depth: usize,
}

/// A value holds its arguments, and a user's loop can chain any number.
impl Drop for Definition {
    fn drop(&mut self) {
        with_stack(|| self.kind = Kind::Item);
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Aggregate {
    Size,
    Count,
    Distinct,
    Sum { min_count: u64 },
    Mean,
    Min,
    Max,
    Variance { ddof: i64 },
    Quantile(f64),
    First,
    Last,
    Any,
    All,
}

pub(crate) enum Kind {
    /// An expression over `col("0")`, `col("1")` and so on.
    Apply(Expr, Vec<Value>),
    Window {
        function: Window,
        value: Option<Value>,
        keys: Vec<Value>,
    },
    Lookup {
        keys: Vec<Value>,
        other: Rows,
        other_keys: Vec<Value>,
        value: Value,
    },
    // The rest come from the operation that made the home rows.
    Column {
        name: String,
        /// False if its type is certain, and is not that of text which nobody has cast.
        may_be_uncast: bool,
        /// If its values clash, it is their JSON text, for a sink that writes JSON.
        keeps_quotes: bool,
    },
    Key(usize),
    Aggregate {
        function: Aggregate,
        value: Option<Value>,
        skips_nulls: bool,
    },
    Part(AggregatePart, Option<Value>),
    Left(Value),
    Right(Value),
    Stack(Vec<Option<Value>>),
    Item,
}

impl Kind {
    fn depth(&self) -> usize {
        fn deepest<'a>(values: impl IntoIterator<Item = &'a Value>) -> usize {
            values.into_iter().map(|value| value.0.depth).max().unwrap_or(0)
        }
        match self {
            Kind::Column { .. } | Kind::Key(_) | Kind::Item => 0,
            Kind::Apply(_, arguments) => deepest(arguments),
            Kind::Window { value, keys, .. } => 1 + deepest(keys.iter().chain(value)),
            Kind::Lookup { keys, other, other_keys, value } => {
                1 + deepest(keys.iter().chain(other_keys).chain([value])).max(other.0.depth)
            }
            Kind::Aggregate { value, .. } | Kind::Part(_, value) => 1 + deepest(value),
            Kind::Left(value) | Kind::Right(value) => 1 + value.0.depth,
            Kind::Stack(values) => 1 + deepest(values.iter().flatten()),
        }
    }
}

impl Value {
    pub(crate) fn new(label: &str, home: &Rows, kind: Kind) -> Self {
        let depth = kind.depth().max(home.0.depth);
        let id = next_id();
        let name = column_name(label, id);
        Self(Arc::new(Definition {
            id,
            label: label.to_owned(),
            name,
            home: home.clone(),
            kind,
            depth,
        }))
    }

    pub(crate) fn name(&self) -> &str {
        &self.0.name
    }

    pub(crate) fn label(&self) -> &str {
        &self.0.label
    }

    /// A later value has a higher one.
    pub(crate) fn number(&self) -> u64 {
        self.0.id
    }

    /// The values of the same rows that it is computed from; None if it comes with the rows.
    pub(crate) fn arguments(&self) -> Option<Vec<&Value>> {
        match &self.0.kind {
            Kind::Apply(_, arguments) | Kind::Lookup { keys: arguments, .. } => {
                Some(arguments.iter().collect())
            }
            Kind::Window { value, keys, .. } => Some(value.iter().chain(keys).collect()),
            _ => None,
        }
    }
}

/// `expr` with `argument(n)` in place of each `col("n")`.
pub(crate) fn substitute(expr: &Expr, argument: &mut impl FnMut(usize) -> Expr) -> Expr {
    match expr {
        Expr::Column(number) => number.parse().map_or_else(|_| expr.clone(), argument),
        Expr::Literal(_) | Expr::Part(..) => expr.clone(),
        Expr::InParts(parts, whole) => Expr::InParts(
            parts.iter().map(|part| substitute(part, argument)).collect(),
            Box::new(substitute(whole, argument)),
        ),
        Expr::Call(function, args) => {
            Expr::Call(*function, args.iter().map(|arg| substitute(arg, argument)).collect())
        }
        Expr::Member(input, name) => substitute(input, argument).member(name),
        Expr::Cast(input, target, options) => {
            Expr::Cast(Box::new(substitute(input, argument)), target.clone(), options.clone())
        }
    }
}

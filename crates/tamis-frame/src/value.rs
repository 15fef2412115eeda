use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use arrow::datatypes::DataType;
use tamis_expr::{Expr, with_stack};
use tamis_run::Result;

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

/// Rows and values are numbered together, in the order of their making.
pub(crate) fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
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
    /// The id of the latest window or lookup that it needs, of any rows. Zero if there is none.
    pub last_pass: u64,
    /// The same among those of its home rows.
    pub last_own_pass: u64,
    pub guessed_type: OnceLock<Result<DataType>>,
    /// A line for `explain`.
    pub note: OnceLock<String>,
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
    Sum {
        min_count: u64,
    },
    Product {
        min_count: u64,
    },
    Mean,
    Min,
    Max,
    Variance {
        ddof: i64,
    },
    Skewness,
    Kurtosis,
    Quantile(f64),
    /// The values in the order of their rows, nulls too.
    List,
    /// In how many pairs of rows the earlier has the greater value.
    Inversions,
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
        /// As the start of the input has it.
        data_type: DataType,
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
    Left(Value),
    Right(Value),
    Stack(Vec<Option<Value>>),
    Item,
}

impl Kind {
    /// The values that it is made from, of its own rows or of others.
    pub(crate) fn inputs(&self) -> Vec<&Value> {
        match self {
            Kind::Column { .. } | Kind::Key(_) | Kind::Item => Vec::new(),
            Kind::Apply(_, arguments) => arguments.iter().collect(),
            Kind::Window { value, keys, .. } => keys.iter().chain(value).collect(),
            Kind::Lookup { keys, other_keys, value, .. } => {
                keys.iter().chain(other_keys).chain([value]).collect()
            }
            Kind::Aggregate { value, .. } => value.iter().collect(),
            Kind::Left(value) | Kind::Right(value) => vec![value],
            Kind::Stack(values) => values.iter().flatten().collect(),
        }
    }

    /// Whether it takes a pass over its rows, which row-wise work does not.
    pub(crate) fn is_pass(&self) -> bool {
        matches!(self, Kind::Window { .. } | Kind::Lookup { .. })
    }

    fn depth(&self) -> usize {
        let deepest = self.inputs().iter().map(|value| value.0.depth).max().unwrap_or(0);
        match self {
            Kind::Apply(..) => deepest,
            Kind::Lookup { other, .. } => 1 + deepest.max(other.0.depth),
            _ => 1 + deepest,
        }
    }
}

impl Value {
    pub(crate) fn new(label: &str, home: &Rows, kind: Kind) -> Self {
        let (id, inputs) = (next_id(), kind.inputs());
        let latest = |of: &dyn Fn(&Value) -> u64| match kind.is_pass() {
            true => id,
            false => inputs.iter().map(|input| of(input)).max().unwrap_or(0),
        };
        Self(Arc::new(Definition {
            id,
            label: label.to_owned(),
            name: column_name(label, id),
            home: home.clone(),
            depth: kind.depth().max(home.0.depth),
            last_pass: latest(&|input| input.0.last_pass),
            last_own_pass: latest(&|input| input.last_pass_on(home)),
            guessed_type: OnceLock::new(),
            note: OnceLock::new(),
            kind,
        }))
    }

    /// The id of the latest window or lookup of these very rows that it needs, or zero.
    pub(crate) fn last_pass_on(&self, rows: &Rows) -> u64 {
        if self.0.home.is(rows) { self.0.last_own_pass } else { 0 }
    }

    pub(crate) fn name(&self) -> &str {
        &self.0.name
    }

    pub(crate) fn label(&self) -> &str {
        &self.0.label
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

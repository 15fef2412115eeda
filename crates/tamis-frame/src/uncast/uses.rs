//! What a frame does with values that comes out otherwise for text than for what it spells.

use foldhash::HashSet;
use tamis_expr::{Expr, Function};

use crate::rows::Op;
use crate::value::Kind;
use crate::{Aggregate, Value, Window};

#[derive(Clone)]
pub(crate) enum Operand {
    Value(Value),
    Constant(String),
}

/// Each list has the operands from which one value is taken, as by `CASE` or a union.
pub(crate) enum Use {
    /// Sorted or ranked, or the least or the greatest is taken.
    Ordered(Vec<Operand>),
    /// `<` and its kin, or `+`.
    Paired { function: Function, sides: [Vec<Operand>; 2], is_same_row: bool },
}

impl Use {
    pub(crate) fn ordered(value: &Value) -> Self {
        Self::Ordered(vec![Operand::Value(value.clone())])
    }

    /// The comparisons and sums within a row-wise value.
    pub(crate) fn within(value: &Value) -> Vec<Self> {
        let Kind::Apply(expr, arguments) = &value.0.kind else { return Vec::new() };
        let (mut found, mut pending) = (Vec::new(), vec![expr]);
        while let Some(expr) = pending.pop() {
            match expr {
                Expr::Call(function, inputs) => {
                    pending.extend(inputs);
                    if let [left, right] = &inputs[..]
                        && (function.is_ordering() || *function == Function::Add)
                    {
                        let sides = [left, right].map(|side| operands(side, arguments));
                        found.push(Self::Paired { function: *function, sides, is_same_row: true });
                    }
                }
                Expr::Member(input, _) | Expr::Cast(input, ..) => pending.push(input.as_ref()),
                Expr::InParts(parts, whole) => pending.extend(parts.iter().chain([whole.as_ref()])),
                Expr::Column(_) | Expr::Literal(_) | Expr::Part(..) => {}
            }
        }
        found
    }
}

/// The arguments and texts that `expr` may give unchanged.
fn operands(expr: &Expr, arguments: &[Value]) -> Vec<Operand> {
    let of_any = |exprs: &[Expr]| -> Vec<Operand> {
        exprs.iter().flat_map(|expr| operands(expr, arguments)).collect()
    };
    match expr {
        Expr::Column(number) => {
            let argument = number.parse::<usize>().ok().and_then(|number| arguments.get(number));
            argument.cloned().map(Operand::Value).into_iter().collect()
        }
        Expr::Literal(literal) => {
            literal.as_str().map(|text| Operand::Constant(text.to_owned())).into_iter().collect()
        }
        Expr::Call(Function::When, inputs) => of_any(inputs.get(1..).unwrap_or_default()),
        Expr::Call(Function::FillNull, inputs) => of_any(inputs),
        _ => Vec::new(),
    }
}

/// Where some operands' values come from, unchanged.
#[derive(Default)]
pub(super) struct Origins {
    /// Of scans.
    pub columns: Vec<Value>,
    pub constants: Vec<String>,
}

impl Origins {
    pub(super) fn of(given: &[Operand]) -> Self {
        let (mut found, mut pending) = (Self::default(), given.to_vec());
        let mut seen = HashSet::default();
        while let Some(operand) = pending.pop() {
            match operand {
                Operand::Constant(text) => found.constants.push(text),
                Operand::Value(value) if !seen.insert(value.name().to_owned()) => {}
                Operand::Value(value) => match &value.0.kind {
                    Kind::Column { .. } => found.columns.push(value.clone()),
                    Kind::Apply(expr, arguments) => pending.extend(operands(expr, arguments)),
                    _ => {
                        pending.extend(moved_from(&value).into_iter().cloned().map(Operand::Value))
                    }
                },
            }
        }
        found
    }
}

/// The values of other rows from which this one is taken.
fn moved_from(value: &Value) -> Vec<&Value> {
    use Aggregate::{First, Last, Max, Min};
    match (&value.0.kind, &value.0.home.0.op) {
        (Kind::Left(inner) | Kind::Right(inner) | Kind::Lookup { value: inner, .. }, _) => {
            vec![inner]
        }
        (Kind::Key(number), Op::Group { keys, .. }) => vec![&keys[*number]],
        (Kind::Key(number), Op::Join(join)) => {
            join.keys.iter().map(|keys| &keys[*number]).collect()
        }
        (Kind::Stack(parts), _) => parts.iter().flatten().collect(),
        (
            Kind::Aggregate { function: First | Last | Min | Max, value: inner, .. }
            | Kind::Window { function: Window::Shift(_) | Window::Fill { .. }, value: inner, .. },
            _,
        ) => inner.iter().collect(),
        _ => Vec::new(),
    }
}

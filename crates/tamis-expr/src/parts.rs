//! Long expressions, such as a loop makes. As a tree, one could be too deep to walk, and would
//! double with each use of a result that is used twice. So it is cut into parts, each typed and
//! computed once.

use crate::{Expr, Function};

/// An expression of no more calls than this stays whole.
const MOST_CALLS: usize = 100;

/// An expression, with the number of calls in it.
#[derive(Clone)]
pub struct Subexpression {
    expr: Expr,
    calls: usize,
}

/// Builds an expression from its leaves up.
#[derive(Default)]
pub struct ExprBuilder(Vec<Expr>);

impl ExprBuilder {
    /// What `make` makes of the arguments. It can be cloned for each of its uses.
    pub fn add(
        &mut self,
        arguments: Vec<Subexpression>,
        make: impl FnOnce(Vec<Expr>) -> Expr,
    ) -> Subexpression {
        let within: usize = arguments.iter().map(|argument| argument.calls).sum();
        let expr = make(arguments.into_iter().map(|argument| argument.expr).collect());
        let calls = match &expr {
            Expr::Column(_) | Expr::Literal(_) => 0,
            // A date or a decimal is a constant too.
            Expr::Cast(input, ..) if matches!(**input, Expr::Literal(_)) => 0,
            _ => within + 1,
        };
        if calls <= MOST_CALLS {
            return Subexpression { expr, calls };
        }
        let part = Expr::Part(self.0.len(), expr.label());
        self.0.push(expr);
        Subexpression { expr: part, calls: 0 }
    }

    pub fn finish(self, whole: Subexpression) -> Expr {
        if self.0.is_empty() { whole.expr } else { Expr::InParts(self.0, Box::new(whole.expr)) }
    }
}

/// For each part, whether every row needs it, as opposed to those that take some branch.
pub(crate) fn always_needed(parts: &[Expr], whole: &Expr) -> Vec<bool> {
    fn mark(expr: &Expr, needed: &mut [bool]) {
        use Function::{And, FillNull, Or, When};
        match expr {
            Expr::Part(number, _) => needed.get_mut(*number).into_iter().for_each(|n| *n = true),
            Expr::Call(And | Or | When | FillNull, arguments) => {
                arguments.iter().take(1).for_each(|first| mark(first, needed));
            }
            Expr::Call(_, arguments) => arguments.iter().for_each(|each| mark(each, needed)),
            Expr::Member(input, _) | Expr::Cast(input, ..) => mark(input, needed),
            Expr::Column(_) | Expr::Literal(_) | Expr::InParts(..) => {}
        }
    }
    let mut needed = vec![false; parts.len()];
    mark(whole, &mut needed);
    for (number, part) in parts.iter().enumerate().rev() {
        if needed[number] {
            mark(part, &mut needed);
        }
    }
    needed
}

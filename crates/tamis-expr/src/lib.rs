//! Expressions, their typing and evaluation, and the conversions between text and values.
//!
//! Evaluation never stops at a bad value: it returns the values and the rows that failed, and
//! the caller decides what a failure means. This crate knows nothing of plans or I/O.

pub mod convert;
mod elements;
mod error;
mod eval;
mod expr;
mod inferred;
mod json;
mod kernels;
mod literal;
pub mod maps;
mod parts;
pub mod render;
pub mod simd;
pub mod text;
mod typed;
mod typing;
mod value_paths;

pub use elements::{OWN_TEXT, holds_own_text, own_text};
pub use error::{Failure, PlanError, is_near_miss};
pub use eval::{Inputs, evaluate, evaluate_predicate, member};
pub use expr::{Expr, Function, ListFunctions, col, lit, when};
pub use inferred::{Inferred, reads_otherwise};
pub use literal::Literal;
pub use parts::{ExprBuilder, Subexpression};
pub use tamis_error::excerpt;
pub use typed::{Op, Typed};
pub use typing::{Reach, Scope, type_name};
pub use value_paths::path_step;

/// Calls `work`, on a new piece of stack if little is left. It goes wherever a user's loop can
/// deepen a recursion.
pub fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    thread_local!(static DEPTH: std::cell::Cell<usize> = const { std::cell::Cell::new(0) });
    let depth = DEPTH.get();
    DEPTH.set(depth + 1);
    // Finding the main thread's stack takes longer than reading a small file, so shallow work does without.
    let result = if depth < 8 { work() } else { stacker::maybe_grow(384 << 10, 8 << 20, work) };
    DEPTH.set(depth);
    result
}

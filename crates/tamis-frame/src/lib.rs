//! pandas' semantics as a plan of its own, which each run lowers to one physical plan of DataFusion.
//!
//! [`Rows`] are an ordered set of rows, and a [`Value`] is a column of them. A [`Frame`] names some
//! values and is a [`tamis_run::Source`]. Row-wise work is fused into the scan wherever it directly
//! follows one, and a frame that needs nothing else stays a pipeline.

mod ancestry;
mod by_group;
mod combiners;
mod executor;
mod frame;
mod functions;
mod json_text;
mod long_text;
mod lower;
mod notes;
mod operators;
mod plan_source;
mod rows;
mod session;
mod spill;
mod sql;
mod types;
mod uncast;
mod value;

pub use frame::{Explain, Frame};
pub use functions::exponential::{Exponential, Weighted};
pub use functions::rolling::{Interpolation, Measure, Rolling, Span};
pub use functions::window::{RankMethod, Statistic, Window};
pub use rows::{Columns, How, Rows, SortKey};
pub use session::Settings;
pub use sql::{sql, tables_in};
pub use value::{Aggregate, Value};

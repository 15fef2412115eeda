//! From stages as written to the programs that run them. No I/O and no formats.
//!
//! [`bind`] resolves stages against a schema into a [`Plan`], [`optimize`] rewrites it, and
//! [`Plan::lower`] cuts it into the [`Program`] that a source takes and what must follow.

mod bind;
mod declared;
mod explain;
mod lower;
mod mentions;
mod plan;
mod route;
pub mod rules;
mod stage;
pub mod stages;
mod user_code;
mod written;

pub use bind::{Layout, Nulls, Unbound, bind, loose};
pub use lower::{Barrier, Condition, Lowered, Program};
pub use mentions::mentioned_names;
pub use plan::{Action, Plan, Precomputed, Probe, Slot, SlotInput, Step};
pub use rules::optimize;
pub use stage::{ExplodeOptions, Missing, Renamer, Stage};
pub use stages::Stages;
pub use tamis_error::UserError;
pub use user_code::{
    BatchFunction, Compiled, Compiler, Mapped, Records, Refusal, RowPredicate, Verdicts,
};
pub use written::AsWritten;

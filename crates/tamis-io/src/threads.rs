//! The one way to start a thread, and the budget that a run's threads share.

mod workers;

use std::thread::Builder;

pub use self::workers::{Job, Workers};

/// A thread that profilers show as `tamis-` and its role, with a stack for deep documents.
///
/// Work for the CPU belongs on a run's workers. A thread of its own is for what mostly waits, as
/// for a pipe, a server or its consumer.
pub fn new_thread(role: &str) -> Builder {
    Builder::new().name(format!("tamis-{role}")).stack_size(8 << 20)
}

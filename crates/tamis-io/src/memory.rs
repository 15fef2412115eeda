//! How much memory there is.

use std::sync::LazyLock;

use sysinfo::{MemoryRefreshKind, System};

/// The bytes of the machine, or of the container if it has fewer.
pub fn total_memory() -> usize {
    static BYTES: LazyLock<u64> = LazyLock::new(|| {
        let mut system = System::new();
        system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory)
    });
    usize::try_from(*BYTES).unwrap_or(usize::MAX)
}

//! The widest vectors that any loop in the process uses.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use fearless_simd::Level;

const NAMES: [&str; 3] = ["baseline", "sse4.2", "avx2"];
const UNLIMITED: u8 = u8::MAX;

/// A place in [`NAMES`]. It is the process's and not a run's, since kernels know no run.
static LIMIT: AtomicU8 = AtomicU8::new(UNLIMITED);

/// For tests and benchmarks. Any other name than those known lifts the limit.
pub fn limit_to(name: Option<&str>) {
    let place = NAMES.iter().position(|known| Some(*known) == name);
    LIMIT.store(place.map_or(UNLIMITED, |place| place as u8), Relaxed);
}

#[inline]
pub fn level() -> Level {
    let best = Level::new();
    let limited = match LIMIT.load(Relaxed) {
        0 => Some(Level::baseline()),
        #[cfg(target_arch = "x86_64")]
        1 => best.as_sse4_2().map(Level::Sse4_2),
        #[cfg(target_arch = "x86_64")]
        2 => best.as_avx2().map(Level::Avx2),
        _ => None,
    };
    limited.unwrap_or(best)
}

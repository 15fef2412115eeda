//! Byte searches on the widest vectors that the CPU has, chosen at run time.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};
use tamis_run::Tuning;

/// Zeros after a block, so that a vector can be loaded at any position in it.
pub const PADDING: usize = 128;

pub fn level(tuning: &Tuning) -> Level {
    let best = Level::new();
    let capped = match tuning.simd.as_deref() {
        Some("baseline") => Some(Level::baseline()),
        #[cfg(target_arch = "x86_64")]
        Some("sse4.2") => best.as_sse4_2().map(Level::Sse4_2),
        #[cfg(target_arch = "x86_64")]
        Some("avx2") => best.as_avx2().map(Level::Avx2),
        _ => None,
    };
    capped.unwrap_or(best)
}

/// 64 bytes, whose comparisons give one bit per byte.
#[derive(Clone, Copy)]
pub struct Window<S: Simd>(pub u8x64<S>);

impl<S: Simd> Window<S> {
    #[inline(always)]
    pub fn at(simd: S, bytes: &[u8], start: usize) -> Self {
        Self(u8x64::from_slice(simd, &bytes[start..start + 64]))
    }

    #[inline(always)]
    pub fn equal(self, byte: u8) -> u64 {
        self.0.simd_eq(byte).to_bitmask()
    }

    #[inline(always)]
    pub fn below(self, byte: u8) -> u64 {
        self.0.simd_lt(byte).to_bitmask()
    }
}

/// The lowest `count` bits.
#[inline(always)]
pub fn low_bits(count: usize) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

/// What one pass over a block finds.
#[derive(Debug, Default)]
pub(crate) struct Census {
    pub line_ends: u64,
    pub non_ascii: bool,
    /// There may be a control character other than tab, line feed and carriage return.
    pub controls: bool,
}

/// Looks at `bytes[start..end]`, which must be followed by padding.
pub(crate) fn census(level: Level, bytes: &[u8], start: usize, end: usize) -> Census {
    dispatch!(level, simd => census_with(simd, &bytes[start..], end - start))
}

#[inline(always)]
fn census_with<S: Simd>(simd: S, bytes: &[u8], len: usize) -> Census {
    let (mut feeds, mut others, mut any) = (0, 0, u8x64::splat(simd, 0));
    let whole = len / 64 * 64;
    for chunk in bytes[..whole].chunks_exact(64) {
        let window = Window::at(simd, chunk, 0);
        let feed = window.equal(b'\n');
        feeds += u64::from(feed.count_ones());
        others |= window.below(0x20) ^ feed;
        any |= window.0;
    }
    let (window, inside) = (Window::at(simd, bytes, whole), low_bits(len - whole));
    feeds += u64::from((window.equal(b'\n') & inside).count_ones());
    others |= (window.below(0x20) ^ window.equal(b'\n')) & inside;
    let non_ascii = Window(any).below(0x80) != u64::MAX || !window.below(0x80) & inside != 0;
    let mut census = Census { line_ends: feeds, non_ascii, controls: false };
    if others != 0 {
        for start in (0..len).step_by(64) {
            let (window, inside) = (Window::at(simd, bytes, start), low_bits(len - start));
            let returns = window.equal(b'\r');
            let bare = returns & !Window::at(simd, bytes, start + 1).equal(b'\n');
            census.line_ends += u64::from((bare & inside).count_ones());
            let allowed = returns | window.equal(b'\n') | window.equal(b'\t');
            census.controls |= window.below(0x20) & !allowed & inside != 0;
        }
    }
    census
}

/// Appends `base` plus the number of each set bit.
///
/// It always writes several and then keeps the right number, which costs less than a branch.
#[inline(always)]
#[allow(unsafe_code)]
pub fn push_positions<S: Simd>(simd: S, out: &mut Vec<u32>, base: u32, mut bits: u64) {
    let count = bits.count_ones() as usize;
    out.reserve(64);
    let spare = &mut out.spare_capacity_mut()[..64];
    #[cfg(target_arch = "x86_64")]
    let done = simd
        .level()
        .as_avx512()
        .map(|avx512| compress_positions(avx512, spare, base, bits))
        .is_some();
    #[cfg(not(target_arch = "x86_64"))]
    let done = (simd, false).1;
    for slots in spare.chunks_exact_mut(8).take(if done { 0 } else { count.div_ceil(8) }) {
        for slot in slots {
            slot.write(base + bits.trailing_zeros());
            bits &= bits.wrapping_sub(1);
        }
    }
    // SAFETY: at least `count` of the reserved slots were written above.
    unsafe { out.set_len(out.len() + count) }
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn compress_positions(
        avx512: Avx512,
        spare: &mut [std::mem::MaybeUninit<u32>],
        base: u32,
        bits: u64,
    ) {
        use fearless_simd::u32x16;
        use std::arch::x86_64::*;
        let numbers = u8x64::from_fn(avx512, |lane| lane as u8);
        let mut set = _mm512_maskz_compress_epi8(bits, numbers.into());
        for (at, slots) in spare.chunks_exact_mut(16).enumerate() {
            let wide = _mm512_cvtepu8_epi32(_mm512_castsi512_si128(set));
            let positions: u32x16<_> =
                _mm512_add_epi32(wide, _mm512_set1_epi32(base as i32)).simd_into(avx512);
            slots.write_copy_of_slice(positions.as_slice());
            if bits.count_ones() as usize <= 16 * (at + 1) {
                break;
            }
            set = _mm512_alignr_epi32::<4>(set, set);
        }
    }
);

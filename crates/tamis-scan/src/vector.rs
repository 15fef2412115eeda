//! Byte searches on the widest vectors that the CPU has, chosen at run time.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;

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

/// The lowest bit of `wanted`, unless `others` has a lower one. The position does not depend on
/// `others`, so whatever follows need not wait for them.
#[inline(always)]
pub fn first_before(wanted: u64, others: u64) -> Option<usize> {
    (wanted != 0 && others & (wanted ^ wanted.wrapping_sub(1)) == 0)
        .then_some(wanted.trailing_zeros() as usize)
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

/// A closure can only carry an attribute where it is an argument.
#[inline(always)]
fn inlined<F>(closure: F) -> F {
    closure
}

#[inline(always)]
fn census_with<S: Simd>(simd: S, bytes: &[u8], len: usize) -> Census {
    let whole = len / 64 * 64;
    let (mut line_ends, mut controls, mut any) = (0, 0, u8x64::splat(simd, 0));
    let mut look = inlined(
        #[inline(always)]
        |window: Window<S>, next: u8, inside: u64| {
            let feeds = window.equal(b'\n');
            let mut ends = feeds;
            // Most text has no other control character, and text that does has them throughout.
            if window.below(0x20) != feeds {
                let returns = window.equal(b'\r');
                ends |= returns & !(feeds >> 1 | u64::from(next == b'\n') << 63);
                controls |= window.below(0x20) & !(feeds | returns | window.equal(b'\t')) & inside;
            }
            line_ends += u64::from((ends & inside).count_ones());
        },
    );
    for (chunk, next) in bytes[..whole].chunks_exact(64).zip(bytes[64..].iter().step_by(64)) {
        let window = Window::at(simd, chunk, 0);
        look(window, *next, u64::MAX);
        any |= window.0;
    }
    let (last, inside) = (Window::at(simd, bytes, whole), low_bits(len - whole));
    look(last, 0, inside);
    let non_ascii = Window(any).below(0x80) != u64::MAX || !last.below(0x80) & inside != 0;
    Census { line_ends, non_ascii, controls: controls != 0 }
}

/// Appends the positions of set bits to a vector, which gets them when this is dropped.
pub struct Positions<'a> {
    out: &'a mut Vec<u32>,
    len: usize,
}

impl<'a> Positions<'a> {
    #[inline(always)]
    pub fn new(out: &'a mut Vec<u32>) -> Self {
        Self { len: out.len(), out }
    }

    /// How many the vector holds, with those that it had before.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.len
    }

    /// Appends `base` plus the number of each set bit. It always writes several and then keeps
    /// the right number, which costs less than a branch.
    #[inline(always)]
    pub fn push<S: Simd>(&mut self, simd: S, base: u32, mut bits: u64) {
        if self.out.capacity() - self.len < 64 {
            // SAFETY: `len` slots have been written.
            unsafe { self.out.set_len(self.len) };
            self.out.reserve(64);
        }
        // SAFETY: there is capacity for 64 more, and nothing else refers to it.
        let spare =
            unsafe { &mut *self.out.as_mut_ptr().add(self.len).cast::<[MaybeUninit<u32>; 64]>() };
        let count = bits.count_ones() as usize;
        self.len += count;
        #[cfg(target_arch = "x86_64")]
        if let Some(avx512) = simd.level().as_avx512() {
            return compress_positions(avx512, spare, base, bits);
        }
        for (at, slots) in spare.chunks_exact_mut(12).enumerate() {
            for slot in slots {
                slot.write(base + bits.trailing_zeros());
                bits &= bits.wrapping_sub(1);
            }
            if count <= 12 * (at + 1) {
                return;
            }
        }
        for slot in &mut spare[60..] {
            slot.write(base + bits.trailing_zeros());
            bits &= bits.wrapping_sub(1);
        }
        _ = simd;
    }
}

impl Drop for Positions<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: each push wrote at least as many slots as it counted.
        unsafe { self.out.set_len(self.len) }
    }
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn compress_positions(
        avx512: Avx512,
        spare: &mut [MaybeUninit<u32>; 64],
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

//! Byte searches on the widest vectors that the CPU has, chosen at run time.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

/// Zeros after a block, so that a vector can be loaded at any position in it.
pub const PADDING: usize = 128;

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

/// A bit for each byte of a block at which a scan of a value has to stop and look: any control
/// character, the padding, and the dialect's [`crate::Traits::stop_bytes`].
///
/// Finding a value's end in it takes half as long as loading and comparing its bytes, and each
/// value has to wait for the end of the one before.
#[derive(Debug, Clone, Copy, Default)]
pub struct Stops<'a>(pub(crate) &'a [[u8; 8]]);

impl Stops<'_> {
    /// The first stop from `at` on; None if the block has no stops.
    #[inline(always)]
    pub fn next(self, mut at: usize) -> Option<usize> {
        let bits = self.0.as_flattened();
        loop {
            let word =
                u64::from_le_bytes(*bits.get(at / 8..at / 8 + 8)?.first_chunk()?) >> (at % 8);
            if word != 0 {
                return Some(at + word.trailing_zeros() as usize);
            }
            at = at / 8 * 8 + 64;
        }
    }
}

/// Windows whose masks are combined together.
const GROUP: usize = 32;

/// What one pass over a block finds.
#[derive(Debug, Default)]
pub struct BlockCensus {
    pub line_ends: u64,
    /// There is a control character other than tab, line feed and carriage return.
    pub controls: bool,
    /// Stretches that hold all that is not ASCII, and cut no character.
    pub non_ascii: Vec<Range<usize>>,
}

/// The line ends in `bytes[start..end]`, which must be followed by padding.
pub(crate) fn line_ends(level: Level, bytes: &[u8], start: usize, end: usize) -> u64 {
    dispatch!(level, simd => {
        let mut count = 0;
        for at in (start..end).step_by(64) {
            let window = Window::at(simd, bytes, at);
            let alone = window.equal(b'\r') & !Window::at(simd, bytes, at + 1).equal(b'\n');
            count += u64::from(((window.equal(b'\n') | alone) & low_bits(end - at)).count_ones());
        }
        count
    })
}

/// Looks at the first `len` bytes, which must be followed by padding.
pub(crate) fn census(level: Level, bytes: &[u8], len: usize) -> BlockCensus {
    dispatch!(level, simd => census_with::<_, false>(simd, bytes, len, b"", &mut []))
}

/// A [`census`] that also finds its [`Stops`]. No two of the `wanted` bytes may
/// have the same low four bits.
pub(crate) fn census_and_stops(
    level: Level,
    bytes: &[u8],
    len: usize,
    wanted: &[u8],
    stops: &mut Vec<[u8; 8]>,
) -> BlockCensus {
    stops.resize(len / 64 + 2, [0; 8]);
    stops[len / 64 + 1] = [0xff; 8];
    dispatch!(level, simd => census_with::<_, true>(simd, bytes, len, wanted, stops))
}

#[inline(always)]
fn census_with<S: Simd, const STOPS: bool>(
    simd: S,
    bytes: &[u8],
    len: usize,
    wanted: &[u8],
    stops: &mut [[u8; 8]],
) -> BlockCensus {
    // A byte is wanted if it is what this table holds for its low four bits.
    let entry = |lane: usize| {
        wanted.iter().copied().find(|byte| usize::from(byte & 15) == lane % 16).unwrap_or(0)
    };
    let table = u8x64::from_fn(simd, entry);
    let (mut census, mut forbidden) = (BlockCensus::default(), 0);
    // Masks are first only stored, and then combined many at a time.
    let (mut feeds, mut returns, mut others, mut high) =
        ([0; GROUP + 1], [0; GROUP], [0; GROUP], [0; GROUP]);
    let mut unused = [[0; 8]; GROUP];
    for (group, text) in bytes[..(len / 64 + 1) * 64].chunks(64 * GROUP).enumerate() {
        let (start, count) = (group * 64 * GROUP, text.len() / 64);
        let stops = if STOPS { &mut stops[group * GROUP..] } else { &mut unused };
        for ((number, window), stop) in (0..GROUP).zip(text.chunks_exact(64)).zip(stops) {
            let Window(window) = Window::at(simd, window, 0);
            let controls = window.simd_lt(0x20);
            feeds[number] = window.simd_eq(b'\n').to_bitmask();
            returns[number] = window.simd_eq(b'\r').to_bitmask();
            others[number] = (controls & window.simd_ne(b'\t')).to_bitmask();
            high[number] = window.cast_signed().simd_lt(0).to_bitmask();
            if STOPS {
                *stop = (table.swizzle_dyn_within_blocks(window & 15).simd_eq(window) | controls)
                    .to_bitmask()
                    .to_le_bytes();
            }
        }
        feeds[count] = u64::from(bytes[start + text.len()] == b'\n');
        // The padding is no control character.
        others[count - 1] &= low_bits(len - (start + text.len() - 64));
        let mut any_high = 0;
        for number in 0..count.min(GROUP) {
            let alone = returns[number] & !(feeds[number] >> 1 | feeds[number + 1] << 63);
            census.line_ends += u64::from((feeds[number] | alone).count_ones());
            forbidden |= others[number] & !(feeds[number] | returns[number]);
            any_high |= high[number];
        }
        if any_high != 0 {
            let windows = (0..GROUP)
                .fold(0u64, |bits, number| bits | u64::from(high[number] != 0) << number)
                & low_bits(count);
            let (first, last) =
                (windows.trailing_zeros() as usize, 64 - windows.leading_zeros() as usize);
            let part = start + 64 * first..len.min(start + 64 * last);
            match census.non_ascii.last_mut() {
                Some(before) if before.end + 256 > part.start => before.end = part.end,
                _ => census.non_ascii.push(part),
            }
        }
    }
    BlockCensus { controls: forbidden != 0, ..census }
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
                // SAFETY: it is a slot of `spare`. Plain stores would be gathered into vectors,
                // which takes longer.
                unsafe { slot.as_mut_ptr().write_volatile(base + bits.trailing_zeros()) };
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

//! Loops over numbers, compiled for the widest vectors that the CPU has.

#![allow(unsafe_code)]

use crate::simd::level;
use arrow::buffer::BooleanBuffer;
use fearless_simd::dispatch;

/// A column's values, or one that stands for every row.
#[derive(Clone, Copy)]
pub(super) enum Operand<'a, T> {
    Each(&'a [T]),
    All(T),
}

impl<'a, T: Copy> Operand<'a, T> {
    pub(super) fn new(values: &'a [T], is_scalar: bool) -> Self {
        if is_scalar { Self::All(values[0]) } else { Self::Each(values) }
    }
}

#[inline(always)]
pub(super) fn map<T: Copy>(
    rows: usize,
    left: Operand<T>,
    right: Operand<T>,
    mut apply: impl FnMut(T, T) -> T,
) -> Vec<T> {
    let mut values = Vec::with_capacity(rows);
    let slots = &mut values.spare_capacity_mut()[..rows];
    dispatch!(level(), _ => match (left, right) {
        (Operand::Each(a), Operand::Each(b)) => {
            for ((slot, a), b) in slots.iter_mut().zip(&a[..rows]).zip(&b[..rows]) {
                slot.write(apply(*a, *b));
            }
        }
        (Operand::Each(a), Operand::All(b)) => {
            for (slot, a) in slots.iter_mut().zip(&a[..rows]) {
                slot.write(apply(*a, b));
            }
        }
        (Operand::All(a), Operand::Each(b)) => {
            for (slot, b) in slots.iter_mut().zip(&b[..rows]) {
                slot.write(apply(a, *b));
            }
        }
        (Operand::All(a), Operand::All(b)) => slots.fill(std::mem::MaybeUninit::new(apply(a, b))),
    });
    // SAFETY: each arm has written all `rows` slots.
    unsafe { values.set_len(rows) };
    values
}

#[inline(always)]
pub(super) fn test<T: Copy>(
    left: &[T],
    right: Operand<T>,
    holds: impl Fn(T, T) -> bool,
) -> BooleanBuffer {
    let (mut words, (whole, rest)) = (vec![0u64; left.len().div_ceil(64)], left.as_chunks::<64>());
    dispatch!(level(), _ => {
        for (at, (word, some)) in words.iter_mut().zip(whole).enumerate() {
            let others = match right {
                Operand::Each(values) => values[64 * at..].first_chunk().copied().expect("one length"),
                Operand::All(value) => [value; 64],
            };
            let mut bits = 0;
            for bit in 0..64 {
                bits |= u64::from(holds(some[bit], others[bit])) << bit;
            }
            *word = bits.to_le();
        }
    });
    for (bit, value) in rest.iter().enumerate() {
        let other = match right {
            Operand::Each(values) => values[64 * whole.len() + bit],
            Operand::All(value) => value,
        };
        words[whole.len()] |= (u64::from(holds(*value, other)) << bit).to_le();
    }
    BooleanBuffer::new(words.into(), 0, left.len())
}

//! Small numbers that are equal only where rows' keys are.

use std::hash::Hash;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::datatypes::{DataType, Int32Type};
use foldhash::HashMap;
use tamis_expr::text::{Span, Texts};

use crate::long_text::usual;

pub(super) struct Codes {
    pub of_rows: Vec<u32>,
    /// Every code is below it.
    pub bound: usize,
}

impl Codes {
    /// None if the keys take more than `most` codes, or are of a type that has none.
    pub(super) fn of_keys<'a>(
        keys: impl Iterator<Item = &'a ArrayRef>,
        rows: usize,
        most: usize,
    ) -> Option<Self> {
        let mut all = None::<Self>;
        for key in keys {
            let next = Self::of_column(key, most)?;
            all = Some(match all {
                Some(before) => before.and(&next, most)?,
                None => next,
            });
        }
        all.or_else(|| Some(Self { of_rows: vec![0; rows], bound: 1 }))
    }

    fn and(mut self, other: &Self, most: usize) -> Option<Self> {
        let pairs = self.of_rows.iter_mut().zip(&other.of_rows);
        if self.bound * other.bound > most {
            return numbered(
                pairs.map(|(one, other)| u64::from(*one) << 32 | u64::from(*other)),
                most,
            );
        }
        pairs.for_each(|(one, next)| *one = *one * other.bound as u32 + next);
        Some(Self { bound: self.bound * other.bound, ..self })
    }

    fn of_column(array: &ArrayRef, most: usize) -> Option<Self> {
        let mut codes = match array.as_dictionary_opt::<Int32Type>() {
            Some(coded) if coded.values().len() < most => {
                let of_rows = coded.keys().values().iter().map(|key| *key as u32).collect();
                Self { of_rows, bound: coded.values().len() }
            }
            Some(coded) => numbered(coded.keys().values().iter().copied(), most)?,
            None if let Some(texts) = array.as_string_opt::<i32>() => of_texts(texts, most)?,
            None if array.data_type() == &DataType::LargeUtf8 => {
                of_texts(usual(array).ok()?.as_string(), most)?
            }
            None => of_whole(super::as_whole(array)?.values(), most)?,
        };
        if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
            (!nulls.inner()).set_indices().for_each(|row| codes.of_rows[row] = codes.bound as u32);
            codes.bound += 1;
        }
        Some(codes)
    }
}

fn numbered<K: Hash + Eq>(keys: impl ExactSizeIterator<Item = K>, most: usize) -> Option<Codes> {
    let (mut known, mut of_rows) = (HashMap::default(), Vec::with_capacity(keys.len()));
    for key in keys {
        let next = known.len();
        of_rows.push(match known.get(&key) {
            Some(code) => *code,
            None if next < most => *known.entry(key).or_insert(next as u32),
            None => return None,
        });
    }
    Some(Codes { of_rows, bound: known.len() })
}

fn of_whole(values: &[i64], most: usize) -> Option<Codes> {
    let bounds = |(low, high): (i64, i64), value: &i64| (low.min(*value), high.max(*value));
    let (low, high) = values.iter().fold((i64::MAX, i64::MIN), bounds);
    if high.abs_diff(low) >= most as u64 {
        return numbered(values.iter().copied(), most);
    }
    let of_rows = values.iter().map(|value| (value - low) as u32).collect();
    Some(Codes { of_rows, bound: (high - low) as usize + 1 })
}

fn of_texts(texts: &StringArray, most: usize) -> Option<Codes> {
    let coded = Texts { bytes: texts.values(), spans: &Span::of_array(texts) }.to_dictionary();
    let of_rows = coded.keys().values().iter().map(|key| *key as u32).collect();
    Some(Codes { of_rows, bound: coded.values().len() }).filter(|codes| codes.bound <= most)
}

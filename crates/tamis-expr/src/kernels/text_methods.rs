//! The methods of Python's `str` and `re` that only frames offer.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, Int64Array, ListArray, ListBuilder, StringArray, StringBuilder, StructArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Fields};
use foldhash::HashMap;
use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};
use regex::Regex;

use super::strings::{map, measure, recase, replacement};
use super::{int_option, letter_case, slice_positions, text_option};
use crate::{Failure, Function as F, Typed};

pub(crate) fn apply(function: F, array: &StringArray, options: &[Typed]) -> ArrayRef {
    let given = text_option(options, 0);
    let part = given.unwrap_or_default();
    match function {
        F::UpperByLetter => recase(array, str::make_ascii_uppercase, letter_case::upper),
        F::LowerByLetter => recase(array, str::make_ascii_lowercase, letter_case::lower),
        F::TitleByLetter => map(array, letter_case::title),
        F::SwapCase => map(array, letter_case::swap),
        F::CaseFold => map(array, fold_case),
        F::Normalize => map(array, |text, out| normalize(part, text, out)),
        F::FindLast => measure(array, |text| {
            text.rfind(part).map_or(-1, |at| text[..at].chars().count() as i64)
        }),
        F::Center => {
            let width = usize::try_from(int_option(options, 0).unwrap_or(0)).unwrap_or(0);
            let fill = text_option(options, 1).unwrap_or(" ");
            map(array, |text, out| {
                let margin = width.saturating_sub(text.chars().count());
                // As in Python, the odd one goes in front if the width is odd too.
                let before = margin / 2 + (margin & width & 1);
                out.extend(repeat_n(fill, before));
                out.push_str(text);
                out.extend(repeat_n(fill, margin - before));
            })
        }
        F::SliceByStep => {
            let mut characters = Vec::new();
            map(array, |text, out| {
                characters.clear();
                characters.extend(text.chars());
                out.extend(slice_positions(characters.len(), options).map(|at| characters[at]));
            })
        }
        F::Translate => {
            let table: HashMap<char, char> =
                part.chars().zip(text_option(options, 1).unwrap_or_default().chars()).collect();
            let dropped = text_option(options, 2).unwrap_or_default();
            map(array, |text, out| {
                let kept = text.chars().filter(|c| !dropped.contains(*c));
                out.extend(kept.map(|c| table.get(&c).copied().unwrap_or(c)));
            })
        }
        F::SplitFromEnd => {
            let most = most_pieces(options);
            lists(array, |text, pieces| {
                match given {
                    Some(by) => pieces.extend(text.rsplitn(most, by)),
                    None => words_from_end(text, most, pieces),
                }
                pieces.reverse();
            })
        }
        _ => unreachable!("{function} is not typed as a text function"),
    }
}

pub(crate) fn with_pattern(
    function: F,
    regex: &Regex,
    array: &StringArray,
    options: &[Typed],
) -> ArrayRef {
    match function {
        F::SplitRegex => {
            let most = most_pieces(options);
            lists(array, |text, pieces| pieces.extend(regex.splitn(text, most)))
        }
        F::FindAll if regex.captures_len() == 1 => {
            lists(array, |text, all| all.extend(regex.find_iter(text).map(|one| one.as_str())))
        }
        F::FindAll => lists(array, |text, all| {
            let firsts = regex.captures_iter(text).map(|groups| groups.get(1));
            all.extend(firsts.map(|group| group.map_or("", |one| one.as_str())));
        }),
        F::ExtractAll => extract_all(regex, array),
        F::ReplaceFirst => {
            let with = replacement(text_option(options, 1).unwrap_or_default());
            let count = usize::try_from(int_option(options, 2).unwrap_or(1)).unwrap_or(0);
            map(array, |text, out| out.push_str(&regex.replacen(text, count, &with)))
        }
        _ => unreachable!("{function} takes no pattern"),
    }
}

/// Each text as often as its row says. A row fails where the batch's text would outgrow an array.
pub(crate) fn repeat(
    texts: &StringArray,
    counts: &Int64Array,
    failures: &mut Vec<Failure>,
) -> ArrayRef {
    let (mut repeated, mut room) = (StringBuilder::new(), i32::MAX as usize);
    for (row, pair) in texts.iter().zip(counts).enumerate() {
        let (Some(text), Some(count)) = pair else {
            repeated.append_null();
            continue;
        };
        let count = usize::try_from(count).unwrap_or(0);
        match room.checked_sub(text.len().saturating_mul(count)) {
            Some(left) => {
                room = left;
                repeated.append_value(text.repeat(count));
            }
            None => {
                failures.push(Failure::new(row, text, "the repeated text is too long"));
                repeated.append_null();
            }
        }
    }
    Arc::new(repeated.finish())
}

/// The members of a match of [`F::ExtractAll`]: its groups, named by their numbers from 1.
pub(crate) fn group_fields(regex: &Regex) -> Fields {
    (1..regex.captures_len())
        .map(|group| Field::new(group.to_string(), DataType::Utf8, true))
        .collect()
}

fn extract_all(regex: &Regex, array: &StringArray) -> ArrayRef {
    let mut groups: Vec<_> = (1..regex.captures_len()).map(|_| StringBuilder::new()).collect();
    let mut lengths = vec![0; array.len()];
    for (text, length) in array.iter().zip(&mut lengths) {
        for found in text.into_iter().flat_map(|text| regex.captures_iter(text)) {
            for (group, part) in groups.iter_mut().zip(found.iter().skip(1)) {
                group.append_option(part.map(|part| part.as_str()));
            }
            *length += 1;
        }
    }
    let members = groups.iter_mut().map(|group| Arc::new(group.finish()) as ArrayRef).collect();
    let matches = StructArray::new(group_fields(regex), members, None);
    let field = Arc::new(Field::new_list_field(matches.data_type().clone(), true));
    let offsets = OffsetBuffer::from_lengths(lengths);
    Arc::new(ListArray::new(field, offsets, Arc::new(matches), array.nulls().cloned()))
}

/// The second option, if given, is how often to split.
fn most_pieces(options: &[Typed]) -> usize {
    let splits = int_option(options, 1).and_then(|most| usize::try_from(most).ok());
    splits.map_or(usize::MAX, |most| most.saturating_add(1))
}

fn lists<'a>(array: &'a StringArray, mut find: impl FnMut(&'a str, &mut Vec<&'a str>)) -> ArrayRef {
    let (mut all, mut pieces) = (ListBuilder::new(StringBuilder::new()), Vec::new());
    for text in array {
        if let Some(text) = text {
            find(text, &mut pieces);
        }
        pieces.drain(..).for_each(|piece| all.values().append_value(piece));
        all.append(text.is_some());
    }
    Arc::new(all.finish())
}

/// The last word first. The last of `most` pieces is all that is left of the text.
fn words_from_end<'a>(text: &'a str, most: usize, pieces: &mut Vec<&'a str>) {
    let mut rest = text.trim_end();
    while !rest.is_empty() {
        let split = rest.rsplit_once(char::is_whitespace).filter(|_| pieces.len() + 1 < most);
        let (before, word) = split.unwrap_or(("", rest));
        pieces.push(word);
        rest = before.trim_end();
    }
}

/// Unicode's folding is the small form of a letter's capital, but for the dotless i and Cherokee.
fn fold_case(text: &str, out: &mut String) {
    for c in text.chars() {
        match c {
            _ if c.is_ascii() => out.push(c.to_ascii_lowercase()),
            'ı' => out.push(c),
            '\u{13a0}'..='\u{13fd}' | '\u{ab70}'..='\u{abbf}' => out.extend(c.to_uppercase()),
            _ => {
                let capitals = c.to_lowercase().flat_map(char::to_uppercase);
                out.extend(capitals.flat_map(char::to_lowercase));
            }
        }
    }
}

fn normalize(form: &str, text: &str, out: &mut String) {
    match form {
        _ if text.is_ascii() => out.push_str(text),
        "NFC" => out.push_str(&ComposingNormalizerBorrowed::new_nfc().normalize(text)),
        "NFKC" => out.push_str(&ComposingNormalizerBorrowed::new_nfkc().normalize(text)),
        "NFD" => out.push_str(&DecomposingNormalizerBorrowed::new_nfd().normalize(text)),
        _ => out.push_str(&DecomposingNormalizerBorrowed::new_nfkd().normalize(text)),
    }
}

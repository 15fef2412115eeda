//! Text functions, with the meanings of Python's `str` methods.

use std::iter::repeat_n;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, ListBuilder, StringArray, StringBuilder,
};
use arrow::compute::kernels::concat_elements::concat_elements_utf8;
use memchr::memmem::Finder;
use regex::Regex;
use sha2::{Digest, Sha256};

use super::{int_option, text_methods, text_option};
use crate::{Function as F, Typed, json};

pub(crate) fn concatenate(left: &ArrayRef, right: &ArrayRef) -> ArrayRef {
    Arc::new(concat_elements_utf8::<i32>(left.as_string(), right.as_string()).expect("one length"))
}

pub(crate) fn apply(function: F, array: &StringArray, options: &[Typed]) -> ArrayRef {
    let given = text_option(options, 0);
    let part = given.unwrap_or_default();
    let padding = |c: char| given.map_or(c.is_whitespace(), |chars| chars.contains(c));
    match function {
        F::Upper => recase(array, str::make_ascii_uppercase, str::to_uppercase),
        F::Lower => recase(array, str::make_ascii_lowercase, str::to_lowercase),
        F::Title => map(array, title),
        F::FloatText => map(array, python_float),
        F::Unquote => {
            let mut parser = json::Parser::default();
            map(array, |text, out| out.push_str(parser.string(text).unwrap_or(text)))
        }
        F::JsonArray => map(array, |text, out| match text.starts_with('[') {
            true => out.push_str(text),
            false => out.extend(["[", text, "]"]),
        }),
        F::Strip => map(array, |text, out| out.push_str(text.trim_matches(padding))),
        F::Lstrip => map(array, |text, out| out.push_str(text.trim_start_matches(padding))),
        F::Rstrip => map(array, |text, out| out.push_str(text.trim_end_matches(padding))),
        F::Length => measure(array, |text| text.chars().count() as i64),
        F::Find => {
            let finder = Finder::new(part);
            measure(array, |text| {
                finder.find(text.as_bytes()).map_or(-1, |at| text[..at].chars().count() as i64)
            })
        }
        F::PadStart | F::PadEnd | F::Zfill => {
            let width = usize::try_from(int_option(options, 0).unwrap_or(0)).unwrap_or(0);
            let fill = text_option(options, 1).unwrap_or("0");
            map(array, |text, out| {
                let at = match function {
                    F::PadEnd => text.len(),
                    F::Zfill => usize::from(text.starts_with(['+', '-'])),
                    _ => 0,
                };
                out.push_str(&text[..at]);
                out.extend(repeat_n(fill, width.saturating_sub(text.chars().count())));
                out.push_str(&text[at..]);
            })
        }
        F::Contains => {
            let finder = Finder::new(part);
            test(array, |text| finder.find(text.as_bytes()).is_some())
        }
        F::StartsWith => test(array, |text| text.starts_with(part)),
        F::EndsWith => test(array, |text| text.ends_with(part)),
        F::Replace => {
            let with = text_option(options, 1).unwrap_or_default();
            map(array, |text, out| out.push_str(&text.replace(part, with)))
        }
        F::Slice => {
            let (start, stop) = (int_option(options, 0), int_option(options, 1));
            map(array, |text, out| {
                let start = start.map_or(0, |index| byte_offset(text, index));
                let stop = stop.map_or(text.len(), |index| byte_offset(text, index));
                out.push_str(&text[start..stop.max(start)]);
            })
        }
        F::Split => {
            let mut lists = ListBuilder::new(StringBuilder::new());
            let most = int_option(options, 1).and_then(|most| usize::try_from(most).ok());
            let pieces = most.map_or(usize::MAX, |most| most.saturating_add(1));
            for text in array {
                match (text, given) {
                    (Some(text), Some(by)) if let [by] = by.as_bytes() => {
                        let parts = text.splitn(pieces, |c| c == char::from(*by));
                        lists.append_value(parts.map(Some));
                    }
                    (Some(text), Some(by)) => lists.append_value(text.splitn(pieces, by).map(Some)),
                    (Some(text), None) => lists.append_value(words(text, pieces).map(Some)),
                    (None, _) => lists.append_null(),
                }
            }
            Arc::new(lists.finish())
        }
        F::Sha256 => map(array, |text, out| {
            let hex = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
            out.extend(
                Sha256::digest(text).iter().flat_map(|byte| [hex(byte >> 4), hex(byte & 15)]),
            );
        }),
        _ => text_methods::apply(function, array, options),
    }
}

pub(crate) fn with_pattern(
    function: F,
    regex: &Regex,
    array: &StringArray,
    options: &[Typed],
) -> ArrayRef {
    // A clone has its own cache, which threads would otherwise take turns at.
    let regex = regex.clone();
    match function {
        F::Matches => test(array, |text| regex.is_match(text)),
        F::CountMatches => measure(array, |text| regex.find_iter(text).count() as i64),
        F::Extract => {
            let group = int_option(options, 1).unwrap_or(1) as usize;
            let mut found = regex.capture_locations();
            let parts = array.iter().map(|text| {
                regex.captures_read(&mut found, text?)?;
                found.get(group).and_then(|(start, end)| text?.get(start..end))
            });
            Arc::new(StringArray::from_iter(parts))
        }
        F::SplitRegex | F::FindAll | F::ExtractAll | F::ReplaceFirst => {
            text_methods::with_pattern(function, &regex, array, options)
        }
        _ => {
            let with = replacement(text_option(options, 1).unwrap_or_default());
            match with.contains('$') {
                // Finding groups allocates, even where nothing matches.
                true => map(array, |text, out| match regex.is_match(text) {
                    true => out.push_str(&regex.replace_all(text, &with)),
                    false => out.push_str(text),
                }),
                false => map(array, |text, out| {
                    replace(text, regex.find_iter(text).map(|found| found.range()), &with, out);
                }),
            }
        }
    }
}

/// Python turns to an exponent below 0.0001, sooner than a cast does, and gives it two digits.
fn python_float(text: &str, out: &mut String) {
    let (sign, unsigned) = text.split_at(usize::from(text.starts_with('-')));
    let fraction = unsigned.strip_prefix("0.").unwrap_or_default();
    let digits = fraction.trim_start_matches('0');
    let zeros = fraction.len() - digits.len();
    match (digits.split_at_checked(1), text.split_once("e-")) {
        (Some((first, rest)), _) if zeros >= 4 => {
            let point = if rest.is_empty() { "" } else { "." };
            out.push_str(&format!("{sign}{first}{point}{rest}e-{:02}", zeros + 1));
        }
        (_, Some((start, exponent))) if exponent.len() == 1 => out.extend([start, "e-0", exponent]),
        _ => out.push_str(text),
    }
}

/// At most `count` pieces between runs of white space. The last of so many is the rest of the text.
fn words(text: &str, mut count: usize) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        count = count.saturating_sub(1);
        let end = rest.find(char::is_whitespace).filter(|_| count > 0).unwrap_or(rest.len());
        let (word, after) = rest.split_at(end);
        rest = after;
        (!word.is_empty()).then_some(word)
    })
}

fn replace(text: &str, found: impl Iterator<Item = Range<usize>>, with: &str, out: &mut String) {
    let mut done = 0;
    for part in found {
        out.extend([&text[done..part.start], with]);
        done = part.end;
    }
    out.push_str(&text[done..]);
}

static REPLACEMENT_TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\(\d+)|\\g<(\w+)>|\\[\\nt]|\$").expect("a valid pattern"));

/// A group that the replacement refers to and the pattern does not have.
pub(crate) fn unknown_group<'a>(regex: &Regex, python: &'a str) -> Option<&'a str> {
    let exists = |group: &str| match group.parse::<usize>() {
        Ok(number) => number < regex.captures_len(),
        Err(_) => regex.capture_names().any(|name| name == Some(group)),
    };
    let groups =
        REPLACEMENT_TOKEN.captures_iter(python).filter_map(|found| found.get(1).or(found.get(2)));
    groups.map(|group| group.as_str()).find(|group| !exists(group))
}

/// Python's `\1` and `\g<name>` in the regex crate's spelling, where `$` would be special.
pub(super) fn replacement(python: &str) -> String {
    let respell = |found: &regex::Captures| match (found.get(1).or(found.get(2)), &found[0]) {
        (Some(group), _) => format!("${{{}}}", group.as_str()),
        (None, "$") => "$$".to_owned(),
        (None, r"\n") => "\n".to_owned(),
        (None, r"\t") => "\t".to_owned(),
        (None, _) => "\\".to_owned(),
    };
    REPLACEMENT_TOKEN.replace_all(python, respell).into_owned()
}

pub(super) fn map(array: &StringArray, mut write: impl FnMut(&str, &mut String)) -> ArrayRef {
    let mut builder = StringBuilder::with_capacity(array.len(), array.len() * 16);
    let mut out = String::new();
    for text in array {
        out.clear();
        builder.append_option(text.map(|text| write(text, &mut out)).map(|()| &out));
    }
    Arc::new(builder.finish())
}

pub(super) fn measure(array: &StringArray, number: impl Fn(&str) -> i64) -> ArrayRef {
    Arc::new(Int64Array::from_iter(array.iter().map(|text| text.map(&number))))
}

fn test(array: &StringArray, holds: impl Fn(&str) -> bool) -> ArrayRef {
    let values = array.iter().map(|text| text.is_some_and(&holds));
    Arc::new(BooleanArray::new(values.collect(), None))
}

pub(super) fn recase(
    array: &StringArray,
    ascii: fn(&mut str),
    any: fn(&str) -> String,
) -> ArrayRef {
    map(array, |text, out| {
        if text.is_ascii() {
            out.push_str(text);
            ascii(out);
        } else {
            out.push_str(&any(text));
        }
    })
}

fn title(text: &str, out: &mut String) {
    for word in text.split_inclusive(|c: char| !c.is_lowercase() && !c.is_uppercase()) {
        let Some(first) = word.chars().next() else { continue };
        // Some capitals are two letters, of which only the first stays one.
        let mut capital = first.to_uppercase();
        out.extend(capital.next());
        out.extend(capital.flat_map(char::to_lowercase));
        out.extend(word.to_lowercase().chars().skip(first.to_lowercase().len()));
    }
}

/// Where character `index` starts; a negative one counts from the end.
fn byte_offset(text: &str, index: i64) -> usize {
    let mut starts = text.char_indices().map(|(start, _)| start);
    match usize::try_from(index) {
        Ok(index) => starts.nth(index).unwrap_or(text.len()),
        Err(_) => starts.nth_back(index.unsigned_abs() as usize - 1).unwrap_or(0),
    }
}

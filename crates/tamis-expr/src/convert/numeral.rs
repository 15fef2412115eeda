//! Numbers as programs write them, which every reader of numbers takes alike.

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;

use super::lanes;
use crate::text::Texts;

/// The rows that are digits after any minus. Unless they have to be whole, they may also have a
/// point and an exponent of up to two digits.
pub(crate) fn are_numerals(texts: &Texts, is_whole: bool) -> BooleanBuffer {
    let mut found = BooleanBufferBuilder::new(texts.spans.len());
    found.append_n(texts.spans.len(), true);
    for row in lanes::unusual_numbers(texts, true, (!is_whole).then_some(u8::MAX)) {
        found.set_bit(row, is_numeral(texts.bytes_of(texts.spans[row]), is_whole));
    }
    found.finish()
}

fn is_numeral(text: &[u8], is_whole: bool) -> bool {
    let are_digits =
        |text: &[u8], most| (1..=most).contains(&text.len()) && text.iter().all(u8::is_ascii_digit);
    let text = text.strip_prefix(b"-").unwrap_or(text);
    if is_whole {
        return are_digits(text, 18);
    }
    let mut parts = text.splitn(2, |byte| byte.eq_ignore_ascii_case(&b'e'));
    let mut around_point = parts.next().unwrap_or_default().splitn(2, |byte| *byte == b'.');
    around_point.all(|digits| are_digits(digits, 30))
        && parts.all(|exponent| match exponent {
            [b'-' | b'+', digits @ ..] | digits => are_digits(digits, 2),
        })
}

//! Says what is wrong where the grammar cannot go on, and names the usual causes.

use tamis_error::{Remedy, phrase};
use tamis_scan::Malformed;
use tamis_scan::template::Stop;

const TRAILING_COMMA: &str = "remove the comma before it, which JSON does not allow";

pub(super) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

/// What people and other languages write, but JSON lacks.
fn usual_cause(rest: &[u8]) -> Option<&'static str> {
    match rest {
        [b'/', b'/' | b'*', ..] | [b'#', ..] => Some("remove the comment: JSON has none"),
        [b'`', b'`', b'`', ..] => Some("remove the Markdown fence around the JSON"),
        [b'\'', ..] => Some("JSON needs double quotes: in Python, write it with json.dumps"),
        _ => None,
    }
}

fn failure(text: &[u8], at: usize, expected: &str, cause: Option<&str>) -> Stop {
    let message = match text.get(at) {
        None => return Stop::Incomplete,
        Some(b'\n' | b'\r') => format!("the line ends, where there should be {expected}"),
        Some(_) => format!("expected {expected}"),
    };
    match cause.or_else(|| usual_cause(&text[at..])) {
        Some(cause) => Malformed::new(at, message).hint(cause).into(),
        None => Malformed::new(at, message).into(),
    }
}

pub(super) fn unexpected<T>(text: &[u8], at: usize, expected: &str) -> Result<T, Stop> {
    Err(failure(text, at, expected, None))
}

pub(super) fn no_value(text: &[u8], at: usize, is_item: bool) -> Stop {
    let ends_array = is_item && text.get(at) == Some(&b']');
    failure(text, at, "a value", ends_array.then_some(TRAILING_COMMA))
}

pub(super) fn check_key_start(text: &[u8], at: usize) -> Result<(), Stop> {
    let cause = match text.get(at) {
        Some(b'"') => return Ok(()),
        Some(b'}') => Some(TRAILING_COMMA),
        _ => None,
    };
    Err(failure(text, at, "a key in double quotes", cause))
}

/// For text after an array that was taken for the whole document.
pub(super) fn after_array(text: &[u8], at: usize) -> Stop {
    let expected = "nothing after the end of the document";
    if text.get(at) != Some(&b'[') {
        return failure(text, at, expected, None);
    }
    let all = Remedy::setting("records", "*");
    let hint = phrase![all, " reads the items of several arrays that each start on a new line"];
    Malformed::new(at, format!("expected {expected}")).hint(hint).into()
}

/// For text after a record, on its line.
pub(super) fn after_record(text: &[u8], at: usize) -> Stop {
    let cause = match text.get(at) {
        Some(b',') => Some("records with commas between them need [ and ] around them all"),
        Some(b'{') => Some("start each record on a new line"),
        _ => None,
    };
    failure(text, at, "the line to end after the record", cause)
}

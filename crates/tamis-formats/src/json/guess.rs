//! Guesses where a record starts, in bytes that were cut from a document anywhere.

use tamis_scan::{NodeId, Spans};

use super::VALUE_COLUMN;
use super::arrangement::Framing;
use super::tokens::{Token, Tokens, unquoted};

/// The first record at or after `from` that starts a line.
pub(super) fn line(bytes: &[u8], from: usize, framing: Framing) -> Option<usize> {
    let back = bytes[..from].trim_ascii_end().len();
    let ends = memchr::memchr_iter(b'\n', &bytes[back..]).map(|at| back + at);
    let starts = ends.map(|end| (end, bytes.len() - bytes[end..].trim_ascii_start().len()));
    let fits = |&(end, start): &(usize, usize)| {
        framing == Framing::Lines || (start == end + 1 && bytes.get(start) == Some(&b'{'))
    };
    starts.filter(fits).map(|(_, start)| start).find(|start| (from..bytes.len()).contains(start))
}

/// The first object or array at or after `from` that follows another, or that comes first under
/// `key`. That is the key which the records stand under, perhaps in many objects.
pub(super) fn item(bytes: &[u8], from: usize, key: Option<&str>, spans: &Spans) -> Option<usize> {
    let quoted = key.map(|key| format!("\"{key}\""));
    // An object that holds the key is around the records, unless they have such a column too.
    let outer_key = key.filter(|key| spans.find(NodeId::ROOT, key).is_none());
    let mut opens = memchr::memchr2_iter(b'{', b'[', &bytes[from..]).map(|at| from + at);
    opens.find(|&at| {
        let (before, is_object) = (&bytes[..at], bytes[at] == b'{');
        if let Some(sibling) = without_last(before, b',') {
            let closer = if is_object { b'}' } else { b']' };
            return without_last(sibling, closer).is_some()
                && !(is_object && outer_key.is_some_and(|key| has_member(&bytes[at + 1..], key)));
        }
        let outside = without_last(before, b'[').or(is_object.then_some(before));
        let member = outside.and_then(|outside| without_last(outside, b':'));
        member
            .zip(quoted.as_ref())
            .is_some_and(|(member, quoted)| member.trim_ascii_end().ends_with(quoted.as_bytes()))
    })
}

/// The same in an array inside a record. Items of inner arrays look alike, so it is the first of
/// those that stand least deep.
pub(super) fn outermost_item(bytes: &[u8], from: usize, spans: &Spans) -> Option<usize> {
    let start = item(bytes, from, None, spans)?;
    let (mut depth, mut best, mut follows_comma) = (0_isize, (0, start), false);
    for (at, token) in Tokens::new(&bytes[start..]) {
        if let Token::Object | Token::Array = token {
            if follows_comma && depth < best.0 {
                best = (depth, start + at);
            }
            depth += 1;
        }
        depth -= isize::from(token == Token::End);
        follows_comma = token == Token::Comma;
    }
    Some(best.1)
}

/// `text` up to its last byte that is not space, if that is `last`.
fn without_last(text: &[u8], last: u8) -> Option<&[u8]> {
    text.trim_ascii_end().strip_suffix(&[last])
}

/// Whether the object whose members start `text` has this key among its first ones.
fn has_member(text: &[u8], key: &str) -> bool {
    let mut tokens = Tokens::new(&text[..text.len().min(4096)]);
    while let Some((_, token)) = tokens.next() {
        match token {
            Token::Key(own) if unquoted(own) == key => return true,
            Token::Object | Token::Array => tokens.skip_to_end(),
            Token::End => break,
            _ => {}
        }
    }
    false
}

/// Where the first key of a record seems to start, at or after `from`.
///
/// A member inside a record looks just like one, so this takes the first of the shallowest keys
/// whose values start as the records in `spans` do, which has that many `added` columns besides.
pub(super) fn keyed_record(
    bytes: &[u8],
    from: usize,
    spans: &Spans,
    added: usize,
) -> Option<usize> {
    let knows_columns = spans.children(NodeId::ROOT).len() > added;
    let mut quotes = memchr::memchr_iter(b'"', &bytes[from..]).map(|at| from + at);
    let start = quotes.find(|at| starts_key(bytes, *at))?;
    let mut tokens = Tokens::new(&bytes[start..]);
    let (mut depth, mut best) = (0_isize, None);
    while let Some((at, token)) = tokens.next() {
        match token {
            Token::Object | Token::Array => depth += 1,
            Token::End => depth -= 1,
            Token::Key(_)
                if best.is_none_or(|(least, _)| depth < least)
                    && (!knows_columns || may_be_record(&bytes[start + tokens.at..], spans)) =>
            {
                best = Some((depth, start + at));
            }
            _ => {}
        }
    }
    best.map(|(_, at)| at)
}

/// Whether the quote at `at` opens a key, as far as its neighbours show.
fn starts_key(bytes: &[u8], at: usize) -> bool {
    matches!(bytes[..at].trim_ascii_end().last(), Some(b',' | b'{'))
        && matches!(Tokens::new(&bytes[at..]).next(), Some((_, Token::Key(_))))
}

fn may_be_record(value: &[u8], spans: &Spans) -> bool {
    let is_column = |name: &str| spans.find(NodeId::ROOT, name).is_some();
    let mut tokens = Tokens::new(value).map(|(_, token)| token);
    match (tokens.next(), tokens.next()) {
        (Some(Token::Object), Some(Token::Key(key))) => is_column(&unquoted(key)),
        (Some(Token::Object), _) => true,
        _ => is_column(VALUE_COLUMN),
    }
}

//! Guesses where a record starts among the values of an object.

use tamis_scan::{NodeId, Spans};

use super::VALUE_COLUMN;
use super::tokens::{Token, Tokens, unquoted};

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

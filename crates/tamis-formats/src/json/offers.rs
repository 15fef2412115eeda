//! Finds what in a document could be its records, for a hint that names a `records=` that works.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use tamis_error::{Phrase, PhrasePart, Remedy, phrase};
use tamis_scan::MAX_DEPTH;

use super::path::Path;
use super::tokens::{Token, Tokens, unquoted};

const MOST_OFFERS: usize = 6;

/// How good a choice a path is. Better ones compare as greater.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    holds_objects: bool,
    bytes: usize,
}

/// The best paths below a value, best first. An empty one is the value itself.
type Offers = Vec<(String, Merit)>;

/// What an object holds.
#[derive(Default)]
struct Object<'a> {
    keys: Vec<&'a [u8]>,
    /// Its keys are data, such as ids.
    is_keyed: bool,
    offers: Offers,
}

/// The values of an object, as far as they have been read.
#[derive(Default)]
struct Values<'a> {
    objects: usize,
    plain: usize,
    /// For each key of those objects, how many have it.
    inner_keys: HashMap<&'a [u8], usize>,
    /// With the key of the value that each is below.
    offers: Vec<(&'a [u8], String, Merit)>,
}

impl Values<'_> {
    /// Whether they are objects that look alike, or plain values under keys that look like ids.
    fn are_keyed(&self, keys: &[&[u8]]) -> bool {
        let is_common = |count: &usize| 2 * count > keys.len();
        let has_digit = |key: &&[u8]| key.iter().any(u8::is_ascii_digit);
        keys.len() > 1
            && (self.objects == keys.len() && self.inner_keys.values().any(is_common)
                || self.objects.max(self.plain) == keys.len() && keys.iter().all(has_digit))
    }
}

/// Reads the rest of an object.
fn object<'a>(tokens: &mut Tokens<'a>, depth: usize) -> Object<'a> {
    let (start, mut keys, mut values) = (tokens.at, Vec::new(), Values::default());
    while let Some((_, token)) = tokens.next() {
        let mut below = Offers::new();
        match token {
            Token::End => break,
            Token::Comma => {}
            Token::Key(key) => keys.push(key),
            Token::Plain(_) => values.plain += 1,
            Token::Array => below.push((String::new(), array(tokens))),
            Token::Object if depth == MAX_DEPTH => tokens.skip_to_end(),
            Token::Object => {
                let inner = object(tokens, depth + 1);
                values.objects += 1;
                for key in inner.keys {
                    *values.inner_keys.entry(key).or_default() += 1;
                }
                below = inner.offers;
            }
        }
        if let Some(key) = keys.last() {
            values.offers.extend(below.into_iter().map(|(path, merit)| (*key, path, merit)));
        }
    }

    let is_keyed = values.are_keyed(&keys);
    let mut merits = BTreeMap::<String, Merit>::new();
    if is_keyed {
        let merit = Merit { holds_objects: values.objects > 0, bytes: tokens.at - start };
        merits.insert("*".to_owned(), merit);
    }
    for (key, below, merit) in values.offers {
        let step = match unquoted(key) {
            _ if is_keyed => "*".into(),
            key if Path::can_name(&key) => key,
            _ => continue,
        };
        let path = if below.is_empty() { step.into_owned() } else { format!("{step}.{below}") };
        let total = merits.entry(path).or_default();
        total.holds_objects |= merit.holds_objects;
        total.bytes += merit.bytes;
    }
    let mut offers: Offers = merits.into_iter().collect();
    offers.sort_by_key(|(_, merit)| Reverse(*merit));
    offers.truncate(MOST_OFFERS);
    Object { keys, is_keyed, offers }
}

/// Reads the rest of an array.
fn array(tokens: &mut Tokens) -> Merit {
    let (start, mut holds_objects) = (tokens.at, false);
    while let Some((_, token)) = tokens.next() {
        holds_objects |= token == Token::Object;
        match token {
            Token::End => break,
            Token::Object | Token::Array => tokens.skip_to_end(),
            _ => {}
        }
    }
    Merit { holds_objects, bytes: tokens.at - start }
}

/// The first object that a document is or that its array starts with, and whether it is the former.
fn first_object(text: &[u8]) -> (Object<'_>, bool) {
    let mut tokens = Tokens::new(text);
    match tokens.find(|(_, token)| *token != Token::Array) {
        Some((at, Token::Object)) => (object(&mut tokens, 0), !text[..at].contains(&b'[')),
        _ => (Object::default(), false),
    }
}

/// Whether the keys of the object that starts `text` are data, such as ids.
pub(super) fn is_keyed(text: &[u8]) -> bool {
    first_object(text).0.is_keyed
}

/// The choices of `records=` for a document that starts with `text`, the likeliest first.
pub(super) fn hint(text: &[u8]) -> Phrase {
    let (Object { mut offers, .. }, is_document) = first_object(text);
    if offers.first().is_some_and(|(_, best)| best.holds_objects) {
        offers.retain(|(_, merit)| merit.holds_objects);
    }
    let records = |path: &str| Remedy::setting("records", path);
    let choice = |(path, _): &(String, Merit)| PhrasePart::Clause(phrase![records(path), ", "]);
    let choices: Phrase = offers.iter().map(choice).collect();
    let or = if offers.is_empty() { "" } else { "or " };
    let whole = if is_document { " for one row" } else { " for the document's own items" };
    phrase!["pass ", choices, or, records("."), whole]
}

/// The choice for records at `path` that have too many keys, and are an array's items or not.
pub(super) fn values_of_records(path: &Path, are_items: bool) -> Phrase {
    let dot = if path.steps.is_empty() { "" } else { "." };
    let records = |end| Remedy::setting("records", format!("{}{dot}{end}", path.written).as_str());
    let advice = "if the keys are data, such as ids, make a row of each value with ";
    if are_items {
        phrase![advice, records("*.*"), ", where ", records("*"), " would be the array's items"]
    } else {
        phrase![advice, records("*")]
    }
}

//! Keeps passwords, keys and signatures out of whatever shows a location.
//!
//! A location may be malformed, as with a password that holds a `/`, or stand where a path was
//! expected. So nothing here parses it strictly, and in doubt it hides too much.

use std::borrow::Cow;
use std::ops::Range;

use percent_encoding::percent_decode_str;

const STARS: &str = "***";
/// A setting is secret if its name holds one of these.
const SECRET_WORDS: [&str; 12] = [
    "password",
    "passwd",
    "pwd",
    "secret",
    "token",
    "signature",
    "credential",
    "accountkey",
    "account_key",
    "access_key",
    "master_key",
    "sas_key",
];
/// The secret members of Google's files of credentials.
const SECRET_MEMBERS: [&str; 3] = ["private_key", "client_secret", "refresh_token"];

/// A stretch of text that must not be shown.
struct Hidden {
    range: Range<usize>,
    shown_as: &'static str,
    /// The part of it that a client might repeat on its own.
    secret: Range<usize>,
}

/// What becomes of a web address's query.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Query {
    Hidden,
    Shown,
}

/// One path, URL or connection string, without its secrets.
pub fn redact(location: &str) -> Cow<'_, str> {
    without(location, hidden_in_location(location))
}

/// A message, a query or a command line, without the secrets of any location in it.
pub fn redact_within(text: &str) -> Cow<'_, str> {
    without(text, hidden_in_text(text, Query::Hidden))
}

/// A message that quotes a value of the data, which may be a link. Only its login and its secret
/// settings are hidden, since the rest of its query is what tells one such value from another.
pub fn redact_around_data(message: &str) -> Cow<'_, str> {
    without(message, hidden_in_text(message, Query::Shown))
}

fn hidden_in_text(text: &str, query: Query) -> Vec<Hidden> {
    let mut hidden = secret_settings(text);
    let mut start = 0;
    for word in text.split_inclusive(|c: char| c.is_whitespace() || c == '"') {
        // A quote within a word may belong to a password.
        let address = word.trim_end_matches(|c: char| c.is_whitespace() || "\"',;)".contains(c));
        if address.contains(":/") {
            let moved = |range: Range<usize>| start + range.start..start + range.end;
            hidden.extend(hidden_in_address(address, query).into_iter().map(|found| Hidden {
                range: moved(found.range),
                secret: moved(found.secret),
                shown_as: found.shown_as,
            }));
        }
        start += word.len();
    }
    hidden
}

/// What a client said about `location`, which may quote its secrets alone and decoded.
pub fn redact_about(location: &str, message: &str) -> String {
    let written = hidden_in_location(location).into_iter().map(|found| &location[found.secret]);
    let mut secrets: Vec<Cow<str>> = written
        .flat_map(|secret| [secret.into(), percent_decode_str(secret).decode_utf8_lossy()])
        .filter(|secret| !secret.is_empty())
        .collect();
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let message = redact_within(message);
    let mut hidden = Vec::new();
    for secret in &secrets {
        for (start, found) in message.match_indices(&**secret) {
            let range = start..start + found.len();
            // A short password must not blot out the words that merely contain it.
            let is_alone = !message[..start].ends_with(char::is_alphanumeric)
                && !message[range.end..].starts_with(char::is_alphanumeric);
            if is_alone {
                hidden.push(Hidden { secret: range.clone(), range, shown_as: STARS });
            }
        }
    }
    without(&message, hidden).into_owned()
}

fn hidden_in_location(location: &str) -> Vec<Hidden> {
    let mut hidden = hidden_in_address(location, Query::Hidden);
    hidden.extend(secret_settings(location));
    hidden
}

fn without(text: &str, mut hidden: Vec<Hidden>) -> Cow<'_, str> {
    if hidden.is_empty() {
        return text.into();
    }
    hidden.sort_by_key(|found| found.range.start);
    let (mut shown, mut done) = (String::new(), 0);
    for found in hidden {
        if found.range.start >= done {
            shown += &text[done..found.range.start];
            shown += found.shown_as;
        }
        done = done.max(found.range.end);
    }
    (shown + &text[done..]).into()
}

/// The login of `scheme://user:password@host/path?query`, and a web address's query, which may be
/// a signature. The scheme may be absent, or have one slash, as `pathlib` leaves it.
fn hidden_in_address(address: &str, query: Query) -> Vec<Hidden> {
    let (scheme, start) = scheme_of(address);
    let is_web = ["http", "https"].iter().any(|web| scheme.eq_ignore_ascii_case(web));
    // There the user is a key or a token too.
    let lower = scheme.to_ascii_lowercase();
    let hides_user = is_web || lower.starts_with("s3") || lower == "gs" || lower == "gcs";
    let rest = &address[start..];
    let authority = &rest[..rest.find(['/', '?', '#', '\\']).unwrap_or(rest.len())];
    let is_ipv6 = authority.starts_with('[');
    let colon = if is_ipv6 { None } else { authority.find(':') };
    let has_port = colon.is_some_and(|colon| {
        let port = authority[colon + 1..].split([',', ';']).next().unwrap_or_default();
        port.bytes().all(|byte| byte.is_ascii_digit())
    });
    // `host:8080/a@b` is a path on the web. Elsewhere it is more likely a password with a slash.
    let login_end = match colon {
        // A drive.
        Some(1) if scheme.is_empty() && authority.len() == 2 => None,
        // After a login, an `@` in the query is the query's own.
        Some(_) if is_web && authority.contains('@') => {
            rest.split('?').next().and_then(|address| address.rfind('@'))
        }
        Some(_) if !(is_web && has_port) || authority.ends_with(':') => rest.rfind('@'),
        _ => authority.rfind('@'),
    };
    let mut hidden = Vec::new();
    let mut hide = |range: Range<usize>, secret: Range<usize>| {
        let moved = |range: Range<usize>| start + range.start..start + range.end;
        hidden.push(Hidden { range: moved(range), secret: moved(secret), shown_as: "" });
    };
    match (colon, login_end) {
        (Some(colon), Some(end)) if colon < end && hides_user => hide(0..end + 1, colon + 1..end),
        (Some(colon), Some(end)) if colon < end => hide(colon..end, colon + 1..end),
        (_, Some(end)) if hides_user => hide(0..end + 1, 0..end),
        // With the host forgotten, the password stands where the port would.
        (Some(colon), None) if !has_port && !scheme.is_empty() => {
            hide(colon..authority.len(), colon + 1..authority.len());
        }
        _ => {}
    }
    let host = login_end.map_or(0, |end| end + 1);
    if is_web
        && query == Query::Hidden
        && let Some(mark) = rest[host..].find(['?', '#'])
    {
        hide(host + mark..rest.len(), host + mark + 1..rest.len());
    }
    hidden
}

/// The scheme, and where the text after its slashes starts. A drive's letter is no scheme.
fn scheme_of(address: &str) -> (&str, usize) {
    let Some(colon) = address.find(":/") else { return ("", 0) };
    let is_of_scheme = |c: char| c.is_ascii_alphanumeric() || "+.-".contains(c);
    let before = &address[..colon];
    let scheme = &before[before.trim_end_matches(is_of_scheme).len()..];
    let rest = &address[colon + 1..];
    match scheme.len() {
        0 | 1 => ("", 0),
        // A third slash starts a path.
        _ => (scheme, colon + if rest.starts_with("//") { 3 } else { 2 }),
    }
}

/// The values of `password=…` and the like: in a query, in libpq's words or between semicolons.
fn secret_settings(text: &str) -> Vec<Hidden> {
    let setting = |(equals, _): (usize, &str)| {
        let named = text[..equals].trim_end();
        let before = named.trim_end_matches(|c: char| c.is_alphanumeric() || "_.-".contains(c));
        let name = named[before.len()..].to_ascii_lowercase();
        let is_secret = name == "sig" || SECRET_WORDS.iter().any(|word| name.contains(word));
        // `/token=1/` is a folder.
        if !is_secret || before.ends_with(['/', '\\']) {
            return None;
        }
        let value = text[equals + 1..].trim_start();
        let len = match (before.chars().next_back(), value.chars().next()?) {
            (Some('?' | '&'), _) => value.find(['&', '"', '\n']),
            (_, '\'') => closing_quote(value),
            (_, '{') => value.rfind('}').map(|end| end + 1),
            (Some(';'), _) => value.find([';', '\n']),
            _ => value.find(char::is_whitespace),
        };
        let start = text.len() - value.len();
        let range = start..start + len.unwrap_or(value.len());
        Some(Hidden { secret: range.clone(), range, shown_as: STARS })
    };
    text.match_indices('=').filter_map(setting).chain(secret_members(text)).collect()
}

/// The values of `"private_key": "…"` and the like: in JSON, quoted again, or as Python shows them.
fn secret_members(text: &str) -> Vec<Hidden> {
    const QUOTES: [char; 2] = ['"', '\''];
    let member = |(at, name): (usize, &str)| {
        let rest = text[at + name.len()..].trim_start_matches('\\').strip_prefix(QUOTES)?;
        let rest = rest.trim_start().strip_prefix(':')?.trim_start();
        let value = rest.trim_start_matches('\\').strip_prefix(QUOTES)?;
        let start = text.len() - value.len();
        let range = start..start + value.find(QUOTES).unwrap_or(value.len());
        Some(Hidden { secret: range.clone(), range, shown_as: STARS })
    };
    SECRET_MEMBERS.iter().flat_map(|name| text.match_indices(*name)).filter_map(member).collect()
}

/// The length of the quoted text that `value` starts with.
fn closing_quote(value: &str) -> Option<usize> {
    let quotes = value.match_indices('\'').skip(1);
    quotes.map(|(at, _)| at).find(|at| !value[..*at].ends_with('\\')).map(|at| at + 1)
}

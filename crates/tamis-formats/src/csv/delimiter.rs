//! What stands between two fields.

use std::fmt;
use std::ops::Range;

use regex::bytes::Regex;
use tamis_error::{Remedy, phrase};
use tamis_run::{Error, Result};

use super::record::NONE;

/// What separates the fields of a row. A byte or any text converts to one.
#[derive(Debug, Clone)]
pub struct Delimiter(Kind);

#[derive(Debug, Clone)]
enum Kind {
    Byte(u8),
    Text(Box<str>),
    Whitespace,
    Pattern(Regex),
}

impl PartialEq for Delimiter {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Kind::Byte(one), Kind::Byte(other)) => one == other,
            (Kind::Text(one), Kind::Text(other)) => one == other,
            (Kind::Whitespace, Kind::Whitespace) => true,
            (Kind::Pattern(one), Kind::Pattern(other)) => one.as_str() == other.as_str(),
            _ => false,
        }
    }
}

impl From<u8> for Delimiter {
    fn from(byte: u8) -> Self {
        // The masks would find a zero in the padding after a block.
        Self(if byte == 0 { Kind::Text("\0".into()) } else { Kind::Byte(byte) })
    }
}

impl From<&str> for Delimiter {
    fn from(text: &str) -> Self {
        match text.as_bytes() {
            [byte] => (*byte).into(),
            _ => Self(Kind::Text(text.into())),
        }
    }
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

impl Delimiter {
    /// Any run of spaces and tabs. Those at the ends of a line separate nothing.
    pub const WHITESPACE: Self = Self(Kind::Whitespace);

    /// A regular expression, which is matched within one line less the spaces at its ends.
    pub fn pattern(pattern: &str) -> Result<Self> {
        let refused =
            |problem: String| Error::plan(phrase![Remedy::setting("delimiter", pattern), problem]);
        let regex = Regex::new(pattern)
            .map_err(|error| refused(format!(" is not a supported pattern: {error}")))?;
        if regex.is_match(b"") {
            return Err(refused(" matches empty text".to_owned()));
        }
        Ok(Self(Kind::Pattern(regex)))
    }

    /// None unless it is a single byte, as the masks need it to be.
    #[inline(always)]
    pub(super) fn byte(&self) -> Option<u8> {
        if let Kind::Byte(byte) = self.0 { Some(byte) } else { None }
    }

    pub(super) fn is_whitespace(&self) -> bool {
        matches!(self.0, Kind::Whitespace)
    }

    /// Whether it is text, and free of line ends and of the `marks` that mean something else.
    pub(super) fn goes_with(&self, marks: &[u8]) -> bool {
        let is_free = |byte: &u8| !marks.contains(byte) && !b"\r\n".contains(byte);
        match &self.0 {
            Kind::Byte(byte) => byte.is_ascii() && is_free(byte),
            Kind::Text(text) => !text.is_empty() && text.as_bytes().iter().all(is_free),
            Kind::Whitespace => b" \t".iter().all(is_free),
            Kind::Pattern(_) => true,
        }
    }

    /// Whether `byte` may be the first or the last of one.
    pub(super) fn may_have(&self, byte: u8) -> bool {
        match &self.0 {
            Kind::Byte(own) => *own == byte,
            Kind::Text(text) => text.as_bytes().contains(&byte),
            Kind::Whitespace => is_blank(&byte),
            Kind::Pattern(_) => !byte.is_ascii_alphanumeric(),
        }
    }

    /// How many of these bytes, from either end of a line inwards, belong to no field.
    pub(super) fn margin<'a>(&self, bytes: impl Iterator<Item = &'a u8>) -> usize {
        match self.0 {
            Kind::Byte(_) | Kind::Text(_) => 0,
            Kind::Whitespace => bytes.take_while(|byte| is_blank(byte)).count(),
            Kind::Pattern(_) => bytes.take_while(|byte| **byte == b' ').count(),
        }
    }

    /// The first one in `text[within]`.
    #[inline]
    pub(super) fn find(&self, text: &[u8], within: Range<usize>) -> Option<Range<usize>> {
        let rest = &text[within.clone()];
        let (at, len) = match &self.0 {
            Kind::Byte(byte) => (memchr::memchr(*byte, rest)?, 1),
            Kind::Text(own) => {
                let own = own.as_bytes();
                let is_own = |at: &usize| {
                    rest.len() - at >= own.len()
                        && own.iter().zip(&rest[*at..]).all(|(a, b)| a == b)
                };
                (memchr::memchr_iter(own[0], rest).find(is_own)?, own.len())
            }
            Kind::Whitespace => {
                let at = rest.iter().position(is_blank)?;
                (at, self.margin(rest[at..].iter()))
            }
            Kind::Pattern(regex) => {
                // A field has to be whole characters.
                let is_between = |at: usize| rest.get(at).is_none_or(|byte| byte & 0xc0 != 0x80);
                let found = regex.find_iter(rest).find(|found| {
                    !found.is_empty() && is_between(found.start()) && is_between(found.end())
                })?;
                (found.start(), found.len())
            }
        };
        Some(within.start + at..within.start + at + len)
    }
}

/// As `explain` puts it.
impl fmt::Display for Delimiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Byte(NONE) => f.write_str("one column"),
            Kind::Byte(byte) => write!(f, "delimiter {:?}", char::from(*byte)),
            Kind::Text(text) => write!(f, "delimiter {text:?}"),
            Kind::Whitespace => f.write_str("delimiter whitespace"),
            Kind::Pattern(regex) => write!(f, "delimiter matching {}", regex.as_str()),
        }
    }
}

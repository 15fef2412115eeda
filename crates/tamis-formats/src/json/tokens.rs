//! Cuts JSON into tokens without judging it, for a look at a document's outline. The grammar
//! checks the same text when its rows are read.

use std::borrow::Cow;

use tamis_scan::vector::PADDING;

use super::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Token<'a> {
    Object,
    Array,
    /// Of either.
    End,
    Comma,
    /// With its quotes. The colon after it is passed over.
    Key(&'a [u8]),
    /// A string with its quotes, a number or a word.
    Plain(&'a [u8]),
}

/// Each token with where it starts. A string that the text ends in is none.
pub(super) struct Tokens<'a> {
    text: &'a [u8],
    /// Where the latest token ends.
    pub at: usize,
}

impl<'a> Tokens<'a> {
    pub(super) fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    /// Passes over the rest of an object or an array.
    pub(super) fn skip_to_end(&mut self) {
        let mut depth = 1_usize;
        while depth > 0 {
            match self.next() {
                Some((_, Token::Object | Token::Array)) => depth += 1,
                Some((_, Token::End)) => depth -= 1,
                Some(_) => {}
                None => return,
            }
        }
    }

    fn after_space(&self, at: usize) -> usize {
        self.text.len() - self.text[at..].trim_ascii_start().len()
    }

    fn string_or_key(&mut self, start: usize) -> Option<Token<'a>> {
        let mut end = start + 1;
        loop {
            end += memchr::memchr2(b'"', b'\\', self.text.get(end..)?)? + 1;
            if self.text[end - 1] == b'"' {
                break;
            }
            end += 1;
        }
        let (quoted, next) = (&self.text[start..end], self.after_space(end));
        let is_key = self.text.get(next) == Some(&b':');
        self.at = if is_key { next + 1 } else { end };
        Some(if is_key { Token::Key(quoted) } else { Token::Plain(quoted) })
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = (usize, Token<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let start = self.after_space(self.at);
        let first = *self.text.get(start)?;
        self.at = start + 1;
        let token = match first {
            b'{' => Token::Object,
            b'[' => Token::Array,
            b'}' | b']' => Token::End,
            b',' => Token::Comma,
            b'"' => {
                self.at = self.text.len();
                self.string_or_key(start)?
            }
            _ => {
                let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
                self.at += self.text[self.at..].iter().take_while(is_part).count();
                Token::Plain(&self.text[start..self.at])
            }
        };
        Some((start, token))
    }
}

/// The text that a [`Token::Key`] stands for.
pub(super) fn unquoted(quoted: &[u8]) -> Cow<'_, str> {
    let inside = &quoted[1..quoted.len() - 1];
    if !inside.contains(&b'\\') {
        return String::from_utf8_lossy(inside);
    }
    let mut decoded = Vec::new();
    text::decode(&[inside, &[0; PADDING]].concat(), inside.len(), &mut decoded);
    String::from_utf8_lossy(&decoded).into_owned().into()
}

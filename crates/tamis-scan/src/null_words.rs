//! pandas' words for null, which a frame's reader finds in text too, or nowhere.

use serde::{Deserialize, Serialize};
use tamis_expr::convert::is_null_word;
use tamis_expr::text::{Span, Texts};

use crate::Kind;

/// Where words such as `NA` and `NULL` are null.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum NullWords {
    /// In a column whose other values have an inferred type.
    #[default]
    AmongValues,
    /// In text as well, as in pandas, but for `NA` among two-letter codes.
    Everywhere,
    /// They are text, and so is an empty field or cell.
    Nowhere,
}

/// What a path's values say about its words for null.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct WordFacts {
    /// Some value is two capitals, and no word for null.
    has_codes: bool,
    /// Some value is neither.
    has_others: bool,
    /// Some value that inference would pass over as null has to stay text.
    pub has_kept_words: bool,
}

impl WordFacts {
    pub(crate) fn merge(self, other: Self) -> Self {
        Self {
            has_codes: self.has_codes || other.has_codes,
            has_others: self.has_others || other.has_others,
            has_kept_words: self.has_kept_words || other.has_kept_words,
        }
    }

    /// Whether more values could change nothing.
    pub(crate) fn is_settled(self, rule: NullWords) -> bool {
        match rule {
            NullWords::AmongValues => true,
            NullWords::Everywhere => self.has_others,
            NullWords::Nowhere => self.has_kept_words,
        }
    }

    pub(crate) fn observe(&mut self, texts: Texts, rule: NullWords) {
        let mut present = texts.spans.iter().copied().filter(|span| !span.is_null());
        if rule == NullWords::Nowhere {
            self.has_kept_words = present.any(|span| {
                // No word ends in a digit, which rules out a number at once.
                !texts.bytes_of(span).last().is_some_and(u8::is_ascii_digit) && {
                    let text = texts.str_of(span).trim();
                    text.is_empty() || is_null_word(text)
                }
            });
            return;
        }
        for text in present.map(|span| texts.bytes_of(span)).filter(|text| !is_pandas_null(text)) {
            if !matches!(text, [b'A'..=b'Z', b'A'..=b'Z']) {
                self.has_others = true;
                return;
            }
            self.has_codes = true;
        }
    }

    pub(crate) fn are_codes(self) -> bool {
        self.has_codes && !self.has_others
    }
}

#[inline(always)]
fn is_pandas_null(text: &[u8]) -> bool {
    match text.len() {
        0 => true,
        2 => text == b"NA",
        3 => matches!(text, b"N/A" | b"n/a" | b"#NA" | b"NaN" | b"nan"),
        4 => matches!(text, b"NULL" | b"null" | b"None" | b"#N/A" | b"<NA>" | b"-NaN" | b"-nan"),
        _ => matches!(text, b"1.#IND" | b"-1.#IND" | b"1.#QNAN" | b"-1.#QNAN" | b"#N/A N/A"),
    }
}

/// Makes null of each of pandas' words, unless it is `NA` and `kinds` has [`Kind::KEEPS_NA`].
pub(crate) fn blank_out(bytes: &[u8], spans: &mut [Span], kinds: Kind) {
    // One bit for each byte that a word starts with, by its low six bits.
    let starts = b"Nn#<-1".iter().fold(0u64, |bits, first| bits | 1 << (first % 64));
    let keeps_na = kinds.has(Kind::KEEPS_NA);
    for span in spans {
        // Matching on the length first would be a branch that no CPU can predict.
        let first = bytes.get(span.start()).copied().unwrap_or(0);
        let may_be_word = ((starts >> (first % 64)) & 1 != 0) & (span.len() <= 8);
        if may_be_word | span.is_empty() {
            let text = &bytes[span.start()..][..span.len()];
            if is_pandas_null(text) && !(keeps_na && text == b"NA") {
                *span = Span::NULL;
            }
        }
    }
}

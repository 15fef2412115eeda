//! Gives a path's text the type that its facts and the source's options call for.

use crate::{Kind, NullWords, Reading, Shape};
use tamis_expr::convert::CastOptions;

/// A source's options for the types of its text.
#[derive(Debug, Clone)]
pub struct Typing {
    pub infer_types: bool,
    /// Infers no dates, and floats for integers with gaps.
    pub like_pandas: bool,
    pub null_words: NullWords,
    /// The names whose types are not inferred.
    pub text_columns: Vec<String>,
    /// The source's defaults for casts.
    pub cast_options: CastOptions,
}

impl Typing {
    /// Reads the text of a path's occurrences that are of `kinds`, as the type that is inferred
    /// for it, if any. The options know the path as `name`.
    pub fn text(&self, path: &Shape, name: &str, kinds: Kind) -> Reading {
        let is_inferred =
            self.infer_types && !self.stays_text(path, name) && !path.facts.kinds.has(Kind::MIXED);
        let conversion =
            if is_inferred { path.facts.inference.conversion(self.like_pandas) } else { None };
        Reading::Text(kinds | self.null_words_in(path), conversion.map(Box::new))
    }

    /// Whether the options keep a path as text, whatever its values look like.
    pub fn stays_text(&self, path: &Shape, name: &str) -> bool {
        self.text_columns.iter().any(|kept| kept == name) || path.facts.words.has_kept_words
    }

    /// The flags that tell a [`Reading::Text`] how to read the words for null in a path's text.
    pub fn null_words_in(&self, path: &Shape) -> Kind {
        // Without inference, nothing has looked whether the values are codes.
        let may_be_codes = path.facts.words.are_codes() || !self.infer_types;
        match self.null_words {
            NullWords::Everywhere if may_be_codes => Kind::NULL_WORDS | Kind::KEEPS_NA,
            NullWords::Everywhere => Kind::NULL_WORDS,
            NullWords::AmongValues | NullWords::Nowhere => Kind::NULL,
        }
    }
}

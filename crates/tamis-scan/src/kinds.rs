//! What a format says of a value.

use std::ops::{BitOr, BitOrAssign};

use serde::{Deserialize, Serialize};

/// What an occurrence is, as a set of flags.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Kind(pub u32);

impl Kind {
    pub const NULL: Kind = Kind(0);
    pub const TEXT: Kind = Kind(1);
    pub const INT: Kind = Kind(1 << 1);
    pub const FLOAT: Kind = Kind(1 << 2);
    pub const BOOL: Kind = Kind(1 << 3);
    pub const OBJECT: Kind = Kind(1 << 4);
    /// Its items are the occurrences of its child [`crate::Spans::ITEMS`].
    pub const ARRAY: Kind = Kind(1 << 5);
    /// An element with text beside its children.
    pub const MIXED: Kind = Kind(1 << 6);
    /// An integer that a float would round; one that needs over 64 bits; a number that only text holds.
    pub const PAST_FLOAT: Kind = Kind(1 << 7);
    pub const PAST_INT: Kind = Kind(1 << 8);
    pub const PAST_DECIMAL: Kind = Kind(1 << 9);
    /// Found by the scan, not by parsers: some text is more than white space.
    pub(crate) const NOT_BLANK: Kind = Kind(1 << 10);
    /// What a [`crate::Content::Cell`] may be, beside a number or a boolean. Moments are in ISO spelling.
    pub const WORDS: Kind = Kind(1 << 11);
    pub const DATE: Kind = Kind(1 << 12);
    pub const DATETIME: Kind = Kind(1 << 13);
    pub const TIME: Kind = Kind(1 << 14);
    pub const DURATION: Kind = Kind(1 << 15);
    /// The bytes need [`crate::Dialect::decode`].
    pub const ESCAPED: Kind = Kind(1 << 16);
    /// The span points into [`crate::Spans::side`] instead of the block.
    pub const SIDE: Kind = Kind(1 << 18);
    /// Found by the scan: some element has children and no text beside them.
    pub(crate) const UNMIXED: Kind = Kind(1 << 19);
    /// A number of at most four decimals that a float would round.
    pub const LONG_AMOUNT: Kind = Kind(1 << 20);
    /// A float with more decimals than that, an exponent, or too many digits for a decimal.
    pub const PAST_AMOUNT: Kind = Kind(1 << 21);
    /// These two are on no occurrence, but say how a column's text is read: pandas' words for
    /// null are null in it; except for `NA`.
    pub(crate) const NULL_WORDS: Kind = Kind(1 << 30);
    pub(crate) const KEEPS_NA: Kind = Kind(1 << 31);

    const ENCODINGS: Kind = Kind(0b1111 << 26);

    /// One of four flags that a format may use to tell its [`crate::Dialect::decode`] how a value
    /// is written. They are no facts about the path.
    pub const fn encoding(number: u32) -> Kind {
        assert!(number < 4);
        Kind(1 << (26 + number))
    }

    #[inline(always)]
    pub fn has(self, any_of: Kind) -> bool {
        self.0 & any_of.0 != 0
    }

    pub(crate) fn without(self, other: Kind) -> Kind {
        Kind(self.0 & !other.0)
    }

    pub(crate) fn without_encoding(self) -> Kind {
        self.without(Self::ESCAPED | Self::SIDE | Self::ENCODINGS)
    }
}

impl BitOr for Kind {
    type Output = Kind;

    #[inline(always)]
    fn bitor(self, other: Kind) -> Kind {
        Kind(self.0 | other.0)
    }
}

impl BitOrAssign for Kind {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Kind) {
        self.0 |= other.0;
    }
}

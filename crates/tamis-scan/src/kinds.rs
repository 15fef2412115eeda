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
    /// An object with text beside its members.
    pub const MIXED: Kind = Kind(1 << 6);
    /// The bytes need [`crate::Dialect::decode`].
    pub const ESCAPED: Kind = Kind(1 << 16);
    /// The span points into [`crate::Spans::side`] instead of the block.
    pub const SIDE: Kind = Kind(1 << 18);
    /// Found by the scan, not by parsers: some text is more than white space.
    pub const NOT_BLANK: Kind = Kind(1 << 19);
    /// Found by the scan: some object has no text beside its members.
    pub const UNMIXED: Kind = Kind(1 << 20);
    /// In a record that is [cut](crate::Spans::cut_at): it goes on in the next block; it has begun
    /// in an earlier one.
    pub const OPEN: Kind = Kind(1 << 21);
    pub const CONTINUED: Kind = Kind(1 << 22);
    /// It is not written, but [filled in](crate::Spans::fill), as a default is.
    pub(crate) const IMPLIED: Kind = Kind(1 << 23);
    /// These two are on no occurrence, but say how a column's text is read: pandas' words for
    /// null are null in it; except for `NA`.
    pub(crate) const NULL_WORDS: Kind = Kind(1 << 30);
    pub(crate) const KEEPS_NA: Kind = Kind(1 << 31);

    const ENCODINGS: Kind = Kind(0b1111 << 26);

    /// One of eight flags that a format may use to say more about a value's type. The scan gathers
    /// them in the path's [`crate::Facts`], for [`crate::TextFormat::columns`].
    pub const fn detail(number: u32) -> Kind {
        assert!(number < 8);
        Kind(1 << (8 + number))
    }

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
        let places = Self::SIDE | Self::IMPLIED | Self::OPEN | Self::CONTINUED;
        self.without(Self::ESCAPED | Self::ENCODINGS | places)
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

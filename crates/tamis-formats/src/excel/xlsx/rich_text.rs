//! A string as a workbook writes it: one `<t>`, or one in each of several runs with their own fonts.

use tamis_scan::{Entry, Kind, NodeId, Spans, Style};

use crate::xml::text::Entities;
use crate::xml::vocabulary::Asked;

/// The paths of the `<t>` elements of an owner, and of their `xml:space`.
#[derive(Clone, Copy)]
pub(super) struct TextNodes {
    pub text: NodeId,
    pub space: NodeId,
}

impl TextNodes {
    pub(super) const NONE: Self = Self { text: NodeId::SKIP, space: NodeId::SKIP };

    pub(super) fn under(owner: NodeId, spans: &mut Spans) -> Asked<Self> {
        let text = spans.child(owner, "t", Style::TEXT)?;
        Ok(Self { text, space: spans.child(text, "@space", Style::TEXT)? })
    }
}

/// A path's occurrences, for owners that are visited in order.
pub(super) struct Owned<'a>(pub &'a [Entry]);

impl<'a> Owned<'a> {
    #[inline(always)]
    pub(super) fn next_of(&mut self, owner: usize) -> Option<&'a Entry> {
        let (first, rest) =
            self.0.split_first().filter(|(first, _)| first.owner as usize == owner)?;
        self.0 = rest;
        Some(first)
    }

    /// Passes all of the owner's.
    #[inline(always)]
    pub(super) fn last_of(&mut self, owner: usize) -> Option<&'a Entry> {
        std::iter::from_fn(|| self.next_of(owner)).last()
    }
}

/// The text of a block's values.
#[derive(Clone, Copy)]
pub(super) struct BlockText<'a> {
    pub bytes: &'a [u8],
    pub entities: &'a Entities,
}

impl<'a> BlockText<'a> {
    /// `room` takes the text if it has to be decoded.
    #[inline(always)]
    pub(super) fn of<'b>(self, entry: &Entry, room: &'b mut Vec<u8>) -> &'b [u8]
    where
        'a: 'b,
    {
        let raw = &self.bytes[entry.range()];
        if !entry.kind.has(Kind::ESCAPED) {
            return raw;
        }
        room.clear();
        self.entities.decode(&self.bytes[entry.range().start..], raw.len(), entry.kind, room);
        room
    }
}

/// Puts together the strings of a block, one owner after another.
pub(super) struct Strings<'a> {
    block: BlockText<'a>,
    texts: Owned<'a>,
    spaces: Owned<'a>,
    passed: usize,
    room: Vec<u8>,
    string: Vec<u8>,
}

impl<'a> Strings<'a> {
    pub(super) fn new(nodes: TextNodes, block: BlockText<'a>, spans: &'a Spans) -> Self {
        let (texts, spaces) = (Owned(spans.entries(nodes.text)), Owned(spans.entries(nodes.space)));
        Self { block, texts, spaces, passed: 0, room: Vec::new(), string: Vec::new() }
    }

    /// None if the owner has no `<t>`.
    #[inline(always)]
    pub(super) fn of(&mut self, owner: usize) -> Option<&[u8]> {
        let first = self.texts.next_of(owner)?;
        Some(self.joined(first, owner))
    }

    fn joined(&mut self, first: &Entry, owner: usize) -> &[u8] {
        self.string.clear();
        let (mut next, mut is_first) = (Some(first), true);
        while let Some(entry) = next {
            let space = self.spaces.last_of(self.passed);
            let may_trim =
                space.is_none_or(|space| self.block.bytes[space.range()] != *b"preserve");
            let mut text = self.block.of(entry, &mut self.room);
            next = self.texts.next_of(owner);
            // Space between runs parts words, and openpyxl does not mark it to be preserved.
            if may_trim && is_first {
                text = text.trim_ascii_start();
            }
            if may_trim && next.is_none() {
                text = text.trim_ascii_end();
            }
            unescape(text, &mut self.string);
            (self.passed, is_first) = (self.passed + 1, false);
        }
        &self.string
    }
}

/// Appends text in which `_x000D_` stands for that unit of UTF-16, since XML has no place for some.
pub(super) fn unescape(mut text: &[u8], out: &mut Vec<u8>) {
    const ESCAPE: usize = "_x0000_".len();
    let unit = |text: &[u8]| match text {
        [b'_', b'x', a, b, c, d, b'_', ..] => {
            let digits = [a, b, c, d].into_iter().map(|digit| char::from(*digit).to_digit(16));
            digits.into_iter().try_fold(0, |unit, digit| Some(16 * unit + digit? as u16))
        }
        _ => None,
    };
    while let Some(at) = memchr::memchr_iter(b'_', text).find(|at| unit(&text[*at..]).is_some()) {
        out.extend_from_slice(&text[..at]);
        let units: Vec<_> = text[at..].chunks(ESCAPE).map_while(unit).collect();
        out.extend_from_slice(String::from_utf16_lossy(&units).as_bytes());
        text = &text[at + ESCAPE * units.len()..];
    }
    out.extend_from_slice(text);
}

//! The commonest references, which one look in a table both checks and decodes.

/// Each stands for one byte, and differs from the others in the three bytes after its `&`.
const KNOWN: [(&[u8], u8); 18] = [
    (b"&lt;", b'<'),
    (b"&gt;", b'>'),
    (b"&amp;", b'&'),
    (b"&quot;", b'"'),
    (b"&apos;", b'\''),
    (b"&#xA;", b'\n'),
    (b"&#xa;", b'\n'),
    (b"&#10;", b'\n'),
    (b"&#xD;", b'\r'),
    (b"&#xd;", b'\r'),
    (b"&#13;", b'\r'),
    (b"&#x9;", b'\t'),
    (b"&#9;", b'\t'),
    (b"&#34;", b'"'),
    (b"&#38;", b'&'),
    (b"&#39;", b'\''),
    (b"&#039;", b'\''),
    (b"&#x27;", b'\''),
];

const SLOTS: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct ShortReference {
    spelling: u64,
    mask: u64,
    pub len: usize,
    pub byte: u8,
}

const fn slot_of(word: u64, factor: u32) -> usize {
    ((word as u32).wrapping_mul(factor) >> (32 - SLOTS.ilog2())) as usize
}

/// The table, and the first factor that gives each reference a slot of its own.
const TABLE: ([ShortReference; SLOTS], u32) = {
    let mut factor: u32 = 1;
    'search: loop {
        factor = factor.wrapping_mul(0x9e37_79b9);
        // An empty slot matches nothing.
        let mut table = [ShortReference { spelling: 1, mask: 0, len: 0, byte: 0 }; SLOTS];
        let mut number = 0;
        while number < KNOWN.len() {
            let ((text, byte), mut word) = (KNOWN[number], [0; 8]);
            word.split_at_mut(text.len()).0.copy_from_slice(text);
            let (spelling, len) = (u64::from_le_bytes(word), text.len());
            let slot = &mut table[slot_of(spelling, factor)];
            if slot.len > 0 {
                continue 'search;
            }
            *slot = ShortReference { spelling, mask: (1 << (8 * len)) - 1, len, byte };
            number += 1;
        }
        break (table, factor);
    }
};

/// The one that starts at `at`, if any does. Eight bytes have to follow.
#[inline(always)]
pub(super) fn at(padded: &[u8], at: usize) -> Option<&'static ShortReference> {
    static SLOT: [ShortReference; SLOTS] = TABLE.0;
    let word = u64::from_le_bytes(*padded.get(at..)?.first_chunk()?);
    Some(&SLOT[slot_of(word, TABLE.1)]).filter(|found| word & found.mask == found.spelling)
}

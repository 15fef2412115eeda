//! What the characters after an escape stand for.

/// How an escape is read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Escapes {
    /// The next character is plain text, as in Python's `csv`.
    #[default]
    Plain,
    /// `\n`, `\t` and the like are control characters, as MySQL and PostgreSQL write them.
    C,
}

impl Escapes {
    /// The byte that the start of `escaped` stands for, with how many bytes say so. It begins with
    /// the escape character, and has at least one byte more.
    pub(super) fn read(self, escaped: &[u8]) -> (u8, usize) {
        let byte = match (self, escaped[1]) {
            (Self::Plain, byte) => byte,
            (_, b'n') => b'\n',
            (_, b'r') => b'\r',
            (_, b't') => b'\t',
            (_, b'a') => 0x07,
            (_, b'b') => 0x08,
            (_, b'v') => 0x0b,
            (_, b'f') => 0x0c,
            (_, b'Z') => 0x1a,
            // MySQL writes this before digits too, so it starts no octal number.
            (_, b'0') => 0,
            (_, b'1'..=b'7') => return numbered(escaped, 1, 8),
            (_, b'x') if escaped.get(2).is_some_and(u8::is_ascii_hexdigit) => {
                return numbered(escaped, 2, 16);
            }
            (_, byte) => byte,
        };
        (byte, 2)
    }
}

/// As [`Escapes::read`], for `\101` and `\x41`, whose digits start at `from`. A byte past ASCII is
/// no character by itself, so its escape stays as written.
fn numbered(escaped: &[u8], from: usize, radix: u32) -> (u8, usize) {
    let digits = escaped.iter().take(4).skip(from);
    let digits = digits.map_while(|byte| char::from(*byte).to_digit(radix));
    match digits.fold((0, from), |(number, len), digit| (number * radix + digit, len + 1)) {
        (number @ 0..0x80, len) => (number as u8, len),
        _ => (escaped[0], 1),
    }
}

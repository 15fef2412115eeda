//! Changes of case that keep one letter for one, as pandas' text in Arrow does.

fn capital(c: char) -> char {
    let further = |by| char::from_u32(u32::from(c) + by).unwrap_or(c);
    let mut capitals = c.to_uppercase();
    match c {
        'ß' => 'ẞ',
        // Greek letters with an iota below them.
        '\u{1f80}'..='\u{1f87}' | '\u{1f90}'..='\u{1f97}' | '\u{1fa0}'..='\u{1fa7}' => further(8),
        '\u{1fb3}' | '\u{1fc3}' | '\u{1ff3}' => further(9),
        _ if capitals.len() == 1 => capitals.next().unwrap_or(c),
        _ => c,
    }
}

fn small(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

pub(super) fn upper(text: &str) -> String {
    text.chars().map(capital).collect()
}

pub(super) fn lower(text: &str) -> String {
    text.chars().map(small).collect()
}

pub(super) fn title(text: &str, out: &mut String) {
    let mut is_in_word = false;
    for c in text.chars() {
        out.push(if is_in_word { small(c) } else { capital(c) });
        is_in_word = c.is_lowercase() || c.is_uppercase() || small(c) != c;
    }
}

pub(super) fn swap(text: &str, out: &mut String) {
    out.extend(text.chars().map(|c| match c {
        _ if c.is_uppercase() => small(c),
        _ if c.is_lowercase() => capital(c),
        _ => c,
    }));
}

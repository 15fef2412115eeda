//! Numbers that a format such as `00000` or `000-00-0000` shows with leading zeros. They are codes,
//! and are read as the text that is shown.

pub(super) mod ods;
pub(super) mod xls;
pub(super) mod xlsb;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::str::Chars;

use calamine::DataRef;
use quick_xml::XmlVersion;
use quick_xml::events::BytesStart;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Token {
    /// `0`, which shows a zero where the number has no digit, or `#`, which shows nothing.
    Digit {
        pads: bool,
    },
    Literal(char),
}

const ANY_NUMBER: RangeInclusive<u64> = 0..=u64::MAX;

/// The numbers that meet a condition such as `<=99999`.
fn numbers_meeting(condition: &str) -> Option<RangeInclusive<u64>> {
    let (sign, limit) = condition.split_at(condition.find(|c: char| c.is_ascii_digit())?);
    let limit: u64 = limit.parse().ok()?;
    match sign {
        "<=" => Some(0..=limit),
        "<" => Some(0..=limit.checked_sub(1)?),
        ">=" => Some(limit..=u64::MAX),
        ">" => Some(limit.checked_add(1)?..=u64::MAX),
        _ => None,
    }
}

/// A part of a number format, of nothing but digits and literal text.
struct Section {
    numbers: RangeInclusive<u64>,
    tokens: Vec<Token>,
}

impl Section {
    fn read(chars: &mut Chars) -> Option<Self> {
        let (mut numbers, mut tokens) = (ANY_NUMBER, Vec::new());
        while let Some(c) = chars.next() {
            match c {
                ';' => break,
                '0' | '#' => tokens.push(Token::Digit { pads: c == '0' }),
                '-' | ' ' | '(' | ')' => tokens.push(Token::Literal(c)),
                '\\' => tokens.push(Token::Literal(chars.next()?)),
                '"' => tokens.extend(chars.by_ref().take_while(|c| *c != '"').map(Token::Literal)),
                '_' => _ = chars.next(),
                '[' => {
                    let inside: String = chars.by_ref().take_while(|c| *c != ']').collect();
                    // A colour or a locale changes no digit.
                    if !inside.starts_with(char::is_alphabetic) && !inside.starts_with("$-") {
                        numbers = numbers_meeting(&inside)?;
                    }
                }
                _ => return None,
            }
        }
        let has_digits = tokens.iter().any(|token| matches!(token, Token::Digit { .. }));
        has_digits.then_some(Self { numbers, tokens })
    }

    fn has_leading_zero(&self) -> bool {
        let digits = self.tokens.iter().filter(|token| matches!(token, Token::Digit { .. }));
        digits.rev().skip(1).any(|digit| *digit == Token::Digit { pads: true })
    }

    fn show(&self, number: u64) -> String {
        let (mut digits, mut reversed) = (number.to_string(), Vec::new());
        let first = self.tokens.iter().position(|token| matches!(token, Token::Digit { .. }));
        for (at, token) in self.tokens.iter().enumerate().rev() {
            match *token {
                Token::Literal(c) => reversed.push(c),
                Token::Digit { .. } if Some(at) == first && !digits.is_empty() => {
                    reversed.extend(digits.chars().rev());
                }
                Token::Digit { pads } => reversed.extend(digits.pop().or(pads.then_some('0'))),
            }
        }
        reversed.into_iter().rev().collect()
    }
}

/// The sections of a number format, of which the first that fits a number shows it.
pub(super) struct CodeFormat(Vec<Section>);

impl CodeFormat {
    pub(super) fn of(format_code: &str) -> Option<Self> {
        let mut chars = format_code.chars();
        let mut sections = Vec::<Section>::new();
        // Those after the first without a condition are for negative numbers, zero and text.
        while sections.last().is_none_or(|last| last.numbers != ANY_NUMBER)
            && let Some(section) = Section::read(&mut chars)
        {
            sections.push(section);
        }
        sections.iter().any(Section::has_leading_zero).then_some(Self(sections))
    }

    fn show(&self, number: u64) -> Option<String> {
        Some(self.0.iter().find(|section| section.numbers.contains(&number))?.show(number))
    }

    /// None for a value that is no code.
    pub(super) fn text(&self, value: &DataRef) -> Option<String> {
        match *value {
            DataRef::Int(number) => self.show(number.try_into().ok()?),
            // The format would round any other number.
            DataRef::Float(number) if number == (number as u64) as f64 && number < 1e15 => {
                self.show(number as u64)
            }
            _ => None,
        }
    }
}

/// The cells of a sheet that have such a format, where calamine reads it and gives no styles.
pub(super) struct Codes {
    /// By the number of a style.
    formats: Vec<Option<CodeFormat>>,
    /// By row and column.
    styles: BTreeMap<(u32, u32), usize>,
}

impl Codes {
    /// Takes the format code of each style, and has no cells yet.
    fn of_styles<'a>(format_codes: impl Iterator<Item = Option<&'a str>>) -> Self {
        let formats = format_codes.map(|code| code.and_then(CodeFormat::of)).collect();
        Self { formats, styles: BTreeMap::new() }
    }

    /// Finding the cells takes a pass of its own, which most workbooks do not need.
    fn has_formats(&self) -> bool {
        self.formats.iter().any(Option::is_some)
    }

    fn add(&mut self, place: (u32, u32), style: usize) {
        if self.formats.get(style).is_some_and(Option::is_some) {
            self.styles.insert(place, style);
        }
    }

    /// The text of a cell, if it is a code.
    pub(super) fn text(&self, place: (u32, u32), value: &DataRef) -> Option<String> {
        self.formats[*self.styles.get(&place)?].as_ref()?.text(value)
    }
}

fn u16_at(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

pub(super) fn attribute(tag: &BytesStart, name: &str) -> Option<String> {
    let attribute = tag.try_get_attribute(name).ok()??;
    Some(attribute.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned())
}

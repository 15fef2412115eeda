//! Numbers that a format such as `00000` or `000-00-0000` shows with leading zeros. They are codes,
//! and are read as the text that is shown.

use std::collections::VecDeque;
use std::io::{Read, Seek};

use calamine::{DataRef, Style, Xlsx};
use tamis_run::Result;

use super::unreadable;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Token {
    /// `0`, which shows a zero where the number has no digit, or `#`, which shows nothing.
    Digit {
        pads: bool,
    },
    Literal(char),
}

/// A number format of nothing but digits and literal text.
struct CodeFormat(Vec<Token>);

impl CodeFormat {
    fn of(style: &Style) -> Option<Self> {
        let (mut tokens, mut chars) =
            (Vec::new(), style.number_format.as_ref()?.format_code.chars());
        while let Some(c) = chars.next() {
            match c {
                // The other sections are for negative numbers, zero and text.
                ';' => break,
                '0' | '#' => tokens.push(Token::Digit { pads: c == '0' }),
                '-' | ' ' | '(' | ')' => tokens.push(Token::Literal(c)),
                '\\' => tokens.push(Token::Literal(chars.next()?)),
                '"' => tokens.extend(chars.by_ref().take_while(|c| *c != '"').map(Token::Literal)),
                '_' => _ = chars.next(),
                _ => return None,
            }
        }
        let digits = tokens.iter().filter(|token| matches!(token, Token::Digit { .. }));
        let has_leading_zero =
            digits.rev().skip(1).any(|digit| *digit == Token::Digit { pads: true });
        has_leading_zero.then_some(Self(tokens))
    }

    fn show(&self, number: u64) -> String {
        let (mut digits, mut reversed) = (number.to_string(), Vec::new());
        let first = self.0.iter().position(|token| matches!(token, Token::Digit { .. }));
        for (at, token) in self.0.iter().enumerate().rev() {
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

/// The cells of a sheet that have such a format.
pub(super) struct Codes {
    /// By the number of a style.
    formats: Vec<Option<CodeFormat>>,
    /// A row, a column and a style, in the sheet's order.
    cells: VecDeque<(u32, u32, usize)>,
}

impl Codes {
    /// calamine gives a cell's style or its formula, not both. So this takes a pass of its own,
    /// if the workbook has such a format at all.
    pub(super) fn find(workbook: &mut Xlsx<impl Read + Seek>, sheet: &str) -> Result<Self> {
        let mut reader = workbook.worksheet_cells_reader(sheet).map_err(unreadable)?;
        let formats: Vec<_> = reader.styles().iter().map(CodeFormat::of).collect();
        let mut cells = VecDeque::new();
        if formats.iter().any(Option::is_some) {
            while let Some(cell) = reader.next_style_id().map_err(unreadable)? {
                if formats[cell.2].is_some() {
                    cells.push_back(cell);
                }
            }
        }
        Ok(Self { formats, cells })
    }

    /// The text of a cell, if it is a code. Every cell must be passed, in order.
    pub(super) fn text(&mut self, place: (u32, u32), value: &DataRef) -> Option<String> {
        let (.., style) = self.cells.pop_front_if(|(row, column, _)| (*row, *column) == place)?;
        match *value {
            // The format would round any other number.
            DataRef::Float(number) if number == (number as u64) as f64 && number < 1e15 => {
                Some(self.formats[style].as_ref()?.show(number as u64))
            }
            _ => None,
        }
    }
}

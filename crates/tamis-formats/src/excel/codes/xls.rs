//! The number formats of an xls sheet's cells, from the records of [MS-XLS].

use std::io::{Read, Seek};

use cfb::CompoundFile;
use encoding_rs::{UTF_16LE, WINDOWS_1252};
use foldhash::HashMap;
use tamis_run::Result;

use super::{Codes, u16_at, u32_at};
use crate::excel::unreadable;

const FORMULA: u16 = 0x0006;
const END: u16 = 0x000A;
const SHEET: u16 = 0x0085;
const SHORT_NUMBERS: u16 = 0x00BD;
const STYLE: u16 = 0x00E0;
const NUMBER: u16 = 0x0203;
const SHORT_NUMBER: u16 = 0x027E;
const FORMAT: u16 = 0x041E;
const BEGIN: u16 = 0x0809;
/// The version of Excel 95, whose text is bytes.
const BIFF5: u16 = 0x0500;

/// `sheet` counts from 0, hidden ones included.
pub(in crate::excel) fn find(workbook: impl Read + Seek, sheet: usize) -> Result<Codes> {
    let mut file = CompoundFile::open(workbook).map_err(unreadable)?;
    let name = if file.is_stream("Workbook") { "Workbook" } else { "Book" };
    let mut stream = Vec::new();
    file.open_stream(name).map_err(unreadable)?.read_to_end(&mut stream).map_err(unreadable)?;

    let is_biff5 = u16_at(&stream, 4) == Some(BIFF5);
    let mut formats = HashMap::default();
    let mut format_of_style = Vec::new();
    let mut sheet_starts = Vec::new();
    for (kind, data) in records(&stream) {
        match kind {
            FORMAT => formats.extend(u16_at(data, 0).zip(format_code(data, is_biff5))),
            STYLE => format_of_style.push(u16_at(data, 2)),
            SHEET => sheet_starts.extend(u32_at(data, 0)),
            _ => {}
        }
    }
    let code_of = |format: &Option<u16>| formats.get(&(*format)?).map(String::as_str);
    let mut codes = Codes::of_styles(format_of_style.iter().map(code_of));
    if codes.has_formats()
        && let Some(sheet) = sheet_starts.get(sheet).and_then(|start| stream.get(*start as usize..))
    {
        for (kind, data) in records(sheet) {
            add_cells(&mut codes, kind, data);
        }
    }
    Ok(codes)
}

/// The kind and data of each record up to the end of a substream, without those of its charts.
fn records(mut stream: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    let mut depth = 0;
    std::iter::from_fn(move || {
        loop {
            let kind = u16_at(stream, 0)?;
            let size = usize::from(u16_at(stream, 2)?);
            let data = &stream.split_off(..4 + size)?[4..];
            match kind {
                BEGIN => depth += 1,
                END if depth <= 1 => return None,
                END => depth -= 1,
                _ if depth <= 1 => return Some((kind, data)),
                _ => {}
            }
        }
    })
}

fn format_code(data: &[u8], is_biff5: bool) -> Option<String> {
    let (encoding, text) = match is_biff5 {
        true => (WINDOWS_1252, data.get(3..)?.get(..usize::from(data[2]))?),
        false => {
            let length = usize::from(u16_at(data, 2)?);
            let is_wide = (data.get(4)? & 1) == 1;
            match is_wide {
                true => (UTF_16LE, data[5..].get(..2 * length)?),
                false => (WINDOWS_1252, data[5..].get(..length)?),
            }
        }
    };
    Some(encoding.decode_without_bom_handling(text).0.into_owned())
}

/// Adds the cells of a record of numbers. Each starts with its row, column and style.
fn add_cells(codes: &mut Codes, kind: u16, data: &[u8]) {
    const STYLE_AND_SHORT_NUMBER: usize = 6;
    let count = match kind {
        NUMBER | SHORT_NUMBER | FORMULA => 1,
        SHORT_NUMBERS => data.len().saturating_sub(4) / STYLE_AND_SHORT_NUMBER,
        _ => return,
    };
    let (Some(row), Some(first)) = (u16_at(data, 0), u16_at(data, 2)) else { return };
    for nth in 0..count {
        if let Some(style) = u16_at(data, 4 + nth * STYLE_AND_SHORT_NUMBER) {
            codes.add((row.into(), u32::from(first) + nth as u32), style.into());
        }
    }
}

//! The number formats of an xlsb sheet's cells, from the records of [MS-XLSB].

use std::io::{Read, Seek};

use encoding_rs::UTF_16LE;
use foldhash::HashMap;
use quick_xml::Reader;
use quick_xml::events::Event;
use tamis_run::Result;
use zip::ZipArchive;

use super::{Codes, attribute, u16_at, u32_at};
use crate::excel::unreadable;

const ROW: usize = 0x0000;
const FIRST_CELL: usize = 0x0001;
const LAST_CELL: usize = 0x000B;
/// A short cell leaves out its column, which is the next one.
const FIRST_SHORT_CELL: usize = 0x000C;
const LAST_SHORT_CELL: usize = 0x0012;
const FORMAT: usize = 0x002C;
const STYLE: usize = 0x002F;
const SHEET: usize = 0x009C;
const BEGIN_CELL_STYLES: usize = 0x0269;
/// The rest of a cell's four bytes are flags.
const STYLE_BITS: u32 = 0x00FF_FFFF;

pub(in crate::excel) fn find(workbook: impl Read + Seek, sheet: &str) -> Result<Codes> {
    let mut archive = ZipArchive::new(workbook).map_err(unreadable)?;
    let mut formats = HashMap::default();
    let mut format_of_style = Vec::new();
    for (kind, data) in records(&part(&mut archive, "xl/styles.bin")?) {
        match kind {
            FORMAT => formats.extend(u16_at(data, 0).zip(text_at(data, 2))),
            // The styles before it are those that these inherit from.
            BEGIN_CELL_STYLES => format_of_style.clear(),
            STYLE => format_of_style.push(u16_at(data, 2)),
            _ => {}
        }
    }
    let code_of = |format: &Option<u16>| formats.get(&(*format)?).map(String::as_str);
    let mut codes = Codes::of_styles(format_of_style.iter().map(code_of));
    if codes.has_formats() {
        let path = path_of(&mut archive, sheet)?;
        add_cells(&mut codes, &part(&mut archive, &path)?);
    }
    Ok(codes)
}

fn add_cells(codes: &mut Codes, sheet: &[u8]) {
    let mut row = 0;
    let mut next_column = 0;
    for (kind, data) in records(sheet) {
        let cell = match kind {
            ROW => {
                row = u32_at(data, 0).unwrap_or(row);
                next_column = 0;
                None
            }
            FIRST_CELL..=LAST_CELL => u32_at(data, 0).zip(u32_at(data, 4)),
            FIRST_SHORT_CELL..=LAST_SHORT_CELL => Some(next_column).zip(u32_at(data, 0)),
            _ => None,
        };
        if let Some((column, style)) = cell {
            codes.add((row, column), (style & STYLE_BITS) as usize);
            next_column = column.saturating_add(1);
        }
    }
}

/// The workbook gives each sheet the id of a relationship, whose target is its path.
fn path_of(archive: &mut ZipArchive<impl Read + Seek>, sheet: &str) -> Result<String> {
    let id_of = |(kind, data): (usize, &[u8])| -> Option<String> {
        if kind != SHEET {
            return None;
        }
        let id = text_at(data, 8)?;
        let name = text_at(data, 12 + 2 * id.encode_utf16().count())?;
        (name == sheet).then_some(id)
    };
    let id = records(&part(archive, "xl/workbook.bin")?).find_map(id_of);
    let relationships = part(archive, "xl/_rels/workbook.bin.rels")?;
    let mut reader = Reader::from_reader(relationships.as_slice());
    loop {
        match reader.read_event().map_err(unreadable)? {
            Event::Start(tag) | Event::Empty(tag) => {
                if attribute(&tag, "Id") == id
                    && let Some(target) = attribute(&tag, "Target")
                {
                    return Ok(format!("xl/{target}"));
                }
            }
            Event::Eof => return Err(unreadable("no part holds the sheet")),
            _ => {}
        }
    }
}

/// Empty if there is none. Letter case does not matter in a part's name.
fn part(archive: &mut ZipArchive<impl Read + Seek>, path: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for at in 0..archive.len() {
        let is_wanted = archive.by_index_raw(at).is_ok_and(|entry| {
            entry.name().is_ok_and(|name| name.replace('\\', "/").eq_ignore_ascii_case(path))
        });
        if is_wanted {
            archive
                .by_index(at)
                .map_err(unreadable)?
                .read_to_end(&mut bytes)
                .map_err(unreadable)?;
            break;
        }
    }
    Ok(bytes)
}

/// The kind and data of each record.
fn records(mut bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    std::iter::from_fn(move || {
        let kind = varint(&mut bytes)?;
        let size = varint(&mut bytes)?;
        Some((kind, bytes.split_off(..size)?))
    })
}

/// Up to four bytes of seven bits each, from the low end.
fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0;
    for shift in [0, 7, 14, 21] {
        let byte = *bytes.split_off_first()?;
        value |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
    }
    Some(value)
}

/// A count, and so many units of UTF-16.
fn text_at(data: &[u8], at: usize) -> Option<String> {
    let size = (u32_at(data, at)? as usize).checked_mul(2)?;
    let text = data[at + 4..].get(..size)?;
    Some(UTF_16LE.decode_without_bom_handling(text).0.into_owned())
}

//! The merged ranges of an ods sheet, which calamine does not give.

use std::io::{BufReader, Read, Seek};

use calamine::Dimensions;
use quick_xml::Reader;
use quick_xml::events::Event;
use tamis_run::Result;
use zip::ZipArchive;

use super::codes::attribute;
use super::codes::ods::count;
use super::unreadable;

/// A row that is repeated repeats its merged ranges, so a few bytes can state any number.
const MOST_MERGES: usize = 1 << 24;

pub(super) fn find(workbook: impl Read + Seek, sheet: &str) -> Result<Vec<Dimensions>> {
    let mut archive = ZipArchive::new(workbook).map_err(unreadable)?;
    let xml = archive.by_name("content.xml").map_err(unreadable)?;
    let mut reader = Reader::from_reader(BufReader::new(xml));
    reader.config_mut().expand_empty_elements = true;
    let (mut buffer, mut merges, mut is_in_sheet) = (Vec::new(), Vec::new(), false);
    let (mut rows, mut columns) = (0..0u32, 0..0u32);
    loop {
        buffer.clear();
        let tag = match reader.read_event_into(&mut buffer).map_err(unreadable)? {
            Event::Start(tag) => tag,
            Event::End(tag) if is_in_sheet && tag.name().0 == "table:table" => return Ok(merges),
            Event::Eof => return Ok(merges),
            _ => continue,
        };
        match tag.name().0 {
            "table:table" if !is_in_sheet => {
                is_in_sheet = attribute(&tag, "table:name").as_deref() == Some(sheet);
            }
            _ if !is_in_sheet => {}
            "table:table-row" => {
                rows = rows.end..rows.end.saturating_add(count(&tag, "table:number-rows-repeated"));
                columns = 0..0;
            }
            "table:table-cell" | "table:covered-table-cell" => {
                let repeats = count(&tag, "table:number-columns-repeated");
                columns = columns.end..columns.end.saturating_add(repeats);
                let down = count(&tag, "table:number-rows-spanned").saturating_sub(1);
                let across = count(&tag, "table:number-columns-spanned").saturating_sub(1);
                if (down, across) == (0, 0) || attribute(&tag, "office:value-type").is_none() {
                    continue;
                }
                if merges.len() + rows.len() > MOST_MERGES {
                    let message = "its merged ranges are past the limit of 16 million";
                    return Err(unreadable(message).past_limit());
                }
                let right = columns.start.saturating_add(across);
                merges.extend(rows.clone().map(|row| {
                    Dimensions::new((row, columns.start), (row.saturating_add(down), right))
                }));
            }
            _ => {}
        }
    }
}

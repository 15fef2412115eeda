//! Gives each page the CRC of its data. The `parquet` crate verifies those, but cannot write them.

use std::sync::Arc;

use bytes::Bytes;
use parquet::arrow::arrow_writer::ArrowColumnChunk;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::writer::{SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

/// In Thrift's compact protocol, a field starts with a byte. Its upper half is the step from the
/// number of the field before, and its lower half is the type.
const ONE_STEP: u8 = 0x10;
const NEXT_FIELD_IS_I32: u8 = ONE_STEP | 5;
/// A field's first byte, and the longest 32-bit integer.
const MOST_BYTES_OF_CRC: usize = 6;

/// The pages of a column chunk, and its metadata, whose offsets count from the first page.
pub(super) struct ColumnChunk {
    pub pages: Bytes,
    pub close: ColumnCloseResult,
}

/// `chunks` are those of all the leaves of `column`.
pub(super) fn with_checksums(
    chunks: Vec<ArrowColumnChunk>,
    column: TypePtr,
    properties: WriterPropertiesPtr,
) -> Result<Vec<ColumnChunk>> {
    let closes: Vec<_> = chunks.iter().map(|chunk| chunk.close().clone()).collect();
    let bytes = bytes_of(chunks, column, properties)?;
    let mut rest = bytes.as_slice();
    let mut checked = Vec::new();
    for close in closes {
        let pages = take(&mut rest, close.metadata.compressed_size() as usize)?;
        checked.push(chunk_with_checksums(pages, close)?);
    }
    Ok(checked)
}

/// A chunk only gives up its pages to a row group, so this writes one of that column alone.
fn bytes_of(
    chunks: Vec<ArrowColumnChunk>,
    column: TypePtr,
    properties: WriterPropertiesPtr,
) -> Result<Vec<u8>> {
    let root = Type::group_type_builder("schema").with_fields(vec![column]).build()?;
    let schema = Arc::new(SchemaDescriptor::new(Arc::new(root)));
    let size: i64 = chunks.iter().map(|chunk| chunk.close().metadata.compressed_size()).sum();
    let mut bytes = TrackedWrite::new(Vec::with_capacity(size as usize));
    let mut group = SerializedRowGroupWriter::new(schema, properties, &mut bytes, 0, None);
    for chunk in chunks {
        chunk.append_to_row_group(&mut group)?;
    }
    group.close()?;
    bytes.into_inner()
}

fn chunk_with_checksums(mut pages: &[u8], mut close: ColumnCloseResult) -> Result<ColumnChunk> {
    let locations = &mut close.offset_index.as_mut().ok_or_else(unexpected)?.page_locations;
    let old_size = pages.len();
    let mut out = Vec::with_capacity(old_size + (locations.len() + 1) * MOST_BYTES_OF_CRC);

    // The index lists the data pages. What comes before them is the dictionary's page.
    let data_size: usize = locations.iter().map(|page| page.compressed_page_size as usize).sum();
    let dictionary = take(&mut pages, old_size.checked_sub(data_size).ok_or_else(unexpected)?)?;
    let has_dictionary = !dictionary.is_empty();
    if has_dictionary {
        write_page(dictionary, &mut out)?;
    }
    let data_offset = out.len() as i64;
    for location in locations {
        let start = out.len();
        write_page(take(&mut pages, location.compressed_page_size as usize)?, &mut out)?;
        location.offset = start as i64;
        location.compressed_page_size = i32::try_from(out.len() - start)?;
    }

    // Both totals count the pages' headers.
    let uncompressed_size = close.metadata.uncompressed_size() + (out.len() - old_size) as i64;
    close.bytes_written = out.len() as u64;
    close.metadata = close
        .metadata
        .into_builder()
        .set_dictionary_page_offset(has_dictionary.then_some(0))
        .set_data_page_offset(data_offset)
        .set_total_compressed_size(out.len() as i64)
        .set_total_uncompressed_size(uncompressed_size)
        .build()?;
    Ok(ColumnChunk { pages: out.into(), close })
}

/// Copies a page. Its header's first three fields are integers, and the CRC becomes the fourth.
fn write_page(page: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let mut rest = page;
    let _page_type = read_integer_field(&mut rest)?;
    let _uncompressed_size = read_integer_field(&mut rest)?;
    let data_size = read_integer_field(&mut rest)? as usize;
    let header_size = page.len().checked_sub(data_size).ok_or_else(unexpected)?;
    let mut crc = flate2::Crc::new();
    crc.update(&page[header_size..]);

    out.extend_from_slice(&page[..page.len() - rest.len()]);
    write_integer_field(crc.sum() as i32, out);
    // The next field is now one step nearer. With a single step, it would be a CRC already.
    let next_field = take(&mut rest, 1)?[0];
    if next_field < 2 * ONE_STEP {
        return Err(unexpected());
    }
    out.push(next_field - ONE_STEP);
    out.extend_from_slice(rest);
    Ok(())
}

/// An integer is zigzag-encoded, and then written seven bits at a time from its low end.
fn read_integer_field(bytes: &mut &[u8]) -> Result<i32> {
    if take(bytes, 1)?[0] != NEXT_FIELD_IS_I32 {
        return Err(unexpected());
    }
    let mut zigzag = 0u32;
    for shift in (0..32).step_by(7) {
        let byte = take(bytes, 1)?[0];
        zigzag |= u32::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok((zigzag >> 1) as i32 ^ -((zigzag & 1) as i32));
        }
    }
    Err(unexpected())
}

fn write_integer_field(value: i32, out: &mut Vec<u8>) {
    out.push(NEXT_FIELD_IS_I32);
    let mut zigzag = ((value << 1) ^ (value >> 31)) as u32;
    while zigzag >= 0x80 {
        out.push((zigzag as u8) | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}

fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Result<&'a [u8]> {
    bytes.split_off(..count).ok_or_else(unexpected)
}

fn unexpected() -> ParquetError {
    ParquetError::General("a column's pages are not laid out as its metadata says".to_owned())
}

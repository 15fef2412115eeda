//! Cuts an xlsx sheet into workbooks of consecutive rows, since calamine reads on one thread. It
//! also stops short of each entry's checksum, so those are checked here.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};

use calamine::{DataType, Reader, Xlsx};
use memchr::memmem;
use tamis_io::{Sequential, temporary};
use tamis_run::{Error, Pool, Result, Run};
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::cells::LineWriter;
use super::workbook::write_xlsx;
use super::{ListedSheet, Sheet, unreadable};

/// Each part has its own copy of the shared strings.
pub(super) const MOST_PARTS: u64 = 4;
const SMALLEST_PART: u64 = 512 << 10;
const BLOCK_BYTES: usize = 128 << 10;
/// A row that says where it is can start a part.
const ROW: &[u8] = b"<row r=\"";
const ROWS: &[u8] = b"<sheetData>";

/// The name and the lines of one sheet. None if it is no xlsx or a part cannot be read: the whole
/// workbook then tells whether it is at fault, and where.
pub(super) fn read(bytes: Sequential, sheet: &Sheet, run: &Run) -> Result<Option<(String, File)>> {
    let Some(cutter) = Cutter::new(bytes, sheet, run.threads()) else { return Ok(None) };
    let (name, parts) = (cutter.sheet_name.clone(), cutter.parts as usize);
    let mut pool = Pool::<(), Result<LineWriter>>::new(run);
    let mut last = None;
    cutter.cut(run, |part| {
        // The last is read on this thread, so a small sheet needs no other.
        if pool.pending() + 1 >= parts {
            last = Some(part);
            return Ok(());
        }
        let (name, run) = (name.clone(), run.clone());
        pool.submit(move |()| read_part(part, &name, &run))
    })?;
    let last = match last.map(|part| read_part(part, &name, run)) {
        Some(Err(error)) if run.check_cancelled().is_err() => return Err(error),
        last => last,
    };
    let mut read = Vec::new();
    while let Some(part) = pool.take()? {
        read.push(part);
    }
    let mut all = LineWriter::of_sheet(&name, run)?;
    let appended = read.into_iter().chain(last).try_for_each(|part| all.append(part?));
    run.check()?;
    appended.ok().map(|()| Ok((name, all.into_file()?))).transpose()
}

fn read_part(part: File, sheet_name: &str, run: &Run) -> Result<LineWriter> {
    let mut workbook = Xlsx::new(BufReader::with_capacity(64 << 10, part)).map_err(unreadable)?;
    let mut lines = LineWriter::new(run)?;
    write_xlsx(&mut workbook, sheet_name, &mut lines).map(|()| lines)
}

struct Cutter<R> {
    archive: ZipArchive<R>,
    sheet_name: String,
    entry: usize,
    parts: u64,
}

fn is_sheet(name: &str) -> bool {
    name.contains("worksheets/") && name.ends_with(".xml")
}

fn is_shared_strings(name: &str) -> bool {
    name.to_lowercase().ends_with("sharedstrings.xml")
}

impl<R: Read + Seek + Clone> Cutter<R> {
    /// None unless it is an xlsx workbook that has the sheet.
    fn new(workbook: R, sheet: &Sheet, threads: usize) -> Option<Self> {
        let mut archive = ZipArchive::new(workbook).ok()?;
        let entries = (0..archive.len()).map(|at| {
            archive.by_index_raw(at).ok().and_then(|e| Some((e.name().ok()?.to_string(), e.size())))
        });
        let entries: Vec<_> = entries.collect::<Option<_>>()?;
        let strings = entries.iter().find(|(name, _)| is_shared_strings(name)).map_or(0, |e| e.1);

        // In this outline each sheet holds only its entry's number, so calamine tells which it is.
        let mut outline = copy(&mut archive, io::Cursor::new(Vec::new()), false).ok()?;
        for (at, (name, _)) in entries.iter().enumerate().filter(|(_, (name, _))| is_sheet(name)) {
            outline.start_file(name, stored()).ok()?;
            write!(outline, "<sheetData><c><v>{at}</v></c></sheetData>").ok()?;
        }
        let mut outline = Xlsx::new(outline.finish().ok()?).ok()?;
        let sheet_name =
            sheet.among(&ListedSheet::all_of(outline.sheets_metadata())).ok()?.pop()?;
        let entry = outline.worksheet_range(&sheet_name).ok()?.get((0, 0))?.as_i64()? as usize;
        let parts = (entries.get(entry)?.1 / SMALLEST_PART.max(strings)).clamp(1, MOST_PARTS);
        Some(Self { archive, sheet_name, entry, parts: parts.min(threads as u64) })
    }

    /// Gives each part as soon as it is whole. A cut inside a comment or CDATA leaves that
    /// unclosed, and so fails the part before it.
    fn cut(mut self, run: &Run, mut give: impl FnMut(File) -> Result<()>) -> Result<()> {
        let mut others = self.archive.clone();
        let entry = self.archive.by_index(self.entry).map_err(unreadable)?;
        let (name, size) = (entry.name().map_err(unreadable)?.to_string(), entry.size());
        let mut start_part = || -> Result<_> {
            let mut part = copy(&mut others, temporary::file()?, true).map_err(not_written)?;
            part.start_file(&name, stored().large_file(true)).map_err(not_written)?;
            Ok(part)
        };
        let mut xml = BufReader::with_capacity(BLOCK_BYTES, entry);
        let first = xml.fill_buf().map_err(unreadable)?;
        let head_len = memmem::find(first, ROWS).map(|at| at + ROWS.len());
        let head = head_len.map(|len| without_dimension(&first[..len]));
        let (mut part, mut given, mut read) = (start_part()?, 1, 0);
        part.write_all(head.as_deref().unwrap_or_default())?;
        xml.consume(head_len.unwrap_or(0));
        while let block @ [_, ..] = xml.fill_buf().map_err(unreadable)? {
            run.check()?;
            let is_due = given < self.parts && read >= size / self.parts * given;
            let cut = match &head {
                Some(head) if is_due => memmem::find(block, ROW).map(|at| (head, at)),
                _ => None,
            };
            let len = cut.map_or(block.len(), |(_, at)| at);
            part.write_all(&block[..len])?;
            if let Some((head, _)) = cut {
                part.write_all(b"</sheetData>")?;
                give(part.finish().map_err(not_written)?)?;
                part = start_part()?;
                given += 1;
                part.write_all(head)?;
            }
            xml.consume(len);
            read += len as u64;
        }
        give(part.finish().map_err(not_written)?)?;
        check_entries(&mut others, is_shared)
    }
}

/// Whether the cells of every sheet depend on this entry.
fn is_shared(name: &str) -> bool {
    is_shared_strings(name) || name.ends_with("styles.xml")
}

fn check_entries(
    archive: &mut ZipArchive<impl Read + Seek>,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<()> {
    for at in 0..archive.len() {
        let mut entry = archive.by_index(at).map_err(unreadable)?;
        if entry.name().is_ok_and(|name| is_wanted(&name)) {
            io::copy(&mut entry, &mut io::sink()).map_err(unreadable)?;
        }
    }
    Ok(())
}

/// For an xlsx workbook whose sheets are not cut.
pub(super) fn check_checksums(workbook: impl Read + Seek) -> Result<()> {
    let Ok(mut archive) = ZipArchive::new(workbook) else { return Ok(()) };
    check_entries(&mut archive, |name| is_shared(name) || is_sheet(name))
}

/// No checksum covers the names in a zip's directory, and a workbook whose styles cannot be found
/// has numbers for dates. So their name there must be the one that the entry itself starts with.
pub(super) fn check_styles_are_listed(mut workbook: impl Read + Seek + Clone) -> Result<()> {
    /// Where the name is in an entry's own header.
    const NAME_AT: u64 = 30;
    let Ok(mut archive) = ZipArchive::new(workbook.clone()) else { return Ok(()) };
    for at in 0..archive.len() {
        let Ok(entry) = archive.by_index_raw(at) else { continue };
        let mut own = vec![0; entry.name_raw().len()];
        workbook.seek(SeekFrom::Start(entry.header_start() + NAME_AT))?;
        workbook.read_exact(&mut own).map_err(unreadable)?;
        if own.starts_with(b"xl/styles.") && own != entry.name_raw() {
            return Err(unreadable("the list of its parts is damaged"));
        }
    }
    Ok(())
}

/// Some programs state a sheet's size wrongly, as in `A0:B2`. Excel ignores it, but calamine fails.
fn without_dimension(head: &[u8]) -> Vec<u8> {
    let element = memmem::find(head, b"<dimension ").and_then(|start| {
        let end = start + memchr::memchr(b'>', &head[start..])?;
        (head[end - 1] == b'/').then_some((start, end + 1))
    });
    element.map_or_else(|| head.to_vec(), |(start, end)| [&head[..start], &head[end..]].concat())
}

/// A full disk is no fault of the workbook.
fn not_written(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => error.into(),
        other => unreadable(other),
    }
}

fn stored() -> SimpleFileOptions {
    SimpleFileOptions::default().compression_method(CompressionMethod::Stored)
}

/// What a sheet's cells may depend on, with no sheet.
fn copy<W: Write + Seek>(
    archive: &mut ZipArchive<impl Read + Seek>,
    to: W,
    with_strings: bool,
) -> zip::result::ZipResult<ZipWriter<W>> {
    let mut copy = ZipWriter::new(to);
    for at in 0..archive.len() {
        let entry = archive.by_index_raw(at)?;
        let name = entry.name()?.to_lowercase();
        let is_markup = name.ends_with(".xml") || name.ends_with(".rels");
        if is_markup && !is_sheet(&name) && (with_strings || !is_shared_strings(&name)) {
            copy.raw_copy_file(entry)?;
        }
    }
    Ok(copy)
}

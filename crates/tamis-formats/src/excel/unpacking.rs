//! From a workbook to the lines of its chosen sheets, which are kept for later runs.

use std::fs::File;
use std::sync::{Arc, Mutex};

use calamine::Dimensions;
use tamis_io::{ReadAt, Sequential, Stored, Version, temporary};
use tamis_run::{Pool, Result, Run, lock};

use super::cover::{check_no_table_behind, is_cover};
use super::parts::{self, MOST_PARTS};
use super::reshape::reshape;
use super::spill::Spill;
use super::workbook::Workbook;
use super::{Excel, Sheet};

/// How many workbooks later runs need not unpack again.
const KEPT: usize = 16;
/// The sheets of a workbook up to this size are not worth sharing among threads.
const SMALL_BYTES: u64 = 128 << 10;

/// The lines of each chosen sheet of a workbook.
type Sheets = Vec<Arc<dyn Stored>>;

#[derive(Default)]
pub(super) struct Unpacked {
    latest: Mutex<Vec<(Version, Sheets)>>,
    spill: Spill,
}

/// A copy of the options may be changed, so it starts with nothing.
impl Clone for Unpacked {
    fn clone(&self) -> Self {
        Self { latest: Mutex::default(), spill: self.spill.clone() }
    }
}

impl Excel {
    /// The lines of each chosen sheet, of which there is at least one.
    pub(super) fn lines_of(&self, stored: &Arc<dyn Stored>, run: &Run) -> Result<Sheets> {
        let version = stored.version();
        let is_same = |kept: &&(Version, Sheets)| Some(&kept.0) == version.as_ref();
        if let Some((_, sheets)) = lock(&self.unpacked.latest).iter().find(is_same) {
            return Ok(sheets.clone());
        }
        let sheets = self.decode(stored, run).map_err(temporary::failed)?;
        let mut latest = lock(&self.unpacked.latest);
        latest.truncate(KEPT);
        latest.splice(..0, version.map(|version| (version, sheets.clone())));
        Ok(sheets)
    }

    /// Makes a file of each chosen sheet. A workbook that cannot be read stays one file, which
    /// fails when its turn comes.
    pub(super) fn sheets_as_files(&self, workbook: &Arc<dyn Stored>, run: &Run) -> Result<Sheets> {
        let sheets = match self.lines_of(workbook, run) {
            Ok(sheets) => sheets.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        };
        run.check()?;
        let as_file = |lines| -> Arc<dyn Stored> {
            Arc::new(SheetFile { workbook: Arc::clone(workbook), lines })
        };
        Ok(sheets.into_iter().map(as_file).collect())
    }

    fn decode(&self, stored: &Arc<dyn Stored>, run: &Run) -> Result<Sheets> {
        let bytes = Sequential { bytes: stored.open()?, offset: 0 };
        parts::check_styles_are_listed(bytes.clone())?;
        let open = || Workbook::open(stored, self.encoding);
        let sheet = self.sheet_of(stored);
        if sheet.is_several() {
            parts::check_checksums(bytes)?;
        } else if let Some((name, lines)) = parts::read(bytes, &sheet, run)? {
            if matches!(sheet, Sheet::FirstVisible) && is_cover(&lines)? {
                check_no_table_behind(&mut open()?, &name, run)?;
            }
            let merges = if self.fills_merged { open()?.merges(&name)? } else { Vec::new() };
            return Ok(vec![self.keep(stored.name(), lines, merges, run)?]);
        }
        // Each thread has one workbook for all its sheets, and so reads the shared strings once.
        let workbook = open()?;
        let names = workbook.choose(&sheet)?;
        let is_shared = workbook.is_xlsx() && names.len() > 1 && stored.len() > Some(SMALL_BYTES);
        let threads = if is_shared { run.threads().min(MOST_PARTS as usize) } else { 1 };
        let mut opened = Some(workbook);
        let groups = names.chunks(names.len().div_ceil(threads));
        let groups = groups.map(|names| (opened.take(), names.to_vec()));
        let (options, own, own_run) = (self.clone(), Arc::clone(stored), run.clone());
        let decoded = Pool::each(run, threads > 1, groups, move |(opened, names)| {
            let workbook = opened.map_or_else(|| Workbook::open(&own, options.encoding), Ok)?;
            options.decode_sheets(&own, workbook, names, &own_run)
        });
        Ok(decoded.collect::<Result<Vec<_>>>()?.concat())
    }

    fn decode_sheets(
        &self,
        stored: &Arc<dyn Stored>,
        mut workbook: Workbook,
        names: Vec<String>,
        run: &Run,
    ) -> Result<Sheets> {
        let sheet = self.sheet_of(stored);
        let decode_sheet = |name: String| {
            let file_name = match sheet.is_several() {
                true => format!("{}#{name}", stored.name()).into(),
                false => stored.name(),
            };
            // Cutting a sheet also mends a wrong statement of its size.
            let lines = workbook.lines(&name, run).or_else(|error| {
                let bytes = Sequential { bytes: stored.open()?, offset: 0 };
                let cut = parts::read(bytes, &Sheet::Named(name.clone()), run)?;
                cut.map(|(_, lines)| lines).ok_or(error)
            });
            let kept = lines.and_then(|lines| {
                if matches!(sheet, Sheet::FirstVisible) && is_cover(&lines)? {
                    check_no_table_behind(&mut workbook, &name, run)?;
                }
                let merges = if self.fills_merged { workbook.merges(&name)? } else { Vec::new() };
                self.keep(Arc::clone(&file_name), lines, merges, run)
            });
            kept.map_err(|error| temporary::failed(error).in_file(file_name))
        };
        names.into_iter().map(decode_sheet).collect()
    }

    fn keep(
        &self,
        name: Arc<str>,
        lines: File,
        merges: Vec<Dimensions>,
        run: &Run,
    ) -> Result<Arc<dyn Stored>> {
        self.unpacked.spill.add(name, reshape(lines, &self.range, merges, run)?)
    }
}

/// One of several sheets, which is named as `book.xlsx#May` and has its workbook's version.
struct SheetFile {
    workbook: Arc<dyn Stored>,
    lines: Result<Arc<dyn Stored>>,
}

impl Stored for SheetFile {
    fn name(&self) -> Arc<str> {
        self.lines.as_ref().unwrap_or(&self.workbook).name()
    }

    fn sheet(&self) -> Option<&str> {
        self.workbook.sheet()
    }

    fn place(&self) -> Arc<str> {
        self.workbook.place()
    }

    fn version(&self) -> Option<Version> {
        self.workbook.version().map(|version| Version { name: self.name(), ..version })
    }

    fn len(&self) -> Option<u64> {
        self.lines.as_ref().ok()?.open().ok()?.len()
    }

    fn open(&self) -> Result<Arc<dyn ReadAt>> {
        self.lines.clone()?.open()
    }
}

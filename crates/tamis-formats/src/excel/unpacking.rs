//! From a workbook to the lines of its chosen sheets, which are kept for later runs.

use std::sync::{Arc, Mutex};

use tamis_io::{ReadAt, Stored, Version, temporary};
use tamis_run::{Pool, Result, Run, lock};

use super::cover::{check_no_table_behind, is_cover};
use super::reshape::reshape;
use super::spill::Spill;
use super::workbook::{SheetLines, Workbook};
use super::{Excel, Sheet};

/// How many workbooks later runs need not unpack again.
const KEPT: usize = 16;
/// The sheets of a workbook up to this size are not worth sharing among threads.
const SMALL_BYTES: u64 = 128 << 10;

/// The lines of each chosen sheet of a workbook.
type Sheets = Vec<Arc<dyn Stored>>;

/// The workbooks that were unpacked last. Sources may share them if they have the same `sheet`,
/// `range`, `fills_merged` and `encoding`.
#[derive(Clone, Default)]
pub struct KeptSheets(Arc<Mutex<Vec<(Version, Sheets)>>>);

#[derive(Default)]
pub(super) struct Unpacked {
    latest: KeptSheets,
    spill: Spill,
}

/// A copy of the options may be changed, so it starts with nothing.
impl Clone for Unpacked {
    fn clone(&self) -> Self {
        Self { latest: KeptSheets::default(), spill: self.spill.clone() }
    }
}

impl Excel {
    pub fn share(&mut self, kept: &KeptSheets) {
        self.unpacked.latest = kept.clone();
    }

    /// The lines of each chosen sheet, of which there is at least one.
    pub(super) fn lines_of(&self, stored: &Arc<dyn Stored>, run: &Run) -> Result<Sheets> {
        let version = stored.version();
        let is_same = |kept: &&(Version, Sheets)| Some(&kept.0) == version.as_ref();
        if let Some((_, sheets)) = lock(&self.unpacked.latest.0).iter().find(is_same) {
            return Ok(sheets.clone());
        }
        let sheets = self.decode(stored, run).map_err(temporary::failed)?;
        let mut latest = lock(&self.unpacked.latest.0);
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
        let mut workbook = Workbook::open(stored, self.encoding)?;
        let names = workbook.choose(&self.sheet_of(stored))?;
        let Workbook::Xlsx(xlsx) = workbook else {
            let decode = |name: &String| self.decode_sheet(stored, &mut workbook, name, run);
            return names.iter().map(decode).collect();
        };
        // Each sheet is inflated by one thread, so several are best read at once.
        xlsx.prepare(run)?;
        let is_shared = names.len() > 1 && run.threads() > 1 && stored.len() > Some(SMALL_BYTES);
        let (options, stored, own_run) = (self.clone(), Arc::clone(stored), run.clone());
        let decode = move |name: String| {
            options.decode_sheet(&stored, &mut Workbook::Xlsx(Arc::clone(&xlsx)), &name, &own_run)
        };
        Pool::each(run, is_shared, names.into_iter(), decode).collect()
    }

    fn decode_sheet(
        &self,
        stored: &Arc<dyn Stored>,
        workbook: &mut Workbook,
        name: &str,
        run: &Run,
    ) -> Result<Arc<dyn Stored>> {
        let sheet = self.sheet_of(stored);
        let file_name = match sheet.is_several() {
            true => format!("{}#{name}", stored.name()).into(),
            false => stored.name(),
        };
        let mut decode = || {
            let SheetLines { file, merges } = workbook.lines(name, self.fills_merged, run)?;
            if matches!(sheet, Sheet::FirstVisible) && is_cover(&file)? {
                check_no_table_behind(workbook, name, run)?;
            }
            self.unpacked
                .spill
                .add(Arc::clone(&file_name), reshape(file, &self.range, merges, run)?)
        };
        decode().map_err(|error| temporary::failed(error).in_file(file_name))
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

//! A workbook that several runs fill, each at a place of its own, and that is then saved whole.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};
use tamis_expr::render::JsonText;
use tamis_io::FileId;
use tamis_run::{Error, Result, Run, Sink, Writer};

use super::writer::{ExcelSink, MOST_COLUMNS, SheetWriter, new_workbook};

/// The sheets so far, in memory.
#[derive(Clone, Default)]
pub struct Draft(Arc<Mutex<Vec<SheetWriter>>>);

impl Draft {
    fn sheets(&self) -> MutexGuard<'_, Vec<SheetWriter>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Writes the workbook to the output of `file`, which leaves the draft empty.
    pub fn save(&self, file: &ExcelSink, run: &Run) -> Result<()> {
        let sheets = std::mem::take(&mut *self.sheets());
        file.writer_of(new_workbook(), sheets, run)?.commit()
    }
}

/// Where a table goes in a workbook, and how it looks there.
#[derive(Clone, Default)]
pub struct Placement {
    pub sheet: String,
    /// The row and the column of its first cell, from 0.
    pub corner: (usize, usize),
    /// The rows above the values.
    pub heading: Vec<RecordBatch>,
    /// The text of a null; if it is empty, there is no cell.
    pub null: String,
    pub infinity: String,
    /// The first row and column that scroll.
    pub frozen: Option<(u32, u16)>,
    /// Whether the last row of the heading has a filter's buttons.
    pub has_filter: bool,
    /// The first row and column, and the last, of each range to merge. Only a draft can have any.
    pub merged: Vec<(u32, u16, u32, u16)>,
}

#[derive(Clone)]
pub enum Book {
    /// A file with only this table, which is written in constant memory.
    File(Arc<ExcelSink>),
    Draft(Draft),
}

pub struct PlacedSink {
    pub book: Book,
    pub placement: Placement,
}

fn failed(error: XlsxError) -> Error {
    Error::sink(error.to_string())
}

impl Sink for PlacedSink {
    fn open(&self, schema: &SchemaRef, run: &Run) -> Result<Box<dyn Writer>> {
        let (placement, mut workbook) = (self.placement.clone(), new_workbook());
        let (draft, mut sheet) = match &self.book {
            Book::File(file) => {
                file.check_target(std::slice::from_ref(&placement.sheet))?;
                (Draft::default(), workbook.new_worksheet_with_constant_memory().map_err(failed)?)
            }
            Book::Draft(draft) => (draft.clone(), Worksheet::new()),
        };
        let (top, left) = placement.corner;
        let right = left + schema.fields().len();
        if right > MOST_COLUMNS {
            return Err(Error::sink("a sheet holds no more than 16,384 columns"));
        }
        let mut sheets = draft.sheets();
        let at = match sheets.iter().position(|own| own.sheet.name() == placement.sheet) {
            Some(at) => at,
            None => {
                sheet.set_name(&placement.sheet).map_err(failed)?;
                sheets.push(SheetWriter::new(sheet, run));
                sheets.len() - 1
            }
        };
        let own = &mut sheets[at];
        (own.rows, own.left, own.run) = (top, left, run.clone());
        own.widths.resize(own.widths.len().max(right), 0);
        for (width, field) in own.widths[left..].iter_mut().zip(schema.fields()) {
            *width = SheetWriter::least_width(field).max(*width);
        }
        (own.null, own.infinity, own.json_text) = (String::new(), None, JsonText::default());
        // First, since this empties the cells.
        for &(top, left, bottom, right) in &placement.merged {
            own.sheet.merge_range(top, left, bottom, right, "", &Format::new()).map_err(failed)?;
        }
        for row in &placement.heading {
            own.append(row)?;
        }
        (own.null, own.infinity) = (placement.null.clone(), Some(placement.infinity.clone()));
        drop(sheets);
        let (book, run) = (self.book.clone(), run.clone());
        Ok(Box::new(PlacedWriter { book, workbook, draft, at, right, placement, run }))
    }

    fn can_restart(&self) -> bool {
        matches!(self.book, Book::File(_))
    }

    fn file(&self) -> Option<FileId> {
        match &self.book {
            Book::File(file) => file.file(),
            Book::Draft(_) => None,
        }
    }
}

struct PlacedWriter {
    book: Book,
    /// That of a file, which its sheet shares formats with.
    workbook: Workbook,
    draft: Draft,
    /// The sheet's place in the draft.
    at: usize,
    /// One past the table's last column.
    right: usize,
    placement: Placement,
    run: Run,
}

impl PlacedWriter {
    fn with_sheet<T>(&self, work: impl FnOnce(&mut SheetWriter) -> Result<T>) -> Result<T> {
        let mut sheets = self.draft.sheets();
        work(sheets.get_mut(self.at).ok_or_else(|| Error::sink("the workbook has been saved"))?)
    }

    fn freeze_and_filter(&self, own: &mut SheetWriter) -> Result<(), XlsxError> {
        let Placement { corner: (top, left), heading, frozen, has_filter, .. } = &self.placement;
        if let Some((row, column)) = *frozen {
            own.sheet.set_freeze_panes(row, column)?;
        }
        if *has_filter && !heading.is_empty() && self.right > *left {
            let (first, last) = ((top + heading.len() - 1) as u32, own.rows as u32 - 1);
            own.sheet.autofilter(first, *left as u16, last, self.right as u16 - 1)?;
        }
        Ok(())
    }
}

impl Writer for PlacedWriter {
    fn note_json_text(&mut self, paths: &[String]) {
        if let Some(own) = self.draft.sheets().get_mut(self.at) {
            own.json_text = JsonText::at(paths);
        }
    }

    fn write(&mut self, batch: RecordBatch) -> Result<()> {
        self.with_sheet(|own| own.append(&batch))
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.with_sheet(|own| self.freeze_and_filter(own).map_err(failed))?;
        let Self { book: Book::File(file), workbook, draft, run, .. } = *self else {
            return Ok(());
        };
        let sheets = std::mem::take(&mut *draft.sheets());
        file.writer_of(workbook, sheets, &run)?.commit()
    }
}

//! The sinks through which frames write files as pandas lays them out.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict};
use tamis::ExcelSink;
use tamis::formats::excel::{Book, Draft, PlacedSink, Placement};
use tamis::formats::template::{
    CsvField, FloatFormat, JsonValue, Notation, Quoting, Section, Slot, Spelling, Template,
};

use crate::arrow_ffi::import_batch;
use crate::errors::{detached, from_python};
use crate::options::Keywords;
use crate::pipeline::Run;
use crate::sinks::{Sink, excel, output_of};

/// The text before a value, its column, and the options of its spelling.
type GivenSlot<'py> = (String, usize, Bound<'py, PyDict>);
/// A [`Section`], field by field.
type GivenSection<'py> = (Vec<u8>, String, Vec<GivenSlot<'py>>, String);

pub(crate) fn template(given: &Keywords) -> PyResult<Template> {
    let sections = given.or_default::<Vec<GivenSection>>("sections")?.into_iter().map(section);
    let mut sections = sections.collect::<PyResult<Vec<_>>>()?;
    if sections.is_empty() {
        return Err(given.refuse("sections"));
    }
    let mut template = Template::new(sections.remove(0), sections);
    template.extension = given.get("extension")?;
    template.closing = given.or_default("closing")?;
    if let Some(function) = given.get::<Bound<PyAny>>("transcode")?.map(Bound::unbind) {
        template.transcode = Some(Arc::new(move |text: &[u8]| {
            let encoded = Python::attach(|py| -> PyResult<Vec<u8>> {
                let bytes = function.bind(py).call1((PyBytes::new(py, text),))?;
                Ok(bytes.extract::<PyBackedBytes>()?.to_vec())
            });
            encoded.map_err(from_python("encoding the text"))
        }));
    }
    Ok(template)
}

fn section((opening, between_rows, slots, row_end): GivenSection) -> PyResult<Section> {
    let slot = |(before, column, options): GivenSlot| -> PyResult<Slot> {
        Ok(Slot { before, column, spelling: spelling(&Keywords(options))? })
    };
    let slots = slots.into_iter().map(slot).collect::<PyResult<_>>()?;
    Ok(Section { opening, between_rows, slots, row_end })
}

fn spelling(given: &Keywords) -> PyResult<Spelling> {
    Ok(match given.or_default::<String>("format")?.as_str() {
        "csv" => Spelling::Csv(csv_field(given)?),
        "json" => Spelling::Json(JsonValue {
            decimals: given.get::<u32>("decimals")?.map(|decimals| decimals.min(15)),
            is_ascii: given.or_default("is_ascii")?,
            indent: given.or_default("indent")?,
            depth: given.or_default("depth")?,
        }),
        _ => Spelling::Plain,
    })
}

fn csv_field(given: &Keywords) -> PyResult<CsvField> {
    let byte = |name: &str| given.byte(name)?.ok_or_else(|| given.refuse(name));
    let quotings =
        [("needed", Quoting::WhereNeeded), ("always", Quoting::Always), ("never", Quoting::Never)];
    let notations = [("f", Notation::Fixed), ("e", Notation::Scientific), ("g", Notation::General)];
    let notation = given.choice("notation", &notations)?;
    Ok(CsvField {
        delimiter: byte("sep")?,
        quote: byte("quotechar")?,
        escape: given.byte("escapechar")?,
        doubles_quotes: given.or_default("doublequote")?,
        quoting: given.choice("quoting", &quotings)?,
        null: given.or_default("null")?,
        empty: given.or_default("empty")?,
        float_format: given.get("precision")?.map(|precision| FloatFormat { notation, precision }),
        decimal: byte("decimal")?,
    })
}

fn placement(given: &Keywords) -> PyResult<Placement> {
    let heading = given.or_default::<Vec<Bound<PyAny>>>("heading")?;
    Ok(Placement {
        sheet: given.or_default("sheet")?,
        corner: given.or_default("corner")?,
        heading: heading.iter().map(import_batch).collect::<PyResult<_>>()?,
        null: given.or_default("null")?,
        infinity: given.or_default("infinity")?,
        frozen: given.get("frozen")?,
        has_filter: given.or_default("has_filter")?,
        merged: given.or_default("merged")?,
    })
}

pub(crate) fn sole_table(file: ExcelSink, given: &Keywords) -> PyResult<PlacedSink> {
    Ok(PlacedSink { book: Book::File(Arc::new(file)), placement: placement(given)? })
}

#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct Workbook(Draft);

#[pymethods]
impl Workbook {
    #[new]
    fn new() -> Self {
        Self(Draft::default())
    }

    fn sink(&self, options: Bound<PyDict>) -> PyResult<Sink> {
        let (book, placement) = (Book::Draft(self.0.clone()), placement(&Keywords(options))?);
        Ok(Sink(Arc::new(PlacedSink { book, placement })))
    }

    fn save(&self, target: Bound<PyAny>, options: Bound<PyDict>, run: &Run) -> PyResult<()> {
        let (py, given) = (target.py(), Keywords(options));
        let file = excel(output_of(target, &given)?, &given)?;
        detached(py, || self.0.save(&file, &run.0))
    }
}

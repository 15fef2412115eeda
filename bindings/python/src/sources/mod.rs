//! Sources, from a format's name and its options.

mod python;
mod text_reader;
mod xsd;

use std::cell::Cell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict, PyList};
use tamis::formats::columnar::{ColumnarFormat, ColumnarSource};
use tamis::formats::crystal::{Groups, Names, Values};
use tamis::formats::csv::{Delimiter, Escapes};
use tamis::formats::{excel, file_kinds, ipc, parquet};
use tamis::io::{Document, Listing, Partitioning, Stored};
use tamis::scan::NullWords;
use tamis::store::{StorageOptions, Url};
use tamis::{
    Crystal, Csv, Excel, Json, Namespaces, Sheet, TableSource, TextOptions, TextSource, Xml,
};

use crate::arrow_ffi::import_table;
use crate::errors::{detached, from_python, plan_error, to_python};
use crate::options::{Keywords, targets};
use crate::pipeline::Run;
use crate::python_io::FileObject;
use tamis::run::{Note, Part};
pub(crate) use text_reader::TextReader;

/// None for anything but the text of a URL.
pub(crate) fn url_of(path: &Bound<PyAny>, options: &StorageOptions) -> PyResult<Option<Url>> {
    let url = path.extract::<String>().ok().and_then(|text| Url::parse(&text, options));
    url.transpose().map_err(|error| to_python(path.py(), &error))
}

/// Paths, bytes and file objects. It holds on to what a pipe has given.
#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct Input(pub tamis::Input);

impl Input {
    /// Listing an archive can take a pass over it, which Ctrl-C stops.
    fn look(&self) -> tamis::Result<Arc<Listing>> {
        let checked = Cell::new(Instant::now());
        self.0.look(&|| {
            if checked.get().elapsed() < Duration::from_millis(50) {
                return Ok(());
            }
            checked.set(Instant::now());
            Python::attach(|py| py.check_signals()).map_err(from_python("a signal's handler"))
        })
    }
}

#[pymethods]
impl Input {
    /// Relative paths start from `folder`, or else from the working folder of this moment.
    #[new]
    #[pyo3(signature = (items, storage_options, folder=None))]
    fn new(
        items: Vec<Bound<PyAny>>,
        storage_options: StorageOptions,
        folder: Option<PathBuf>,
    ) -> PyResult<Self> {
        let folder = folder.or_else(|| std::env::current_dir().ok()).unwrap_or_default();
        let input = |item: Bound<PyAny>| -> PyResult<tamis::Input> {
            if let Ok(input) = item.cast::<Input>() {
                return Ok(input.get().0.clone());
            }
            if item.is_instance_of::<PyBytes>() {
                return Ok(bytes::Bytes::from_owner(item.extract::<PyBackedBytes>()?).into());
            }
            if let Some(url) = url_of(&item, &storage_options)? {
                return Ok(url.into_input());
            }
            if !item.hasattr("read")? {
                return Ok(tamis::Input::from_path_in(&folder, item.extract::<PathBuf>()?));
            }
            let name: String = item
                .getattr("name")
                .and_then(|name| name.extract())
                .unwrap_or_else(|_| "<file object>".to_owned());
            let file = match item.call_method0("fileno").and_then(|number| number.extract::<u32>())
            {
                Ok(number) if cfg!(unix) => PathBuf::from(format!("/dev/fd/{number}")),
                _ => PathBuf::from(&name),
            };
            Ok(tamis::Input::from_reader_of(
                &file,
                name.into(),
                FileObject(Arc::new(item.unbind())),
            ))
        };
        items.into_iter().map(input).collect::<PyResult<_>>().map(Self)
    }

    /// Takes the files of that format from folders and archives, or of any format that is built in.
    fn of_format(&self, format: Option<&str>) -> Self {
        let format = format.map(|format| if format == "crystal" { "xml" } else { format });
        let known = file_kinds::ALL.into_iter().find(|(name, _)| Some(*name) == format);
        Self(self.0.clone().of_kind(known.map_or_else(file_kinds::any, |(_, kind)| kind)))
    }

    /// How many files each format has, if they were chosen by their extensions.
    fn formats(&self, py: Python) -> PyResult<Vec<(&'static str, usize)>> {
        detached(py, || {
            let listing = self.look()?;
            let files = if listing.is_by_extension { listing.files.as_slice() } else { &[] };
            let counts = file_kinds::ALL.map(|(format, kind)| {
                (format, files.iter().filter(|file| kind.fits(&file.name())).count())
            });
            Ok(counts.into_iter().filter(|(_, count)| *count > 0).collect())
        })
    }

    /// The names of the columns that its folders make.
    fn keys(&self, py: Python, hive_partitioning: Option<bool>) -> PyResult<Vec<String>> {
        let keys = detached(py, || self.look()?.keys(partitioning(hive_partitioning)))?;
        Ok(keys.into_iter().map(|key| key.name).collect())
    }

    fn pinned(&self) -> Self {
        Self(self.0.clone().pinned())
    }

    #[staticmethod]
    fn remove(py: Python, url: Bound<PyAny>, storage_options: StorageOptions) -> PyResult<()> {
        let url =
            url_of(&url, &storage_options)?.ok_or_else(|| plan_error(py, "expected a URL"))?;
        detached(py, || url.remove())
    }

    fn names(&self, py: Python) -> PyResult<Vec<String>> {
        detached(py, || Ok(self.look()?.files.iter().map(|file| file.name().to_string()).collect()))
    }

    /// The first workbook's sheets that have cells, each with whether it is hidden.
    #[pyo3(signature = (encoding=None))]
    fn sheets(&self, py: Python, encoding: Option<&str>) -> PyResult<Vec<(String, bool)>> {
        let encoding = encoding.map(|label| encoding_named(py, label)).transpose()?;
        let sheets = detached(py, || excel::sheets(&self.look()?.files[0], encoding))?;
        let with_cells = sheets.into_iter().filter(|sheet| sheet.has_cells);
        Ok(with_cells.map(|sheet| (sheet.name, sheet.is_hidden)).collect())
    }

    /// Whether any of it is a pipe or a file object.
    fn reads_once(&self, py: Python) -> PyResult<bool> {
        detached(py, || Ok(self.0.unopened()?.iter().any(|stored| stored.version().is_none())))
    }

    /// The name of the first file that is not damaged, and its first bytes after any decompression
    /// and byte order mark.
    #[pyo3(signature = (size=8192, encoding=None))]
    fn head(&self, py: Python, size: usize, encoding: Option<&str>) -> PyResult<(String, Vec<u8>)> {
        let encoding = encoding.map(|label| encoding_named(py, label)).transpose()?;
        let head_of = |first: &Arc<dyn Stored>| -> tamis::Result<(String, Vec<u8>)> {
            let (first, mut head) = (Arc::clone(first), vec![0; 64]);
            first.open_in_sequence()?.read_at(0, &mut head)?;
            // Some programs give the parts of a workbook names that do not show it.
            let is_named_so =
                head.starts_with(b"PK\x03\x04") && file_kinds::WORKBOOKS.ends(&first.name());
            if is_named_so || excel::is_workbook(&head) {
                return Ok((first.name().to_string(), head));
            }
            let document = Document::new(first, encoding, |_| Ok(None))?;
            Ok((document.name().to_string(), document.head(size)?))
        };
        detached(py, || {
            let listing = self.look()?;
            let mut heads = listing.files.iter().map(head_of);
            let sound = heads.find(|head| !head.as_ref().is_err_and(tamis::Error::is_damage));
            sound.unwrap_or_else(|| head_of(&listing.files[0]))
        })
    }

    /// The first file's text as UTF-8, after any decompression and byte order mark.
    #[pyo3(signature = (encoding=None))]
    fn open_text(&self, py: Python, encoding: Option<&str>) -> PyResult<TextReader> {
        let encoding = encoding.map(|label| encoding_named(py, label)).transpose()?;
        detached(py, || {
            let first = Arc::clone(&self.look()?.files[0]);
            TextReader::of(&Document::new(first, encoding, |_| Ok(None))?)
        })
    }

    /// Whether each column of these Parquet files has a null, if their footers tell.
    fn parquet_has_nulls(&self, py: Python) -> PyResult<HashMap<String, bool>> {
        detached(py, || parquet::has_nulls(&self.look()?.files))
    }

    /// What the first file, which must be Parquet, has saved with its schema.
    fn parquet_metadata(&self, py: Python) -> PyResult<HashMap<String, String>> {
        detached(py, || {
            let first = Arc::clone(&self.look()?.files[0]);
            let file =
                parquet::Parquet.open(&first).map_err(|error| error.in_file(first.name()))?;
            Ok(file.schema().metadata().clone().into_iter().collect())
        })
    }
}

#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct Source(pub Arc<dyn tamis::Source>);

#[pymethods]
impl Source {
    fn split(&self, py: Python, most: usize, tasks: Py<PyAny>, run: &Run) -> PyResult<Vec<String>> {
        let texts = |notes: Vec<Note>| Vec::from_iter(notes.into_iter().map(|note| note.0));
        let tasks = |questions| {
            let answers: PyResult<Vec<String>> =
                Python::attach(|py| tasks.call1(py, (texts(questions),))?.extract(py));
            Ok(answers.map_err(from_python("a task"))?.into_iter().map(Note).collect())
        };
        detached(py, || self.0.split(most, &tasks, &run.0)).map(texts)
    }

    fn answer(&self, py: Python, question: String, run: &Run) -> PyResult<String> {
        detached(py, || self.0.answer(&Note(question), &run.0)).map(|answer| answer.0)
    }

    fn stored_bytes(&self, py: Python) -> Option<u64> {
        py.detach(|| self.0.stored_bytes())
    }

    fn part(&self, shard: String) -> Self {
        Self(Arc::new(Part { whole: Arc::clone(&self.0), shard: Note(shard) }))
    }

    #[staticmethod]
    fn of_files(format: &str, input: &Input, options: Bound<PyDict>) -> PyResult<Self> {
        let (input, given) = (input.0.clone(), Keywords(options));
        let options = text_options(&given)?;
        Ok(Self(match format {
            "csv" => Arc::new(TextSource::with(input, csv(&given)?, options)),
            "xml" => Arc::new(TextSource::with(input, xml(&given)?, options)),
            "crystal" => Arc::new(TextSource::with(input, crystal(&given)?, options)),
            "json" => Arc::new(TextSource::with(input, json(&given)?, options)),
            "excel" => Arc::new(TextSource::with(
                input,
                workbook(&given, options.encoding)?,
                TextOptions { encoding: None, ..options },
            )),
            "parquet" => Arc::new(ColumnarSource::with(input, parquet::Parquet, options)),
            "arrow" => Arc::new(ColumnarSource::with(input, ipc::Ipc, options)),
            other => return Err(plan_error(given.0.py(), format!("no format named {other:?}"))),
        }))
    }

    #[staticmethod]
    fn of_table(name: &str, table: Bound<PyAny>, options: Bound<PyDict>) -> PyResult<Self> {
        Ok(Self(Arc::new(TableSource::new(
            name,
            import_table(&table)?,
            text_options(&Keywords(options))?,
        ))))
    }

    #[staticmethod]
    fn of_python(adapter: Bound<PyAny>, options: Bound<PyDict>) -> PyResult<Self> {
        let given = Keywords(options);
        Ok(Self(Arc::new(python::PythonSource::new(adapter, text_options(&given)?, &given)?)))
    }
}

#[pyclass(frozen, module = "tamis._native")]
pub(crate) struct KeptSheets(excel::KeptSheets);

#[pymethods]
impl KeptSheets {
    #[new]
    fn new() -> Self {
        Self(excel::KeptSheets::default())
    }
}

fn encoding_named(py: Python, label: &str) -> PyResult<&'static tamis::scan::Encoding> {
    tamis::scan::Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        let known = "UTF-8, UTF-16, a Windows or ISO 8859 code page, or an East Asian encoding";
        plan_error(py, format!("the encoding {label:?} is not supported: use {known}"))
    })
}

fn partitioning(hive_partitioning: Option<bool>) -> Partitioning {
    match hive_partitioning {
        None => Partitioning::BelowStart,
        Some(true) => Partitioning::WholePath,
        Some(false) => Partitioning::Off,
    }
}

fn text_options(given: &Keywords) -> PyResult<TextOptions> {
    Ok(TextOptions {
        encoding: given
            .get::<String>("encoding")?
            .map(|label| encoding_named(given.0.py(), &label))
            .transpose()?,
        schema: given.get("schema")?.map(targets).transpose()?,
        maps: given.or_default("maps")?,
        infer_types: given.or_default("infer_types")?,
        infer_like_pandas: given.or_default("infer_like_pandas")?,
        text_columns: given.or_default("text_columns")?,
        null_values: given.or_default("null_values")?,
        null_words: match given.get::<bool>("keep_default_na")? {
            None => NullWords::AmongValues,
            Some(true) => NullWords::Everywhere,
            Some(false) => NullWords::Nowhere,
        },
        json_text: given.or_default("json_text")?,
        cast_options: given.cast_options()?,
        source_column: given.get("source_column")?,
        sheet_column: given.get("sheet_column")?,
        row_number_column: given.get("row_number_column")?,
        partitioning: partitioning(given.get("hive_partitioning")?),
    })
}

/// Whether there is a header, and its rows if they are given.
fn header(given: &Keywords) -> PyResult<(bool, Vec<usize>)> {
    if let Ok(has_header) = given.or_default::<bool>("header") {
        return Ok((has_header, Vec::new()));
    }
    let one = given.or_default::<usize>("header").map(|row| vec![row]);
    let rows = one.or_else(|_| given.or_default("header"))?;
    if rows.is_empty() { Err(given.refuse("header")) } else { Ok((true, rows)) }
}

fn delimiter(given: &Keywords) -> PyResult<Option<Delimiter>> {
    if let Some(pattern) = given.get::<String>("delimiter_pattern")? {
        let delimiter = Delimiter::pattern(&pattern);
        return delimiter.map(Some).map_err(|error| to_python(given.0.py(), &error));
    }
    Ok(given.get::<String>("delimiter")?.map(|text| match text.as_str() {
        "whitespace" => Delimiter::WHITESPACE,
        text => text.into(),
    }))
}

fn csv(given: &Keywords) -> PyResult<Csv> {
    let (header, header_rows) = header(given)?;
    Ok(Csv {
        delimiter: delimiter(given)?,
        quote: given.byte("quotechar")?,
        escape: given.byte("escapechar")?,
        escapes: given.choice("escapes", &[("plain", Escapes::Plain), ("c", Escapes::C)])?,
        comment: given.byte("comment")?,
        has_inline_comments: given.or_default("inline_comments")?,
        header,
        header_rows,
        names: given.get("names")?,
        skip_rows: given.get("skip_rows")?,
        skip_footer: given.get("skip_footer")?,
        pads_ended_rows: given.or_default("pad_ended_rows")?,
        skips_long_rows: given.or_default("skip_long_rows")?,
        keeps_empty_rows: given.or_default("keep_empty_rows")?,
        pad_short_rows: given.choice("short_rows", &[("error", false), ("pad", true)])?,
        skip_spaces: given.or_default("skipinitialspace")?,
    })
}

/// None unless it is a name, a number, "*" or a list of them.
fn sheet(given: &Bound<PyAny>) -> Option<Sheet> {
    if let Ok(name) = given.extract::<String>() {
        return Some(Sheet::from(name.as_str()));
    }
    let Ok(list) = given.cast::<PyList>() else { return given.extract().ok().map(Sheet::Number) };
    let sheets: Vec<_> = list.iter().map(|item| sheet(&item)).collect::<Option<_>>()?;
    (!sheets.is_empty()).then_some(Sheet::Several(sheets))
}

fn workbook(given: &Keywords, encoding: Option<&'static tamis::scan::Encoding>) -> PyResult<Excel> {
    let is_like_pandas: bool = given.or_default("infer_like_pandas")?;
    let mut format = Excel::new(match given.get::<Bound<PyAny>>("sheet")? {
        Some(chosen) => sheet(&chosen).ok_or_else(|| given.refuse("sheet"))?,
        None if is_like_pandas => Sheet::First,
        None => Sheet::FirstVisible,
    });
    if let Some(range) = given.get::<String>("range")? {
        format.range = range.parse().map_err(|error| to_python(given.0.py(), &error))?;
    }
    format.fills_merged = given.choice("merged", &[("first", false), ("fill", true)])?;
    format.encoding = encoding;
    (format.header, format.header_rows) = header(given)?;
    format.names = given.get("names")?;
    format.skip_rows = given.get("skip_rows")?;
    format.skip_footer = given.get("skip_footer")?;
    format.keeps_empty_rows = given.or_default("keep_empty_rows")?;
    format.keeps_margin = is_like_pandas;
    format.trusts_header = is_like_pandas;
    format.gives_types = given.or_default("gives_types")?;
    if let Some(kept) = given.get::<Bound<PyAny>>("kept_sheets")? {
        format.share(&kept.cast::<KeptSheets>()?.get().0);
    }
    format.null_values = given.or_default("null_values")?;
    Ok(format)
}

fn xml(given: &Keywords) -> PyResult<Xml> {
    Ok(Xml {
        row_tags: given.or_default("row_tag")?,
        tag_column: given.get("tag_column")?,
        lists: given.or_default("lists")?,
        keyed: given.or_default("keyed")?,
        parents: given.or_default("parents")?,
        html_entities: given.choice("entities", &[("xml", false), ("html", true)])?,
        namespaces: given
            .choice("namespaces", &[("keep", Namespaces::Keep), ("strip", Namespaces::Strip)])?,
        strict: given.get("strict")?.unwrap_or(true),
        xsd: given.get("xsd")?.map(xsd::from_python).transpose()?,
        document_rows: None,
    })
}

fn json(given: &Keywords) -> PyResult<Json> {
    Ok(Json {
        records: given.get("records")?,
        key_column: given.get("key_column")?,
        parents: given.or_default("parents")?,
        makes_fragments: false,
    })
}

fn crystal(given: &Keywords) -> PyResult<Crystal> {
    let groups = match given.get::<bool>("groups") {
        Ok(Some(true)) => Groups::Fields,
        Ok(_) => Groups::None,
        Err(_) => Groups::Named(given.or_default("groups")?),
    };
    Ok(Crystal {
        row_tag: given.or_default("row_tag")?,
        names: given.choice("names", &[("name", Names::Name), ("field", Names::Field)])?,
        values: given
            .choice("values", &[("raw", Values::Raw), ("formatted", Values::Formatted)])?,
        groups,
        subreport: given.get("subreport")?,
        html_entities: given.choice("entities", &[("xml", false), ("html", true)])?,
        strict: given.get("strict")?.unwrap_or(true),
    })
}

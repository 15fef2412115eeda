//! A lazy query-plan compiler with a fusing parse engine.
//!
//! ```
//! use tamis::arrow::datatypes::DataType;
//! use tamis::{CsvSource, Run, cast_types, col, drop_fields, filter_rows, rename_fields};
//!
//! let csv = b"Name,InternalId,Status,Amount\nAda,1,Active,12.50\nBo,2,Closed,n/a\n".to_vec();
//! let orders = CsvSource::new(csv)
//!     | rename_fields([("Name", "name")])
//!     | drop_fields(["InternalId"])
//!     | filter_rows(col("Status").eq("Active"))
//!     | cast_types([("Amount", DataType::Float64)]);
//! let table = orders.to_arrow(&Run::default())?;
//! assert_eq!(table.num_rows(), 1);
//! # Ok::<(), tamis::Error>(())
//! ```

pub use tamis_describe::describe;
pub use tamis_error::{OptionValue, Phrase, PhrasePart, Remedy, phrase};
pub use tamis_expr::convert::{Ambiguous, CastOptions, Mark, Target};
pub use tamis_expr::{Expr, Function, Literal, col, lit, when};
pub use tamis_formats::crystal::{Crystal, CrystalXmlSource};
pub use tamis_formats::csv::{Csv, CsvSink, CsvSource, CsvWriter, Delimiter, Escapes};
pub use tamis_formats::excel::{CellRange, Excel, ExcelSink, ExcelSource, Sheet};
pub use tamis_formats::ipc::{IpcSink, IpcSource};
pub use tamis_formats::json::{Json, JsonSink, JsonSource, JsonWriter};
pub use tamis_formats::parquet::{DatasetMode, DatasetSink, ParquetSink, ParquetSource};
pub use tamis_formats::table::TableSource;
pub use tamis_formats::xml::{
    Namespaces, Xml, XmlSink, XmlSource, XmlWriter, Xsd, XsdMember, XsdText, XsdType,
};
#[cfg(feature = "frame")]
pub use tamis_frame as frame;
pub use tamis_io::{Input, Partitioning};
pub use tamis_plan::stages::*;
pub use tamis_plan::{ExplodeOptions, Stage};
pub use tamis_run::{
    Batches, Error, ErrorKind, Options, Pipeline, Report, Result, Run, Sink, Source, Table, Tables,
};
pub use tamis_scan::{TextFormat, TextOptions, TextSource};
pub use {
    arrow, tamis_expr as expr, tamis_formats as formats, tamis_io as io, tamis_plan as plan,
    tamis_run as run, tamis_scan as scan, tamis_store as store, tamis_stream as stream,
};

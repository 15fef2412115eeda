//! Graphs of sources, flows, junctions and sinks over Arrow batches. It knows no format.
//!
//! One thread drives a graph by pulling from its sinks, so a slow sink holds back its sources, and
//! no wiring can deadlock. Scans and writers keep their own threads.

mod fan_in;
mod fan_out;
mod flow;
mod fuse;
mod graph;
mod queue;
mod runner;
mod sink;
mod source;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use tamis_run::{Fault, Result};

pub use fan_in::FanIn;
pub use fan_out::FanOut;
pub use flow::{Flow, OnFault, Transform};
pub use graph::{Edge, Graph, Node, Port};
pub use runner::Metrics;
pub use sink::{Number, SinkResult, Terminal};
pub use source::{Feed, Origin};

/// The one column of a stream of elements.
pub const VALUE: &str = "value";

/// What a source or a flow gives next.
pub enum Emitted {
    /// An empty batch lets the caller attend to other things.
    Rows(RecordBatch),
    /// Bad records, for the run's rejects.
    Faults(Vec<Fault>),
}

/// It ends after an error.
pub type Emitter = Box<dyn Iterator<Item = Result<Emitted>> + Send>;

fn schema_of_elements(data_type: DataType) -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new(VALUE, data_type, true)]))
}

pub fn batch_of_elements(values: ArrayRef) -> RecordBatch {
    RecordBatch::try_new(schema_of_elements(values.data_type().clone()), vec![values])
        .expect("its own type")
}

/// A batch's elements: its values, or its rows as structs if it has other columns.
pub fn elements(batch: &RecordBatch) -> ArrayRef {
    match batch.columns() {
        [values] if batch.schema_ref().field(0).name() == VALUE => Arc::clone(values),
        _ => Arc::new(arrow::array::StructArray::from(batch.clone())),
    }
}

//! The traits of sources and sinks, and the driver that runs a pipeline between them: surveys,
//! stages after the scan, rejects, reports, progress and cancellation. It knows no format.

mod batch_columns;
mod batch_program;
mod batches;
mod chunk;
pub mod combiners;
mod execution;
mod explain;
mod explode;
mod files;
mod later;
mod pipeline;
mod planner;
mod pool;
mod probes;
mod rejects;
mod run;
pub mod schemas;
mod shard;
mod shared_rejects;
pub mod shelf;
mod shelved;
mod sink;
pub mod sizes;
mod source;
mod spool;
pub mod steps;

pub use batch_columns::gathered;
pub use batch_program::BatchProgram;
pub use batches::Batches;
pub use chunk::{Chunk, Chunks, Counts, Fault, Origins, Piece, chunks_of, in_slices, take_rows};
pub use files::FileRead;
pub use pipeline::{Pipeline, Planning, Table};
pub use pool::Pool;
pub use run::{Options, Progress, Report, Run, Tuning, Watcher, cores};
pub use shard::Shard;
pub use shared_rejects::SharedRejects;
pub use sink::{Sink, Writer};
pub use source::{
    Combiner, Combining, Extent, Purpose, Reader, Receipts, Scan, Source, Survey, Tracking,
};
pub use spool::Spool;
pub use tamis_error::{Column, Details, Error, ErrorKind, Result, lock};

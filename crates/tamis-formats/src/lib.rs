//! The formats that Tamis reads and writes, a folder each. They know nothing of stages.

pub mod columnar;
pub mod crystal;
pub mod csv;
pub mod excel;
pub mod file_kinds;
mod footer;
mod guess;
mod header;
mod hints;
mod inherited;
pub mod ipc;
pub mod json;
pub mod parquet;
pub mod table;
pub mod template;
pub mod text_sink;
mod unwritable;
mod wording;
pub mod xml;

//! The fused parse loop, which makes a [`tamis_run::Source`] of any [`TextFormat`].
//!
//! ```text
//! input -> document -> blocks -> format: spans -> steps -> assembly -> Arrow
//!                      `------------- one worker's morsel ----------'
//! ```
//!
//! A format only finds fields and names columns. Threads, seams, schemas, filters and conversions are done here.

mod aliases;
mod assemble;
mod blocks;
mod bundle;
mod columns;
mod crowding;
mod damage;
mod declared;
mod documents;
mod fields;
mod format;
mod fragments;
mod gathered;
mod kinds;
mod maps;
mod null_words;
mod observe;
mod options;
mod outline;
mod output;
mod reader;
mod seams;
mod several;
mod shape;
mod shards;
mod source;
mod spans;
mod style;
mod survey;
pub mod template;
mod traits;
mod typing;
pub mod vector;
mod worker;

pub use blocks::encoding_hint;
pub use columns::{ColumnSpec, Pick, Reading};
pub use declared::DeclaredShape;
pub use encoding_rs::Encoding;
pub use fields::{Escaped, FieldColumn, Fields};
pub use format::{
    Block, Dialect, MAX_RECORD_BYTES, Malformed, Parsed, Parser, Prepare, SheetName, Start, State,
    TextFormat, always, as_dialect,
};
pub use kinds::Kind;
pub use maps::MapPaths;
pub use null_words::NullWords;
pub use options::TextOptions;
pub use outline::{Outline, OutlineParser, OutlineReader};
pub use several::Several;
pub use shape::{Facts, FirstSeen, Shape};
pub use source::TextSource;
pub use spans::{BadValue, ElementMark, Entry, MAX_COLUMNS, MAX_DEPTH, NodeId, Spans};
pub use style::{Content, Repeats, Style};
pub use traits::Traits;
pub use typing::Typing;

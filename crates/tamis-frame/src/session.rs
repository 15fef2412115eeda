//! A session's settings, and DataFusion's errors in Tamis's words.

use std::path::PathBuf;

use arrow::error::ArrowError;
use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use datafusion::prelude::SessionConfig;
use tamis_expr::PlanError;
use tamis_run::{Column, Error, ErrorKind};

use crate::spill::past_disk_limit;
use crate::value::with_labels;

#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// Bytes that sorts, groups and joins may hold before they spill to disk.
    pub memory_limit: Option<usize>,
    pub temp_directory: Option<PathBuf>,
    /// Bytes that one query may have spilled at a time.
    pub max_temp_directory_size: Option<u64>,
    /// Columns that a frame parses twice are not kept with it.
    pub keeps_nothing: bool,
    /// Has the allocator give freed memory back at once, until its result is dropped. A query under
    /// a limit calls it.
    pub thrift: Option<fn() -> Box<dyn Send + Sync>>,
}

impl Settings {
    /// The limit, or else the memory that the machine or its container has.
    pub(crate) fn memory(&self) -> usize {
        self.memory_limit.unwrap_or_else(tamis_io::total_memory)
    }

    pub(crate) fn config(&self, threads: usize) -> SessionConfig {
        let mut config =
            SessionConfig::new().with_target_partitions(threads).with_batch_size(32_768);
        let options = config.options_mut();
        options.sql_parser.enable_ident_normalization = false;
        options.sql_parser.map_string_types_to_utf8view = false;
        options.optimizer.repartition_joins = self.memory_limit.is_some();
        options.optimizer.repartition_windows = false;
        let Some(limit) = self.memory_limit else { return config };
        // Hash joins cannot spill, and SQL plans a merge join only for several partitions.
        options.optimizer.prefer_hash_join = false;
        options.execution.sort_spill_reservation_bytes = limit / 64;
        config.with_target_partitions(2).with_batch_size((limit >> 16).clamp(64, 8192))
    }
}

/// An error of ours on its way through DataFusion.
pub(crate) fn external(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

pub(crate) fn failed(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::External(cause) if let Some(own) = cause.downcast_ref::<Error>() => {
            own.clone()
        }
        DataFusionError::IoError(cause) => of_system(cause),
        DataFusionError::ArrowError(cause, _) if let ArrowError::IoError(_, cause) = &**cause => {
            of_system(cause)
        }
        DataFusionError::ResourcesExhausted(why) => Error::new(
            ErrorKind::Internal,
            format!("the query needs more memory than memory_limit allows: {why}"),
        ),
        DataFusionError::SchemaError(cause, _)
            if let SchemaError::FieldNotFound { field, valid_fields } = &**cause =>
        {
            let mut known: Vec<_> = valid_fields.iter().map(|field| field.name()).collect();
            let mut seen = foldhash::HashSet::default();
            known.retain(|name| seen.insert(*name));
            match known.contains(&field.name()) {
                true => Error::plan(format!("no column named {}", field.quoted_flat_name()))
                    .hint("check the name of its table"),
                false => PlanError::unknown("column", field.name(), known.into_iter()).into(),
            }
        }
        DataFusionError::ArrowError(cause, _) if let Some(why) = only_in_text::bad_string(cause) => {
            Error::new(ErrorKind::Cast, format!("text does not fit the type that it is used as: {why}"))
                .hint("give the column its type where it is read; in SQL, TRY_CAST makes such values null")
        }
        DataFusionError::Plan(why) if let Some(call) = only_in_text::unmatched_call(why) => {
            Error::plan(format!("no function takes these types: {call}"))
                .hint("cast the arguments; Utf8 is text, whose type can be given where it is read")
        }
        DataFusionError::ArrowError(cause, _) => Error::new(
            ErrorKind::Cast,
            format!("a result overflows, or does not fit its type: {cause}"),
        ),
        other => Error::plan(other.strip_backtrace()),
    }
}

/// The failures that Arrow and DataFusion tell from others by nothing but their wording. Should
/// that change, the error is still raised, in their words and without a hint.
mod only_in_text {
    use arrow::error::ArrowError;

    /// Why a string could not be cast, if that is the failure.
    pub(super) fn bad_string(error: &ArrowError) -> Option<&str> {
        match error {
            ArrowError::CastError(why) | ArrowError::ParseError(why) if why.contains("string") => {
                Some(why.as_str())
            }
            _ => None,
        }
    }

    pub(super) fn is_past_disk_limit(error: &std::io::Error) -> bool {
        error.to_string().contains("max_temp_directory_size")
    }

    /// The call that fits no signature of its function, if that is the failure.
    pub(super) fn unmatched_call(message: &str) -> Option<&str> {
        let (why, _) = message.split_once("Candidate functions")?;
        let call = why.split_once("argument types '").and_then(|(_, call)| call.split('\'').next());
        Some(call.unwrap_or(why.trim()))
    }
}

fn of_system(error: &std::io::Error) -> Error {
    if only_in_text::is_past_disk_limit(error) {
        return past_disk_limit();
    }
    Error::new(ErrorKind::Io(error.kind(), error.raw_os_error()), error.to_string())
}

/// The error with labels in place of the plan's own column names.
pub(crate) fn labelled(mut error: Error) -> Error {
    error.message = error.message.map_prose(&with_labels);
    error.hint = error.hint.as_ref().map(|hint| hint.map_prose(&with_labels));
    if let Some(Column::Name(name)) = &mut error.column {
        *name = with_labels(name);
    }
    error
}

//! The native half of the `tamis` package: it converts arguments, values and errors, and nothing
//! else. The typed API that users see is in Python.

mod arrow_ffi;
mod call;
mod cancellation;
mod classes;
mod databases;
mod errors;
mod exit_status;
mod frame;
mod frame_sinks;
mod from_objects;
mod items;
mod location;
mod locks;
mod memory;
mod mysql;
mod options;
mod phrases;
mod pipeline;
mod process;
mod profiles;
mod python_io;
mod python_sink;
mod rejects;
mod sinks;
mod sources;
mod stages;
mod stream;
mod tables;
mod to_objects;
mod user_code;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        tamis::store::interrupt_with(|| {
            let checked = pyo3::Python::try_attach(|py| py.check_signals());
            checked.unwrap_or(Ok(())).map_err(crate::errors::from_python("waiting for the store"))
        });
        tamis::store::profiles_with(crate::profiles::read);
        Ok(())
    }

    #[pymodule_export]
    use crate::{
        arrow_ffi::{Schema, Table},
        cancellation::check_cancelled,
        databases::{DatabaseError, PostgresRows, SqliteConnection},
        exit_status::fail_at_exit,
        frame::{Frame, Rows, Value},
        frame_sinks::Workbook,
        items::Items,
        location::{Location, TemporaryFolder},
        locks::{first_bytes, is_locked},
        mysql::MySqlConnection,
        pipeline::{Batches, Explanation, Pipeline, Run},
        process::{Checked, Checks, Records},
        rejects::TooManyRejects,
        sinks::Sink,
        sources::{Input, KeptSheets, Source, TextReader},
        stream::Graph,
        tables::Tables,
    };
}

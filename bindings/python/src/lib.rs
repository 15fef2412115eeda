//! The native half of the `tamis` package: it converts arguments, values and errors, and nothing
//! else. The typed API that users see is in Python.

mod arrow_ffi;
mod errors;
mod frame;
mod from_objects;
mod options;
mod pipeline;
mod python_io;
mod sinks;
mod sources;
mod stages;
mod to_objects;
mod user_code;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    use crate::{
        arrow_ffi::{Schema, Table},
        frame::{Frame, Rows, Value},
        pipeline::{Batches, Pipeline, Run},
        sinks::Sink,
        sources::{Input, Source},
    };
}

//! AWS profiles, which the Python package reads with botocore.

use pyo3::prelude::*;
use tamis::store::StorageOptions;

use crate::errors::from_python;

pub(crate) fn read(name: Option<&str>, with_keys: bool) -> tamis::Result<StorageOptions> {
    let settings = Python::attach(|py| -> PyResult<StorageOptions> {
        let module = py.import("tamis._aws_profiles")?;
        module.call_method1("profile_settings", (name, with_keys))?.extract()
    });
    settings.map_err(from_python("reading the AWS profile"))
}

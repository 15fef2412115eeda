//! The standard library's value classes, which the stable ABI has no direct way to.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

/// `date.toordinal()` of 1970-01-01.
pub(crate) const EPOCH_ORDINAL: i32 = 719_163;

pub(crate) struct Classes {
    pub date: Py<PyAny>,
    pub datetime: Py<PyAny>,
    pub time: Py<PyAny>,
    pub timedelta: Py<PyAny>,
    pub decimal: Py<PyAny>,
}

impl Classes {
    pub(crate) fn get(py: Python) -> PyResult<&'static Self> {
        static CLASSES: PyOnceLock<Classes> = PyOnceLock::new();
        let class = |module: &str, name: &str| py.import(module)?.getattr(name).map(Bound::unbind);
        CLASSES.get_or_try_init(py, || {
            Ok(Self {
                date: class("datetime", "date")?,
                datetime: class("datetime", "datetime")?,
                time: class("datetime", "time")?,
                timedelta: class("datetime", "timedelta")?,
                decimal: class("decimal", "Decimal")?,
            })
        })
    }

    pub(crate) fn all(&self) -> [&Py<PyAny>; 5] {
        [&self.date, &self.datetime, &self.time, &self.timedelta, &self.decimal]
    }
}

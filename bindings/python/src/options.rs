//! Keyword options, as the Python layer passes them.

use std::str::FromStr;

use arrow::datatypes::{DataType, TimeUnit};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use tamis::{Ambiguous, CastOptions, Mark, Remedy, Target, phrase};

use crate::arrow_ffi::import_type;
use crate::errors::plan_error;
use crate::phrases::option_value;

pub(crate) struct Keywords<'py>(pub Bound<'py, PyDict>);

impl<'py> Keywords<'py> {
    /// None if the option is absent or None.
    pub(crate) fn get<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        let Some(value) = self.0.get_item(name)?.filter(|value| !value.is_none()) else {
            return Ok(None);
        };
        value.extract().map(Some).map_err(|_| self.refuse(name))
    }

    pub(crate) fn or_default<T: FromPyObjectOwned<'py> + Default>(
        &self,
        name: &str,
    ) -> PyResult<T> {
        self.get(name).map(Option::unwrap_or_default)
    }

    pub(crate) fn refuse(&self, name: &str) -> PyErr {
        let value = self.0.get_item(name).ok().flatten();
        let given = match value.as_ref().and_then(option_value) {
            Some(plain) => phrase![Remedy::setting(name.to_owned(), plain)],
            None => {
                let shown = value.map(|value| format!("{value:?}")).unwrap_or_default();
                phrase![Remedy::option(name.to_owned()), shown]
            }
        };
        plan_error(self.0.py(), phrase![given, " is not valid"])
    }

    /// One of a few words; the first if the option is absent.
    pub(crate) fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> PyResult<T> {
        let Some(given) = self.get::<String>(name)? else { return Ok(choices[0].1) };
        choices.iter().find(|(word, _)| *word == given).map(|(_, value)| *value).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| format!("{word:?}")).collect();
            let given = Remedy::setting(name.to_owned(), given.as_str());
            plan_error(self.0.py(), phrase![given, " must be one of ", words.join(", ")])
        })
    }

    /// One of a few words; None if the option is absent.
    fn optional_choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> PyResult<Option<T>> {
        self.get::<String>(name)?.map(|_| self.choice(name, choices)).transpose()
    }

    pub(crate) fn byte(&self, name: &str) -> PyResult<Option<u8>> {
        match self.get::<String>(name)?.as_ref().map(String::as_bytes) {
            None => Ok(None),
            Some(&[byte]) => Ok(Some(byte)),
            Some(_) => Err(plan_error(
                self.0.py(),
                phrase![Remedy::option(name.to_owned()), " must be one ASCII character"],
            )),
        }
    }

    pub(crate) fn cast_options(&self) -> PyResult<CastOptions> {
        let marks = [(".", Mark::Point), (",", Mark::Comma)];
        let times = [("earliest", Ambiguous::Earliest), ("latest", Ambiguous::Latest)];
        let units = [
            ("s", TimeUnit::Second),
            ("ms", TimeUnit::Millisecond),
            ("us", TimeUnit::Microsecond),
            ("ns", TimeUnit::Nanosecond),
        ];
        Ok(CastOptions {
            null_on_error: self.choice("errors", &[("raise", false), ("null", true)])?,
            strip: self.or_default("strip")?,
            decimal: self.optional_choice("decimal", &marks)?,
            percent: self.get("percent")?,
            negative: self.get("negative")?,
            first_year: self.get("first_year")?,
            unit: self.optional_choice("unit", &units)?,
            ambiguous: self.optional_choice("ambiguous", &times)?,
            dayfirst: self.get("dayfirst")?,
            date_format: self.get("date_format")?,
            time_zone: self.get("time_zone")?,
            like_pandas: self.or_default("like_pandas")?,
            nested_as_json: self.or_default("nested_as_json")?,
            ..CastOptions::default()
        })
    }
}

/// A type by Arrow's name for it, one of ours, or a pyarrow type.
pub(crate) fn target(object: &Bound<PyAny>) -> PyResult<Target> {
    let Ok(name) = object.cast::<PyString>() else {
        let field = match import_type(object)? {
            nested if nested.is_nested() => arrow::datatypes::Field::new("", nested, true),
            exact => return Ok(exact.into()),
        };
        return Ok(tamis::run::schemas::plain(&vec![field].into())[0].data_type().clone().into());
    };
    Ok(match name.to_str()? {
        "decimal" => Target::Decimal,
        "datetime" => Target::Datetime,
        "category" => Target::category(),
        name => DataType::from_str(name)
            .map_err(|_| plan_error(object.py(), format!("no type named {name:?}")))?
            .into(),
    })
}

pub(crate) fn targets(pairs: Vec<(String, Bound<PyAny>)>) -> PyResult<Vec<(String, Target)>> {
    pairs.into_iter().map(|(name, to)| Ok((name, target(&to)?))).collect()
}

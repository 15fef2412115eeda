use std::fmt;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, NullArray, StringArray,
};
use arrow::datatypes::{DataType, Date32Type};

use crate::render::value_text;

/// A constant, held as an Arrow array of one value.
#[derive(Debug, Clone)]
pub struct Literal(ArrayRef);

impl Literal {
    /// The first value of `array`.
    pub fn new(array: ArrayRef) -> Self {
        Self(array.slice(0, 1))
    }

    pub fn null() -> Self {
        Self(Arc::new(NullArray::new(1)))
    }

    pub fn array(&self) -> &ArrayRef {
        &self.0
    }

    pub fn is_null(&self) -> bool {
        self.0.logical_null_count() > 0
    }

    pub fn as_str(&self) -> Option<&str> {
        self.0.as_any().downcast_ref::<StringArray>()?.iter().next()?
    }

    pub fn as_int(&self) -> Option<i64> {
        self.0.as_any().downcast_ref::<Int64Array>()?.iter().next()?
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.data_type() {
            _ if self.is_null() => f.write_str("null"),
            DataType::Utf8 => write!(f, "{:?}", value_text(&self.0, 0)),
            _ => f.write_str(&value_text(&self.0, 0)),
        }
    }
}

macro_rules! literal_from {
    ($($native:ty => $array:ty),*) => {$(
        impl From<$native> for Literal {
            fn from(value: $native) -> Self {
                Self(Arc::new(<$array>::from(vec![value])))
            }
        }
    )*};
}

literal_from!(bool => BooleanArray, i64 => Int64Array, f64 => Float64Array);
literal_from!(&str => StringArray, String => StringArray);

impl From<i32> for Literal {
    fn from(value: i32) -> Self {
        i64::from(value).into()
    }
}

impl From<chrono::NaiveDate> for Literal {
    fn from(value: chrono::NaiveDate) -> Self {
        Self(Arc::new(Date32Array::from(vec![Date32Type::from_naive_date(value)])))
    }
}

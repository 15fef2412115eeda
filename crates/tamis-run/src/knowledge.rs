//! What has been learnt of an input's schema, as data. A reader finds it and is handed it back;
//! only the driver keeps it.

use std::any::Any;
use std::cmp::Ordering;
use std::sync::Arc;

use arrow::error::ArrowError;
use tamis_expr::convert::Spelling;
use tamis_plan::AsWritten;

use crate::{Error, ErrorKind, Result};

/// How much of an input a survey reads. Less compares as less.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// Its start, from which the rest is guessed.
    Sample,
    /// Exactly the records that a limit lets a run read.
    Records(u64),
    Whole,
}

/// A reader's own account of the paths in its input, and of the types that their values fit.
pub trait Merge: Any + Send + Sync + Sized {
    /// What holds for two parts of one input together.
    fn merged(&self, other: &Self) -> Result<Self>;
}

impl<T: Merge> Merge for Arc<T> {
    fn merged(&self, other: &Self) -> Result<Self> {
        T::merged(self, other).map(Arc::new)
    }
}

/// A [`Merge`] whose type only its reader knows.
trait AnyShape: Any + Send + Sync {
    fn merged_with(&self, other: &dyn AnyShape) -> Result<Arc<dyn AnyShape>>;
}

impl<T: Merge> AnyShape for T {
    fn merged_with(&self, other: &dyn AnyShape) -> Result<Arc<dyn AnyShape>> {
        let other = (other as &dyn Any).downcast_ref().ok_or_else(of_another_reader)?;
        Ok(Arc::new(self.merged(other)?))
    }
}

fn of_another_reader() -> Error {
    Error::internal("a reader was handed what another one found")
}

/// Shape, types and spellings. The default knows nothing.
#[derive(Clone, Default)]
pub struct Knowledge {
    shape: Option<Arc<dyn AnyShape>>,
    /// How much of the input the shape holds for.
    pub extent: Option<Extent>,
    /// The error that ended the survey early. A scan meets it too, if it reads that far.
    pub stopped_by: Option<Error>,
    /// The values that a cast wants as their text, whatever type they fit.
    pub as_written: AsWritten,
    /// By probe number, how the columns that are cast write their numbers and dates.
    pub(crate) spellings: Vec<Option<Spelling>>,
}

impl Knowledge {
    /// For an input that states its own schema, so that there is nothing to find.
    pub fn complete() -> Self {
        Self { extent: Some(Extent::Whole), ..Self::default() }
    }

    pub fn of(shape: impl Merge, extent: Extent) -> Self {
        Self { shape: Some(Arc::new(shape)), extent: Some(extent), ..Self::default() }
    }

    pub(crate) fn of_spellings(spellings: Vec<Option<Spelling>>) -> Self {
        Self { spellings, ..Self::default() }
    }

    /// What the reader gave to [`Knowledge::of`], with whatever has been merged into it.
    pub fn shape<T: Merge>(&self) -> Result<&T> {
        let shape = self.shape.as_deref().ok_or_else(of_another_reader)?;
        (shape as &dyn Any).downcast_ref().ok_or_else(of_another_reader)
    }

    /// False for an input that states its own schema.
    pub(crate) fn has_shape(&self) -> bool {
        self.shape.is_some()
    }

    /// Whether no more of the input could outgrow it.
    pub fn is_complete(&self) -> bool {
        self.extent == Some(Extent::Whole)
    }

    pub(crate) fn spelling(&self, probe: usize) -> Option<Spelling> {
        self.spellings.get(probe).copied().flatten()
    }

    /// What both know. A shape of a wider extent replaces the other, and two guesses add up.
    pub fn merged(&self, other: &Self) -> Result<Self> {
        let mut merged = match self.extent.cmp(&other.extent) {
            Ordering::Less => other.clone(),
            Ordering::Greater => self.clone(),
            Ordering::Equal => Self {
                shape: match (&self.shape, &other.shape) {
                    (Some(own), Some(other)) => Some(own.merged_with(&**other)?),
                    (own, other) => own.clone().or(other.clone()),
                },
                stopped_by: self.stopped_by.clone().or(other.stopped_by.clone()),
                ..self.clone()
            },
        };
        merged.as_written = self.as_written.merged(&other.as_written);
        // A spelling was read through one shape, and another may show the probe other values.
        merged.spellings = if self.shape.is_some() && other.shape.is_some() {
            Vec::new()
        } else {
            let probes = 0..self.spellings.len().max(other.spellings.len());
            probes.map(|probe| self.spelling(probe).or(other.spelling(probe))).collect()
        };
        Ok(merged)
    }
}

/// A place between two records, in a reader's own terms.
#[derive(Clone)]
pub struct Cursor(Arc<dyn Any + Send + Sync>);

impl Cursor {
    pub fn new(place: impl Any + Send + Sync) -> Self {
        Self(Arc::new(place))
    }

    pub fn get<T: Any>(&self) -> Result<&T> {
        self.0.downcast_ref().ok_or_else(of_another_reader)
    }
}

/// A scan has met records that do not fit the knowledge that it was given.
#[derive(Clone, Default)]
pub struct Outgrown {
    /// What those records show.
    pub found: Knowledge,
    /// Where a scan with wider knowledge can go on. None if it has to start over.
    pub resume: Option<Cursor>,
}

/// Why a scan ends before its input does.
#[derive(Clone)]
pub enum Interruption {
    Failed(Error),
    Outgrown(Box<Outgrown>),
}

impl Interruption {
    /// For a way that carries only errors, as through DataFusion. Converting back undoes it, but
    /// for what was found.
    pub fn into_error(self) -> Error {
        match self {
            Interruption::Failed(error) => error,
            Interruption::Outgrown(_) => Error::outgrown(),
        }
    }

    pub fn map_error(self, change: impl FnOnce(Error) -> Error) -> Self {
        match self {
            Interruption::Failed(error) => Interruption::Failed(change(error)),
            outgrown => outgrown,
        }
    }
}

impl From<Outgrown> for Interruption {
    fn from(outgrown: Outgrown) -> Self {
        Interruption::Outgrown(Box::new(outgrown))
    }
}

impl From<Error> for Interruption {
    fn from(error: Error) -> Self {
        match error.kind {
            ErrorKind::Outgrown => Outgrown::default().into(),
            _ => Interruption::Failed(error),
        }
    }
}

impl From<ArrowError> for Interruption {
    fn from(error: ArrowError) -> Self {
        Error::from(error).into()
    }
}

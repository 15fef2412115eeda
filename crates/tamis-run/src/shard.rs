//! Parts of one input, for runs in other processes.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Pipeline, Result, Run};

/// A part of an input, as text that its reader understands in any process. The empty one is all of
/// a source that is itself a part of something.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Shard(pub String);

impl Shard {
    pub fn of(place: &impl Serialize) -> Self {
        Self(serde_json::to_string(place).expect("plain data"))
    }

    /// None for the empty shard.
    pub fn place<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let place = (!self.0.is_empty()).then(|| serde_json::from_str(&self.0)).transpose();
        place.map_err(|_| {
            Error::plan("the shard is not one of this source")
                .hint("every worker needs the same version of Tamis")
        })
    }

    /// The error of a worker that finds other files than those that were cut.
    pub fn mismatch() -> Error {
        Error::parse("the input is not the one that was cut into shards")
            .hint("every worker must see the same files, which must not change during the run")
    }
}

impl Pipeline {
    /// Up to `most` consecutive parts, whose runs together give the rows, lines and counts of one.
    /// Empty if the input cannot be cut, or a stage has to see all of it.
    pub fn shards(&self, most: usize, run: &Run) -> Result<Vec<Shard>> {
        if self.has_limit() || most < 2 {
            return Ok(Vec::new());
        }
        crate::execution::again_if_misled(|| self.source.open(run)?.split(most))
    }
}

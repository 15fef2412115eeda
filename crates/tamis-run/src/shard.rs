//! Parts of one input, for runs in other processes.
//!
//! Whoever cuts a source reads little of it. What has to be found by reading, such as where records
//! start, it asks in *questions*, which tasks anywhere answer with the same source.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tamis_expr::convert::Target;
use tamis_io::Stored;

use crate::ledger::hexadecimal;
use crate::{Error, Reader, Result, Run, Source};

/// Data of a source's own, as text that the same source understands in any process: a shard, a
/// question or an answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, serde::Deserialize)]
pub struct Note(pub String);

/// Has [`Source::answer`] called for each question, anywhere, and gives the answers in that order.
pub type Tasks<'a> = &'a dyn Fn(Vec<Note>) -> Result<Vec<Note>>;

impl Note {
    pub fn of(data: &impl Serialize) -> Self {
        Self(serde_json::to_string(data).expect("plain data"))
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.0).map_err(|_| not_of_this_source())
    }
}

pub(crate) fn not_of_this_source() -> Error {
    Error::plan("the part is not one of this source")
        .hint("every worker needs the same version of Tamis")
}

/// The answers to some questions.
pub fn ask<A: DeserializeOwned>(tasks: Tasks, questions: &[impl Serialize]) -> Result<Vec<A>> {
    let answers = tasks(questions.iter().map(Note::of).collect())?;
    if answers.len() != questions.len() {
        return Err(Error::plan("map= must give one result for each task, in their order"));
    }
    answers.iter().map(Note::read).collect()
}

/// What every machine sees alike of one version of some files.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, serde::Deserialize)]
pub struct Fingerprint(String);

impl Fingerprint {
    /// None if some file cannot say whether it has changed.
    pub fn of(files: &[Arc<dyn Stored>]) -> Option<Self> {
        let mut digest = Sha256::new();
        for file in files {
            digest.update(file.version()?.fingerprint() + "\n");
        }
        Some(Self(hexadecimal(&digest.finalize())))
    }

    /// Fails in a worker that finds other files than those that were cut.
    pub fn check(&self, files: &[Arc<dyn Stored>]) -> Result<()> {
        if Self::of(files).as_ref() == Some(self) {
            return Ok(());
        }
        Err(Error::parse("the input is not the one that was cut into shards")
            .hint("every worker must see the same files, which must not change during the run"))
    }
}

/// One of the parts that [`Source::split`] gives, as a source.
pub struct Part {
    pub whole: Arc<dyn Source>,
    pub shard: Note,
}

impl Source for Part {
    fn describe(&self) -> String {
        self.whole.describe()
    }

    fn declared_schema(&self) -> Option<Vec<(String, Target)>> {
        self.whole.declared_schema()
    }

    fn stored_bytes(&self) -> Option<u64> {
        self.whole.stored_bytes()
    }

    fn open(&self, run: &Run) -> Result<Arc<dyn Reader>> {
        self.whole.open_part(&self.shard, run)
    }
}

//! Cuts a text input at confirmed seams, so that no worker has to guess.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tamis_io::Stored;
use tamis_run::{Result, Shard};

use crate::MAX_COLUMNS;
use crate::seams::{Morsels, TextCursor};
use crate::shape::Shape;
use crate::worker::PassJob;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ShardBounds {
    /// Of each file, by which a worker knows them.
    versions: Vec<Option<String>>,
    /// Of the whole input.
    pub shape: Arc<Shape>,
    pub from: TextCursor,
    /// Where the next part starts; None for the last.
    pub until: Option<TextCursor>,
}

fn versions(files: &[Arc<dyn Stored>]) -> Vec<Option<String>> {
    files.iter().map(|stored| Some(stored.version()?.fingerprint())).collect()
}

impl ShardBounds {
    pub(crate) fn of(shard: &Shard, files: &[Arc<dyn Stored>]) -> Result<Option<Self>> {
        match shard.place::<Self>()? {
            Some(part) if part.versions != versions(files) => Err(Shard::mismatch()),
            part => Ok(part),
        }
    }
}

/// Surveys the input, and cuts it into parts of about equal numbers of records. An input that
/// cannot be read to its end is left whole, for one run to meet the error in its place.
pub(crate) fn split(
    mut morsels: Morsels<PassJob>,
    mut shape: Shape,
    files: &[Arc<dyn Stored>],
    most: usize,
) -> Result<Vec<Shard>> {
    let (mut seams, mut records, mut is_at_record) = (vec![TextCursor::default()], 0, false);
    while let Some(morsel) = morsels.next()? {
        if morsel.outcome.end.stopped_by.is_some() {
            return Ok(Vec::new());
        }
        if morsel.from.records > 0 && morsel.outcome.end.records > 0 && is_at_record {
            seams.push(morsel.from);
        }
        records += morsel.outcome.end.records;
        is_at_record = morsel.outcome.end.reached_stop || morsel.outcome.end.is_end_of_document;
        shape.merge(morsel.outcome.found.shape.unwrap_or_default());
        if shape.paths() > MAX_COLUMNS {
            return Ok(Vec::new());
        }
    }
    let nearest = |part: usize| {
        let wanted = (u128::from(records) * part as u128 / most as u128) as u64;
        seams.iter().min_by_key(|seam| seam.records.abs_diff(wanted))
    };
    let mut starts: Vec<_> = (0..most).filter_map(nearest).collect();
    starts.dedup_by_key(|seam| seam.records);
    let shape = Arc::new(shape);
    let part = |(at, from): (usize, &&TextCursor)| {
        let until = starts.get(at + 1).map(|next| (*next).clone());
        Shard::of(&ShardBounds {
            versions: versions(files),
            shape: Arc::clone(&shape),
            from: (*from).clone(),
            until,
        })
    };
    Ok(starts.iter().enumerate().map(part).collect())
}

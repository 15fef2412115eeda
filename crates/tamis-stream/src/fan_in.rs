//! Junctions that make one stream of several. No result depends on where batches end.

use std::sync::Arc;

use arrow::array::{RecordBatch, StructArray};
use arrow::compute::interleave_record_batch;
use arrow::datatypes::{Field, SchemaRef};
use tamis_expr::type_name;
use tamis_run::{Error, Result};

use crate::queue::Queue;
use crate::{batch_of_elements, elements};

/// How far one input of a `Merge` gets ahead before a silent one loses its turn.
pub(crate) const MOST_AHEAD: usize = 1_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FanIn {
    /// A row of each unfinished input in turn, unless one stays silent for very long.
    Merge,
    Concat,
    /// With `eager_close`, it ends when it comes to an input that has.
    Interleave {
        segment_size: usize,
        eager_close: bool,
    },
    /// Structs of one element of each input, until one ends.
    Zip,
}

impl FanIn {
    pub(crate) fn name(self) -> &'static str {
        match self {
            FanIn::Merge => "Merge",
            FanIn::Concat => "Concat",
            FanIn::Interleave { .. } => "Interleave",
            FanIn::Zip => "Zip",
        }
    }

    pub(crate) fn ends_with_any_inlet(self) -> bool {
        matches!(self, FanIn::Zip | FanIn::Interleave { eager_close: true, .. })
    }

    pub(crate) fn output(self, inputs: &[Option<SchemaRef>]) -> Result<Option<SchemaRef>> {
        let known: Vec<_> = inputs.iter().flatten().cloned().map(RecordBatch::new_empty).collect();
        let other = known
            .iter()
            .find(|batch| batch.schema_ref().fields() != known[0].schema_ref().fields());
        match (self, other) {
            (FanIn::Interleave { segment_size: 0, .. }, _) => {
                Err(Error::plan("segment_size must be at least 1"))
            }
            (FanIn::Zip, _) => Ok((known.len() == inputs.len()).then(|| zipped(&known).schema())),
            (_, None) => Ok((known.len() == inputs.len()).then(|| known[0].schema())),
            (_, Some(other)) => {
                let [one, other] = [&known[0], other].map(|batch| {
                    let columns = batch.schema_ref().fields().iter();
                    columns
                        .map(|field| format!("{}: {}", field.name(), type_name(field.data_type())))
                        .collect::<Vec<_>>()
                        .join(", ")
                });
                Err(Error::plan(format!(
                    "{} cannot join streams of ({one}) and of ({other})",
                    self.name()
                )))
            }
        }
    }
}

fn zipped(batches: &[RecordBatch]) -> RecordBatch {
    let members = batches.iter().map(elements).enumerate().map(|(at, values)| {
        (Arc::new(Field::new(at.to_string(), values.data_type().clone(), true)), values)
    });
    batch_of_elements(Arc::new(StructArray::from(members.collect::<Vec<_>>())))
}

#[derive(Default)]
pub(crate) struct Inlet {
    pub queue: Queue,
    pub has_ended: bool,
}

pub(crate) enum Joined {
    Rows(RecordBatch),
    /// It cannot go on without more of this inlet.
    Needs(usize),
    End,
}

pub(crate) struct Joiner {
    pub kind: FanIn,
    pub inlets: Vec<Inlet>,
    /// The inlet whose turn it is, and how much of its segment it has given.
    turn: usize,
    given: usize,
}

impl Joiner {
    pub(crate) fn new(kind: FanIn, inlets: usize) -> Self {
        Self { kind, inlets: (0..inlets).map(|_| Inlet::default()).collect(), turn: 0, given: 0 }
    }

    pub(crate) fn next(&mut self) -> Result<Joined> {
        match self.kind {
            FanIn::Zip => self.zip(),
            FanIn::Concat => self.in_turns(usize::MAX, false),
            FanIn::Interleave { segment_size, eager_close } => {
                self.in_turns(segment_size, eager_close)
            }
            FanIn::Merge => {
                let joined = self.in_turns(1, false)?;
                let ahead = self.inlets.iter_mut().find(|inlet| inlet.queue.rows() >= MOST_AHEAD);
                match (&joined, ahead) {
                    (Joined::Needs(_), Some(ahead)) => {
                        Ok(ahead.queue.pop(usize::MAX)?.map_or(joined, Joined::Rows))
                    }
                    _ => Ok(joined),
                }
            }
        }
    }

    /// The first batch of each inlet, where it has one.
    fn fronts(&mut self) -> Result<Vec<Option<RecordBatch>>> {
        self.inlets.iter_mut().map(|inlet| Ok(inlet.queue.front()?.cloned())).collect()
    }

    fn zip(&mut self) -> Result<Joined> {
        let fronts = self.fronts()?;
        let lacking = || (0..fronts.len()).filter(|at| fronts[*at].is_none());
        if lacking().any(|at| self.inlets[at].has_ended) {
            return Ok(Joined::End);
        }
        if let Some(inlet) = lacking().next() {
            return Ok(Joined::Needs(inlet));
        }
        let rows = fronts.iter().flatten().map(RecordBatch::num_rows).min().unwrap_or(0);
        let parts = self.inlets.iter_mut().filter_map(|inlet| inlet.queue.pop(rows).transpose());
        Ok(Joined::Rows(zipped(&parts.collect::<Result<Vec<_>>>()?)))
    }

    /// Takes segments from the first batches for as long as they last and have one schema.
    fn in_turns(&mut self, segment: usize, eager_close: bool) -> Result<Joined> {
        let (fronts, count) = (self.fronts()?, self.inlets.len());
        let is_spent = |at: usize| fronts[at].is_none() && self.inlets[at].has_ended;
        let spent: Vec<_> = (0..count).map(is_spent).collect();
        let Some(first) =
            (0..count).map(|step| (self.turn + step) % count).find(|at| eager_close || !spent[*at])
        else {
            return Ok(Joined::End);
        };
        if first != self.turn {
            (self.turn, self.given) = (first, 0);
        }
        let Some(model) = &fronts[first] else {
            return Ok(if spent[first] { Joined::End } else { Joined::Needs(first) });
        };
        let is_alone = !eager_close && spent.iter().filter(|spent| !**spent).count() == 1;
        if is_alone || segment - self.given >= model.num_rows() {
            self.given += model.num_rows();
            if self.given >= segment {
                (self.turn, self.given) = ((first + 1) % count, 0);
            }
            return Ok(self.inlets[first].queue.pop(usize::MAX)?.map_or(Joined::End, Joined::Rows));
        }

        let alike = fronts
            .iter()
            .map(|front| front.as_ref().filter(|batch| batch.schema_ref() == model.schema_ref()));
        let alike: Vec<_> = alike.collect();
        let sizes: Vec<_> =
            alike.iter().map(|batch| batch.map_or(0, RecordBatch::num_rows)).collect();
        let (mut taken, mut picks) = (vec![0; count], Vec::with_capacity(sizes.iter().sum()));
        loop {
            let turn = self.turn;
            if eager_close || !spent[turn] {
                let rows = (segment - self.given).min(sizes[turn] - taken[turn]);
                picks.extend((taken[turn]..taken[turn] + rows).map(|row| (turn, row)));
                taken[turn] += rows;
                self.given += rows;
                if self.given < segment {
                    break;
                }
            }
            (self.turn, self.given) = (if turn + 1 == count { 0 } else { turn + 1 }, 0);
        }
        for (inlet, rows) in self.inlets.iter_mut().zip(taken).filter(|(_, rows)| *rows > 0) {
            inlet.queue.pop(rows)?;
        }
        let batches: Vec<_> = alike.iter().map(|batch| batch.unwrap_or(model)).collect();
        Ok(Joined::Rows(interleave_record_batch(&batches, &picks)?))
    }
}

//! Drives a graph: whatever is under way goes to the sinks before any source is read again.

use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use tamis_run::{Error, Result, Run, SharedRejects};

use crate::fan_in::{Joined, Joiner, MOST_AHEAD};
use crate::fan_out::Dealer;
use crate::sink::OpenSink;
use crate::{
    Emitted, Emitter, FanIn, Flow, Graph, Node, OnFault, Port, SinkResult, schema_of_elements,
};

/// Pulling recurses from node to node, on a stack that is not ours to size.
const LONGEST_PATH: usize = 1000;

#[derive(Debug, Clone, Copy, Default)]
pub struct Metrics {
    pub rows_in: u64,
    pub rows_out: u64,
    pub batches_in: u64,
    pub batches_out: u64,
    /// Spent in the node itself.
    pub processing: Duration,
    /// From giving a batch to being asked for the next.
    pub stalled: Duration,
    /// The most batches that waited in it at once.
    pub queue_depth: usize,
    gave_at: Option<Instant>,
}

enum Pulled {
    Rows(RecordBatch),
    /// Nothing for now.
    Later,
    End,
}

enum NodeState {
    Source(Emitter),
    /// With what is left of the last batch's results.
    Flow(Flow, Option<Emitter>),
    /// With whether its input has ended.
    FanOut(Dealer, bool),
    /// With the inlet that `Merge` last read ahead in.
    FanIn(Joiner, usize),
    Sink(OpenSink),
    /// Ended, no longer wanted, or at work further up the stack.
    Closed,
}

pub(crate) struct Runner<'a> {
    graph: &'a Graph,
    run: &'a Run,
    rejects: SharedRejects,
    on_fault: OnFault,
    states: Vec<NodeState>,
    /// Whether one batch may be taken from a source.
    may_read: bool,
    /// Whether anything has happened since this was cleared.
    has_moved: bool,
    metrics: Vec<Metrics>,
    /// When the time so far was last put on a node's account; None unless metered.
    clock: Option<Instant>,
}

impl<'a> Runner<'a> {
    pub(crate) fn start(graph: &'a Graph, run: &'a Run, metered: bool) -> Result<Self> {
        let (count, rejects) = (graph.nodes.len(), SharedRejects::new(run));
        let on_fault = match rejects.is_rejecting() {
            true if graph.nodes.iter().any(Node::may_end_early) => OnFault::RejectInOrder,
            true => OnFault::Reject,
            false => OnFault::Fail,
        };
        let (mut states, mut known, mut depths) = (Vec::new(), vec![None; count], vec![0; count]);
        states.resize_with(count, || NodeState::Closed);
        for &at in &graph.order {
            depths[at] =
                1 + graph.feeds[at].iter().map(|from| depths[from.node]).max().unwrap_or(0);
            if depths[at] > LONGEST_PATH {
                return Err(Error::plan(
                    "the stream is past the limit of 1,000 unfused steps in a row",
                ));
            }
            if let Node::Source(origin) = &graph.nodes[at] {
                let (batches, schema) = origin.open(&rejects)?;
                (states[at], known[at]) = (NodeState::Source(batches), schema);
            }
        }
        let schemas = graph.schemas_given(|at, _| known[at].clone())?;
        for &at in &graph.order {
            states[at] = match graph.nodes[at].clone() {
                Node::Source(_) => continue,
                Node::Flow(flow) => NodeState::Flow(flow, None),
                Node::FanOut(kind, outlets) => {
                    let may_end = graph.may_end_alone(at, outlets);
                    NodeState::FanOut(Dealer::new(kind, may_end, rejects.clone()), false)
                }
                Node::FanIn(kind, inlets) => NodeState::FanIn(Joiner::new(kind, inlets), 0),
                Node::Sink(terminal) => {
                    NodeState::Sink(OpenSink::open(terminal, schemas[at].clone(), run)?)
                }
            };
        }
        let (metrics, clock) = (vec![Metrics::default(); count], metered.then(Instant::now));
        Ok(Self {
            graph,
            run,
            rejects,
            on_fault,
            states,
            may_read: false,
            has_moved: false,
            metrics,
            clock,
        })
    }

    pub(crate) fn finish(mut self) -> Result<(Vec<Option<SinkResult>>, Vec<Metrics>)> {
        let is_sink = |at: &usize| matches!(self.states[*at], NodeState::Sink(_));
        let mut open: Vec<_> = (0..self.states.len()).filter(is_sink).collect();
        while !open.is_empty() {
            self.run.check()?;
            self.may_read = !std::mem::take(&mut self.has_moved);
            let in_order = open.clone();
            // The first to ask gets the one read, so they take turns.
            open.rotate_left(usize::from(self.may_read));
            for sink in in_order {
                match (self.input(sink, 0)?, &mut self.states[sink]) {
                    (Pulled::Rows(batch), NodeState::Sink(open_sink)) => {
                        self.rejects.count_written(batch.num_rows() as u64);
                        open_sink.take(batch)?;
                    }
                    (Pulled::End, _) => open.retain(|other| *other != sink),
                    _ => {}
                }
                self.charge(sink);
            }
        }
        // A sink that got no row still has the columns that its flows would have made.
        let nothing = || schema_of_elements(DataType::Null);
        let schemas = self
            .graph
            .schemas_given(|_, origin| Some(origin.schema().unwrap_or_else(nothing)))
            .unwrap_or_default();
        let close = |(at, state): (usize, NodeState)| match state {
            NodeState::Sink(open_sink) => {
                open_sink.close(schemas.get(at).cloned().flatten().unwrap_or_else(nothing))
            }
            _ => Ok((None, None)),
        };
        let (results, writers): (Vec<_>, Vec<_>) =
            self.states.into_iter().enumerate().map(close).collect::<Result<_>>()?;
        self.run.check()?;
        self.rejects.finish()?;
        writers.into_iter().flatten().try_for_each(|writer| writer.commit())?;
        Ok((results, self.metrics))
    }

    fn charge(&mut self, node: usize) {
        if let Some(clock) = &mut self.clock {
            let before = std::mem::replace(clock, Instant::now());
            self.metrics[node].processing += *clock - before;
        }
    }

    /// Asks for the next rows of a node's inlet.
    fn input(&mut self, node: usize, inlet: usize) -> Result<Pulled> {
        let Port { node: from, index: outlet } = self.graph.feeds[node][inlet];
        self.charge(node);
        if let Some((gave_at, now)) = self.metrics[from].gave_at.take().zip(self.clock) {
            self.metrics[from].stalled += now - gave_at;
        }
        let mut state = std::mem::replace(&mut self.states[from], NodeState::Closed);
        let pulled = self.pull(from, outlet, &mut state)?;
        let is_done = matches!(state, NodeState::Flow(Flow::Take(0), _));
        self.states[from] = state;
        if is_done || matches!(pulled, Pulled::End) {
            self.close(from, outlet);
        }
        self.charge(from);
        let Pulled::Rows(batch) = &pulled else { return Ok(pulled) };
        self.has_moved = true;
        if batch.num_rows() == 0 {
            return Ok(Pulled::Later);
        }
        let (rows, metrics) = (batch.num_rows() as u64, &mut self.metrics);
        (metrics[from].rows_out, metrics[node].rows_in) =
            (metrics[from].rows_out + rows, metrics[node].rows_in + rows);
        metrics[from].batches_out += 1;
        metrics[node].batches_in += 1;
        metrics[from].gave_at = self.clock;
        Ok(pulled)
    }

    /// Says that nothing more is wanted of an outlet, which stops whatever only served it.
    fn close(&mut self, node: usize, outlet: usize) {
        match &mut self.states[node] {
            NodeState::Closed => return,
            NodeState::FanOut(dealer, _) => {
                dealer.outlets[outlet] = None;
                if dealer.outlets.iter().any(Option::is_some) {
                    return;
                }
            }
            _ => {}
        }
        self.states[node] = NodeState::Closed;
        self.graph.feeds[node].iter().for_each(|from| self.close(from.node, from.index));
    }

    fn pull(&mut self, node: usize, outlet: usize, state: &mut NodeState) -> Result<Pulled> {
        match state {
            NodeState::Source(batches) if std::mem::take(&mut self.may_read) => {
                batches.next().map_or(Ok(Pulled::End), |emitted| self.received(emitted?))
            }
            NodeState::Source(_) => Ok(Pulled::Later),
            NodeState::Flow(flow, results) => self.flow(node, flow, results),
            NodeState::FanOut(dealer, has_ended) => self.fan_out(node, outlet, dealer, has_ended),
            NodeState::FanIn(joiner, last_ahead) => self.fan_in(node, joiner, last_ahead),
            NodeState::Sink(_) | NodeState::Closed => Ok(Pulled::End),
        }
    }

    fn received(&mut self, emitted: Emitted) -> Result<Pulled> {
        match emitted {
            Emitted::Rows(batch) => Ok(Pulled::Rows(batch)),
            Emitted::Faults(faults) => {
                self.has_moved = true;
                self.rejects.take(faults).map(|()| Pulled::Later)
            }
        }
    }

    fn flow(
        &mut self,
        node: usize,
        flow: &mut Flow,
        results: &mut Option<Emitter>,
    ) -> Result<Pulled> {
        if let Some(emitted) = results.as_mut().and_then(Iterator::next) {
            return self.received(emitted?);
        }
        *results = None;
        let pulled = if matches!(flow, Flow::Take(0)) { Pulled::End } else { self.input(node, 0)? };
        let Pulled::Rows(batch) = pulled else { return Ok(pulled) };
        let count_off = |left: &mut u64| {
            let rows = (*left).min(batch.num_rows() as u64);
            *left -= rows;
            rows as usize
        };
        Ok(match flow {
            Flow::Take(left) => Pulled::Rows(batch.slice(0, count_off(left))),
            Flow::Drop(left) => {
                let dropped = count_off(left);
                Pulled::Rows(batch.slice(dropped, batch.num_rows() - dropped))
            }
            Flow::Transform(transform) => {
                let first = results.insert(transform.clone().apply(batch, self.on_fault)).next();
                first.map_or(Ok(Pulled::Later), |emitted| self.received(emitted?))?
            }
        })
    }

    fn fan_out(
        &mut self,
        node: usize,
        outlet: usize,
        dealer: &mut Dealer,
        has_ended: &mut bool,
    ) -> Result<Pulled> {
        if dealer.outlets[outlet].is_none() {
            return Ok(Pulled::End);
        }
        let mut given = dealer.give(outlet)?;
        if given.is_none() && !*has_ended {
            match self.input(node, 0)? {
                Pulled::Rows(batch) => dealer.undealt.push(batch)?,
                Pulled::Later => {}
                Pulled::End => *has_ended = true,
            }
            given = dealer.give(outlet)?;
            let waiting = dealer.outlets.iter().flatten().map(|queue| queue.batches());
            self.note_depth(node, waiting.chain([usize::from(given.is_some())]));
        }
        Ok(given.map_or(if *has_ended { Pulled::End } else { Pulled::Later }, Pulled::Rows))
    }

    fn fan_in(
        &mut self,
        node: usize,
        joiner: &mut Joiner,
        last_ahead: &mut usize,
    ) -> Result<Pulled> {
        loop {
            let needed = match joiner.next()? {
                Joined::Rows(batch) => return Ok(Pulled::Rows(batch)),
                Joined::End => return Ok(Pulled::End),
                Joined::Needs(inlet) => inlet,
            };
            let could_read = self.may_read;
            if self.fill(node, joiner, needed)? {
                continue;
            }
            if joiner.kind == FanIn::Merge && could_read {
                // A read has brought this inlet nothing, so another gets the chance to pass it.
                *last_ahead = (*last_ahead + 1) % joiner.inlets.len();
                if joiner.inlets[*last_ahead].queue.rows() < MOST_AHEAD {
                    self.may_read = true;
                    self.fill(node, joiner, *last_ahead)?;
                }
            }
            return Ok(Pulled::Later);
        }
    }

    /// Whether anything came of asking an inlet for more.
    fn fill(&mut self, node: usize, joiner: &mut Joiner, inlet: usize) -> Result<bool> {
        match self.input(node, inlet)? {
            Pulled::Rows(batch) => joiner.inlets[inlet].queue.push(batch)?,
            Pulled::End => joiner.inlets[inlet].has_ended = true,
            Pulled::Later => return Ok(false),
        }
        self.note_depth(node, joiner.inlets.iter().map(|inlet| inlet.queue.batches()));
        Ok(true)
    }

    fn note_depth(&mut self, node: usize, depths: impl Iterator<Item = usize>) {
        let deepest = &mut self.metrics[node].queue_depth;
        *deepest = depths.fold(*deepest, usize::max);
    }
}

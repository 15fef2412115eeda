//! A blueprint, checked when it is made.

use std::collections::BTreeSet;

use arrow::datatypes::SchemaRef;
use tamis_run::{Error, Result, Run};

use crate::runner::Runner;
use crate::{FanIn, FanOut, Flow, Metrics, Origin, SinkResult, Terminal};

#[derive(Clone)]
pub enum Node {
    Source(Origin),
    Flow(Flow),
    /// With its number of outlets.
    FanOut(FanOut, usize),
    /// With its number of inlets.
    FanIn(FanIn, usize),
    Sink(Terminal),
}

/// One of a node's inlets, or one of its outlets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Port {
    pub node: usize,
    pub index: usize,
}

/// From a node's outlet to another's inlet.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Edge {
    pub from: Port,
    pub to: Port,
}

/// Immutable and reusable.
#[derive(Clone)]
pub struct Graph {
    pub(crate) nodes: Vec<Node>,
    /// For each inlet of each node, the outlet that feeds it.
    pub(crate) feeds: Vec<Vec<Port>>,
    /// Each node after those that feed it.
    pub(crate) order: Vec<usize>,
}

impl Node {
    fn inlets(&self) -> usize {
        match self {
            Node::Source(_) => 0,
            Node::FanIn(_, inlets) => *inlets,
            Node::Flow(_) | Node::FanOut(..) | Node::Sink(_) => 1,
        }
    }

    fn outlets(&self) -> usize {
        match self {
            Node::Sink(_) => 0,
            Node::FanOut(_, outlets) => *outlets,
            Node::Source(_) | Node::Flow(_) | Node::FanIn(..) => 1,
        }
    }

    /// Whether it may stop asking for rows while more could come.
    pub(crate) fn may_end_early(&self) -> bool {
        match self {
            Node::Flow(flow) => matches!(flow, Flow::Take(_)),
            Node::FanIn(kind, _) => kind.ends_with_any_inlet(),
            _ => false,
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        match self {
            Node::Source(_) => "a source",
            Node::Flow(_) => "a flow",
            Node::FanOut(kind, _) => kind.name(),
            Node::FanIn(kind, _) => kind.name(),
            Node::Sink(_) => "a sink",
        }
    }
}

impl Graph {
    /// Refuses a port that is open or wired twice, a cycle, and types that are known not to fit.
    pub fn new(nodes: Vec<Node>, edges: &[Edge]) -> Result<Self> {
        if let Some(node) =
            nodes.iter().find(|node| matches!(node, Node::FanOut(_, 0) | Node::FanIn(_, 0)))
        {
            return Err(Error::plan(format!("{} needs at least one branch", node.name())));
        }
        let inlets = edges.iter().map(|edge| (edge.to, edge.from));
        let feeds = wired(&nodes, "inlet", Node::inlets, inlets)?;
        let outlets = edges.iter().map(|edge| (edge.from, edge.to));
        let readers = wired(&nodes, "outlet", Node::outlets, outlets)?;

        let mut waiting: Vec<_> = feeds.iter().map(Vec::len).collect();
        let mut order: Vec<_> = (0..nodes.len()).filter(|node| waiting[*node] == 0).collect();
        let mut done = 0;
        while let Some(&node) = order.get(done) {
            for &Port { node: reader, .. } in &readers[node] {
                waiting[reader] -= 1;
                order.extend((waiting[reader] == 0).then_some(reader));
            }
            done += 1;
        }
        if order.len() < nodes.len() {
            return Err(Error::plan("the graph has a cycle"));
        }
        let graph = Self { nodes, feeds, order };
        graph.schemas().map(|_| graph)
    }

    /// What leaves each node or enters a sink, where that is known without running.
    pub fn schemas(&self) -> Result<Vec<Option<SchemaRef>>> {
        self.schemas_given(|_, origin| origin.schema())
    }

    pub(crate) fn schemas_given(
        &self,
        of_source: impl Fn(usize, &Origin) -> Option<SchemaRef>,
    ) -> Result<Vec<Option<SchemaRef>>> {
        let mut schemas = vec![None; self.nodes.len()];
        for &at in &self.order {
            let inputs: Vec<_> =
                self.feeds[at].iter().map(|from| schemas[from.node].clone()).collect();
            let first = inputs.first().cloned().flatten();
            schemas[at] = match &self.nodes[at] {
                Node::Source(origin) => of_source(at, origin),
                Node::Flow(flow) => flow.output(first)?,
                Node::FanOut(kind, _) => {
                    first.iter().try_for_each(|input| kind.check(input)).map(|()| first)?
                }
                Node::FanIn(kind, _) => kind.output(&inputs)?,
                Node::Sink(sink) => {
                    first.iter().try_for_each(|input| sink.check(input)).map(|()| first)?
                }
            };
        }
        Ok(schemas)
    }

    /// For each of a node's outlets, whether something that only some of them feed can end early.
    pub(crate) fn may_end_alone(&self, node: usize, outlets: usize) -> Vec<bool> {
        let (mut fed_by, mut may_end) =
            (vec![BTreeSet::new(); self.nodes.len()], vec![false; outlets]);
        for &at in &self.order {
            for &Port { node: from, index: outlet } in &self.feeds[at] {
                let further = if from == node { [outlet].into() } else { fed_by[from].clone() };
                fed_by[at].extend(further);
            }
            if self.nodes[at].may_end_early() && fed_by[at].len() < outlets {
                fed_by[at].iter().for_each(|outlet| may_end[*outlet] = true);
            }
        }
        may_end
    }

    /// What each node has come to; None but for sinks, which are committed once all have ended.
    pub fn run(&self, run: &Run) -> Result<Vec<Option<SinkResult>>> {
        let fused = self.fused(run.options().rejects.is_some());
        Runner::start(&fused, run, false)?.finish().map(|(results, _)| results)
    }

    /// As [`Graph::run`], but no two nodes are fused, so that each can be measured.
    pub fn run_metered(&self, run: &Run) -> Result<(Vec<Option<SinkResult>>, Vec<Metrics>)> {
        Runner::start(self, run, true)?.finish()
    }
}

/// For each port of one kind, the port at the other end of its one edge.
fn wired(
    nodes: &[Node],
    kind: &str,
    count: impl Fn(&Node) -> usize,
    edges: impl Iterator<Item = (Port, Port)>,
) -> Result<Vec<Vec<Port>>> {
    let mut ends: Vec<_> = nodes.iter().map(|node| vec![None; count(node)]).collect();
    let wrong = |Port { node, index: port }, how: &str| {
        let owner = nodes.get(node).map_or("no node", Node::name);
        Error::plan(format!("{kind} {port} of {owner} {how}"))
    };
    for (port, other) in edges {
        let end = ends.get_mut(port.node).and_then(|ports| ports.get_mut(port.index));
        if end.ok_or_else(|| wrong(port, "does not exist"))?.replace(other).is_some() {
            return Err(wrong(port, "is connected twice"));
        }
    }
    let closed = |(node, ports): (usize, Vec<Option<Port>>)| {
        let ports = ports.into_iter().enumerate();
        ports
            .map(|(port, end)| {
                end.ok_or_else(|| wrong(Port { node, index: port }, "is not connected"))
            })
            .collect()
    };
    ends.into_iter().enumerate().map(closed).collect()
}

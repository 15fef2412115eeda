//! Joins neighbouring flows, and moves what it can into a pipeline's scan.

use tamis_plan::{Stage, Stages};

use crate::{Flow, Graph, Node, Origin, Port};

impl Graph {
    /// The same graph, in which a node that has been merged into the next is left unwired.
    pub(crate) fn fused(&self, is_rejecting: bool) -> Graph {
        let mut graph = self.clone();
        // With rejects, any flow may give fewer rows than it takes.
        if !is_rejecting {
            self.order.iter().for_each(|&at| graph.take_first(at));
        }
        while graph.join_pairs() {}
        graph
    }

    /// Joins no node twice, so that a long chain is not copied once for each link.
    fn join_pairs(&mut self) -> bool {
        let (mut is_new, mut is_gone) =
            (vec![false; self.nodes.len()], vec![false; self.nodes.len()]);
        for &at in &self.order {
            let &[Port { node: before, .. }] = self.feeds[at].as_slice() else { continue };
            if !is_new[before]
                && let Some(joined) = join(&self.nodes[before], &self.nodes[at])
            {
                self.nodes[at] = joined;
                self.feeds[at] = std::mem::take(&mut self.feeds[before]);
                is_new[at] = true;
                is_gone[before] = true;
            }
        }
        self.order.retain(|node| !is_gone[*node]);
        is_gone.contains(&true)
    }

    /// Moves a `Take` ahead of flows that keep every element, so that they see no more than it needs.
    fn take_first(&mut self, mut at: usize) {
        while let (Node::Flow(Flow::Take(_)), &[Port { node: before, .. }]) =
            (&self.nodes[at], self.feeds[at].as_slice())
            && matches!(&self.nodes[before], Node::Flow(Flow::Transform(flow)) if flow.keeps_count())
        {
            self.nodes.swap(before, at);
            at = before;
        }
    }
}

fn join(first: &Node, second: &Node) -> Option<Node> {
    let Node::Flow(second) = second else { return None };
    match (first, second) {
        (Node::Flow(Flow::Transform(first)), Flow::Transform(second)) => {
            first.joined(&**second).map(|both| Node::Flow(Flow::Transform(both)))
        }
        (Node::Source(Origin::Pipeline(pipeline, _)), flow) => {
            let stages = match flow {
                Flow::Transform(flow) => flow.stages()?.to_vec(),
                Flow::Take(rows) => vec![Stage::Limit { rows: *rows, offset: 0 }],
                Flow::Drop(_) => return None,
            };
            Some(Node::Source(Origin::Pipeline(pipeline.clone() | Stages(stages), None)))
        }
        _ => None,
    }
}

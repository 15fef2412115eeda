//! A frame's steps as text, for `explain`.

use tamis_run::Result;

use super::demand::{Graph, Node, Step};
use super::{Demand, names};
use crate::Settings;
use crate::rows::{Op, Rows};
use crate::value::Kind;

/// A numbered line for each step, after those that it reads. With `demands`, it also says what is
/// wanted of the step.
pub(crate) fn outline(
    rows: &Rows,
    demand: Demand,
    settings: &Settings,
    demands: bool,
) -> Result<String> {
    let Graph { nodes, order, .. } = Graph::of(rows, demand, settings)?;
    let (mut text, mut lines) = (String::new(), vec![0; nodes.len()]);
    for (line, &number) in (1..).zip(order.iter().rev()) {
        let node = &nodes[number];
        lines[number] = line;
        text += &format!("{line}. {}", name_of(node));
        let inputs: Vec<_> =
            node.inputs.iter().map(|input| lines[input.node].to_string()).collect();
        if !inputs.is_empty() {
            text += &format!(" of {}", inputs.join(" and "));
        }
        if demands {
            let Demand { wanted, is_ordered, fetch, .. } = &node.demand;
            text += &format!(": [{}]", Vec::from_iter(names(wanted)).join(", "));
            text += if *is_ordered { ", in order" } else { "" };
            text.extend(fetch.map(|rows| format!(", first {rows}")));
        }
        text += "\n";
    }
    Ok(text)
}

fn name_of(node: &Node) -> &'static str {
    match (&node.step, &node.rows.0.op) {
        (Step::Same(_), _) => "Rows",
        (Step::Pass(values), _) if matches!(values[0].0.kind, Kind::Lookup { .. }) => "Lookup",
        (Step::Pass(_), _) => "Window",
        (_, Op::Scan(..)) => "Scan",
        (_, Op::Filter(..) | Op::FirstOfEach(..)) => "Filter",
        (_, Op::Sort(..)) => "Sort",
        (_, Op::Slice { .. }) => "Slice",
        (_, Op::Explode(..)) => "Explode",
        (_, Op::Require { .. }) => "Check",
        (_, Op::Group { .. }) => "Aggregate",
        (_, Op::Join(_)) => "Join",
        (_, Op::Concat(_)) => "Concat",
    }
}

//! The optimizer: one rule per file. No rule may change rows, order, types or errors.

mod drop_dead_steps;
mod fuse_stages;
mod inline_aliases;
mod prune_columns;
mod push_filters;
mod reach_into_structs;
mod split_conjunctions;

use crate::Plan;

pub type Rule = fn(&mut Plan);

/// In the order in which they run, each once.
pub const RULES: [(&str, Rule); 7] = [
    ("fuse_stages", fuse_stages::apply),
    ("reach_into_structs", reach_into_structs::apply),
    ("inline_aliases", inline_aliases::apply),
    ("split_conjunctions", split_conjunctions::apply),
    ("drop_dead_steps", drop_dead_steps::apply),
    ("push_filters", push_filters::apply),
    ("prune_columns", prune_columns::apply),
];

pub fn optimize(mut plan: Plan) -> Plan {
    RULES.iter().for_each(|(_, rule)| rule(&mut plan));
    plan
}

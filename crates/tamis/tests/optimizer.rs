//! What each rule does to a plan, beside the plan before it.

use std::sync::Arc;

use tamis::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use tamis::plan::rules::RULES;
use tamis::plan::{Plan, bind};
use tamis::{
    Function, Stages, cast_types, col, drop_fields, filter_rows, flatten, rename_fields,
    select_fields, with_fields,
};

fn schema() -> SchemaRef {
    let text = |name| Field::new(name, DataType::Utf8, true);
    let address = Field::new_struct("address", vec![text("city"), text("zip")], true);
    Arc::new(Schema::new(vec![text("name"), text("status"), text("amount"), address]))
}

fn show(plan: &Plan) -> String {
    let (inside, outside) = plan.lower().describe();
    [inside, outside].concat().join("\n")
}

/// Runs the rules before `rule`, and shows the plan on both sides of it.
fn around(rule: &str, stages: Stages) -> String {
    let (mut plan, _) = bind(&stages.0, &schema().into(), &[]).unwrap();
    let position = RULES.iter().position(|(name, _)| *name == rule).unwrap();
    RULES[..position].iter().for_each(|(_, apply)| apply(&mut plan));
    let before = show(&plan);
    RULES[position].1(&mut plan);
    format!("{before}\n--- {rule} ---\n{}", show(&plan))
}

fn shout() -> Stages {
    with_fields([("shout", col("name").call(Function::Upper, []))])
}

#[test]
fn fuse_stages() {
    let stages =
        rename_fields([("name", "who")]) | filter_rows(col("who").eq("Ada")) | drop_fields(["who"]);
    insta::assert_snapshot!(around("fuse_stages", stages));
}

#[test]
fn reach_into_structs() {
    insta::assert_snapshot!(around(
        "reach_into_structs",
        filter_rows(col("address").member("city").eq("Oslo"))
    ));
}

#[test]
fn inline_aliases() {
    insta::assert_snapshot!(around(
        "inline_aliases",
        flatten() | filter_rows(col("address.zip").eq("0150"))
    ));
}

#[test]
fn split_conjunctions() {
    insta::assert_snapshot!(around(
        "split_conjunctions",
        filter_rows(col("status").eq("Active") & col("amount").gt(100))
    ));
}

#[test]
fn drop_dead_steps_keeps_a_cast_that_can_fail() {
    let stages = shout() | cast_types([("amount", DataType::Float64)]) | select_fields(["status"]);
    insta::assert_snapshot!(around("drop_dead_steps", stages));
}

#[test]
fn push_filters_stops_at_a_cast_that_can_fail() {
    let stages = cast_types([("amount", DataType::Float64)])
        | shout()
        | filter_rows(col("status").eq("Active"));
    insta::assert_snapshot!(around("push_filters", stages));
}

#[test]
fn prune_columns() {
    let stages =
        flatten() | filter_rows(col("status").eq("Active")) | select_fields(["address.city"]);
    insta::assert_snapshot!(around("prune_columns", stages));
}

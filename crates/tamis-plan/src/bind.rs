//! Resolves stages against a schema, one at a time and in the order written.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use foldhash::{HashMap, HashSet};
use tamis_error::{OptionValue, Phrase, Remedy, phrase};
use tamis_expr::convert::{CastOptions, Conversion, Question, Spelling, Target};
use tamis_expr::{Expr, Inferred, Literal, Op, PlanError, Scope, Typed, col, type_name};

use crate::{Action, AsWritten, Missing, Plan, Probe, SlotInput, Stage, Step, declared, written};

type Result<T> = std::result::Result<T, PlanError>;

/// A source's columns, and how names and values in it are to be read.
#[derive(Debug, Clone)]
pub struct Layout {
    pub schema: SchemaRef,
    /// A header lists the columns, so asking for one that it lacks is a mistake.
    pub has_header: bool,
    /// People typed the names, so letter case and surrounding spaces may be off.
    pub loose_names: bool,
    pub cast_options: CastOptions,
    /// The values that are JSON text, by paths such as `a`, `a.b` and `a[]`.
    pub json_text: Vec<String>,
    /// The values that are kept as written, by such paths, with the conversions that they are spared.
    pub withheld: Vec<(String, Conversion)>,
    /// The columns that the user has said are text.
    pub declared_text: Vec<String>,
    pub nulls: Nulls,
    /// A record's raw text is JSON, which user code may read in place of its columns.
    pub records_are_json: bool,
    /// What to try when a stage needs a list, and the column is none.
    pub not_a_list_hint: Option<Phrase>,
}

/// What a null of a source stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Nulls {
    /// A value that was given as null.
    Values,
    /// A value that is not there, such as an empty cell.
    Absent,
    /// Either, as only the record's own text can tell.
    Either,
}

/// What the ways in which people type one name have in common.
pub fn loose(name: &str) -> String {
    name.trim().to_lowercase()
}

impl Layout {
    /// The positions of the names that people may have typed for `name`.
    pub fn loosely_matching<'a>(
        &self,
        name: &str,
        names: impl Iterator<Item = &'a str>,
    ) -> impl Iterator<Item = usize> {
        let wanted = self.loose_names.then(|| loose(name));
        let fits = move |other: &str| wanted.as_ref().is_some_and(|w| *w == loose(other));
        names.enumerate().filter_map(move |(at, other)| fits(other).then_some(at))
    }
}

impl From<SchemaRef> for Layout {
    fn from(schema: SchemaRef) -> Self {
        Self {
            schema,
            has_header: false,
            loose_names: false,
            cast_options: CastOptions::default(),
            json_text: Vec::new(),
            withheld: Vec::new(),
            declared_text: Vec::new(),
            nulls: Nulls::Values,
            records_are_json: false,
            not_a_list_hint: None,
        }
    }
}

/// Stages that did not bind, with the plan and the probes as far as they got.
#[derive(Debug)]
pub struct Unbound {
    pub error: PlanError,
    pub plan: Plan,
    pub probes: Vec<Probe>,
}

/// The plan as written. `known` holds what earlier probing found, by probe number; a plan whose
/// probes shape its types is only final once it is bound with their answers.
pub fn bind(
    stages: &[Stage],
    layout: &Layout,
    known: &[Spelling],
) -> std::result::Result<(Plan, Vec<Probe>), Box<Unbound>> {
    let mut binder = Binder::new(layout, known);
    for stage in stages {
        if let Err(error) = binder.add(stage) {
            let error = PlanError { stage: Some(stage.name().to_owned()), ..error };
            return Err(Box::new(Unbound { error, plan: binder.plan, probes: binder.probes }));
        }
    }
    binder.finish();
    Ok((binder.plan, binder.probes))
}

struct Binder<'a> {
    layout: &'a Layout,
    known: &'a [Spelling],
    /// Its outputs are the columns after the stages bound so far.
    plan: Plan,
    probes: Vec<Probe>,
    positions: HashMap<String, usize>,
    /// For a computed slot that holds a part of the source as it is, its path.
    paths: HashMap<usize, String>,
    /// The slots that a cast or an expression has given their type.
    typed: HashSet<usize>,
    stage: &'static str,
    missing: Missing,
    /// Some stage so far reads columns of any name, or may have missed one.
    is_open: bool,
    /// The source's columns whose members have been made columns.
    flattened: Vec<usize>,
}

impl Scope for Binder<'_> {
    fn column(&mut self, name: &str) -> Result<Typed> {
        Ok(match self.find(name)? {
            Some(position) => self.value_of(self.plan.outputs[position].1),
            None => Typed::literal(Literal::null()),
        })
    }

    fn is_json_text(&self, value: &Typed) -> bool {
        let clashing = &self.layout.json_text;
        !clashing.is_empty() && self.path_of(value).is_some_and(|path| clashing.contains(&path))
    }

    fn is_cast(&mut self, value: &Typed, target: &Target, options: &CastOptions) {
        // A cast that cannot fail on the values so far may fail on later ones, unless it is to text.
        if let Some(slot) = value.as_slot()
            && slot < self.layout.schema.fields().len()
            && *target != Target::Exact(DataType::Utf8)
        {
            self.plan.watched.insert(slot);
        }
        if let Some(path) = self.path_of(value) {
            self.plan.as_written.add_cast(path, &value.data_type, target, options);
        }
    }

    fn inferred(&self, value: &Typed) -> Option<Inferred> {
        let withheld = Some(&self.layout.withheld).filter(|withheld| !withheld.is_empty())?;
        written::inferred(&self.path_of(value)?, &value.data_type, withheld)
    }

    fn computed_first(&mut self, value: Typed) -> Typed {
        let is_untyped = self.is_untyped(&value);
        let slot = self.compute_final("…", value);
        self.typed.extend((!is_untyped).then_some(slot));
        self.value_of(slot)
    }

    fn is_untyped(&self, value: &Typed) -> bool {
        self.layout.nulls != Nulls::Values
            && value.slots().first().is_some_and(|slot| !self.typed.contains(slot))
    }

    fn cast_options(&self) -> &CastOptions {
        &self.layout.cast_options
    }

    fn probe(
        &mut self,
        input: &Typed,
        question: Question,
        options: &CastOptions,
    ) -> (usize, Spelling) {
        let number = self.probes.len();
        self.probes.push(Probe { input: input.clone(), question, options: options.clone() });
        (number, self.known.get(number).copied().unwrap_or_default())
    }
}

impl<'a> Binder<'a> {
    fn new(layout: &'a Layout, known: &'a [Spelling]) -> Self {
        let source = Arc::clone(&layout.schema);
        let mut plan = Plan {
            source,
            slots: vec![],
            inputs: vec![],
            steps: vec![],
            outputs: vec![],
            sees_new_columns: true,
            watched: BTreeSet::new(),
            as_written: AsWritten::default(),
            uncast: Vec::new(),
            json_text: Vec::new(),
        };
        for (column, field) in layout.schema.fields().iter().enumerate() {
            let slot = plan.add_slot(field.name(), field.data_type().clone());
            plan.inputs.push(SlotInput { slot, column, members: Vec::new() });
            plan.outputs.push((field.name().clone(), slot));
        }
        let declared: HashSet<_> = layout.declared_text.iter().collect();
        let typed = plan.outputs.iter().filter(|(name, _)| declared.contains(name));
        let typed = typed.map(|(_, slot)| *slot).collect();
        Self {
            layout,
            known,
            plan,
            probes: Vec::new(),
            positions: HashMap::default(),
            paths: HashMap::default(),
            typed,
            stage: "",
            missing: Missing::Raise,
            is_open: false,
            flattened: Vec::new(),
        }
    }

    fn add(&mut self, stage: &Stage) -> Result<()> {
        let mut columns = self.plan.outputs.clone();
        self.positions = columns.iter().map(|(name, _)| name.clone()).zip(0..).collect();
        self.stage = stage.name();
        self.missing = Missing::Raise;
        self.step(Action::Materialize(columns.iter().map(|(_, slot)| *slot).collect()));
        match stage {
            Stage::Rename(mapping, missing) => {
                for (position, (_, name)) in self.find_all(mapping, |pair| &pair.0, *missing)? {
                    columns[position].0.clone_from(name);
                }
            }
            Stage::RenameWith(function) => {
                for (name, _) in &mut columns {
                    *name = function.rename(name)?;
                }
            }
            Stage::Drop(names, missing) => {
                let found = self.find_all(names, |name| name, *missing)?;
                let dropped: HashSet<_> =
                    found.iter().map(|(at, _)| &self.plan.outputs[*at].0).collect();
                columns.retain(|(name, _)| !dropped.contains(name));
            }
            Stage::Select(names, missing) => {
                let found = self.find_all(names, |name| name, *missing)?;
                columns = found.into_iter().map(|(at, _)| columns[at].clone()).collect();
            }
            Stage::Filter(condition, missing) | Stage::FilterField(condition, missing) => {
                self.missing = *missing;
                let condition = condition.bind_predicate(self)?;
                if matches!(stage, Stage::FilterField(..)) {
                    self.refuse_quoted_number(&condition)?;
                }
                self.step(Action::Filter(condition));
            }
            Stage::FilterWith(function) => {
                let columns = self.as_inferred(columns.clone());
                self.step(Action::FilterWith { function: Arc::clone(function), columns });
            }
            Stage::Cast(casts, options, missing) => {
                let mut found = self.find_all(casts, |cast| &cast.0, *missing)?;
                found.sort_by_key(|(position, _)| *position);
                for (position, (_, target)) in found {
                    columns[position].1 = self.cast(&columns[position].0, target, options)?;
                }
            }
            Stage::With(fields) => {
                for (name, expr) in fields {
                    let slot = if expr.is_reference() {
                        let value = expr.bind_reference(self)?;
                        self.compute(name, value)
                    } else {
                        let value = expr.bind(self)?;
                        self.compute_final(name, value)
                    };
                    self.typed.insert(slot);
                    match self.positions.get(name) {
                        Some(&position) => columns[position].1 = slot,
                        None => columns.push((name.clone(), slot)),
                    }
                }
            }
            Stage::RequireAbsent(name) => {
                if self.positions.contains_key(name) {
                    let error = PlanError::new(format!("there is already a column {name:?}"));
                    let error = error.hint(phrase![
                        "choose another name, or pass ",
                        Remedy::setting("replace", true)
                    ]);
                    return Err(PlanError { column: Some(name.clone()), ..error });
                }
            }
            &Stage::Limit { rows, offset } => self.step(Action::Limit { rows, offset }),
            Stage::Flatten { names, separator, missing } => {
                columns = self.flatten(names.as_deref(), separator, *missing)?;
            }
            Stage::Explode(name, missing) => {
                self.missing = *missing;
                if let Some(position) = self.find(name)? {
                    columns[position].1 = self.explode(name, columns[position].1)?;
                }
            }
            Stage::Conform(schema) => columns = self.conform(schema)?,
            Stage::Map(_) => return Err(PlanError::new("user code must end its plan")),
        }
        let mut seen = HashSet::default();
        if let Some((name, _)) = columns.iter().find(|(name, _)| !seen.insert(name)) {
            let error = PlanError::new(format!("two columns would be named {name:?}"));
            let error = error.hint("rename or drop one of them first");
            return Err(PlanError { column: Some(name.clone()), ..error });
        }
        self.is_open |= self.missing == Missing::Ignore || matches!(stage, Stage::FilterWith(_));
        self.plan.sees_new_columns &= self.is_open || !matches!(stage, Stage::Select(..));
        self.plan.outputs = columns;
        Ok(())
    }

    fn find(&self, name: &str) -> Result<Option<usize>> {
        if let Some(position) = self.positions.get(name) {
            return Ok(Some(*position));
        }
        let names = || self.plan.outputs.iter().map(|(name, _)| name.as_str());
        let mut fitting = self.layout.loosely_matching(name, names());
        match (fitting.next(), fitting.next(), self.missing) {
            (Some(position), None, _) => Ok(Some(position)),
            (None, _, Missing::Ignore) => Ok(None),
            _ => Err(PlanError::unknown("column", name, names())),
        }
    }

    /// The position of the column that each item names.
    fn find_all<'i, T>(
        &mut self,
        items: &'i [T],
        name: impl Fn(&T) -> &String,
        missing: Missing,
    ) -> Result<Vec<(usize, &'i T)>> {
        self.missing = missing;
        let found = items.iter().map(|item| Ok(self.find(name(item))?.map(|at| (at, item))));
        found.filter_map(Result::transpose).collect()
    }

    fn value_of(&self, slot: usize) -> Typed {
        Typed::slot(slot, self.plan.slots[slot].data_type.clone())
    }

    fn path_of(&self, value: &Typed) -> Option<String> {
        match &value.op {
            Op::Slot(slot) => match self.layout.schema.fields().get(*slot) {
                Some(column) => Some(column.name().clone()),
                None => self.paths.get(slot).cloned(),
            },
            Op::Member(name) => Some(format!("{}.{name}", self.path_of(&value.args[0])?)),
            _ => None,
        }
    }

    fn step(&mut self, action: Action) {
        self.plan.steps.push(Step { stage: self.stage, action });
    }

    fn compute(&mut self, name: &str, expr: Typed) -> usize {
        expr.as_slot().unwrap_or_else(|| {
            let slot = self.plan.add_slot(name, expr.data_type.clone());
            self.paths.extend(self.path_of(&expr).map(|path| (slot, path)));
            self.step(Action::Compute { slot, expr });
            slot
        })
    }

    /// Like `compute`, for a value whose type is final, even if it is text that was kept as written.
    fn compute_final(&mut self, name: &str, expr: Typed) -> usize {
        if self.inferred(&expr).is_none() {
            return self.compute(name, expr);
        }
        let slot = self.plan.add_slot(name, expr.data_type.clone());
        self.step(Action::Compute { slot, expr });
        slot
    }

    /// The columns with the types that they would have if nothing had been kept as written.
    fn as_inferred(&mut self, mut columns: Vec<(String, usize)>) -> Vec<(String, usize)> {
        for (name, slot) in &mut columns {
            let value = self.value_of(*slot);
            if let Some(inferred) = self.inferred(&value) {
                *slot = self.compute(name, inferred.of(value));
            }
        }
        columns
    }

    fn finish(&mut self) {
        if self.plan.sees_new_columns {
            self.plan.watched.extend(&self.flattened);
        }
        let outputs = std::mem::take(&mut self.plan.outputs);
        self.plan.outputs = self.as_inferred(outputs);
        let texts = self.plan.outputs.iter().filter(|(_, slot)| {
            let value = self.value_of(*slot);
            value.data_type == DataType::Utf8 && self.is_untyped(&value)
        });
        self.plan.uncast = texts.map(|(name, _)| name.clone()).collect();
        self.plan.json_text =
            self.layout.json_text.iter().flat_map(|path| self.in_outputs(path)).collect();
    }

    /// Where the outputs hold the source's value at `path`, unchanged.
    fn in_outputs(&self, path: &str) -> impl Iterator<Item = String> {
        self.plan.outputs.iter().filter_map(move |(name, slot)| {
            let rest = path.strip_prefix(&self.path_of(&self.value_of(*slot))?)?;
            (rest.is_empty() || rest.starts_with(['.', '['])).then(|| format!("{name}{rest}"))
        })
    }

    fn cast(&mut self, name: &str, target: &Target, options: &CastOptions) -> Result<usize> {
        self.cast_of(name, col(name), target, options)
    }

    fn cast_of(
        &mut self,
        name: &str,
        value: Expr,
        target: &Target,
        options: &CastOptions,
    ) -> Result<usize> {
        let cast = Expr::Cast(Box::new(value), target.clone(), Box::new(options.clone()));
        let cast = cast.bind(self)?;
        let slot = self.compute_final(name, cast);
        self.typed.insert(slot);
        Ok(slot)
    }

    /// A header that lacks a column is a mistake; elsewhere a field may just be absent.
    fn conform(&mut self, schema: &[(String, Target)]) -> Result<Vec<(String, usize)>> {
        let absent = self.plan.outputs.is_empty() || !self.layout.has_header;
        self.missing = if absent { Missing::Ignore } else { Missing::Raise };
        let columns = schema.iter().map(|(name, target)| {
            let found = match absent && !self.positions.contains_key(name) {
                true => declared::find(name, self.layout.schema.fields(), schema)?,
                false => None,
            };
            if let (Some(at), Target::Exact(to)) = (self.positions.get(name), target) {
                declared::check_members(name, self.layout.schema.field(*at).data_type(), to)?;
            }
            if found.is_none() && !self.positions.contains_key(name) {
                // It may be the path of a member that is yet to show.
                let above = name.match_indices('.').map(|(dot, _)| &name[..dot]);
                self.plan.watched.extend(above.filter_map(|column| self.positions.get(column)));
            }
            let value = found.unwrap_or_else(|| col(name));
            Ok((name.clone(), self.cast_of(name, value, target, &CastOptions::default())?))
        });
        columns.collect()
    }

    fn flatten(
        &mut self,
        names: Option<&[String]>,
        separator: &str,
        missing: Missing,
    ) -> Result<Vec<(String, usize)>> {
        let named = self.find_all(names.unwrap_or_default(), |name| name, missing)?;
        let named: HashSet<_> = named.into_iter().map(|(position, _)| position).collect();
        let (mut columns, mut spread) = (Vec::new(), Vec::new());
        for (position, (name, slot)) in self.plan.outputs.clone().into_iter().enumerate() {
            let value = self.value_of(slot);
            if named.contains(&position) && matches!(value.data_type, DataType::List(_)) {
                let hint = phrase![Remedy::step("explode", "Explode"), " turns a list into rows"];
                return Err(wrong_shape(&name, &value.data_type).hint(hint));
            }
            if names.is_none() || named.contains(&position) {
                spread.push(slot);
                self.spread(name, value, separator, &mut columns);
            } else {
                columns.push((name, slot));
            }
        }
        self.flattened.extend(self.plan.columns_behind(spread));
        Ok(columns)
    }

    fn spread(
        &mut self,
        name: String,
        value: Typed,
        separator: &str,
        out: &mut Vec<(String, usize)>,
    ) {
        let DataType::Struct(fields) = &value.data_type else {
            let slot = self.compute(&name, value);
            return out.push((name, slot));
        };
        for field in fields {
            let op = Op::Member(field.name().clone());
            let member = Typed::new(op, vec![value.clone()], field.data_type().clone());
            self.spread(format!("{name}{separator}{}", field.name()), member, separator, out);
        }
    }

    fn explode(&mut self, name: &str, slot: usize) -> Result<usize> {
        let item = match &self.plan.slots[slot].data_type {
            DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
                item
            }
            DataType::Null => {
                self.plan.watched.extend(self.plan.columns_behind([slot]));
                return Ok(slot);
            }
            other => {
                let hint = self.layout.not_a_list_hint.clone();
                return Err(PlanError { hint, ..wrong_shape(name, other) });
            }
        };
        let (plain, item) = (DataType::List(Arc::clone(item)), item.data_type().clone());
        let list = self.cast(name, &plain.into(), &CastOptions::default())?;
        let item = self.plan.add_slot(name, item);
        let path = self.path_of(&self.value_of(slot));
        self.paths.extend(path.map(|path| (item, format!("{path}[]"))));
        self.step(Action::Explode { list, item });
        Ok(item)
    }

    /// As text, `"9" > "100"`; whoever quotes a number may mean either.
    fn refuse_quoted_number(&self, condition: &Typed) -> Result<()> {
        let (Op::Call(function), [field, value]) = (&condition.op, condition.args.as_slice())
        else {
            return Ok(());
        };
        let text = value.as_literal().and_then(Literal::as_str).unwrap_or_default();
        if !function.is_ordering() || !text.trim().parse().is_ok_and(f64::is_finite) {
            return Ok(());
        }
        let column = self.plan.outputs.iter().find(|(_, slot)| Some(*slot) == field.as_slot());
        let name = column.map(|(name, _)| name.clone()).unwrap_or_default();
        let error =
            PlanError::new(format!("{name:?} {function} {text:?} is ambiguous on a text column"));
        Err(PlanError { column: Some(name.clone()), ..error }.hint(phrase![
            "to compare numbers, write ",
            Remedy::setting("value", OptionValue::number(text)),
            format!("; to compare text, write FilterRows(col({name:?}) {function} {text:?})"),
        ]))
    }
}

fn wrong_shape(name: &str, found: &DataType) -> PlanError {
    let wanted = if matches!(found, DataType::List(_)) { "struct" } else { "list" };
    let error = PlanError::new(format!("{name:?} is a {}, not a {wanted}", type_name(found)));
    PlanError { column: Some(name.to_owned()), ..error }
}

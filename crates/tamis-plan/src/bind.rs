//! Resolves stages against a schema, one at a time and in the order written.

mod compiled;
mod edits;
mod origins;
mod paths;
mod reshape;
mod twins;

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Fields, SchemaRef};
use foldhash::{HashMap, HashSet};
use tamis_error::{OptionValue, Remedy, phrase};
use tamis_expr::convert::{CastOptions, Conversion, Question, Spelling, Target};
use tamis_expr::{Expr, Inferred, Literal, Op, PlanError, Reach, Scope, Typed, col};

use self::edits::{Edit, Parts};
use crate::{Action, AsWritten, Missing, Plan, Probe, SlotInput, Stage, Step, declared};

type Result<T> = std::result::Result<T, PlanError>;
/// Columns, or a struct's members: the name and the slot of each.
type Columns = Vec<(String, usize)>;

/// A source's columns, and how names and values in it are to be read.
#[derive(Debug, Clone)]
pub struct Layout {
    pub schema: SchemaRef,
    /// A header lists the columns, so asking for one that it lacks is a mistake.
    pub has_header: bool,
    /// People typed the names, so letter case and surrounding spaces may be off.
    pub loose_names: bool,
    /// The prefixes that a name may be given without, as `dc` in `dc:title`.
    pub prefixes: Vec<String>,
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
    /// The columns that come from around such a record, and so are not in its text.
    pub outer_columns: Vec<String>,
    /// A reject is made of a row's columns, so user code that may fail on a row needs them all.
    pub rejects_show_columns: bool,
    /// Earlier runs have loaded other files of this input, which may have had more columns.
    pub follows_loaded_files: bool,
    /// Each value is written as JSON, so the source can give [`AsWritten::twins`].
    pub values_are_json: bool,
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
        let fits = move |other: &str| {
            wanted.as_ref().is_some_and(|w| *w == loose(other)) || self.lacks_prefixes(name, other)
        };
        names.enumerate().filter_map(move |(at, other)| fits(other).then_some(at))
    }

    /// Whether `name` is `full` with prefixes left out. A flattened name has one for each step.
    fn lacks_prefixes(&self, name: &str, full: &str) -> bool {
        let (steps, full_steps) = (name.split('.'), full.split('.'));
        let fits = |(step, full): (&str, &str)| {
            let prefix = full.strip_suffix(step).and_then(|rest| rest.strip_suffix(':'));
            step == full || prefix.is_some_and(|own| self.prefixes.iter().any(|known| known == own))
        };
        !self.prefixes.is_empty()
            && steps.clone().count() == full_steps.clone().count()
            && steps.zip(full_steps).all(fits)
    }
}

impl From<SchemaRef> for Layout {
    fn from(schema: SchemaRef) -> Self {
        Self {
            schema,
            has_header: false,
            loose_names: false,
            prefixes: Vec::new(),
            cast_options: CastOptions::default(),
            json_text: Vec::new(),
            withheld: Vec::new(),
            declared_text: Vec::new(),
            nulls: Nulls::Values,
            records_are_json: false,
            outer_columns: Vec::new(),
            rejects_show_columns: false,
            follows_loaded_files: false,
            values_are_json: false,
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
    for (at, stage) in stages.iter().enumerate() {
        let added = match stage {
            Stage::Map(_) if at + 1 < stages.len() => {
                Err(PlanError::new("user code must end its plan"))
            }
            _ => binder.add(stage),
        };
        if let Err(error) = added {
            let error = PlanError { stage: Some(stage.name().to_owned()), ..error };
            return Err(Box::new(Unbound { error, plan: binder.plan, probes: binder.probes }));
        }
    }
    match binder.finish() {
        Ok(()) => Ok((binder.plan, binder.probes)),
        Err(error) => Err(Box::new(Unbound { error, plan: binder.plan, probes: binder.probes })),
    }
}

#[derive(Clone)]
struct Binder<'a> {
    layout: &'a Layout,
    known: &'a [Spelling],
    /// Its outputs are the columns after the stages bound so far.
    plan: Plan,
    probes: Vec<Probe>,
    positions: HashMap<String, usize>,
    /// Those columns as fields, once a path has needed them so.
    row: Option<Fields>,
    /// For a computed slot that holds a part of the source as it is, its path.
    paths: HashMap<usize, String>,
    /// The structs that a stage has taken apart or put together, by their slots.
    parts: HashMap<usize, Parts>,
    /// The errors for lone elements that were exploded in vain, with the slots of their columns.
    wrappers: Vec<(usize, PlanError)>,
    /// The slots that a cast or an expression has given their type.
    typed: HashSet<usize>,
    stage: &'static str,
    missing: Missing,
    /// Some stage so far reads columns of any name, or may have missed one.
    is_open: bool,
    /// JSON text is text like any other, as it is to user code.
    keeps_quotes: bool,
    /// The source's columns whose members have been made columns.
    flattened: Vec<usize>,
    /// The source has a `schema=`.
    has_schema: bool,
}

impl Scope for Binder<'_> {
    fn column(&mut self, name: &str, reach: Reach) -> Result<Typed> {
        let place = self.find(name, reach)?;
        Ok(place.map_or(Typed::literal(Literal::null()), |place| place.value))
    }

    fn member(&mut self, of: Typed, label: &str, name: &str, reach: Reach) -> Result<Typed> {
        let place = self.find_within(of, label, name, reach)?;
        Ok(place.map_or(Typed::literal(Literal::null()), |place| place.value))
    }

    fn may_repeat(&self, value: &Typed) -> bool {
        let is_read = self.path_of(value).is_some_and(|path| !path.ends_with("[]"));
        self.layout.cast_options.has_elements
            && value.item_type().is_none()
            && (is_read || self.parts_of(value).is_some())
    }

    fn holds_json_text(&self, list: &Typed) -> bool {
        !self.keeps_quotes
            && self.path_of_items(list).is_some_and(|path| self.layout.json_text.contains(&path))
    }

    fn is_json_text(&self, value: &Typed) -> bool {
        let clashing = &self.layout.json_text;
        !(clashing.is_empty() || self.keeps_quotes)
            && self.path_of(value).is_some_and(|path| clashing.contains(&path))
    }

    fn is_cast(&mut self, value: &Typed, target: &Target, options: &CastOptions) {
        // A cast that cannot fail on the values so far may fail on later ones, unless it is to text.
        if let Some(slot) = value.as_slot()
            && slot < self.layout.schema.fields().len()
            && *target != Target::Exact(DataType::Utf8)
        {
            self.plan.watched.insert(slot);
        }
        self.note_cast(value, target, options);
    }

    fn written_for_cast(&mut self, value: &Typed, target: &Target) -> Option<Typed> {
        self.twin_for_cast(value, target)
    }

    fn inferred(&self, value: &Typed) -> Option<Inferred> {
        if self.layout.withheld.is_empty() { None } else { self.withheld_from(value) }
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
            followed: BTreeSet::new(),
            as_written: AsWritten::default(),
            uncast: Vec::new(),
            json_text: Vec::new(),
            compiled: Vec::new(),
            precomputed: None,
        };
        for (column, field) in layout.schema.fields().iter().enumerate() {
            let slot = plan.add_slot(field.name(), field.data_type().clone());
            plan.inputs.push(SlotInput { slot, column, members: Vec::new() });
            if !(layout.values_are_json && AsWritten::is_twin(field.name())) {
                plan.outputs.push((field.name().clone(), slot));
            }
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
            row: None,
            paths: HashMap::default(),
            parts: HashMap::default(),
            wrappers: Vec::new(),
            typed,
            stage: "",
            missing: Missing::Raise,
            is_open: false,
            keeps_quotes: false,
            flattened: Vec::new(),
            has_schema: false,
        }
    }

    fn add(&mut self, stage: &Stage) -> Result<()> {
        let mut columns = self.plan.outputs.clone();
        self.positions = columns.iter().map(|(name, _)| name.clone()).zip(0..).collect();
        self.row = None;
        self.stage = stage.name();
        self.missing = Missing::Raise;
        self.step(Action::Materialize(columns.iter().map(|(_, slot)| *slot).collect()));
        match stage {
            Stage::Rename(mapping, missing) => columns = self.rename(mapping, *missing)?,
            Stage::RenameWith(function) => {
                for (name, _) in &mut columns {
                    *name = function.rename(name)?;
                }
            }
            Stage::Drop(names, missing) => {
                let found = self.find_all(names, |name| name, *missing)?;
                let edits = found.into_iter().map(|(place, _)| (place.positions, Edit::Remove));
                columns = self.edit(edits.collect())?;
            }
            Stage::Select(names, missing) => {
                let found = self.find_all(names, |name| name, *missing)?;
                columns = found.into_iter().map(|(place, _)| self.column_of(place)).collect();
            }
            Stage::Filter(condition, missing) | Stage::FilterField(condition, missing) => {
                self.missing = *missing;
                let typed = condition.bind_predicate(self)?;
                if matches!(stage, Stage::FilterField(..)) {
                    refuse_quoted_number(condition.label().unwrap_or_default(), &typed)?;
                }
                self.step(Action::Filter(typed));
            }
            Stage::FilterWith(function) => self.filter_with(function, columns.clone()),
            Stage::Cast(casts, options, missing) => {
                let mut found = self.find_all(casts, |cast| &cast.0, *missing)?;
                found.sort_by(|(one, _), (other, _)| one.positions.cmp(&other.positions));
                let mut edits = Vec::new();
                for (place, (_, target)) in found {
                    let slot = self.cast(&place.name("."), target, options)?;
                    edits.push((place.positions, Edit::Replace(slot)));
                }
                columns = self.edit(edits)?;
            }
            Stage::With(fields) => columns = self.with(fields)?,
            Stage::RequireAbsent(name) => {
                if self.existing(name).is_some() {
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
            Stage::Explode(name, options, missing) => {
                self.missing = *missing;
                columns = self.explode(name, options)?;
            }
            Stage::Conform(schema) => columns = self.conform(schema)?,
            Stage::Map(function) => columns = self.precompute(function, columns),
        }
        refuse_repeated_names("columns", &columns)?;
        let is_user_code = matches!(stage, Stage::FilterWith(_) | Stage::Map(_));
        self.is_open |= self.missing == Missing::Ignore || is_user_code;
        self.plan.sees_new_columns &= self.is_open || !matches!(stage, Stage::Select(..));
        self.plan.outputs = columns;
        Ok(())
    }

    fn with(&mut self, fields: &[(String, Expr)]) -> Result<Columns> {
        let (mut edits, mut added) = (Vec::new(), Vec::new());
        for (name, expr) in fields {
            let slot = if expr.is_reference() {
                let value = expr.bind_reference(self)?;
                self.compute(name, value)
            } else {
                let value = expr.bind(self)?;
                self.compute_final(name, value)
            };
            self.typed.insert(slot);
            // Nobody means to replace a member with itself, so that makes a column of it.
            let is_copy = !self.positions.contains_key(name) && is_path(expr, name);
            match self.existing(name).filter(|_| !is_copy) {
                Some(positions) => edits.push((positions, Edit::Replace(slot))),
                None => added.push((name.clone(), slot)),
            }
        }
        Ok([self.edit(edits)?, added].concat())
    }

    fn value_of(&self, slot: usize) -> Typed {
        Typed::slot(slot, self.plan.slots[slot].data_type.clone())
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

    fn finish(&mut self) -> Result<()> {
        self.refuse_exploded_wrapper()?;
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
        self.plan.json_text = self.json_text_in("", &self.plan.outputs);
        Ok(())
    }

    fn cast(&mut self, name: &str, target: &Target, options: &CastOptions) -> Result<usize> {
        let cast = Expr::Cast(Box::new(col(name)), target.clone(), Box::new(options.clone()));
        let cast = cast.bind(self)?;
        let slot = self.compute_final(name, cast);
        self.typed.insert(slot);
        Ok(slot)
    }

    /// A header that lacks a column is a mistake; elsewhere a field may just be absent. So it may
    /// in a later load, if the header has any of the columns, as in one run over all of the files.
    fn conform(&mut self, schema: &[(String, Target)]) -> Result<Columns> {
        self.has_schema = true;
        let absent = self.plan.outputs.is_empty()
            || !self.layout.has_header
            || (self.layout.follows_loaded_files
                && schema.iter().any(|(name, _)| self.search(name).is_ok()));
        self.missing = if absent { Missing::Ignore } else { Missing::Raise };
        let columns = schema.iter().map(|(name, target)| {
            match (self.search(name), target) {
                (Ok(place), _) if place.list_after.is_some() && !target.is_list() => {
                    return Err(declared::through_list(name, &place.names[0]));
                }
                (Ok(place), Target::Exact(to)) => {
                    declared::check_members(name, &place.value.data_type, to)?;
                }
                (Err(end), _) if absent => {
                    if let Some(member) = declared::within_json(&end, target, schema, self.layout) {
                        let value = member.bind(self)?;
                        let slot = self.compute_final(name, value);
                        self.typed.insert(slot);
                        return Ok((name.clone(), slot));
                    }
                    declared::check_absent(name, &end, schema)?;
                }
                _ => {}
            }
            Ok((name.clone(), self.cast(name, target, &CastOptions::default())?))
        });
        columns.collect()
    }
}

/// As text, `"9" > "100"`; whoever quotes a number to compare the column `name` with may mean either.
fn refuse_quoted_number(name: String, condition: &Typed) -> Result<()> {
    let (Op::Call(function), [_, value]) = (&condition.op, condition.args.as_slice()) else {
        return Ok(());
    };
    let text = value.as_literal().and_then(Literal::as_str).unwrap_or_default();
    if !function.is_ordering() || !text.trim().parse().is_ok_and(f64::is_finite) {
        return Ok(());
    }
    let error =
        PlanError::new(format!("{name:?} {function} {text:?} is ambiguous on a text column"));
    Err(PlanError { column: Some(name.clone()), ..error }.hint(phrase![
        "to compare numbers, write ",
        Remedy::setting("value", OptionValue::number(text)),
        format!("; to compare text, write FilterRows(col({name:?}) {function} {text:?})"),
    ]))
}

/// Whether `expr` is just the column or the member `path`.
fn is_path(expr: &Expr, path: &str) -> bool {
    match expr {
        Expr::Column(name) => name == path,
        Expr::Member(of, name) => path
            .strip_suffix(name.as_str())
            .and_then(|above| above.strip_suffix('.'))
            .is_some_and(|above| is_path(of, above)),
        _ => false,
    }
}

fn refuse_repeated_names(what: &str, columns: &Columns) -> Result<()> {
    let mut seen = HashSet::default();
    let Some((name, _)) = columns.iter().find(|(name, _)| !seen.insert(name)) else {
        return Ok(());
    };
    let error = PlanError::new(format!("two {what} would be named {name:?}"));
    Err(PlanError { column: Some(name.clone()), ..error }.hint("rename or drop one of them first"))
}

//! Refuses to order, compare or join text that nobody has said is text, where the values that it
//! spells would give another result.

mod column;
mod offsets;
mod uses;

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use tamis_expr::Function;
use tamis_expr::convert::TextOrder;
use tamis_run::{Error, Policy, Result, Run};

use crate::Value;
use column::Uncast;
pub(crate) use offsets::{check_days, is_in_utc};
use uses::Origins;
pub(crate) use uses::{Operand, Use};

/// Who uses the value.
#[derive(Clone, Copy)]
pub(crate) enum Language {
    /// It orders dates as text too, and has a hint of its own.
    Pandas,
    Sql,
}

impl Language {
    fn order(self) -> TextOrder {
        match self {
            Self::Pandas => TextOrder::of_plain_numbers(),
            Self::Sql => TextOrder::of_numbers_or_dates(),
        }
    }

    fn hint(self) -> &'static str {
        match self {
            Self::Pandas => "convert it with to_numeric; if text is meant, read it with dtype=str",
            Self::Sql => {
                "give the column its type where it is read; if text is meant, write CAST(… AS TEXT)"
            }
        }
    }
}

/// The uncast columns and the constants from which a value is taken.
struct Side {
    columns: Vec<Rc<Uncast>>,
    constants: Vec<String>,
}

impl Side {
    /// Those that are known without a pass.
    fn first_texts(&self) -> impl Iterator<Item = &str> {
        let first = self.columns.iter().flat_map(|column| &column.first);
        first.chain(&self.constants).map(String::as_str)
    }

    fn names(&self) -> Vec<&str> {
        let names = self.columns.iter().map(|column| column.value.name());
        names.chain(self.constants.iter().map(String::as_str)).collect()
    }
}

/// Checks the uses of one query. It reads past a column's first rows only while all its values
/// are numbers or dates.
pub(crate) struct Checker<'a> {
    language: Language,
    run: &'a Run,
    /// By the value's name, and whether its type is exact. None unless it is uncast text.
    columns: HashMap<(String, bool), Option<Rc<Uncast>>>,
    /// What each check was of, since a query may ask for one many times.
    done: HashSet<String>,
}

impl<'a> Checker<'a> {
    pub(crate) fn new(language: Language, run: &'a Run) -> Self {
        Self { language, run, columns: HashMap::default(), done: HashSet::default() }
    }

    /// `planning` is how the query finds its types.
    pub(crate) fn check(&mut self, usage: &Use, policy: Policy) -> Result<()> {
        let (mut order, operands, function) = match usage {
            Use::Ordered(operands) => (self.language.order(), std::slice::from_ref(operands), None),
            Use::Paired { function, sides, .. } => {
                (self.language.order().beside_iso_dates(), &sides[..], Some(*function))
            }
        };
        let Some(sides) = self.sides(operands, policy)? else { return Ok(()) };
        let (names, by_row) =
            (sides.iter().map(Side::names).collect::<Vec<_>>(), is_row_by_row(usage));
        let key = format!("{function:?} {by_row} {names:?}");
        if !self.done.insert(key) || !order.admits(sides.iter().flat_map(Side::first_texts)) {
            return Ok(());
        }
        match (function, &sides[..]) {
            (Some(function), [left, right]) => {
                self.observe_pairs(&mut order, function, [left, right], by_row)?;
            }
            _ => self.observe_all(&mut order, &sides[0]).map(drop)?,
        }
        let column = sides.iter().find_map(|side| side.columns.first());
        order.objection().zip(column).map_or(Ok(()), |(objection, column)| {
            Err(Error::from(objection).in_column(column.name.as_str()).hint(self.language.hint()))
        })
    }

    /// None if there is nothing to object to, which most often shows before any column is looked at.
    fn sides(&mut self, operands: &[Vec<Operand>], policy: Policy) -> Result<Option<Vec<Side>>> {
        if operands.iter().any(Vec::is_empty) {
            return Ok(None);
        }
        let origins: Vec<_> = operands.iter().map(|side| Origins::of(side)).collect();
        let constants = origins.iter().flat_map(|side| &side.constants).map(String::as_str);
        if !self.language.order().beside_iso_dates().admits(constants) {
            return Ok(None);
        }
        let mut sides = Vec::new();
        for Origins { columns: values, constants } in origins {
            let mut columns = Vec::new();
            for value in &values {
                columns.extend(self.column(value, policy)?);
            }
            if columns.is_empty() && constants.is_empty() {
                return Ok(None);
            }
            sides.push(Side { columns, constants });
        }
        Ok(sides.iter().any(|side| !side.columns.is_empty()).then_some(sides))
    }

    fn column(&mut self, value: &Value, policy: Policy) -> Result<Option<Rc<Uncast>>> {
        let key = (value.name().to_owned(), policy == Policy::SurveyWhole);
        if let Some(known) = self.columns.get(&key) {
            return Ok(known.clone());
        }
        let found = Uncast::find(value, policy, self.run)?.map(Rc::new);
        self.columns.insert(key, found.clone());
        Ok(found)
    }

    /// Shows `order` every value until one is plainly text, and gives one of them.
    fn observe_all(&self, order: &mut TextOrder, side: &Side) -> Result<Option<String>> {
        let mut example = None;
        order.observe(side.constants.iter().map(String::as_str));
        for column in &side.columns {
            column.read(self.run, |texts| {
                if example.is_none() {
                    example = texts.iter().flatten().next().map(str::to_owned);
                }
                order.observe(texts.iter().flatten())
            })?;
        }
        Ok(example)
    }

    fn observe_pairs(
        &self,
        order: &mut TextOrder,
        function: Function,
        sides: [&Side; 2],
        is_row_by_row: bool,
    ) -> Result<()> {
        let [left, right] = sides;
        match (&left.columns[..], &right.columns[..]) {
            // Whoever adds a constant text means text.
            ([], _) | (_, []) if function == Function::Add => {}
            (columns, []) | ([], columns) => {
                let is_left = right.columns.is_empty();
                let constants = if is_left { &right.constants } else { &left.constants };
                for column in columns {
                    column.read(self.run, |texts| {
                        texts.iter().flatten().all(|text| {
                            constants.iter().map(String::as_str).all(|constant| {
                                let pair =
                                    if is_left { [text, constant] } else { [constant, text] };
                                order.observe_pair(function, pair)
                            })
                        })
                    })?;
                }
            }
            ([a], [b]) if is_row_by_row => a.read_with(b, self.run, |a, b| {
                a.iter().zip(b).all(|pair| match pair {
                    (Some(a), Some(b)) => order.observe_pair(function, [a, b]),
                    (a, b) => order.admits(a.or(b).into_iter()),
                })
            })?,
            // Any value of one side may meet any of the other.
            _ => {
                let examples = (self.observe_all(order, left)?, self.observe_all(order, right)?);
                if let (Some(a), Some(b)) = examples {
                    order.observe_pair(function, [a.as_str(), b.as_str()]);
                }
            }
        }
        Ok(())
    }
}

/// Whether it pairs the values that two columns of a scan have in the same row.
fn is_row_by_row(usage: &Use) -> bool {
    let Use::Paired { sides: [left, right], is_same_row: true, .. } = usage else { return false };
    let ([Operand::Value(a)], [Operand::Value(b)]) = (&left[..], &right[..]) else { return false };
    a.0.home.is(&b.0.home) && [a, b].iter().all(|value| column::read_by(value).is_some())
}

impl Value {
    /// Whether it is uncast text that pandas would have read as numbers.
    pub fn spells_numbers(&self, run: &Run) -> Result<bool> {
        let (mut checker, mut order) =
            (Checker::new(Language::Pandas, run), Language::Pandas.order());
        let sides = checker.sides(&[vec![Operand::Value(self.clone())]], Policy::SurveyWhole)?;
        let Some([side]) = sides.as_deref() else { return Ok(false) };
        Ok(order.admits(side.first_texts())
            && checker.observe_all(&mut order, side)?.is_some()
            && order.is_open())
    }
}

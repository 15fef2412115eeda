use arrow::datatypes::DataType;
use tamis_error::{Column, Error, ErrorKind, Phrase, Remedy, excerpt, phrase};

/// A pipeline that cannot mean anything: an unknown column, a type clash, a bad option.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct PlanError {
    pub message: Phrase,
    pub column: Option<String>,
    pub hint: Option<Phrase>,
    /// The stage that was being bound.
    pub stage: Option<String>,
}

impl PlanError {
    pub fn new(message: impl Into<Phrase>) -> Self {
        Self { message: message.into(), column: None, hint: None, stage: None }
    }

    pub fn hint(mut self, hint: impl Into<Phrase>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// `name` is not among `known`; the hint lists the nearest names.
    pub fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Self {
        Self::unknown_within("", what, name, known)
    }

    /// Like [`PlanError::unknown`], for names that all follow `above`, such as `"address."`.
    pub fn unknown_within<'a>(
        above: &str,
        what: &str,
        name: &str,
        known: impl Iterator<Item = &'a str>,
    ) -> Self {
        const SHOWN: usize = 8;
        let wanted = name.to_lowercase();
        let likeness = |other: &str| strsim::jaro_winkler(&wanted, &other.to_lowercase());
        let mut ranked: Vec<_> = known.map(|other| (likeness(other), other)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let list = |count: usize| {
            let names = ranked.iter().take(count).map(|(_, name)| excerpt(name));
            let names = names.map(|name| format!("{:?}", format!("{above}{name}")));
            names.collect::<Vec<_>>().join(", ")
        };
        let hint = match ranked.iter().take(3).filter(|(score, _)| *score > 0.8).count() {
            0 if ranked.is_empty() => format!("there are no {what}s"),
            0 if ranked.len() > SHOWN => format!("the nearest {what}s are {}", list(SHOWN)),
            0 => format!("the {what}s are {}", list(SHOWN)),
            close => format!("did you mean {}?", list(close)),
        };
        let name = format!("{above}{name}");
        let message = format!("no {what} named {name:?}");
        Self { column: Some(name), ..Self::new(message) }.hint(hint)
    }

    /// The values of `name` clash, and so are JSON text, where a `wanted` is needed.
    pub fn of_several_kinds(name: &str, wanted: &str) -> Self {
        let message = format!("{name:?} is no {wanted}, since its values are of several kinds");
        let hint = phrase![
            format!("give it a {wanted} type in "),
            Remedy::option("schema"),
            " or with a cast"
        ];
        Self { column: Some(name.to_owned()), ..Self::new(message) }.hint(hint)
    }

    /// If an element that was taken for a list holds nothing but a list, that one was likely meant.
    pub fn only_wraps_a_list(name: Option<String>, data_type: &DataType) -> Option<Self> {
        let DataType::Struct(members) = data_type else { return None };
        let [only] = &members[..] else { return None };
        let name = name.filter(|_| matches!(only.data_type(), DataType::List(_)))?;
        let inner = format!("{name}.{}", only.name());
        let error = Self::new(format!("{name:?} is not a list, but holds one")).hint(phrase![
            format!("name {inner:?}; if {name:?} itself can repeat, put it in "),
            Remedy::option("lists")
        ]);
        Some(Self { column: Some(name), ..error })
    }
}

/// One row that an expression could not evaluate. Its value in the result is null.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub row: usize,
    pub column: Option<String>,
    /// The offending value, as text.
    pub text: String,
    pub message: Phrase,
    pub hint: Option<Phrase>,
    /// The doubt is about the whole column, so nulling or rejecting this row would hide it.
    pub fatal: bool,
}

impl Failure {
    pub fn new(row: usize, text: impl Into<String>, message: impl Into<Phrase>) -> Self {
        let (text, message) = (text.into(), message.into());
        Self { row, column: None, text, message, hint: None, fatal: false }
    }
}

impl From<PlanError> for Error {
    fn from(plan: PlanError) -> Self {
        let mut error = Self::plan(plan.message);
        error.column = plan.column.map(Column::Name);
        error.hint = plan.hint;
        error.stage = plan.stage;
        error
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let mut error = Self::new(ErrorKind::Cast, failure.message).text(failure.text);
        error.column = failure.column.map(Column::Name);
        error.hint = failure.hint;
        error
    }
}

/// Whether one name is likely a slip for the other: in its case, its separators or one letter.
/// Names that differ in a digit, as `line1` and `line2` do, are meant to.
pub fn is_near_miss(name: &str, other: &str) -> bool {
    let only = |text: &str, keep: fn(char) -> bool| -> String {
        text.to_lowercase().chars().filter(|c| keep(*c)).collect()
    };
    let (letters, other_letters) =
        (only(name, char::is_alphabetic), only(other, char::is_alphabetic));
    let alphabet = |text: &str| text.chars().collect::<std::collections::BTreeSet<_>>();
    // Short names that differ in a letter, as `min` and `max` or `lat` and `alt` do, are meant to.
    let slips = match [&letters, &other_letters].map(|text| text.chars().count()) {
        [one, other] if one.min(other) >= 3 && one.max(other) >= 4 => 1,
        [3, 3] => usize::from(
            alphabet(&letters) == alphabet(&other_letters)
                && letters.chars().next() == other_letters.chars().next(),
        ),
        _ => 0,
    };
    name != other
        && only(name, char::is_numeric) == only(other, char::is_numeric)
        && letters.len().abs_diff(other_letters.len()) <= 4
        && strsim::osa_distance(&letters, &other_letters) <= slips
}

//! The text of messages and hints. An option in it is data, so that Python, frames and the command
//! line can each spell it in their own way.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Makes a [`Phrase`] of prose, remedies and clauses, in the order given.
///
/// ```
/// use tamis_error::{Remedy, phrase};
///
/// let hint = phrase!["pass its encoding, such as ", Remedy::setting("encoding", "cp1252")];
/// assert_eq!(hint.to_string(), r#"pass its encoding, such as encoding="cp1252""#);
/// ```
#[macro_export]
macro_rules! phrase {
    ($($part:expr),+ $(,)?) => {
        <$crate::Phrase as ::std::iter::FromIterator<_>>::from_iter([
            $($crate::PhrasePart::from($part)),+
        ])
    };
}

/// A message or a hint. Plain text converts to one. It displays as a pipeline's user would read it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Phrase(Arc<[PhrasePart]>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum PhrasePart {
    Prose(String),
    Remedy(Remedy),
    /// An interface that lacks an option rewords, or leaves out, the innermost clause around it.
    Clause(Phrase),
}

/// Something that the user can do: pass an option, or take a step such as a cast.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remedy {
    /// The option's name in a pipeline, or the step's name. Each interface's table has it as a key.
    pub option: Cow<'static, str>,
    pub value: Option<OptionValue>,
    /// Said in place of `option=value`, by an interface that has no words of its own for it.
    pub wording: Option<Phrase>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum OptionValue {
    Bool(bool),
    /// In decimal digits.
    Number(String),
    /// A list, as of rows.
    Numbers(Vec<usize>),
    Text(String),
}

impl Phrase {
    pub fn parts(&self) -> &[PhrasePart] {
        &self.0
    }

    /// Its remedies in order, with those of its clauses and of its steps' wordings.
    pub fn remedies(&self) -> Vec<&Remedy> {
        let mut found = Vec::new();
        for part in self.parts() {
            match part {
                PhrasePart::Prose(_) => {}
                PhrasePart::Remedy(remedy) => {
                    found.push(remedy);
                    found.extend(remedy.wording.iter().flat_map(Phrase::remedies));
                }
                PhrasePart::Clause(clause) => found.extend(clause.remedies()),
            }
        }
        found
    }

    /// The phrase with each piece of prose changed, and its remedies as they are.
    pub fn map_prose(&self, change: &dyn Fn(&str) -> String) -> Self {
        let changed = self.parts().iter().map(|part| match part {
            PhrasePart::Prose(prose) => PhrasePart::Prose(change(prose)),
            PhrasePart::Remedy(_) => part.clone(),
            PhrasePart::Clause(clause) => PhrasePart::Clause(clause.map_prose(change)),
        });
        changed.collect()
    }
}

impl Remedy {
    /// An option whose value is the user's to choose.
    pub fn option(name: impl Into<Cow<'static, str>>) -> Self {
        Self { option: name.into(), value: None, wording: None }
    }

    /// An option with a value.
    pub fn setting(name: impl Into<Cow<'static, str>>, value: impl Into<OptionValue>) -> Self {
        Self { value: Some(value.into()), ..Self::option(name) }
    }

    /// A remedy that is more than one option, in the words of a pipeline.
    pub fn step(name: &'static str, wording: impl Into<Phrase>) -> Self {
        Self::option(name).worded(wording)
    }

    pub fn worded(self, wording: impl Into<Phrase>) -> Self {
        Self { wording: Some(wording.into()), ..self }
    }
}

impl OptionValue {
    pub fn number(number: impl fmt::Display) -> Self {
        Self::Number(number.to_string())
    }
}

impl From<bool> for OptionValue {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<usize> for OptionValue {
    fn from(count: usize) -> Self {
        Self::number(count)
    }
}

impl From<&str> for OptionValue {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl<T: Into<String>> From<T> for PhrasePart {
    fn from(prose: T) -> Self {
        Self::Prose(prose.into())
    }
}

impl From<Remedy> for PhrasePart {
    fn from(remedy: Remedy) -> Self {
        Self::Remedy(remedy)
    }
}

impl From<Phrase> for PhrasePart {
    fn from(clause: Phrase) -> Self {
        Self::Clause(clause)
    }
}

impl<T: Into<String>> From<T> for Phrase {
    fn from(prose: T) -> Self {
        Self(Arc::from([PhrasePart::Prose(prose.into())]))
    }
}

impl FromIterator<PhrasePart> for Phrase {
    fn from_iter<I: IntoIterator<Item = PhrasePart>>(parts: I) -> Self {
        Self(parts.into_iter().collect())
    }
}

impl std::ops::AddAssign<&str> for Phrase {
    fn add_assign(&mut self, prose: &str) {
        *self = self.parts().iter().cloned().chain([PhrasePart::from(prose)]).collect();
    }
}

impl fmt::Display for Phrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parts().iter().try_for_each(|part| match part {
            PhrasePart::Prose(prose) => f.write_str(prose),
            PhrasePart::Remedy(remedy) => write!(f, "{remedy}"),
            PhrasePart::Clause(clause) => write!(f, "{clause}"),
        })
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(wording) = &self.wording {
            return write!(f, "{wording}");
        }
        write!(f, "{}=", self.option)?;
        match &self.value {
            None => Ok(()),
            Some(OptionValue::Bool(true)) => f.write_str("True"),
            Some(OptionValue::Bool(false)) => f.write_str("False"),
            Some(OptionValue::Number(digits)) => f.write_str(digits),
            Some(OptionValue::Numbers(list)) => write!(f, "{list:?}"),
            Some(OptionValue::Text(text)) => write!(f, "{text:?}"),
        }
    }
}

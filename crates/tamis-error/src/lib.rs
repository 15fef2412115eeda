//! The one error type: a kind, a place, and a hint at what to do next.

mod phrase;

use std::borrow::Cow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, io};

use arrow::error::ArrowError;
pub use phrase::{OptionValue, Phrase, PhrasePart, Remedy};
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The error of code that is not ours, such as a user's function.
pub type UserError = Arc<dyn std::error::Error + Send + Sync>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    Plan,
    Parse,
    Cast,
    Validation,
    Sink,
    /// User code failed; its error is the cause.
    User,
    /// The input could not be opened or read, with the system's error number if there is one.
    Io(#[serde(skip, default = "unknown_io_kind")] io::ErrorKind, Option<i32>),
    Cancelled,
    /// A stream's blueprint cannot work.
    Build,
    /// A frame's column comes from rows that cannot be lined up with the others.
    Alignment,
    /// The keys of a merge are not as unique as was demanded.
    Merge,
    /// A frame lacks a label that was asked for.
    MissingLabel,
    /// A frame's values do not allow an operation, as repeated keys do not allow a pivot.
    UnfitValues,
    /// A row does not fit the schema that the scan was given. A speculative run recovers from
    /// this; to any other it means that the input changed.
    Outgrown,
    /// A source has guessed from the start of its input how to read it, and the rest shows
    /// otherwise. It knows better when it is opened again.
    Misled,
    Internal,
}

fn unknown_io_kind() -> io::ErrorKind {
    io::ErrorKind::Other
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Column {
    Name(String),
    /// Bytes into the line, from 1.
    Position(u64),
}

/// Any error of a run. It dereferences to its [`Details`], and is serialized without its cause.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Details {
    pub kind: ErrorKind,
    pub message: Phrase,
    /// The stage that cannot be planned.
    pub stage: Option<String>,
    pub file: Option<Arc<str>>,
    pub line: Option<u64>,
    pub column: Option<Column>,
    /// The offending text.
    pub text: Option<String>,
    pub hint: Option<Phrase>,
    is_past_limit: bool,
    is_change: bool,
    #[serde(skip)]
    pub cause: Option<UserError>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<Phrase>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            stage: None,
            file: None,
            line: None,
            column: None,
            text: None,
            hint: None,
            is_past_limit: false,
            is_change: false,
            cause: None,
        }))
    }

    pub fn plan(message: impl Into<Phrase>) -> Self {
        Self::new(ErrorKind::Plan, message)
    }

    pub fn parse(message: impl Into<Phrase>) -> Self {
        Self::new(ErrorKind::Parse, message)
    }

    pub fn sink(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Sink, message.to_string())
    }

    /// A rule of Tamis's own is broken, whatever the input is.
    pub fn internal(message: impl Into<Phrase>) -> Self {
        Self::new(ErrorKind::Internal, message)
    }

    pub fn outgrown() -> Self {
        Self::new(ErrorKind::Outgrown, "the input changed while it was read")
    }

    /// A file is not the version that the run began with, or that its frame was made from.
    pub fn changed() -> Self {
        let mut error =
            Self::parse("the file was replaced, changed or truncated while it was in use");
        error.is_change = true;
        error.hint("wait until it is written, and then read it anew")
    }

    /// Wraps the error of user code, unless it is one of ours passing through.
    pub fn user(what: &str, cause: UserError) -> Self {
        if let Some(own) = cause.downcast_ref::<Error>() {
            return own.clone();
        }
        Self::new(ErrorKind::User, format!("{what} failed: {cause}")).caused_by(cause)
    }

    /// Whether the input was refused for its size or shape rather than its syntax, so that reading
    /// cannot go on at the next record.
    pub fn is_past_limit(&self) -> bool {
        self.is_past_limit
    }

    /// Whether it lies in the bytes of one file, so that the others can still be read.
    pub fn is_damage(&self) -> bool {
        self.kind == ErrorKind::Parse && !self.is_past_limit && !self.is_change
    }

    /// Marks a parse error as one that [`is_past_limit`](Self::is_past_limit).
    pub fn past_limit(mut self) -> Self {
        self.is_past_limit = true;
        self
    }

    pub fn hint(mut self, hint: impl Into<Phrase>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub fn text(mut self, text: impl Into<String>) -> Self {
        self.text = Some(text.into());
        self
    }

    /// Adds the offending text, if there is any, to the message.
    pub fn quoting_text(mut self) -> Self {
        if let Some(text) = self.text.as_deref().filter(|text| !text.is_empty()) {
            let quoted = format!(", at {:?}", excerpt(text));
            self.message += quoted.as_str();
        }
        self
    }

    pub fn in_column(mut self, name: impl Into<String>) -> Self {
        self.column = Some(Column::Name(name.into()));
        self
    }

    /// Names the file, unless one is named already.
    pub fn in_file(mut self, file: impl Into<Arc<str>>) -> Self {
        self.file.get_or_insert_with(|| file.into());
        self
    }

    pub fn at_line(mut self, line: u64) -> Self {
        self.line = Some(line);
        self
    }

    pub fn caused_by(mut self, cause: UserError) -> Self {
        self.cause = Some(cause);
        self
    }

    /// Its file, line and column, as far as they are known.
    pub fn place(&self) -> Option<String> {
        let column = match &self.column {
            // A plan error's message is already about its column.
            _ if self.kind == ErrorKind::Plan => None,
            Some(Column::Name(name)) => Some(format!("column {name:?}")),
            Some(Column::Position(position)) => Some(format!("column {position}")),
            None => None,
        };
        let line = self.line.map(|line| format!("line {line}"));
        let known = [self.file.as_deref().map(str::to_owned), line, column];
        let place = known.into_iter().flatten().collect::<Vec<_>>().join(", ");
        (!place.is_empty()).then_some(place)
    }

    /// All that it says: the place, the stage, the message, and the hint on a line of its own.
    pub fn to_phrase(&self) -> Phrase {
        let headings = [self.place(), self.stage.clone()].into_iter().flatten();
        let headings: String = headings.map(|heading| heading + ": ").collect();
        match &self.hint {
            Some(hint) => phrase![headings, self.message.clone(), "\nhint: ", hint.clone()],
            None => phrase![headings, self.message.clone()],
        }
    }
}

impl std::ops::Deref for Error {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl std::ops::DerefMut for Error {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.to_phrase())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.as_deref().map(|cause| cause as _)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.downcast::<Error>() {
            Ok(own) => own,
            Err(error) => {
                Self::new(ErrorKind::Io(error.kind(), error.raw_os_error()), error.to_string())
            }
        }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::IoError(_, error) => error.into(),
            ArrowError::ExternalError(cause) => Self::user("the Arrow stream", cause.into()),
            other => Self::new(ErrorKind::Internal, other.to_string()),
        }
    }
}

/// The start of `text`, short enough for a message.
pub fn excerpt(text: &str) -> Cow<'_, str> {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// A panic is reported where it happens, so the data it leaves behind is only ever dropped.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

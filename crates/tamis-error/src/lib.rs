//! The one error type: a kind, a place, and a hint at what to do next.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, io};

use arrow::error::ArrowError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The error of code that is not ours, such as a user's function.
pub type UserError = Arc<dyn std::error::Error + Send + Sync>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    Plan,
    Parse,
    Cast,
    Validation,
    Sink,
    /// User code failed; its error is the cause.
    User,
    /// The input could not be opened or read, with the system's error number if there is one.
    Io(io::ErrorKind, Option<i32>),
    Cancelled,
    /// A stream's blueprint cannot work.
    Build,
    /// Something that pandas has an error for, by its name there.
    Frame(&'static str),
    /// A row does not fit the schema that the scan was given. A speculative run recovers from
    /// this; to any other it means that the input changed.
    Outgrown,
    Internal,
}

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Column {
    Name(String),
    /// Bytes into the line, from 1.
    Position(u64),
}

/// Any error of a run. It dereferences to its [`Details`].
#[derive(Debug, Clone)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone)]
pub struct Details {
    pub kind: ErrorKind,
    pub message: String,
    pub file: Option<Arc<str>>,
    pub line: Option<u64>,
    pub column: Option<Column>,
    /// The offending text.
    pub text: Option<String>,
    pub hint: Option<String>,
    pub cause: Option<UserError>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let (file, line, column, text, hint, cause) = Default::default();
        Self(Box::new(Details {
            kind,
            message: message.into(),
            file,
            line,
            column,
            text,
            hint,
            cause,
        }))
    }

    pub fn plan(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Plan, message)
    }

    pub fn parse(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Parse, message)
    }

    pub fn sink(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Sink, message.to_string())
    }

    /// A rule of Tamis's own is broken, whatever the input is.
    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Internal, message)
    }

    pub fn outgrown() -> Self {
        Self::new(ErrorKind::Outgrown, "the input changed while it was read")
    }

    /// A file is not the version that the run began with, or that its frame was made from.
    pub fn changed() -> Self {
        Self::parse("the file was replaced, changed or truncated while it was in use")
            .hint("wait until it is written, and then read it anew")
    }

    /// Wraps the error of user code, unless it is one of ours passing through.
    pub fn user(what: &str, cause: UserError) -> Self {
        if let Some(own) = cause.downcast_ref::<Error>() {
            return own.clone();
        }
        Self::new(ErrorKind::User, format!("{what} failed: {cause}")).caused_by(cause)
    }

    /// Whether the input was refused for its size or shape rather than its syntax.
    pub fn is_past_limit(&self) -> bool {
        self.kind == ErrorKind::Parse && self.message.contains("the limit")
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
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
            self.message = format!("{}, at {:?}", self.message, excerpt(text));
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
        let column = match &self.column {
            // A plan error's message is already about its column.
            _ if self.kind == ErrorKind::Plan => None,
            Some(Column::Name(name)) => Some(format!("column {name:?}")),
            Some(Column::Position(position)) => Some(format!("column {position}")),
            None => None,
        };
        let line = self.line.map(|line| format!("line {line}"));
        let place = [self.file.as_deref().map(str::to_owned), line, column];
        let place = place.into_iter().flatten().collect::<Vec<_>>().join(", ");
        if !place.is_empty() {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "\nhint: {hint}"))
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

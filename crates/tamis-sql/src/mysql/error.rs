use std::io;

use mysql_async::{DriverError, IoError};

/// MySQL's numbers for a client's own errors: any at all, and one in starting TLS.
const CLIENT: u16 = 2000;
const TLS: u16 = 2026;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// MySQL's number for it.
    pub code: u16,
    pub message: String,
}

impl Error {
    pub(super) fn of_client(cause: impl ToString) -> Self {
        Self { code: CLIENT, message: cause.to_string() }
    }

    pub(super) fn of_login(error: mysql_async::Error) -> Self {
        let message = match error {
            mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer) => {
                "the server does not offer TLS".to_owned()
            }
            mysql_async::Error::Io(IoError::Tls(cause)) => format!("TLS failed: {cause}"),
            mysql_async::Error::Io(IoError::Io(cause))
                if cause.get_ref().is_some_and(|inner| inner.is::<rustls::Error>()) =>
            {
                format!("TLS failed: {cause}")
            }
            other => return other.into(),
        };
        Self { code: TLS, message }
    }

    /// After the client's own error, part of an answer may be left on the socket.
    pub(super) fn ends_connection(&self) -> bool {
        self.code == CLIENT
    }
}

impl From<mysql_async::Error> for Error {
    fn from(error: mysql_async::Error) -> Self {
        match error {
            mysql_async::Error::Server(cause) => Self { code: cause.code, message: cause.message },
            mysql_async::Error::Io(IoError::Io(cause)) => Self::of_client(cause),
            mysql_async::Error::Driver(cause) => Self::of_client(cause),
            other => Self::of_client(other),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::of_client(error)
    }
}

impl From<crate::Error> for Error {
    fn from(error: crate::Error) -> Self {
        Self::of_client(error)
    }
}

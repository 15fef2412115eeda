//! The connection that the MySQL connector sends its statements through.

use std::sync::Mutex;
use std::time::Duration;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use tamis::run::lock;
use tamis_sql::mysql::{Column, Connection, Error, Login, Reply, Request, Tls};

use crate::arrow_ffi::{Table, import_table, invalid};
use crate::cancellation::check_cancelled;
use crate::databases::DatabaseError;

fn failed(error: Error) -> PyErr {
    DatabaseError::new_err((error.code, error.message))
}

#[pyclass(frozen, name = "MySQLConnection", module = "tamis._native")]
pub(crate) struct MySqlConnection(Mutex<Option<Connection>>);

impl MySqlConnection {
    fn with<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut Connection) -> T + Send,
    ) -> PyResult<T> {
        let done = py.detach(|| lock(&self.0).as_mut().map(work));
        done.ok_or_else(|| invalid("the connection is closed"))
    }

    fn start(&self, py: Python, request: Request) -> PyResult<()> {
        self.with(py, |connection| connection.start(request))
    }

    fn ask(&self, py: Python, request: Request) -> PyResult<Py<PyAny>> {
        self.start(py, request)?;
        self.reply(py)
    }
}

#[pymethods]
impl MySqlConnection {
    #[new]
    fn new(login: Bound<PyAny>) -> PyResult<Self> {
        let opened = Connection::open(import_login(&login)?).map_err(failed)?;
        let connection = Self(Mutex::new(Some(opened)));
        connection.reply(login.py())?;
        Ok(connection)
    }

    fn fetch(&self, py: Python, statement: String) -> PyResult<Py<PyAny>> {
        self.ask(py, Request::Fetch(statement))
    }

    fn describe(&self, py: Python, query: String) -> PyResult<Py<PyAny>> {
        self.ask(py, Request::Describe(query))
    }

    fn insert(&self, head: String, rows: Bound<PyAny>) -> PyResult<()> {
        let batches = import_table(&rows)?.batches;
        self.ask(rows.py(), Request::Insert { head, batches })?;
        Ok(())
    }

    fn stream(&self, py: Python, query: String) -> PyResult<()> {
        self.start(py, Request::Stream(query))
    }

    fn reply(&self, py: Python) -> PyResult<Py<PyAny>> {
        loop {
            let reply = self.with(py, |connection| connection.reply(Duration::from_millis(100)))?;
            match reply.map_err(failed)? {
                Reply::Pending => check_cancelled(py)?,
                Reply::Done => return Ok(py.None()),
                Reply::Batch(batch) => return Table::from(batch).into_py_any(py),
                Reply::Rows(rows) => return rows.into_py_any(py),
                Reply::Columns(columns) => {
                    return columns.iter().map(field).collect::<Vec<Field>>().into_py_any(py);
                }
            }
        }
    }

    fn close(&self, py: Python) {
        py.detach(|| drop(lock(&self.0).take()));
    }
}

fn import_login(login: &Bound<PyAny>) -> PyResult<Login> {
    let seconds = |name: &str| -> PyResult<Option<Duration>> {
        Ok(login.getattr(name)?.extract::<Option<u64>>()?.map(Duration::from_secs))
    };
    Ok(Login {
        host: login.getattr("host")?.extract::<String>()?,
        port: login.getattr("port")?.extract::<u16>()?,
        socket: login.getattr("socket")?.extract::<Option<String>>()?,
        user: login.getattr("user")?.extract::<String>()?,
        password: login.getattr("password")?.extract::<String>()?,
        database: login.getattr("database")?.extract::<Option<String>>()?,
        tls: login.getattr("tls")?.extract::<String>()?.parse::<Tls>().map_err(invalid)?,
        authorities: login.getattr("authorities")?.extract::<Option<Vec<u8>>>()?,
        identity: login.getattr("identity")?.extract::<Option<(Vec<u8>, Vec<u8>)>>()?,
        connect_timeout: seconds("connect_timeout")?,
        read_timeout: seconds("read_timeout")?,
        write_timeout: seconds("write_timeout")?,
    })
}

/// The parts of Python's `Field`, in its order.
type Field = (String, u8, u16, u32, u8, u16, String, String, String);

fn field(column: &Column) -> Field {
    (
        column.name_str().into_owned(),
        column.column_type() as u8,
        column.flags().bits(),
        column.column_length(),
        column.decimals(),
        column.character_set(),
        column.schema_str().into_owned(),
        column.org_table_str().into_owned(),
        column.org_name_str().into_owned(),
    )
}

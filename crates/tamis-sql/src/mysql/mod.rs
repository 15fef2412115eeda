//! A connection to MySQL or MariaDB. It has a thread of its own, so that the caller can convert
//! rows while the next ones arrive, and can stop waiting.

mod error;
mod insert;
mod login;
mod read;

use std::cell::Cell;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::time::Duration;

use arrow::array::RecordBatch;
pub use error::Error;
use futures::future::{AbortHandle, Abortable};
pub use login::{Login, Tls};
pub use mysql_async::Column;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row, Value};

pub type Result<T> = std::result::Result<T, Error>;

/// How far a query runs ahead of its reader.
const BATCHES_AHEAD: usize = 3;
/// How long dropping a connection waits to have its statement stopped.
const TIME_TO_STOP: Duration = Duration::from_secs(1);

pub enum Request {
    /// Any statement. The reply is all of its rows, as text.
    Fetch(String),
    /// A query without rows. The reply is its columns.
    Describe(String),
    /// A query. The replies are batches, and then that it is done.
    Stream(String),
    /// `head` is the statement up to `VALUES`. The reply is that it is done.
    Insert { head: String, batches: Vec<RecordBatch> },
}

pub enum Reply {
    Rows(Vec<Vec<Option<String>>>),
    Columns(Vec<Column>),
    Batch(RecordBatch),
    /// The server has not answered yet.
    Pending,
    Done,
}

type Replies = SyncSender<Result<Reply>>;

/// Dropping it closes the socket, on which the server undoes what was not committed.
pub struct Connection {
    requests: Sender<(Request, Replies)>,
    replies: Receiver<Result<Reply>>,
    serving: AbortHandle,
    /// It is disconnected when the thread ends.
    ended: Receiver<()>,
    /// The last reply was that the server has not answered.
    is_waiting: bool,
    process: u32,
}

impl Connection {
    /// The first reply is that it has logged in.
    pub fn open(login: Login) -> Result<Self> {
        let (requests, queue) = mpsc::channel();
        let (opened, replies) = mpsc::sync_channel(1);
        let (serving, registration) = AbortHandle::new_pair();
        let (running, ended) = mpsc::channel();
        tamis_io::new_thread("mysql").spawn(move || {
            let (_running, busy) = (running, Cell::new(None));
            match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => {
                    let serving = serve(&login, opened, queue, &busy);
                    _ = runtime.block_on(Abortable::new(serving, registration));
                    if let Some(session) = busy.get() {
                        _ = runtime.block_on(within(Some(TIME_TO_STOP), stop(&login, session)));
                    }
                }
                Err(error) => _ = opened.send(Err(error.into())),
            }
        })?;
        Ok(Self {
            requests,
            replies,
            serving,
            ended,
            is_waiting: false,
            process: std::process::id(),
        })
    }

    /// Discards the replies to the request before.
    pub fn start(&mut self, request: Request) {
        let (reply, replies) = mpsc::sync_channel(BATCHES_AHEAD);
        self.replies = replies;
        _ = self.requests.send((request, reply));
    }

    pub fn reply(&mut self, within: Duration) -> Result<Reply> {
        let reply = self.replies.recv_timeout(within);
        self.is_waiting = matches!(reply, Err(RecvTimeoutError::Timeout));
        match reply {
            Ok(reply) => reply,
            // A forked child has no thread that could reply.
            Err(RecvTimeoutError::Timeout) if self.process == std::process::id() => {
                Ok(Reply::Pending)
            }
            Err(_) => Err(Error::of_client("the connection is closed")),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.serving.abort();
        if self.is_waiting {
            // After Ctrl-C the process may be about to end.
            _ = self.ended.recv_timeout(TIME_TO_STOP);
        }
    }
}

/// The server would go on with a statement, and hold its locks, although its client has gone.
async fn stop(login: &Login, session: u32) -> Result<()> {
    let mut server = login.connect().await?;
    server.query_drop(format!("KILL QUERY {session}")).await?;
    Ok(server.disconnect().await?)
}

/// It is alone on its thread, and so may block on channels. `busy` has the session's number for as
/// long as a request is unanswered.
async fn serve(
    login: &Login,
    opened: Replies,
    requests: Receiver<(Request, Replies)>,
    busy: &Cell<Option<u32>>,
) {
    let mut server = match login.connect().await {
        Ok(server) => server,
        Err(error) => {
            _ = opened.send(Err(error));
            return;
        }
    };
    _ = opened.send(Ok(Reply::Done));
    for (request, replies) in requests {
        busy.set(Some(server.id()));
        let reply = answer(&mut server, login, request, &replies).await;
        busy.set(None);
        let is_broken = reply.as_ref().is_err_and(Error::ends_connection);
        _ = replies.send(reply);
        if is_broken {
            return;
        }
    }
    _ = server.disconnect().await;
}

async fn answer(
    server: &mut Conn,
    login: &Login,
    request: Request,
    replies: &Replies,
) -> Result<Reply> {
    match request {
        Request::Fetch(statement) => {
            let rows: Vec<Row> = within(login.read_timeout, server.query(statement)).await?;
            Ok(Reply::Rows(rows.into_iter().map(texts).collect()))
        }
        Request::Describe(query) => {
            let result = within(login.read_timeout, server.exec_iter(query, ())).await?;
            Ok(Reply::Columns(result.columns_ref().to_vec()))
        }
        Request::Stream(query) => {
            let give = |batch| replies.send(Ok(Reply::Batch(batch))).is_ok();
            read::read(server, query, login.read_timeout, give).await?;
            Ok(Reply::Done)
        }
        Request::Insert { head, batches } => {
            insert::insert(server, &head, &batches, login.write_timeout).await?;
            Ok(Reply::Done)
        }
    }
}

fn texts(row: Row) -> Vec<Option<String>> {
    let text = |value| match value {
        Value::Bytes(bytes) => Some(String::from_utf8_lossy(&bytes).into_owned()),
        _ => None,
    };
    row.unwrap().into_iter().map(text).collect()
}

async fn within<T, E>(
    limit: Option<Duration>,
    work: impl Future<Output = std::result::Result<T, E>>,
) -> Result<T>
where
    E: Into<Error>,
{
    let Some(limit) = limit else { return work.await.map_err(Into::into) };
    match tokio::time::timeout(limit, work).await {
        Ok(result) => result.map_err(Into::into),
        Err(_) => Err(Error::of_client(format!("timed out after {limit:?} without an answer"))),
    }
}

//! A connection with a thread of its own, so that the caller can prepare the next rows meanwhile,
//! and can stop waiting.

mod insert;
mod locks;
mod read;

use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread::JoinHandle;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
pub use rusqlite::types::Value;
use rusqlite::{InterruptHandle, OpenFlags, params_from_iter};

use self::locks::Wait;
use crate::Result;

/// How far a query runs ahead of its reader.
const BATCHES_AHEAD: usize = 3;

pub enum Reply {
    Rows(Vec<Vec<Value>>),
    Batch(RecordBatch),
    /// The statement is still running.
    Pending,
    Done,
}

type Replies = SyncSender<Result<Reply>>;
type Task = Box<dyn FnOnce(&rusqlite::Connection) + Send>;

/// The thread that owns SQLite's connection, and its queue.
struct ConnectionThread {
    tasks: Sender<Task>,
    thread: JoinHandle<()>,
}

/// Starting a statement discards the replies to the one before. Dropping it stops its statement,
/// and undoes what was not committed.
pub struct Connection {
    running: Option<ConnectionThread>,
    replies: Option<Receiver<Result<Reply>>>,
    interrupt: InterruptHandle,
    wait: Wait,
    process: u32,
}

impl Connection {
    pub fn open(path: &Path, writing: bool) -> Result<Self> {
        let access = match writing {
            true => OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
            false => OpenFlags::SQLITE_OPEN_READ_ONLY,
        };
        locks::replace_system_calls();
        let mut connection =
            rusqlite::Connection::open_with_flags(path, access | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        let wait = Wait::of(&mut connection)?;
        let interrupt = connection.get_interrupt_handle();
        let (tasks, queue) = mpsc::channel::<Task>();
        let thread = tamis_io::new_thread("sqlite");
        let thread = thread.spawn(move || queue.iter().for_each(|task| task(&connection)))?;
        let process = std::process::id();
        Ok(Self {
            running: Some(ConnectionThread { tasks, thread }),
            replies: None,
            interrupt,
            wait,
            process,
        })
    }

    fn start(
        &mut self,
        work: impl FnOnce(&rusqlite::Connection, &Replies) -> Result<Reply> + Send + 'static,
    ) {
        let (reply, replies) = mpsc::sync_channel(BATCHES_AHEAD);
        self.replies = Some(replies);
        if let Some(ConnectionThread { tasks, .. }) = &self.running {
            _ = tasks.send(Box::new(move |connection| _ = reply.send(work(connection, &reply))));
        }
    }

    /// Replies once, with all of a small result.
    pub fn fetch(&mut self, statement: String, bound: Vec<Value>) {
        self.start(move |connection, _| {
            let mut statement = connection.prepare(&statement)?;
            let width = statement.column_count();
            let rows = statement.query_map(params_from_iter(bound), |row| {
                (0..width).map(|column| row.get(column)).collect()
            })?;
            Ok(Reply::Rows(rows.collect::<rusqlite::Result<_>>()?))
        });
    }

    /// Replies with batches, and then that it is done.
    pub fn stream(&mut self, query: String, bound: Vec<Value>, types: Vec<DataType>) {
        self.start(move |connection, replies| {
            let mut statement = connection.prepare(&query)?;
            let give = |batch| replies.send(Ok(Reply::Batch(batch))).is_ok();
            read::read(statement.query(params_from_iter(bound))?, &types, give)?;
            Ok(Reply::Done)
        });
    }

    /// Replies that it is done. `head` is the statement up to `VALUES`.
    pub fn insert(&mut self, head: String, batches: Vec<RecordBatch>) {
        let wait = self.wait.clone();
        self.start(move |connection, _| {
            batches.iter().try_for_each(|batch| insert::insert(connection, &head, batch))?;
            wait.check()?;
            Ok(Reply::Done)
        });
    }

    pub fn reply(&mut self, within: Duration) -> Result<Reply> {
        let Some(replies) = &self.replies else { return Ok(Reply::Done) };
        let reply = match replies.recv_timeout(within) {
            Ok(reply) => reply,
            Err(RecvTimeoutError::Timeout) if self.process == std::process::id() => {
                Ok(Reply::Pending)
            }
            Err(_) => Err(std::io::Error::other("the connection's thread is gone").into()),
        };
        if !matches!(reply, Ok(Reply::Batch(_) | Reply::Pending)) {
            self.replies = None;
        }
        reply
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let is_busy = self.replies.take().is_some();
        let Some(ConnectionThread { tasks, thread }) = self.running.take() else { return };
        // A forked child has no such thread.
        if self.process != std::process::id() {
            return std::mem::forget((tasks, thread));
        }
        drop(tasks);
        self.wait.give_up();
        // An interrupt is lost if the statement has not yet begun.
        while is_busy && !thread.is_finished() {
            self.interrupt.interrupt();
            std::thread::sleep(Duration::from_micros(200));
        }
        _ = thread.join();
    }
}

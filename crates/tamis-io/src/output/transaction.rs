//! Changes several files of a folder together, or not at all.
//!
//! New files are written to a *work folder* under `_tamis/work`, where no reader looks. A commit
//! saves its *plan* there, moves the files, and removes the plan. A plan that is still there thus
//! belongs to a commit that did not end, which whoever finds it undoes.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};
use tamis_error::{Error, Result, lock};

use super::{Folder, Output};
use crate::{Check, OnTermination};

const WORK: &str = "_tamis/work/";
const PLAN: &str = "plan";
/// Where there are no locks, a younger work folder may be that of a run which is still going.
const ABANDONED_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);
/// How long a signal waits for a commit that has begun.
const LONGEST_COMMIT: Duration = Duration::from_secs(10);

/// File `n` of `added` waits as `new-n` in the work folder, and that of `removed` goes to `old-n`.
#[derive(Default, Serialize, Deserialize)]
struct Plan {
    added: Vec<String>,
    removed: Vec<String>,
}

/// Dropped without a commit, it leaves the folder as it was.
pub struct Transaction {
    folder: Arc<dyn Folder>,
    id: String,
    added: Vec<String>,
    /// Held while files are moved.
    moving: Arc<Mutex<()>>,
    _on_termination: OnTermination,
    _lock: Option<Box<dyn Send + Sync>>,
}

impl Transaction {
    /// Waits for any other writer, and undoes what a killed one has left.
    pub fn begin(folder: &Arc<dyn Folder>, check: Check) -> Result<Self> {
        let held = folder.lock(check)?;
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let files = folder.list(WORK)?;
        let mut others: Vec<_> =
            files.iter().filter_map(|path| path[WORK.len()..].split_once('/')).collect();
        let is_abandoned = |id: &str| {
            let began = id.split('-').next().and_then(|micros| micros.parse().ok());
            began.is_some_and(|began| Duration::from_micros(began) + ABANDONED_AFTER < now)
        };
        others.retain(|(id, name)| held.is_some() || *name == PLAN || is_abandoned(id));
        others.dedup_by_key(|(id, _)| *id);
        others.iter().try_for_each(|(id, _)| roll_back(&**folder, id))?;

        let random = std::hash::RandomState::new().hash_one(std::process::id()) as u32;
        let id = format!("{:016}-{random:08x}", now.as_micros());
        let moving = Arc::new(Mutex::new(()));
        let on_termination = {
            let (folder, id, moving) = (Arc::clone(folder), id.clone(), Arc::clone(&moving));
            OnTermination::call(move || {
                let start = Instant::now();
                while start.elapsed() < LONGEST_COMMIT {
                    if let Ok(still) = moving.try_lock() {
                        _ = roll_back(&*folder, &id);
                        return std::mem::forget(still);
                    }
                    std::thread::sleep(Duration::from_millis(5));
                }
            })
        };
        folder.make_private(&work_file(&id, ""))?;
        let (folder, added) = (Arc::clone(folder), Vec::new());
        Ok(Self { folder, id, added, moving, _on_termination: on_termination, _lock: held })
    }

    /// It is no other transaction's, and later ones sort after it.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Where to write the file that the commit will put at `path`.
    pub fn add(&mut self, path: String) -> Output {
        self.added.push(path);
        self.folder.file(&new_file(&self.id, self.added.len() - 1))
    }

    /// Puts the new files in place of those that are `removed`. With `is_durable`, the result
    /// survives a loss of power.
    pub fn commit(&mut self, removed: Vec<String>, is_durable: bool) -> Result<()> {
        let (folder, id) = (&*self.folder, &self.id);
        let plan = Plan { added: std::mem::take(&mut self.added), removed };
        let new_files: Vec<_> = (0..plan.added.len()).map(|at| new_file(id, at)).collect();
        let plan_file = work_file(id, PLAN);
        folder.file(&plan_file).write(&serde_json::to_vec(&plan).expect("plain data"))?;
        if is_durable {
            folder.sync(&[&new_files[..], std::slice::from_ref(&plan_file)].concat())?;
        }

        let _moving = lock(&self.moving);
        let removed: foldhash::HashSet<_> = plan.removed.iter().collect();
        for (new, path) in new_files.iter().zip(&plan.added).filter(|(_, p)| removed.contains(p)) {
            folder.inherit_permissions(new, path)?;
        }
        for (at, path) in plan.removed.iter().enumerate() {
            folder.rename(path, &old_file(id, at))?;
        }
        for (new, path) in new_files.iter().zip(&plan.added) {
            folder.rename(new, path)?;
        }
        if is_durable {
            folder.sync(&plan.added)?;
        }
        if folder.file(&plan_file).read()?.is_none() {
            return Err(Error::sink("another run has written to the folder at the same moment")
                .hint("run this one again")
                .in_file(folder.name()));
        }
        folder.remove(&plan_file)?;
        if is_durable { folder.sync(&[plan_file]) } else { Ok(()) }
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        let _moving = lock(&self.moving);
        // What cannot be undone now is undone by the next writer.
        _ = roll_back(&*self.folder, &self.id);
    }
}

fn work_file(id: &str, name: &str) -> String {
    format!("{WORK}{id}/{name}")
}

fn new_file(id: &str, number: usize) -> String {
    work_file(id, &format!("new-{number}"))
}

fn old_file(id: &str, number: usize) -> String {
    work_file(id, &format!("old-{number}"))
}

/// Undoes a commit that has not ended, and removes its work folder. It can be cut short and begun
/// again at any point.
fn roll_back(folder: &dyn Folder, id: &str) -> Result<()> {
    let (files, plan_file) = (folder.list(&work_file(id, ""))?, work_file(id, PLAN));
    if files.contains(&plan_file)
        && let Some(saved) = folder.file(&plan_file).read()?
    {
        // One that a loss of power has cut short had moved nothing that was meant to last.
        let Plan { added, removed } = serde_json::from_slice(&saved).unwrap_or_default();
        let is_inside = |path: &&String| !path.split(['/', '\\']).any(|s| matches!(s, "" | ".."));
        let old: foldhash::HashSet<_> = removed.iter().collect();
        for path in added.iter().filter(|path| !old.contains(path)).filter(is_inside) {
            folder.remove(path)?;
        }
        for (at, path) in removed.iter().enumerate().filter(|(_, path)| is_inside(path)) {
            if files.binary_search(&old_file(id, at)).is_ok() {
                folder.rename(&old_file(id, at), path)?;
            }
        }
    }
    // First, and even if there is none, since that also removes a work folder that is empty.
    folder.remove(&plan_file)?;
    files.iter().try_for_each(|path| folder.remove(path))
}

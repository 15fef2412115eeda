//! What follows the scan. Limits and user code see the rows in file order, on the consuming thread.
//! The rest runs on the workers, and its chunks come back in that order.

use std::sync::Arc;

use tamis_expr::convert::Spellings;
use tamis_expr::with_stack;
use tamis_plan::{Barrier, Program};

use crate::explode::{Explode, Portion};
use crate::sizes::bytes_in;
use crate::user_code::Filter;
use crate::{Chunk, Chunks, Combining, Pool, Result, Run, Scan, steps};

/// A smaller chunk takes less time than handing it to a worker does.
const LEAST_SHARED_BYTES: usize = 16 << 10;

/// Chains each barrier and the program after it onto `input`, which is what `scan` gives. The last
/// program's rows go to the scan's combiner.
///
/// Keeping the workers busy takes several chunks at once, so they are used only for as long as the
/// input can be read ahead unnoticed: see [`crate::Reader::can_read_ahead`].
pub(crate) fn follow(
    input: Chunks,
    later: Vec<(Barrier, Program)>,
    scan: &Scan,
    can_read_ahead: bool,
) -> Chunks {
    let (run, rejecting) = (&scan.run, scan.passes_faults());
    let mut uses_workers = can_read_ahead && run.threads() > 1;
    let mut chunks = input;
    let mut later = later.into_iter().peekable();
    while let Some((barrier, program)) = later.next() {
        let mut programs = vec![program];
        // The end of a stage needs no order, so a chunk stays on its thread.
        while let Some((_, next)) = later.next_if(|(next, _)| matches!(next, Barrier::StageEnd(_)))
        {
            programs.push(next);
        }
        let row_work = RowWork {
            programs,
            spellings: Arc::clone(&scan.spellings),
            rejecting,
            combining: if later.peek().is_none() { scan.combining.clone() } else { None },
        };
        let output = match barrier {
            Barrier::StageEnd(_) => row_work.after(chunks, run, uses_workers),
            Barrier::Limit { rows, offset } => {
                row_work.after(limit(chunks, rows, offset), run, uses_workers)
            }
            Barrier::Explode { column, keep_list } => {
                let schema = Arc::clone(&row_work.programs[0].source);
                let explode = Explode { column, keep_list, schema };
                row_work.after_explode(chunks, explode, run, uses_workers)
            }
            Barrier::FilterWith { function, columns, schema, verdict } => {
                // Reading ahead would call it for rows that may never be asked for. That does not
                // show if it could be compiled.
                uses_workers &= verdict.is_ok();
                let filter = Filter { function, columns, schema, verdict: verdict.ok() };
                let kept = filter.after(chunks, scan);
                row_work.after(kept, run, uses_workers)
            }
        };
        chunks = until_stopped(output, rejecting);
    }
    chunks
}

/// What is done to rows between two barriers. Any thread can do it, to chunks in any order.
struct RowWork {
    programs: Vec<Program>,
    spellings: Arc<dyn Spellings>,
    rejecting: bool,
    combining: Option<Combining>,
}

impl RowWork {
    fn apply(&self, mut chunk: Chunk) -> Result<Chunk> {
        for program in &self.programs {
            chunk = steps::apply(program, chunk, &*self.spellings, self.rejecting)?;
        }
        match &self.combining {
            Some(combining) => combining.apply_to(chunk),
            None => Ok(chunk),
        }
    }

    fn after(self, input: Chunks, run: &Run, uses_workers: bool) -> Chunks {
        let has_steps = self.programs.iter().any(|program| !program.steps.is_empty());
        let is_shared = move |chunk: &Chunk| uses_workers && has_steps && is_large(chunk);
        Box::new(Pool::try_each(run, input, is_shared, move |chunk| self.apply(chunk)))
    }

    /// Two rounds of jobs, so that the portions of a single chunk are shared out too.
    fn after_explode(
        self,
        input: Chunks,
        explode: Explode,
        run: &Run,
        uses_workers: bool,
    ) -> Chunks {
        let cutter = explode.clone();
        let is_shared = move |chunk: &Chunk| uses_workers && is_large(chunk);
        let cut = Pool::try_each(run, input, is_shared, move |chunk| Ok(cutter.cut(chunk)));
        let portions = cut.flat_map(|cut| {
            let failure = cut.as_ref().err().cloned();
            cut.into_iter().flatten().map(Ok).chain(failure.map(Err))
        });
        Box::new(Pool::try_each(
            run,
            portions,
            move |portion: &Portion| is_shared(&portion.parents),
            move |portion| self.apply(explode.make_rows(portion)?),
        ))
    }
}

fn is_large(chunk: &Chunk) -> bool {
    bytes_in(&chunk.batch) >= LEAST_SHARED_BYTES
}

/// A stage's input. Each stage holds the one before it, so a user's loop can make the chain as deep
/// as it likes.
struct Link(Chunks);

impl Drop for Link {
    fn drop(&mut self) {
        with_stack(|| self.0 = Box::new(std::iter::empty()));
    }
}

/// Ends the stream after an error, or a fault that will become one.
pub(crate) fn until_stopped(input: Chunks, rejecting: bool) -> Chunks {
    let mut input = Some(Link(input));
    Box::new(std::iter::from_fn(move || {
        let mut chunk = with_stack(|| input.as_mut()?.0.next())?;
        if let Ok(chunk) = &mut chunk {
            chunk.order_faults(rejecting);
        }
        input.take_if(|_| chunk.as_ref().map_or(true, |chunk| chunk.stops_run(rejecting)));
        Some(chunk)
    }))
}

fn limit(input: Chunks, mut wanted: u64, mut offset: u64) -> Chunks {
    let mut input = Some(input);
    Box::new(std::iter::from_fn(move || {
        // Dropping the input stops its threads.
        input.take_if(|_| wanted == 0);
        Some(input.as_mut()?.next()?.map(|mut chunk| {
            let rows = chunk.batch.num_rows() as u64;
            let skip = offset.min(rows);
            let keep = wanted.min(rows - skip);
            (offset, wanted) = (offset - skip, wanted - keep);
            if wanted == 0 {
                chunk = chunk.split_front((skip + keep) as usize);
            }
            chunk.slice(skip as usize, keep as usize);
            chunk
        }))
    }))
}

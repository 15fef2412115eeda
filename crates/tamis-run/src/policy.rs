//! How a run comes by its schema, which depends on what its consumer can take back.

use crate::planner::Planner;
use crate::{Result, Sink};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    /// Survey every record that the run will read, before any row is given out.
    SurveyNeeded,
    /// Survey the whole input, even under a limit.
    SurveyWhole,
    /// Start from a sample where that is safe, and survey where it is not.
    Guess(Recovery),
}

/// What follows when the input outgrows a guess.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recovery {
    /// The run is an input of another, which is told and decides.
    Report,
    /// The rows so far are thrown away, unless the schema has stayed the same.
    Restart,
    /// The same, but they may also be given new columns of nulls.
    Widen,
    /// The rows so far stand as they are, and later ones have the new schema.
    Continue,
    /// The rows so far have a declared schema, and cannot be taken back. The run goes on if they
    /// would have been the same, and otherwise fails.
    Verify,
}

impl Policy {
    pub(crate) fn for_sink(sink: &dyn Sink) -> Self {
        if sink.can_restart() { Self::Guess(Recovery::Restart) } else { Self::SurveyNeeded }
    }

    /// The policy that a consumer asks for, made safe for the pipeline that it reads.
    pub(crate) fn applied_to(self, planner: &Planner) -> Result<Policy> {
        let is_one_pass = planner.reader.is_one_pass();
        let rejects = planner.run.options().rejects.as_ref();
        let is_stateful = planner.has_stateful_stage();
        let may_guess = match self {
            Policy::SurveyNeeded | Policy::SurveyWhole | Policy::Guess(Recovery::Verify) => false,
            _ if is_stateful => false,
            Policy::Guess(Recovery::Report) => !is_one_pass,
            // Where looking ahead is cheap, rows with one schema are worth it.
            Policy::Guess(Recovery::Continue) => is_one_pass,
            Policy::Guess(Recovery::Restart | Recovery::Widen) => {
                rejects.is_none_or(|sink| sink.can_restart())
            }
        };
        Ok(if may_guess {
            self
        } else if is_one_pass {
            Policy::SurveyNeeded
        } else if !is_stateful && planner.schema_is_declared()? {
            // Nothing in the input can change the result's schema, so there is nothing to find.
            Policy::Guess(Recovery::Verify)
        } else if self == Policy::SurveyWhole {
            self
        } else {
            Policy::SurveyNeeded
        })
    }
}

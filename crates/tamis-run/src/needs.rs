//! What a pipeline's stages read of their source, which is all that a survey has to look at.

use tamis_plan::{Layout, Program, Stage, bind, mentioned_names, optimize};

use crate::Run;

/// The default needs every column.
#[derive(Clone, Copy, Default)]
pub struct Needs<'a> {
    stages: &'a [Stage],
    /// Without the optimizer no column is pruned.
    prunes: bool,
}

impl<'a> Needs<'a> {
    pub(crate) fn of(stages: &'a [Stage], run: &Run) -> Self {
        Self { stages, prunes: run.options().optimize }
    }

    /// The names and paths that the stages mention, if no other column can change their result.
    pub fn names(&self) -> Option<Vec<String>> {
        mentioned_names(self.stages)
    }

    /// What a scan of these columns would be given. None if any column may be needed, as when the
    /// stages name one that is not among them.
    pub fn program(&self, layout: &Layout) -> Option<Program> {
        if self.stages.is_empty() || !self.prunes {
            return None;
        }
        let (plan, _) = bind(self.stages, layout, &[]).ok()?;
        Some(optimize(plan).lower().scan)
    }
}

//! Paths as users write them in `records=` and `parents=`, and where they lead.

/// One step down from an object or an array.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Step {
    Key(String),
    /// `*`: every value of an object, or every item of an array.
    Any,
    /// `[2]`: one item of an array.
    Index(usize),
}

/// How a value is reached from the object or the array that holds it.
#[derive(Debug, Clone, Copy)]
pub(super) enum Via<'a> {
    Key(&'a str),
    /// A key that was not looked at.
    AnyKey,
    Item(usize),
    /// An item that was not counted.
    AnyItem,
}

/// Where a value stands in relation to the records.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Region {
    /// On the way to the records, this many steps into their path.
    Path(usize),
    /// What `records=` names: an array of records, or one.
    Target,
    /// Outside the records, and not on the way to them.
    Aside,
    Record,
    Inside,
}

/// Such as `data.items`, `events.*` or `results[0].rows`. A key passes through any array on its way.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Path {
    pub written: String,
    pub steps: Vec<Step>,
}

fn steps_of(text: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    for mut piece in text.rsplit(['.', '/']) {
        while let Some((before, step)) = last_subscript(piece) {
            steps.push(step);
            piece = before;
        }
        match piece {
            "" => {}
            "*" => steps.push(Step::Any),
            key => steps.push(Step::Key(key.to_owned())),
        }
    }
    steps.reverse();
    steps
}

fn last_subscript(piece: &str) -> Option<(&str, Step)> {
    let (before, inside) = piece.strip_suffix(']')?.rsplit_once('[')?;
    match inside {
        "" | "*" => Some((before, Step::Any)),
        index => Some((before, Step::Index(index.parse().ok()?))),
    }
}

impl Path {
    pub(super) fn new(written: &str) -> Self {
        let is_root = |rest: &&str| rest.is_empty() || rest.starts_with(['.', '[']);
        let below_root = written.strip_prefix('$').filter(is_root).unwrap_or(written);
        Self { written: written.to_owned(), steps: steps_of(below_root) }
    }

    /// Whether a path can name this key and no other.
    pub(super) fn can_name(key: &str) -> bool {
        key != "$" && matches!(steps_of(key).first(), Some(Step::Key(_)))
    }

    pub(super) fn wildcards(&self) -> usize {
        self.steps.iter().filter(|step| **step == Step::Any).count()
    }

    pub(super) fn ends_in_wildcard(&self) -> bool {
        self.steps.last() == Some(&Step::Any)
    }

    /// The step that is taken from a value in that region.
    pub(super) fn step_from(&self, region: Region) -> Option<&Step> {
        match region {
            Region::Path(done) => self.steps.get(done),
            _ => None,
        }
    }

    /// How many steps are done one level further down; None if the path does not go there.
    pub(super) fn advance(&self, done: usize, via: Via) -> Option<usize> {
        match (self.steps.get(done)?, via) {
            (Step::Any, _) => Some(done + 1),
            (Step::Index(wanted), Via::Item(index)) if *wanted == index => Some(done + 1),
            (Step::Key(_), Via::Item(_) | Via::AnyItem) => Some(done),
            (Step::Key(wanted), Via::Key(key)) if wanted == key => Some(done + 1),
            // A key may itself hold dots or slashes, and so stand for several steps.
            (Step::Key(wanted), Via::Key(key)) if key.contains(wanted.as_str()) => {
                let steps = steps_of(key);
                let end = done + steps.len();
                // `.id` is not `id`, unless it was written so.
                let is_named = end > done && self.written.contains(key);
                (is_named && self.steps[done..].starts_with(&steps)).then_some(end)
            }
            _ => None,
        }
    }

    /// The region one level below `parent`, where this is the path of the records.
    pub(super) fn region_below(&self, parent: Region, via: Via) -> Region {
        match parent {
            Region::Target => Region::Record,
            Region::Record | Region::Inside => Region::Inside,
            Region::Aside => Region::Aside,
            Region::Path(done) => match self.advance(done, via) {
                None => Region::Aside,
                Some(further) if further < self.steps.len() => Region::Path(further),
                Some(_) if self.steps[done] == Step::Any => Region::Record,
                Some(_) => Region::Target,
            },
        }
    }
}

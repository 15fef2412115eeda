//! Cuts a text input into shards at confirmed seams, without reading it.
//!
//! The input is dealt out by size into *shares*, and a task surveys each. In the middle of a file it
//! guesses where the first record starts, as a worker does for a morsel. Its findings count only if
//! the share before it has ended at that very place, and otherwise it is asked again from there.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tamis_run::{ErrorKind, Fingerprint, Note, Result, Tasks, ask};

use crate::MAX_COLUMNS;
use crate::blocks::Stretch;
use crate::reader::TextReader;
use crate::seams::{Files, InputOffset, Morsels, OpenFile, Seam, TextCursor, work};
use crate::shape::Shape;
use crate::worker::PassJob;

/// How far into a file the state is taken in which its later records are likely to start.
const EARLY_BYTES: u64 = 64 << 10;
/// How far into its share a task looks for a record.
const SEARCHED_BYTES: u64 = 2 << 20;

/// What holds for the whole input, in its questions and its shards.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Whole {
    pub fingerprint: Fingerprint,
    /// Whether the format may go by the start of the input. No share has shown that to be wrong.
    pub may_guess: bool,
    /// Whether no large file is damaged, so that none has to be read to its end beforehand.
    pub trusts_large_files: bool,
    /// In a question, only the files' headers.
    pub shape: Arc<Shape>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Shard {
    pub whole: Whole,
    pub from: TextCursor,
    /// Where the next starts; None for the last.
    pub until: Option<InputOffset>,
}

/// What a task is asked for.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Those of these files whose headers are not like the one before.
    UnlikeHeaders(Whole, Range<usize>),
    Survey(Question),
}

impl Request {
    pub(crate) fn whole(&self) -> &Whole {
        match self {
            Self::UnlikeHeaders(whole, _) | Self::Survey(Question { whole, .. }) => whole,
        }
    }
}

/// Asks for the survey of a share.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Question {
    pub whole: Whole,
    near: InputOffset,
    /// Where the share before it has ended, once a guess has missed that.
    from: Option<TextCursor>,
    until: InputOffset,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    Surveyed(Box<Surveyed>),
    /// From there, if it has found a start, the input is malformed or has too many columns.
    Stopped(Option<TextCursor>),
    Misled,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Surveyed {
    from: TextCursor,
    /// Counted anew from its start.
    to: TextCursor,
    shape: Shape,
    has_rows: bool,
    ends_at_record: bool,
}

impl Answer {
    fn starts_at(&self, place: &TextCursor) -> bool {
        match self {
            Self::Surveyed(found) => found.from.is_where(place),
            Self::Stopped(from) => from.as_ref().is_some_and(|from| from.is_where(place)),
            Self::Misled => false,
        }
    }
}

impl TextReader {
    /// An input that cannot be read to its end is left whole, for one run to meet the error in its
    /// place.
    pub(crate) fn split(&self, most: usize, tasks: Tasks) -> Result<Vec<Note>> {
        let Some(fingerprint) = Fingerprint::of(&self.files.stored) else { return Ok(Vec::new()) };
        let bounds = self.shares(most);
        if bounds.len() <= 2 {
            return Ok(Vec::new());
        }
        let trusts_large_files = self.files.trusts_large_files;
        let mut whole =
            Whole { fingerprint, may_guess: true, trusts_large_files, shape: Arc::default() };
        whole.shape = Arc::new(self.headers_by_tasks(&whole, &bounds, tasks)?);
        let mut answers = confirmed(&whole, &bounds, tasks)?;
        if answers.iter().any(|answer| matches!(answer, Answer::Misled)) {
            whole.may_guess = false;
            answers = confirmed(&whole, &bounds, tasks)?;
        }

        let (mut shape, mut starts) = (Shape::clone(&whole.shape), vec![TextCursor::default()]);
        let (mut cursor, mut may_cut) = (TextCursor::default(), false);
        for answer in answers {
            let Answer::Surveyed(found) = answer else { return Ok(Vec::new()) };
            if may_cut && found.has_rows && cursor.records > 0 {
                starts.push(cursor.clone());
            }
            may_cut = found.ends_at_record || (may_cut && found.from.is_where(&found.to));
            cursor = cursor.then(&found.to);
            shape.merge(found.shape);
        }
        if cursor.records == 0 || shape.paths() > MAX_COLUMNS {
            return Ok(Vec::new());
        }
        whole.shape = Arc::new(shape);
        let shard = |(at, from): (usize, &TextCursor)| {
            let until = starts.get(at + 1).map(TextCursor::input_offset);
            Note::of(&Shard { whole: whole.clone(), from: from.clone(), until })
        };
        Ok(starts.iter().enumerate().map(shard).collect())
    }

    /// To read the header of a small file is to read all of it, so tasks look at many files, and
    /// say which have to be looked at here.
    fn headers_by_tasks(
        &self,
        whole: &Whole,
        bounds: &[InputOffset],
        tasks: Tasks,
    ) -> Result<Shape> {
        if self.files.count() <= 2 * bounds.len() || !self.needs_headers()? {
            return self.headers();
        }
        let files = bounds.windows(2).map(|ends| ends[0].file..ends[1].file);
        let request = |files| Request::UnlikeHeaders(whole.clone(), files);
        let requests = Vec::from_iter(files.filter(|files| !files.is_empty()).map(request));
        let unlike: Vec<Vec<usize>> = ask(tasks, &requests)?;
        self.headers_of(unlike.into_iter().flatten()).map(|(shape, _)| shape)
    }

    /// Where each share starts, and where the last ends.
    fn shares(&self, most: usize) -> Vec<InputOffset> {
        let start_of = |file| InputOffset { file, offset: 0 };
        let sizes = (0..self.files.count()).map(|file| self.files.stored_len(file).unwrap_or(0));
        let share = sizes.clone().sum::<u64>().div_ceil(most.max(1) as u64).max(1);
        let (mut bounds, mut before) = (vec![start_of(0)], 0u64);
        for (file, size) in sizes.enumerate() {
            let first = before.max(1).next_multiple_of(share);
            let cuts = (first..before + size).step_by(share as usize);
            // Many small files are dealt out whole, and need no guess.
            let text_len = (size > share / 4).then(|| self.files.len_if_seekable(file)).flatten();
            bounds.extend(cuts.map(|cut| cut - before).map(|within| match text_len {
                Some(len) => {
                    let offset = u128::from(within) * u128::from(len) / u128::from(size);
                    InputOffset { file, offset: offset as u64 }
                }
                None => start_of(file + usize::from(within > size / 2)),
            }));
            before += size;
        }
        bounds.push(start_of(self.files.count()));
        bounds.dedup();
        bounds
    }

    pub(crate) fn answer(&self, request: &Request) -> Result<Note> {
        Ok(match request {
            Request::UnlikeHeaders(_, files) => Note::of(&self.headers_of(files.clone())?.1),
            Request::Survey(question) => Note::of(&self.surveyed_share(question)?),
        })
    }

    fn surveyed_share(&self, question: &Question) -> Result<Answer> {
        let mut from = None;
        let mut survey = || {
            from = match &question.from {
                Some(from) => Some(from.clone()),
                None => self.likely_start(question)?,
            };
            from.clone().map_or(Ok(None), |from| self.survey_share(question, from))
        };
        match survey() {
            Ok(Some(found)) => Ok(Answer::Surveyed(Box::new(found))),
            Err(error) if error.kind == ErrorKind::Misled => Ok(Answer::Misled),
            Err(error) if !matches!(error.kind, ErrorKind::Parse | ErrorKind::Plan) => Err(error),
            _ => Ok(Answer::Stopped(from)),
        }
    }

    fn morsels(
        &self,
        whole: &Whole,
        from: TextCursor,
        most: Option<u64>,
    ) -> Result<Morsels<PassJob>> {
        let job = self.survey_job(Arc::clone(&whole.shape))?;
        Ok(Morsels::new(job, Arc::clone(&self.files) as _, from.counting_anew(), most))
    }

    /// The first record of a share is taken to start in the state that one early in its file does.
    fn likely_start(&self, Question { whole, near, .. }: &Question) -> Result<Option<TextCursor>> {
        let top = TextCursor { file: near.file, ..TextCursor::default() };
        if near.offset == 0 {
            return Ok(Some(top));
        }
        let file = OpenFile::new(near.file, self.files.prepared_for_bundle(near.file)?)?;
        let offset = near.offset.min(file.start().offset + EARLY_BYTES);
        let mut first = self.morsels(whole, top, None)?.up_to(InputOffset { offset, ..*near });
        while let Some(morsel) = first.next()? {
            if morsel.outcome.end.stopped_by.is_some() {
                return Ok(None);
            }
        }
        let early = first.cursor().clone();
        let Some(seam) = early.within.clone().filter(|_| early.input_offset() < *near) else {
            return Ok(Some(early));
        };
        let (from, stop) = (near.offset, near.offset + SEARCHED_BYTES);
        let stretch = Stretch {
            from,
            stop,
            state: seam.state.clone(),
            speculative: true,
            most_records: None,
        };
        let found = work(&mut None, &self.survey_job(Arc::clone(&whole.shape))?, &file, stretch)?;
        let within = found.map(|found| Seam { offset: found.stretch.from, ..seam });
        Ok(within.is_some().then_some(TextCursor { within, ..early }))
    }

    fn survey_share(&self, question: &Question, from: TextCursor) -> Result<Option<Surveyed>> {
        let mut morsels = self.morsels(&question.whole, from.clone(), None)?.up_to(question.until);
        let (mut shape, mut has_rows, mut ends_at_record) = (Shape::default(), false, false);
        while let Some(morsel) = morsels.next()? {
            let end = morsel.outcome.end;
            shape.merge(morsel.outcome.found.shape.unwrap_or_default());
            if end.stopped_by.is_some() || shape.paths() > MAX_COLUMNS {
                return Ok(None);
            }
            // The fragments of a document are rows, but no new records.
            has_rows |= end.records > 0 || end.reached_stop;
            ends_at_record = end.reached_stop || end.is_end_of_document;
        }
        let to = morsels.cursor().clone();
        // That a row follows what this share ends with may be what shows a guess to be wrong.
        // The limit counts the record that is made up too.
        if to.within.is_some()
            && let Err(error) = self.morsels(&question.whole, to.clone(), Some(2))?.next()
            && error.kind == ErrorKind::Misled
        {
            return Err(error);
        }
        self.files.confirm_several()?;
        Ok(Some(Surveyed { from, to, shape, has_rows, ends_at_record }))
    }
}

/// An answer for each share. They join up, as far as the first that is no survey.
fn confirmed(whole: &Whole, bounds: &[InputOffset], tasks: Tasks) -> Result<Vec<Answer>> {
    let question = |at: usize, from| {
        let (near, until) = (bounds[at], bounds[at + 1]);
        Request::Survey(Question { whole: whole.clone(), near, from, until })
    };
    let all = Vec::from_iter((0..bounds.len() - 1).map(|at| question(at, None)));
    let mut answers: Vec<Answer> = ask(tasks, &all)?;
    loop {
        if answers.iter().any(|answer| matches!(answer, Answer::Misled)) {
            return Ok(answers);
        }
        let (mut places, mut again) = (Vec::new(), Vec::new());
        for at in 1..answers.len() {
            match &answers[at - 1] {
                Answer::Surveyed(before) if !answers[at].starts_at(&before.to) => {
                    places.push(at);
                    again.push(question(at, Some(before.to.clone())));
                }
                Answer::Stopped(_) if places.is_empty() => break,
                _ => {}
            }
        }
        if places.is_empty() {
            return Ok(answers);
        }
        // The first of these starts at a confirmed place, so each round gets further.
        for (at, answer) in places.into_iter().zip(ask(tasks, &again)?) {
            answers[at] = answer;
        }
    }
}

//! XML's side of the outline pass, which finds the row tag, `parents=` and `groups=`.

use std::ops::ControlFlow;

use tamis_io::Document;
use tamis_run::{Result, Run};
use tamis_scan::{
    Block, ElementMark, Outline, OutlineParser, OutlineReader, Parsed, Parser, Spans, State,
};

use super::dialect::{XmlDialect, XmlParser};
use super::paths::MOST_PATHS_KEPT;
use super::prolog::Prolog;
use super::text::Entities;
use super::vocabulary::Vocabulary;

/// A vocabulary that sums up a document instead of making rows of it.
pub(crate) trait Outliner: Vocabulary {
    /// What it gathers from one morsel.
    type Found: Default + Send;

    /// Adds a parsed block to `found`. One that knows no records ends its morsels itself, by
    /// breaking at the start of a marked element at or after [`Block::stop`].
    fn add_block(
        &self,
        found: &mut Self::Found,
        block: &Block,
        entities: &Entities,
        spans: &Spans,
    ) -> ControlFlow<ElementMark>;
}

/// The outline of one morsel.
pub(crate) struct Summary<V: Outliner> {
    pub found: V::Found,
    /// As it was after the morsel. Each parser numbers paths in its own way, and this knows how.
    pub vocabulary: V,
}

pub(crate) fn outline<V: Outliner>(
    document: &Document,
    prolog: &Prolog,
    vocabulary: V,
    run: &Run,
) -> Outline<SummaryParser<V>> {
    Outline::new(document, XmlDialect::new(document, prolog, vocabulary), run)
}

/// Outlines small documents with plain prologs, one after another, and keeps its templates.
pub(crate) struct SmallOutlines<V: Outliner>(OutlineReader<SummaryParser<V>>);

impl<V: Outliner> SmallOutlines<V> {
    pub(crate) fn suit(document: &Document, prolog: &Prolog, run: &Run) -> bool {
        prolog.is_plain() && OutlineReader::<SummaryParser<V>>::suits(document, run)
    }

    /// `document` is the first to be read.
    pub(crate) fn new(
        document: &Document,
        prolog: &Prolog,
        vocabulary: V,
        run: &Run,
    ) -> Result<Self> {
        OutlineReader::new(&XmlDialect::new(document, prolog, vocabulary), run).map(Self)
    }

    /// After an error it holds a part of the document, and is of no more use.
    pub(crate) fn read(
        &mut self,
        document: &Document,
        prolog: &Prolog,
        run: &Run,
    ) -> Result<V::Found> {
        Ok(std::mem::take(&mut self.0.read(document, prolog.start.clone(), run)?.found))
    }

    pub(crate) fn vocabulary(&self) -> &V {
        self.0.parser().parser.vocabulary()
    }

    pub(crate) fn fit(&self, prolog: &Prolog) -> bool {
        self.0.parser().parser.prolog().fits(prolog)
    }

    pub(crate) fn is_worth_keeping(&self) -> bool {
        self.0.parser().paths() < MOST_PATHS_KEPT
    }
}

/// The scan's parser, with what its vocabulary has found in the morsel so far.
pub(crate) struct SummaryParser<V: Outliner> {
    parser: XmlParser<V>,
    found: V::Found,
}

impl<V: Outliner> OutlineParser for SummaryParser<V> {
    type Dialect = XmlDialect<V>;
    type Summary = Summary<V>;

    fn new(dialect: &XmlDialect<V>, spans: &mut Spans) -> Result<Self> {
        Ok(Self { parser: XmlParser::new(dialect, spans)?, found: V::Found::default() })
    }

    fn paths(&self) -> usize {
        self.parser.paths()
    }

    fn take_summary(&mut self) -> Summary<V> {
        Summary {
            found: std::mem::take(&mut self.found),
            vocabulary: self.parser.vocabulary().clone(),
        }
    }
}

impl<V: Outliner> Parser for SummaryParser<V> {
    fn parse(&mut self, block: &Block, spans: &mut Spans) -> Parsed {
        let parsed = self.parser.parse(block, spans);
        let entities = self.parser.entities();
        match self.parser.vocabulary().add_block(&mut self.found, block, entities, spans) {
            ControlFlow::Continue(()) => parsed,
            ControlFlow::Break(start) => {
                self.parser.go_back_to(start);
                // Whatever is malformed after it, the next morsel finds.
                Parsed {
                    consumed: start.at as usize,
                    reached_stop: true,
                    malformed: None,
                    ..parsed
                }
            }
        }
    }

    fn guess(&mut self, bytes: &[u8], from: usize, spans: &mut Spans) -> Option<usize> {
        self.parser.guess(bytes, from, spans)
    }

    fn state(&self) -> State {
        self.parser.state()
    }

    fn restore(&mut self, state: &State, spans: &mut Spans) {
        self.parser.restore(state, spans);
    }
}

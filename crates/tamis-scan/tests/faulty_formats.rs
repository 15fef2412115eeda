//! A format that breaks its contract in safe code gets a panic, and never undefined behaviour.

use std::panic::catch_unwind;
use std::sync::Arc;

use arrow::array::Array;
use fearless_simd::Simd;
use tamis_error::Phrase;
use tamis_expr::text::{Span, Texts};
use tamis_io::Document;
use tamis_run::{Pipeline, Result, Run};
use tamis_scan::template::{Edge, Grammar, Machine, StateId, Stop};
use tamis_scan::{
    Block, ColumnSpec, Dialect, Kind, Malformed, NodeId, Parsed, Parser, Shape, Spans, Start,
    TextFormat, TextOptions, TextSource, Typing,
};

#[test]
fn spans_that_split_a_character_make_no_array() {
    let array = |spans: &[Span]| Texts { bytes: "aé".as_bytes(), spans }.to_array();
    assert_eq!(array(&[Span::new(0, 1), Span::new(1, 2)]).len(), 2);
    assert!(catch_unwind(|| array(&[Span::new(0, 2)])).is_err());
    // Together these are valid, and each alone is not.
    assert!(catch_unwind(|| array(&[Span::new(0, 2), Span::new(2, 1)])).is_err());
}

/// Reads `,x,x,x`, and says that each value past this offset ends far outside the block.
#[derive(Clone, Copy)]
struct Overshoots<const FROM: usize>;

impl<const FROM: usize> Grammar for Overshoots<FROM> {
    type Class = ();

    fn token(
        &mut self,
        block: &Block,
        start: usize,
        edge: &mut Edge<()>,
        spans: &mut Spans,
    ) -> Result<(), Stop> {
        if start + edge.len == block.len {
            return Err(Stop::Incomplete);
        }
        edge.len += 1;
        edge.capture(spans, (), NodeId::SKIP, false);
        Ok(())
    }

    fn plain_value<S: Simd>(_: S, _: (), _: &Block, start: usize) -> Option<(usize, Kind)> {
        Some((if start > FROM { 1 << 30 } else { start + 1 }, Kind::TEXT))
    }

    fn value<S: Simd>(
        &mut self,
        simd: S,
        _: (),
        block: &Block,
        start: usize,
    ) -> Result<(usize, Kind), Stop> {
        Self::plain_value(simd, (), block, start).ok_or(Stop::Incomplete)
    }

    fn end(&mut self, _: StateId, _: &Block, _: &mut Edge<()>) -> Result<(), Malformed> {
        Ok(())
    }
}

impl<const FROM: usize> TextFormat for Overshoots<FROM> {
    fn name(&self) -> &'static str {
        "Overshoots"
    }

    fn columns(&self, root: &Shape, typing: &Typing) -> Vec<ColumnSpec> {
        root.columns(|field| typing.text(field, &field.key, Kind::TEXT))
    }

    fn prepare(&self, _: &Document, _: &Run) -> Result<Arc<dyn Dialect>> {
        Ok(Arc::new(*self))
    }
}

impl<const FROM: usize> Dialect for Overshoots<FROM> {
    fn start(&self) -> Start {
        Start::default()
    }

    fn parser(self: Arc<Self>, _: &mut Spans) -> Result<Box<dyn Parser>> {
        Ok(Box::new(*self))
    }

    fn explain(&self) -> Vec<Phrase> {
        Vec::new()
    }
}

impl<const FROM: usize> Parser for Overshoots<FROM> {
    fn parse(&mut self, block: &Block, spans: &mut Spans) -> Parsed {
        Machine::new(*self, 0).parse(block, spans)
    }

    fn guess(&mut self, _: &[u8], _: usize, _: &mut Spans) -> Option<usize> {
        None
    }
}

fn is_read<const FROM: usize>() -> bool {
    let count = || {
        let source = TextSource::with(b",x".repeat(50), Overshoots::<FROM>, TextOptions::default());
        Pipeline::from(source).count(&Run::default())
    };
    catch_unwind(count).is_ok_and(|count| count.is_ok())
}

#[test]
fn a_value_that_ends_past_its_block_stops_the_scan() {
    assert!(is_read::<100>());
    // The first value is read by the grammar, and later ones by what was learned from it.
    assert!(!is_read::<0>());
    assert!(!is_read::<50>());
}

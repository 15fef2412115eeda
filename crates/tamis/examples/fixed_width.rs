//! A format of your own: fixed-width text. It only says where the fields are. Threads, pruning,
//! filters, casts, rejects and line numbers come from the scan.

use std::ops::Range;
use std::sync::Arc;

use tamis::arrow::datatypes::DataType;
use tamis::io::Document;
use tamis::scan::{
    Block, ColumnSpec, Dialect, Kind, NodeId, Parsed, Parser, Shape, Spans, Start, Style, Traits,
    Typing,
};
use tamis::{
    Error, Phrase, Pipeline, Result, Run, TextFormat, TextOptions, TextSource, cast_types, col,
    filter_rows,
};

/// Each column's name and its bytes in a line.
#[derive(Clone)]
struct FixedWidth {
    columns: Vec<(&'static str, Range<usize>)>,
    start: u64,
}

impl TextFormat for FixedWidth {
    fn name(&self) -> &'static str {
        "FixedWidthSource"
    }

    fn columns(&self, root: &Shape, typing: &Typing) -> Vec<ColumnSpec> {
        root.columns(|field| typing.text(field, &field.key, Kind::TEXT))
    }

    fn prepare(&self, document: &Document, _: &Run) -> Result<Arc<dyn Dialect>> {
        Ok(Arc::new(Self { start: document.start(), ..self.clone() }))
    }
}

impl Dialect for FixedWidth {
    fn start(&self) -> Start {
        Start { offset: self.start, ..Start::default() }
    }

    fn parser(self: Arc<Self>, spans: &mut Spans) -> Result<Box<dyn Parser>> {
        // A column that the plan does not read comes back as `NodeId::SKIP`, and costs nothing.
        let columns = self.columns.iter().map(|(name, bytes)| {
            let node = spans.declare(name, Style::TEXT).map_err(|failure| failure.error)?;
            Ok((node, bytes.clone()))
        });
        Ok(Box::new(Lines(columns.collect::<Result<_>>()?)))
    }

    fn explain(&self) -> Vec<Phrase> {
        vec!["format: fixed width".into()]
    }

    fn traits(&self) -> Traits {
        Traits { fixed_columns: true, nested_as_json: true, ..Traits::default() }
    }
}

struct Lines(Vec<(NodeId, Range<usize>)>);

impl Lines {
    fn add(&self, line: &[u8], at: usize, spans: &mut Spans) {
        let width = self.0.iter().map(|(_, bytes)| bytes.end).max().unwrap_or(0);
        if line.len() != width || !line.is_ascii() {
            let error = Error::parse(format!("expected {width} ASCII characters"));
            return spans.bad.push((at..at + line.len(), error));
        }
        spans.push(NodeId::ROOT, at..at + width, Kind::OBJECT);
        for (node, bytes) in &self.0 {
            let padded = &line[bytes.clone()];
            let start = at + bytes.end - padded.trim_ascii_start().len();
            if !padded.trim_ascii().is_empty() {
                spans.push(*node, start..start + padded.trim_ascii().len(), Kind::TEXT);
            }
        }
    }
}

impl Parser for Lines {
    fn parse(&mut self, block: &Block, spans: &mut Spans) -> Parsed {
        let mut at = 0;
        for line in block.text().split_inclusive(|byte| *byte == b'\n') {
            if at >= block.stop {
                return Parsed { consumed: at, reached_stop: true, ..Parsed::default() };
            }
            if !line.ends_with(b"\n") && !block.is_last {
                break;
            }
            let text = line.strip_suffix(b"\n").unwrap_or(line);
            self.add(text.strip_suffix(b"\r").unwrap_or(text), at, spans);
            at += line.len();
        }
        Parsed { consumed: at, ..Parsed::default() }
    }

    fn guess(&mut self, bytes: &[u8], from: usize, _: &mut Spans) -> Option<usize> {
        (from.max(1)..bytes.len()).find(|at| bytes[at - 1] == b'\n')
    }
}

fn heavy_parts(text: &str) -> Pipeline {
    let format = FixedWidth { columns: vec![("part", 0..8), ("grams", 8..13)], start: 0 };
    TextSource::with(text.as_bytes().to_vec(), format, TextOptions::default())
        | cast_types([("grams", DataType::Int64)])
        | filter_rows(col("grams").gt(100))
}

fn main() -> Result<()> {
    let parts = heavy_parts("bolt       12\nflange    950\n");
    println!(
        "{}{:?}",
        parts.explain(false, &Run::default())?,
        parts.to_arrow(&Run::default())?.batches
    );
    Ok(())
}

#[test]
fn reads_in_parallel_and_names_a_bad_line() {
    let text = "bolt       12\nflange    950\n".repeat(50_000);
    assert_eq!(heavy_parts(&text).count(&Run::default()).unwrap(), 50_000);
    let error = heavy_parts(&(text + "nut\n")).count(&Run::default()).unwrap_err();
    assert_eq!(error.line, Some(100_001));
}

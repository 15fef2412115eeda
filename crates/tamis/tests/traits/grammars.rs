//! A user's `Grammar`, from which the scan learns templates.

use std::sync::Arc;

use tamis::io::Document;
use tamis::scan::template::{Edge, Grammar, Machine, Simd, StateId, Stop};
use tamis::scan::{
    Block, ColumnSpec, Dialect, Kind, Malformed, NodeId, Parsed, Parser, Shape, Spans, Start,
    Style, Typing,
};
use tamis::{
    ErrorKind, Options, Phrase, Pipeline, Result, Run, TextFormat, TextSource, select_fields,
};

use crate::support::{Call, Recorder, column, finely_cut, run, texts};

const LINE_START: StateId = 0;
const AFTER_VALUE: StateId = 1;

/// Lines such as `id=1 name=bolt`, in which no key comes twice.
#[derive(Default)]
struct PairsGrammar {
    /// A key's place here is its number as a member of its line.
    keys: Vec<String>,
}

impl PairsGrammar {
    fn member(&mut self, key: &str) -> u32 {
        let known = self.keys.iter().position(|known| known == key);
        let number = known.unwrap_or_else(|| {
            self.keys.push(key.to_owned());
            self.keys.len() - 1
        });
        number as u32
    }
}

/// The key at `at`, which an `=` must follow.
fn key_at(text: &[u8], at: usize) -> Result<&str, Stop> {
    let len = text[at..].iter().take_while(|byte| byte.is_ascii_lowercase()).count();
    match text.get(at + len) {
        None => Err(Stop::Incomplete),
        Some(b'=') if len > 0 => Ok(std::str::from_utf8(&text[at..at + len]).unwrap()),
        Some(_) => Err(Malformed::new(at + len, "expected a key and =").into()),
    }
}

impl Grammar for PairsGrammar {
    type Class = ();

    fn token(
        &mut self,
        block: &Block,
        start: usize,
        edge: &mut Edge<()>,
        spans: &mut Spans,
    ) -> Result<(), Stop> {
        let at = start + edge.len;
        if block.text().get(at).ok_or(Stop::Incomplete)? == &b'\n' {
            if edge.to == AFTER_VALUE {
                edge.close(NodeId::ROOT);
            }
            edge.len += 1;
            edge.to = LINE_START;
            edge.rest(false);
            return Ok(());
        }
        let space = usize::from(edge.to == AFTER_VALUE);
        let key = key_at(block.text(), at + space)?;
        let node = spans.child(NodeId::ROOT, key, Style::TEXT)?;
        if edge.to == LINE_START {
            edge.rest(true);
            edge.open(spans, NodeId::ROOT, Kind::OBJECT);
            edge.starts_group = true;
        }
        edge.member = Some(self.member(key));
        edge.len += space + key.len() + 1;
        edge.to = AFTER_VALUE;
        edge.capture(spans, (), node, false);
        Ok(())
    }

    fn plain_value<S: Simd>(_: S, _: (), block: &Block, start: usize) -> Option<(usize, Kind)> {
        let len = block.text()[start..].iter().position(|byte| matches!(byte, b' ' | b'\n'))?;
        Some((start + len, Kind::TEXT))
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

    fn end(&mut self, state: StateId, block: &Block, edge: &mut Edge<()>) -> Result<(), Malformed> {
        if state == LINE_START && edge.len == block.len {
            Ok(())
        } else {
            Err(Malformed::new(block.len, "the last line is cut"))
        }
    }

    fn recovers_at_line_end(&self) -> bool {
        true
    }
}

#[derive(Default)]
struct Pairs;

impl TextFormat for Pairs {
    fn name(&self) -> &'static str {
        "PairsSource"
    }

    fn columns(&self, root: &Shape, typing: &Typing) -> Vec<ColumnSpec> {
        root.columns(|field| typing.text(field, &field.key, Kind::TEXT))
    }

    fn prepare(&self, _: &Document, _: &Run) -> Result<Arc<dyn Dialect>> {
        Ok(Arc::new(Pairs))
    }
}

impl Dialect for Pairs {
    fn start(&self) -> Start {
        Start::default()
    }

    fn parser(self: Arc<Self>, _: &mut Spans) -> Result<Box<dyn Parser>> {
        Ok(Box::new(PairsParser(Machine::new(PairsGrammar::default(), LINE_START))))
    }

    fn explain(&self) -> Vec<Phrase> {
        Vec::new()
    }
}

struct PairsParser(Machine<PairsGrammar>);

impl Parser for PairsParser {
    fn parse(&mut self, block: &Block, spans: &mut Spans) -> Parsed {
        self.0.parse(block, spans)
    }

    fn guess(&mut self, bytes: &[u8], from: usize, _: &mut Spans) -> Option<usize> {
        (from.max(1)..bytes.len()).find(|at| bytes[at - 1] == b'\n')
    }
}

/// 600 lines, of which every third lacks `name` and has `id` last, and then `tail`.
fn pairs(tail: &str) -> Pipeline {
    let line = |id| match id % 3 {
        0 => format!("size=big id={id}\n"),
        _ => format!("id={id} name=n{id} size=small\n"),
    };
    let text = (0..600_u32).map(line).collect::<String>() + tail;
    TextSource::<Pairs>::new(text.into_bytes()).into()
}

fn plain() -> Options {
    let mut options = finely_cut();
    options.tuning.plain_parser = true;
    options
}

#[test]
fn templates_read_most_bytes_and_give_the_rows_that_the_grammar_does() {
    let names =
        texts((0..600).map(|id| if id % 3 == 0 { String::new() } else { format!("n{id}") }));
    let reports = [plain(), finely_cut()].map(|options| {
        let run = Run::new(options);
        let table = pairs("").to_arrow(&run).unwrap();
        assert_eq!(column(&table.batches, "id"), texts(0..600));
        assert_eq!(column(&table.batches, "name"), names);
        run.report()
    });
    let [plain, fast] = reports;
    assert_eq!(plain.fast_bytes, 0);
    assert!(fast.fast_bytes > fast.bytes_read / 2, "{fast:?}");
}

#[test]
fn a_bad_line_is_found_on_both_paths_though_its_columns_are_not_read() {
    // Each step of the first line has been learned, but not with `size` twice.
    let bad_lines = ["size=big id=1 name=n size=small", "id=1 NAME=n", "id=1 name=cu"];
    let tail = format!("{}\n{}\nid=600\n{}", bad_lines[0], bad_lines[1], bad_lines[2]);
    let rows = pairs(&tail) | select_fields(["id"]);
    for options in [plain(), finely_cut()] {
        let error = rows.to_arrow(&Run::new(options.clone())).unwrap_err();
        assert_eq!((error.kind, error.line), (ErrorKind::Parse, Some(601)));
        assert!(error.to_string().contains("repeated"), "{error}");

        let rejects = Recorder::restartable();
        let run = Run::new(Options { rejects: Some(Arc::new(rejects.clone())), ..options });
        assert_eq!(column(&rows.to_arrow(&run).unwrap().batches, "id"), texts(0..=600));
        assert_eq!(rejects.column("raw"), bad_lines);
        assert_eq!(rejects.column("line"), ["601", "602", "604"]);
    }
}

#[test]
fn a_late_key_widens_a_table_and_restarts_a_sink() {
    let late = [vec![String::new(); 600], texts(["yes"])].concat();
    let table = pairs("id=600 late=yes\n").to_arrow(&run()).unwrap();
    assert_eq!(column(&table.batches, "late"), late);

    let sink = Recorder::restartable();
    pairs("id=600 late=yes\n").write(&sink, &run()).unwrap();
    assert_eq!(sink.count(Call::Open), 2);
    assert_eq!(sink.column("late"), late);
    assert_eq!(sink.column("id"), texts(0..=600));
}

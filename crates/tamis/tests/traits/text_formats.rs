//! A user's `TextFormat`, `Dialect` and `Parser`, with state that passes from record to record.

use std::sync::Arc;

use tamis::arrow::datatypes::DataType;
use tamis::io::Document;
use tamis::scan::{
    Block, ColumnSpec, Dialect, Entry, Kind, Malformed, NodeId, Parsed, Parser, Shape, Spans,
    Start, State, Style, Traits, Typing,
};
use tamis::{
    Error, ErrorKind, Phrase, Pipeline, Result, Run, TextFormat, TextOptions, TextSource,
    cast_types, col, filter_rows, select_fields,
};

use crate::support::{Call, Recorder, column, run, run_with_rejects, texts};

const TITLE: &str = "LEDGER\n";

/// A title, and then an item on each line, in which `_` is a space. A line `#name` starts a
/// section, a line `?…` is a bad record, and a line `!` breaks the document.
#[derive(Clone, Copy, Default)]
struct Ledger {
    /// It takes any offset for the start of a record.
    guesses_badly: bool,
}

impl TextFormat for Ledger {
    fn name(&self) -> &'static str {
        "LedgerSource"
    }

    fn columns(&self, root: &Shape, typing: &Typing) -> Vec<ColumnSpec> {
        root.columns(|field| typing.text(field, &field.key, Kind::TEXT))
    }

    fn prepare(&self, document: &Document, _: &Run) -> Result<Arc<dyn Dialect>> {
        if !document.head(TITLE.len())?.starts_with(TITLE.as_bytes()) {
            return Err(Error::parse("this is no ledger"));
        }
        Ok(Arc::new(*self))
    }
}

impl Dialect for Ledger {
    fn start(&self) -> Start {
        Start { offset: TITLE.len() as u64, lines: 1, ..Start::default() }
    }

    fn traits(&self) -> Traits {
        Traits { fixed_columns: true, ..Traits::default() }
    }

    fn parser(self: Arc<Self>, spans: &mut Spans) -> Result<Box<dyn Parser>> {
        let mut declare = |name| spans.declare(name, Style::TEXT).map_err(|failure| failure.error);
        Ok(Box::new(LedgerParser {
            format: *self,
            section_column: declare("section")?,
            item_column: declare("item")?,
            section: String::new(),
        }))
    }

    fn explain(&self) -> Vec<Phrase> {
        vec!["format: a ledger".into()]
    }

    fn decode(&self, raw: &[u8], _: Kind, out: &mut Vec<u8>) {
        out.extend(raw.iter().map(|byte| if *byte == b'_' { b' ' } else { *byte }));
    }
}

struct LedgerParser {
    format: Ledger,
    section_column: NodeId,
    item_column: NodeId,
    section: String,
}

impl LedgerParser {
    fn add_item(&self, item: &[u8], at: usize, spans: &mut Spans) {
        let owner = spans.records().len() as u32;
        spans.push(NodeId::ROOT, at..at + item.len(), Kind::OBJECT);
        let section = spans.side_entry(&self.section);
        spans.add(self.section_column, Entry { owner, ..section });
        let kind = if item.contains(&b'_') { Kind::TEXT | Kind::ESCAPED } else { Kind::TEXT };
        spans.push(self.item_column, at..at + item.len(), kind);
    }
}

impl Parser for LedgerParser {
    fn parse(&mut self, block: &Block, spans: &mut Spans) -> Parsed {
        let mut at = 0;
        for line in block.text().split_inclusive(|byte| *byte == b'\n') {
            if at >= block.stop {
                return Parsed { consumed: at, reached_stop: true, ..Parsed::default() };
            }
            if !line.ends_with(b"\n") && !block.is_last {
                break;
            }
            match line.trim_ascii_end() {
                [b'#', name @ ..] => self.section = String::from_utf8_lossy(name).into_owned(),
                bad @ [b'?', ..] => spans.bad.push((at..at + bad.len(), Error::parse("in doubt"))),
                b"!" => {
                    let malformed = Some(Malformed::new(at, "the page is torn"));
                    return Parsed { consumed: at, malformed, ..Parsed::default() };
                }
                item => self.add_item(item, at, spans),
            }
            at += line.len();
        }
        Parsed { consumed: at, ..Parsed::default() }
    }

    fn guess(&mut self, bytes: &[u8], from: usize, _: &mut Spans) -> Option<usize> {
        (from.max(1)..bytes.len()).find(|at| self.format.guesses_badly || bytes[at - 1] == b'\n')
    }

    fn state(&self) -> State {
        self.section.as_bytes().into()
    }

    fn restore(&mut self, state: &State, _: &mut Spans) {
        self.section = String::from_utf8_lossy(state).into_owned();
    }
}

/// The lines that [`ledger`] has before its `tail`: the title, 4 headings and 2,000 items.
const LINES: u64 = 2005;

/// The items 0 to 1999, in sections of 500 that are named `s0` to `s3`.
fn ledger(tail: &str) -> Vec<u8> {
    let mut text = TITLE.to_owned();
    for item in 0..2000 {
        if item % 500 == 0 {
            text += &format!("#s{}\n", item / 500);
        }
        text += &format!("{item}\n");
    }
    (text + tail).into_bytes()
}

fn read(tail: &str) -> Pipeline {
    TextSource::<Ledger>::new(ledger(tail)).into()
}

#[test]
fn state_crosses_every_seam_whether_guesses_are_good_or_bad() {
    for guesses_badly in [false, true] {
        let source = TextSource::with(ledger(""), Ledger { guesses_badly }, TextOptions::default());
        let table = Pipeline::from(source).to_arrow(&run()).unwrap();
        assert_eq!(column(&table.batches, "item"), texts(0..2000));
        let sections = (0..2000).map(|item| format!("s{}", item / 500));
        assert_eq!(column(&table.batches, "section"), texts(sections));
    }
}

#[test]
fn filters_see_decoded_values_of_a_column_that_is_not_kept() {
    let rows = read("#last\nnuts_and_bolts")
        | filter_rows(col("item").eq("nuts and bolts"))
        | select_fields(["section"]);
    assert_eq!(column(&rows.to_arrow(&run()).unwrap().batches, "section"), ["last"]);
    assert!(rows.explain(false, &run()).unwrap().contains("format: a ledger"));
}

#[test]
fn bad_records_and_failed_casts_are_placed_and_rejected_in_order() {
    let rows = read("?7\nseven\n7\n") | cast_types([("item", DataType::Int64)]);
    let error = rows.to_arrow(&run()).unwrap_err();
    assert_eq!((error.kind, error.line), (ErrorKind::Parse, Some(LINES + 1)));

    let rejects = Recorder::restartable();
    assert_eq!(rows.to_arrow(&run_with_rejects(&rejects)).unwrap().num_rows(), 2001);
    assert_eq!(rejects.column("raw"), ["?7", "seven"]);
    assert_eq!(rejects.column("line"), texts([LINES + 1, LINES + 2]));
}

#[test]
fn a_malformed_document_stops_the_run_in_spite_of_rejects() {
    let error = read("!\n7\n").to_arrow(&run_with_rejects(&Recorder::default())).unwrap_err();
    assert_eq!((error.kind, error.line), (ErrorKind::Parse, Some(LINES + 1)));
    assert!(error.to_string().contains("the page is torn"));
}

#[test]
fn the_error_of_prepare_names_the_input() {
    let rows = Pipeline::from(TextSource::<Ledger>::new(b"DIARY\n".to_vec()));
    let error = rows.to_arrow(&run()).unwrap_err();
    assert_eq!(error.to_string(), "<bytes>: this is no ledger");
}

#[test]
fn a_late_word_restarts_the_run_with_text_in_place_of_inferred_numbers() {
    let options = TextOptions { infer_types: true, ..TextOptions::default() };
    let read =
        |tail| Pipeline::from(TextSource::with(ledger(tail), Ledger::default(), options.clone()));
    let schema = read("").schema(&run()).unwrap();
    assert_eq!(schema.field_with_name("item").unwrap().data_type(), &DataType::Int64);

    let sink = Recorder::restartable();
    read("seven\n").write(&sink, &run()).unwrap();
    assert_eq!(sink.count(Call::Open), 2);
    assert_eq!(sink.column("item"), [texts(0..2000), texts(["seven"])].concat());
    assert_eq!(sink.column("section")[0], "s0");
}

#[test]
fn cancelling_stops_the_batches() {
    let run = run();
    let mut batches = read("").to_batches(&run).unwrap();
    assert!(batches.next().unwrap().is_ok());
    run.cancel();
    assert_eq!(batches.next().unwrap().unwrap_err().kind, ErrorKind::Cancelled);
    assert!(batches.next().is_none());
}

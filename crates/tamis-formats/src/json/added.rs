//! The columns that `key_column=` and `parents=` add to each record.

use std::sync::Arc;

use tamis_error::{Remedy, phrase};
use tamis_io::Document;
use tamis_run::{Error, ErrorKind, Result, Run};
use tamis_scan::vector::PADDING;
use tamis_scan::{Block, Entry, Kind, MAX_DEPTH, Malformed, NodeId, Spans, Style};

use super::path::Path;
use super::surroundings::{Surroundings, Wanted};
use super::tokens::{Token, Tokens, unquoted};
use super::{Json, text};
use crate::guess::Guess;
use crate::inherited::{Inherited, InheritedColumns};

/// How much JSON text the rows of one block may take from objects and arrays around them.
const MOST_COPIED_BYTES: usize = 4 << 20;

/// What one document's records gain.
#[derive(Debug, Clone, Default)]
pub(super) struct Added {
    /// Each column's name and path. That of `key_column=` comes first.
    columns: Vec<(String, String)>,
    has_key_column: bool,
    inherited: Arc<Inherited>,
    /// The length of the longest object or array among the values.
    longest: usize,
    /// The columns that the document has no value for.
    pub lacking: Vec<usize>,
    /// False also where the document was not looked at.
    pub has_rows: bool,
}

impl Json {
    /// Refuses a `key_column=` or `parents=` that no document could satisfy.
    pub(super) fn check_added(&self, records: Option<&Path>) -> Result<()> {
        let (key_column, parents) = (Remedy::option("key_column"), Remedy::option("parents"));
        if self.key_column.is_some() && records.is_none_or(|path| path.wildcards() == 0) {
            let path = records.map_or("*".to_owned(), |path| format!("{}.*", path.written));
            let setting = Remedy::setting("records", path.as_str());
            let message = phrase![key_column, " needs a * in ", Remedy::option("records")];
            let hint = phrase![setting, " makes a row of each of the object's values"];
            return Err(Error::plan(message).hint(hint));
        }
        if !self.parents.is_empty() && records.is_none() {
            let message = phrase![parents, " needs ", Remedy::option("records")];
            return Err(Error::plan(message).hint("without it, nothing stands around the rows"));
        }
        match self.parents.iter().find(|(name, _)| self.key_column.as_ref() == Some(name)) {
            Some((name, _)) => Err(Error::plan(phrase![
                key_column,
                " and ",
                parents,
                format!(" both add {name:?}")
            ])),
            None => Ok(()),
        }
    }
}

impl Added {
    pub(super) fn find(
        options: &Json,
        document: &Document,
        records: &Path,
        run: &Run,
    ) -> Result<Self> {
        let (added, wanted) = Self::wanted(options, records);
        match wanted.is_empty() {
            true => Ok(added),
            false => added.with(Surroundings::find(document, records, &wanted, run)?),
        }
    }

    /// The same from the start of a large document, if that tells.
    pub(super) fn guess(
        options: &Json,
        document: &Document,
        records: &Path,
        run: &Run,
    ) -> Result<Option<Guess<Self>>> {
        let (added, wanted) = Self::wanted(options, records);
        if wanted.is_empty() {
            return Ok(None);
        }
        Guess::from_start(document, run, |head| {
            let Some((found, first_record)) = Surroundings::guess(head, records, &wanted, run)?
            else {
                return Ok(None);
            };
            Ok(added.clone().with(found).ok().map(|added| Guess::new(added, first_record)))
        })
    }

    /// Whether these, which are a guess, give the rows up to `last_row` what `sure` does.
    pub(super) fn stands_for(&self, sure: &Self, last_row: u64) -> bool {
        self.inherited.stands_for(&sure.inherited, last_row)
    }

    /// The columns without values, and where those are, unless the records hold them all.
    fn wanted(options: &Json, records: &Path) -> (Self, Vec<Wanted>) {
        let key_column =
            options.key_column.iter().map(|name| (name.clone(), records.written.clone()));
        let columns: Vec<_> = key_column.chain(options.parents.iter().cloned()).collect();
        let added =
            Self { columns, has_key_column: options.key_column.is_some(), ..Self::default() };
        let needs_outer_keys =
            added.has_key_column && records.wildcards() > usize::from(records.ends_in_wildcard());
        if options.parents.is_empty() && !needs_outer_keys {
            return (added, Vec::new());
        }
        let keys = options.key_column.iter().map(|_| Wanted::Key { step: None });
        let parents = options.parents.iter().map(|(_, path)| Wanted::parent(path, records));
        (added, keys.chain(parents).collect())
    }

    fn with(
        self,
        Surroundings { mut inherited, is_found, has_rows, .. }: Surroundings,
    ) -> Result<Self> {
        inherited.settle(&self.columns)?;
        let texts = inherited.values.iter().map(|value| inherited.text_of(value));
        let longest = texts.filter(|text| text.starts_with(['{', '['])).map(str::len).max();
        Ok(Self {
            inherited: Arc::new(inherited),
            longest: longest.unwrap_or(0),
            lacking: (0..is_found.len()).filter(|column| !is_found[*column]).collect(),
            has_rows,
            ..self
        })
    }

    /// The error for a column that no document has, with a path that this one has if there is one.
    pub(super) fn nothing_at(
        &self,
        column: usize,
        document: &Document,
        records: &Path,
        run: &Run,
    ) -> Error {
        if self.has_key_column && column == 0 {
            return no_keys(records);
        }
        let written = &self.columns[column].1;
        let last_key = written.rsplit(['.', '/']).next().unwrap_or(written);
        let above =
            records.written.match_indices(['.', '/']).map(|(at, _)| &records.written[..=at]);
        let above = [""].into_iter().chain(above);
        let others: Vec<_> = above
            .flat_map(|above| [written, last_key].map(|end| format!("{above}{end}")))
            .collect();
        let wanted: Vec<_> = others.iter().map(|path| Wanted::parent(path, records)).collect();
        let found = match Surroundings::find_in_outline(document, records, &wanted, run) {
            // Broken syntax may be what hides the value.
            Err(error) if error.kind == ErrorKind::Parse => return error,
            found => found.unwrap_or_default(),
        };
        let advice = "give each key on the way down to a value outside the records";
        let hint = match found.is_found.iter().position(|is_found| *is_found) {
            Some(other) => format!("{advice}, as in {:?}", others[other]),
            None => format!("{advice}, joined by dots"),
        };
        let message = phrase![Remedy::option("parents"), format!(" finds nothing at {written:?}")];
        Error::plan(message).hint(hint)
    }
}

pub(super) fn no_keys(records: &Path) -> Error {
    let given = Remedy::setting("records", records.written.as_str());
    Error::plan(phrase![given, " names the items of an array, which have no keys"])
        .hint(phrase!["leave out ", Remedy::option("key_column")])
}

/// One parser's use of [`Added`].
pub(super) struct AddedColumns {
    added: Added,
    inherited: InheritedColumns,
}

impl AddedColumns {
    pub(super) fn new(added: &Added, spans: &mut Spans) -> Result<Self> {
        let nodes = added.columns.iter().map(|(name, _)| spans.declare(name, Style::TYPED));
        let nodes = nodes.collect::<Result<_, Malformed>>().map_err(|failure| failure.error)?;
        let inherited = InheritedColumns { inherited: Arc::clone(&added.inherited), nodes };
        Ok(Self { added: added.clone(), inherited })
    }

    /// Takes the values of another document of the source.
    pub(super) fn adopt(&mut self, other: &Added) {
        self.added.clone_from(other);
        self.inherited.inherited = Arc::clone(&other.inherited);
    }

    pub(super) fn count(&self) -> usize {
        self.added.columns.len()
    }

    /// The path of `key_column=`; None without that option.
    pub(super) fn key_node(&self) -> Option<NodeId> {
        self.added.has_key_column.then(|| self.inherited.nodes[0])
    }

    /// Refuses a column of the records that has a name which an option adds.
    pub(super) fn check_not_added(&self, name: &str) -> Result<()> {
        let option = match self.added.columns.iter().position(|(added, _)| added == name) {
            None => return Ok(()),
            Some(0) if self.added.has_key_column => "key_column",
            Some(_) => "parents",
        };
        let error = Error::plan(format!("the input already has a column named {name:?}"));
        Err(error.in_column(name).hint(phrase!["give ", Remedy::option(option), " another name"]))
    }

    /// How many rows a block may have, since each gets spans of its own for a nested value.
    pub(super) fn most_rows(&self) -> Option<usize> {
        MOST_COPIED_BYTES.checked_div(self.added.longest).map(|rows| rows.max(1))
    }

    /// Gives the block's records the values around them.
    pub(super) fn finish(&self, block: &Block, spans: &mut Spans) -> Result<(), Malformed> {
        if self.added.inherited.values.is_empty() {
            return Ok(());
        }
        let key_node = self.key_node().filter(|node| !spans.entries(*node).is_empty());
        let own_keys = key_node.map(|node| (node, std::mem::take(spans.entries_mut(node))));
        let mut outcome = Ok(());
        self.inherited.finish_with(block, spans, |spans, node, copy, json| {
            let mut tokens = Tokens::new(json.as_bytes());
            if let (Some(first), true) = (tokens.next(), outcome.is_ok()) {
                let mut copier = Copier { tokens, base: copy.start, spans };
                outcome = copier.add(first, node, copy.owner, 0);
            }
        });
        // Strings are decoded in whole vectors.
        spans.side.extend([0; PADDING]);
        // A record's own key comes last, and so counts rather than one from further up.
        if let Some((node, own_keys)) = own_keys {
            let keys = spans.entries_mut(node);
            keys.extend(own_keys);
            keys.sort_by_key(|key| key.owner);
        }
        outcome
    }
}

/// Makes spans of JSON text that stands at `base` in [`Spans::side`].
struct Copier<'a> {
    tokens: Tokens<'a>,
    base: u32,
    spans: &'a mut Spans,
}

impl Copier<'_> {
    /// Adds the value that starts with this token, as an occurrence of `node`.
    fn add(
        &mut self,
        (start, token): (usize, Token),
        node: NodeId,
        owner: u32,
        depth: usize,
    ) -> Result<(), Malformed> {
        let (kind, quotes) = match token {
            Token::Plain([b'"', rest @ ..]) if rest.contains(&b'\\') => {
                (Kind::TEXT | Kind::ESCAPED, 1)
            }
            Token::Plain([b'"', ..]) => (Kind::TEXT, 1),
            Token::Plain(word) => (text::kind_of_scalar(word), 0),
            _ if depth == MAX_DEPTH => return Err(Spans::too_deep(0)),
            _ => {
                self.add_children(node, depth)?;
                (if token == Token::Object { Kind::OBJECT } else { Kind::ARRAY }, 0)
            }
        };
        let kind = if kind == Kind::NULL { kind } else { kind | Kind::SIDE };
        let (start, end) = (start as u32 + quotes, self.tokens.at as u32 - quotes);
        self.spans.add(node, Entry { owner, start: self.base + start, len: end - start, kind });
        Ok(())
    }

    /// Adds the rest of an object or an array, which will be the next occurrence of `node`.
    fn add_children(&mut self, node: NodeId, depth: usize) -> Result<(), Malformed> {
        let (owner, mut key) = (self.spans.entries(node).len() as u32, Spans::ITEMS.into());
        while let Some(next) = self.tokens.next() {
            match next.1 {
                Token::End => break,
                Token::Comma => {}
                Token::Key(quoted) if node != NodeId::SKIP && self.spans.style(node).is_map => {
                    let keys = self.spans.child(node, Spans::KEYS, Style::TYPED)?;
                    let entry = self.spans.side_entry(&unquoted(quoted));
                    self.spans.add(keys, Entry { owner, ..entry });
                    key = Spans::VALUES.into();
                }
                Token::Key(quoted) => key = unquoted(quoted),
                _ => {
                    let child = self.spans.child(node, &key, Style::TYPED)?;
                    self.add(next, child, owner, depth + 1)?;
                }
            }
        }
        Ok(())
    }
}

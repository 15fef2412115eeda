//! The paths that a schema gives the rows, and the columns that they make.

use std::sync::LazyLock;

use arrow::datatypes::{DataType, TimeUnit};
use foldhash::HashSet;
use regex::bytes::Regex;
use tamis_expr::convert::{CastOptions, Conversion};
use tamis_io::Document;
use tamis_scan::{ColumnSpec, DeclaredShape, Facts, Kind, Pick, Reading, Shape, Typing};

use super::{Xsd, XsdMember, XsdText};
use crate::xml::naming;
use crate::xml::pattern::Pattern;
use crate::xml::trail::Trail;
use crate::xml::vocabulary::Tag;

/// A schema with more paths than this has far more than any document uses.
const MOST_PATHS: usize = 5000;
/// On the root: the input writes its times without a zone.
const HAS_LOCAL_TIMES: Kind = Kind::detail(3);

impl Xsd {
    /// The paths of the `rows` in an input that starts with `first`.
    pub(in crate::xml) fn shape(&self, rows: &[Pattern], first: &Document) -> DeclaredShape {
        let mut types = Vec::new();
        self.find_rows(rows, (0, 0), &mut Trail::default(), &mut HashSet::default(), &mut types);
        let expand = |most_depth| {
            let mut expansion =
                Expansion { xsd: self, most_depth, above: Vec::new(), paths: 0, is_closed: true };
            let mut rows = types
                .iter()
                .map(|row| expansion.shape(*row, false))
                .collect::<Vec<_>>()
                .into_iter();
            let mut shape = rows.next().unwrap_or_default();
            rows.for_each(|other| shape.merge(other));
            let is_closed = expansion.is_closed && !types.is_empty();
            (DeclaredShape { shape, is_closed }, expansion.paths)
        };
        let mut declared = match expand(usize::MAX) {
            (all, ..=MOST_PATHS) => all,
            // One type is found again by the root's facts, but several need their children listed.
            _ => expand(usize::from(types.len() > 1)).0,
        };
        declared.shape.facts.most = 2;
        if has_local_times(first) {
            declared.shape.facts.kinds |= HAS_LOCAL_TIMES;
        }
        declared
    }

    /// Adds the types of the outermost elements that are rows, below a type at a path of `trail`.
    fn find_rows(
        &self,
        rows: &[Pattern],
        (owner, path): (usize, usize),
        trail: &mut Trail,
        visited: &mut HashSet<(usize, Vec<String>)>,
        found: &mut Vec<usize>,
    ) {
        let longest = rows.iter().map(|row| row.segments.len()).max().unwrap_or(0);
        for child in &self.0[owner].children {
            let attributes = [("xmlns", child.namespace.clone())];
            let path = trail.add(path, &Tag { name: &child.local_name, attributes: &attributes });
            let names = || trail.upward(path).take(longest).map(|step| trail.name(step).to_owned());
            if rows.iter().any(|row| row.in_any_namespace().matches(trail, path)) {
                found.extend((!found.contains(&child.of_type)).then_some(child.of_type));
            } else if rows.iter().any(|row| row.may_match_below(trail, path))
                && visited.insert((child.of_type, names().collect()))
            {
                self.find_rows(rows, (child.of_type, path), trail, visited, found);
            }
        }
    }
}

/// Whether the first time near the start of the document lacks a zone.
fn has_local_times(document: &Document) -> bool {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?-u)[>"']\s*\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?\s*[<"'Z+-]"#)
            .expect("a pattern")
    });
    let head = document.head(64 << 10).unwrap_or_default();
    TIME.find(&head).is_some_and(|time| !b"Z+-".contains(&head[time.end() - 1]))
}

struct Expansion<'a> {
    xsd: &'a Xsd,
    most_depth: usize,
    /// The types of the elements that are open.
    above: Vec<usize>,
    paths: usize,
    is_closed: bool,
}

impl Expansion<'_> {
    fn shape(&mut self, of_type: usize, is_list: bool) -> Shape {
        let own = &self.xsd.0[of_type];
        let kinds = Kind::TEXT | Kind::OBJECT | Kind::NOT_BLANK | Kind::UNMIXED;
        let facts = Facts::declared(self.paths, of_type as u32, kinds, is_list);
        self.paths += 1;
        self.is_closed &= !own.takes_other_elements && !own.takes_other_attributes;
        self.above.push(of_type);
        let attributes = own.attributes.iter().map(|member| (member, true));
        let members = attributes.chain(own.children.iter().map(|member| (member, false)));
        let mut children = Vec::new();
        for (member, is_attribute) in members {
            // Only the data can say how deep a recursive type goes.
            let is_left_to_data = self.above.contains(&member.of_type)
                || self.above.len() > self.most_depth
                || self.paths > MOST_PATHS;
            self.is_closed &= !is_left_to_data;
            if !is_left_to_data {
                let (key, style) = member.path(is_attribute);
                children.push(Shape {
                    key: key.into(),
                    style,
                    ..self.shape(member.of_type, member.is_list)
                });
            }
        }
        self.above.pop();
        Shape { facts, children, ..Shape::default() }
    }
}

impl XsdMember {
    pub(in crate::xml) fn path(&self, is_attribute: bool) -> (String, tamis_scan::Style) {
        match (is_attribute, self.is_list) {
            (true, _) => (format!("@{}", self.column), naming::ATTRIBUTE),
            (false, true) => (self.column.clone(), naming::LIST),
            (false, false) => (self.column.clone(), naming::ELEMENT),
        }
    }
}

pub(in crate::xml) fn columns(xsd: &Xsd, row: &Shape, typing: &Typing) -> Vec<ColumnSpec> {
    let Some(of_type) = row.facts.declaration else { return naming::columns(row, typing) };
    let CastOptions { time_zone, ambiguous, .. } = typing.cast_options.clone();
    let is_local = row.facts.kinds.has(HAS_LOCAL_TIMES);
    let zone = time_zone.clone().or((!is_local).then(|| "UTC".to_owned()));
    let options = CastOptions { time_zone, ambiguous, ..CastOptions::default() };
    let namer = Namer { xsd, typing, options, zone };
    let own_text = xsd.0[of_type as usize].text.as_ref().map(|_| Reading::Text(Kind::MIXED, None));
    namer.members(row, of_type as usize, own_text)
}

struct Namer<'a> {
    xsd: &'a Xsd,
    typing: &'a Typing,
    options: CastOptions,
    /// Of the columns of times.
    zone: Option<String>,
}

impl Namer<'_> {
    fn members(&self, owner: &Shape, of_type: usize, own_text: Option<Reading>) -> Vec<ColumnSpec> {
        let own = &self.xsd.0[of_type];
        let type_of = |child: &Shape| {
            let (members, column) = match child.key.strip_prefix('@') {
                Some(column) => (&own.attributes, column),
                None => (&own.children, &*child.key),
            };
            let listed = || members.iter().find(|member| member.column == column);
            child.facts.declaration.map(|own| own as usize).or_else(|| Some(listed()?.of_type))
        };
        let column = |child: &Shape| match type_of(child) {
            Some(of_type) => {
                let pick = if child.style == naming::LIST { Pick::All } else { Pick::Last };
                ColumnSpec { pick, ..ColumnSpec::new(child, self.reading(child, of_type)) }
            }
            None => ColumnSpec::new(child, naming::reading(child, self.typing)),
        };
        naming::named(&Vec::from_iter(&owner.children), own_text, column)
    }

    fn reading(&self, path: &Shape, of_type: usize) -> Reading {
        let own = &self.xsd.0[of_type];
        let has_elements = !own.children.is_empty() || own.takes_other_elements;
        let kinds = if has_elements { Kind::TEXT | Kind::OBJECT } else { Kind::TEXT };
        let name = path.key.trim_start_matches('@');
        let stays_text = self.typing.text_columns.iter().any(|kept| kept == name);
        let text = own.text.as_ref().map(|text| match stays_text {
            true => Reading::Text(kinds, None),
            false => self.text(text, kinds),
        });
        let is_plain = own.attributes.is_empty() && own.children.is_empty();
        match text {
            Some(text) if is_plain && path.children.is_empty() => text,
            None if path.children.is_empty() => Reading::Null { objects: true },
            text => Reading::Struct(self.members(path, of_type, text)),
        }
    }

    fn text(&self, text: &XsdText, kinds: Kind) -> Reading {
        let to = match text {
            XsdText::Of(DataType::Utf8) => return Reading::Text(kinds, None),
            XsdText::Of(other) => other.clone(),
            XsdText::DateTime => {
                DataType::Timestamp(TimeUnit::Microsecond, self.zone.as_deref().map(Into::into))
            }
        };
        let (options, local_times) = (self.options.clone(), self.options.time_zone.is_some());
        Reading::Declared(
            kinds,
            Box::new(Conversion { options, local_times, ..Conversion::new(to) }),
        )
    }
}

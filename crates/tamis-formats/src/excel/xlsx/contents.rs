//! What a workbook says of its own parts: its sheets, and where its strings and styles are.

use std::io::Read;

use foldhash::HashMap;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use tamis_io::{Package, Sequential};
use tamis_run::Result;

use super::super::{ListedSheet, unreadable};
use crate::excel::codes::attribute;

pub(super) struct Contents {
    /// Each with the path of its part.
    pub sheets: Vec<(ListedSheet, String)>,
    pub strings: String,
    /// None if it has no styles.
    pub styles: Option<String>,
    /// Its days are counted from 1904.
    pub is_1904: bool,
}

/// A link from one part to another.
struct Relationship {
    /// The last step of its type, such as `worksheet`.
    kind: String,
    path: String,
}

impl Contents {
    /// None if the package's main part is no XML workbook.
    pub(super) fn of(package: &Package) -> Result<Option<Self>> {
        let main = path_of(&relationships(package, "")?, "officeDocument");
        let main = main.unwrap_or_else(|| "xl/workbook.xml".to_owned());
        if main.ends_with(".bin") || package.part(&main)?.is_none() {
            return Ok(None);
        }
        let related = relationships(package, &main)?;
        let (mut sheets, mut is_1904) = (Vec::new(), false);
        visit_tags(package, &main, |parent, tag| {
            match (parent, tag.local_name().as_ref()) {
                ("sheets", "sheet") => sheets.push(listed(tag, &related)?),
                ("workbook", "workbookPr") => {
                    is_1904 = matches!(attribute(tag, "date1904").as_deref(), Some("1" | "true"));
                }
                _ => {}
            }
            Ok(())
        })?;
        let styles = match (path_of(&related, "styles"), resolved(&main, "styles.xml")) {
            (None, usual) => package.part(&usual)?.map(|_| usual),
            (listed, _) => listed,
        };
        let strings = path_of(&related, "sharedStrings");
        let strings = strings.unwrap_or_else(|| resolved(&main, "sharedStrings.xml"));
        Ok((!sheets.is_empty()).then_some(Self { sheets, strings, styles, is_1904 }))
    }
}

fn listed(
    tag: &BytesStart,
    related: &HashMap<String, Relationship>,
) -> Result<(ListedSheet, String)> {
    let name = attribute(tag, "name").unwrap_or_default();
    let id = tag.attributes().flatten().find(|own| own.key.local_name().as_ref() == "id");
    let id =
        id.and_then(|id| Some(id.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned()));
    let is_hidden = attribute(tag, "state").is_some_and(|state| state != "visible");
    match id.as_deref().map(|id| (id, related.get(id))) {
        Some((_, Some(Relationship { kind, path }))) => {
            Ok((ListedSheet { name, is_hidden, has_cells: kind == "worksheet" }, path.clone()))
        }
        // Old workbooks list their modules of macros so.
        Some(("", None)) => Ok((ListedSheet { name, is_hidden, has_cells: false }, String::new())),
        _ => Err(unreadable(format!("the list of its parts is damaged: it lacks {name:?}"))),
    }
}

/// Those of the part at `path`, by their ids. The package's own have an empty path.
fn relationships(package: &Package, path: &str) -> Result<HashMap<String, Relationship>> {
    let name = path.rsplit('/').next().unwrap_or_default();
    let mut found = HashMap::default();
    visit_tags(package, &resolved(path, &format!("_rels/{name}.rels")), |_, tag| {
        if let [Some(id), Some(kind), Some(target)] =
            ["Id", "Type", "Target"].map(|name| attribute(tag, name))
        {
            let kind = kind.rsplit('/').next().unwrap_or_default().to_owned();
            found.insert(id, Relationship { kind, path: resolved(path, &target) });
        }
        Ok(())
    })?;
    Ok(found)
}

fn path_of(related: &HashMap<String, Relationship>, kind: &str) -> Option<String> {
    related.values().filter(|link| link.kind == kind).map(|link| link.path.clone()).min()
}

/// The path that `target` means in the part at `from`.
fn resolved(from: &str, target: &str) -> String {
    let mut steps: Vec<_> = from.split('/').collect();
    steps.truncate(if target.starts_with(['/', '\\']) { 0 } else { steps.len() - 1 });
    for step in target.split(['/', '\\']) {
        match step {
            "" | "." => {}
            ".." => _ = steps.pop(),
            name => steps.push(name),
        }
    }
    steps.join("/")
}

/// Shows each start tag of a small part, with its parent's name. False if there is no such part.
pub(super) fn visit_tags(
    package: &Package,
    path: &str,
    mut visit: impl FnMut(&str, &BytesStart) -> Result<()>,
) -> Result<bool> {
    let Some(part) = package.part(path)? else { return Ok(false) };
    let (document, mut text) = (super::document(&part)?, Vec::new());
    Sequential { bytes: document.open()?, offset: document.start() }.read_to_end(&mut text)?;
    let text = String::from_utf8_lossy(&text);
    let (mut reader, mut open) = (Reader::from_str(&text), Vec::<String>::new());
    loop {
        let parent = open.last().map_or("", String::as_str);
        match reader.read_event().map_err(|error| unreadable(format!("{error}, in {path}")))? {
            Event::Empty(tag) => visit(parent, &tag)?,
            Event::Start(tag) => {
                visit(parent, &tag)?;
                open.push(tag.local_name().as_ref().to_owned());
            }
            Event::End(_) => _ = open.pop(),
            Event::Eof if open.is_empty() => return Ok(true),
            Event::Eof => return Err(unreadable(format!("{path} is truncated"))),
            _ => {}
        }
    }
}

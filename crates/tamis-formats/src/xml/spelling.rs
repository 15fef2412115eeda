//! One prefix for each namespace, where a name becomes data: in `tag_column=`, and beside a pair.
//!
//! Every parser has to spell these alike, so the prefixes come from the start of the input.

use foldhash::HashMap;
use quick_xml::NsReader;
use quick_xml::events::Event;
use quick_xml::name::{QName, ResolveResult};
use tamis_io::Document;
use tamis_run::Result;

use super::text::local_name;
use super::trail::prefix_of;
use super::{Namespaces, Xml};

const HEAD_BYTES: usize = 256 << 10;

/// The first prefix of each namespace: for attributes (true), which always have one, and elements.
#[derive(Debug, Default)]
pub(super) struct Spelling(HashMap<(String, bool), String>);

impl Spelling {
    /// `first` is the input's first document. Whatever is wrong with it is the scan's to report.
    pub(super) fn of(first: &Document, options: &Xml) -> Result<Self> {
        let mut spelling = Self::default();
        let has_names_as_data = options.tag_column.is_some() || !options.keyed.is_empty();
        if !has_names_as_data || options.namespaces == Namespaces::Strip {
            return Ok(spelling);
        }
        let head = first.head(HEAD_BYTES)?;
        if memchr::memmem::find(&head, b"xmlns").is_none() {
            return Ok(spelling);
        }
        let head = String::from_utf8_lossy(&head);
        let mut reader = NsReader::from_str(&head);
        loop {
            let tag = match reader.read_event() {
                Ok(Event::Start(tag) | Event::Empty(tag)) => tag,
                Ok(Event::Eof) | Err(_) => return Ok(spelling),
                Ok(_) => continue,
            };
            spelling.note(tag.name(), reader.resolver().resolve_element(tag.name()).0);
            for attribute in tag.attributes().with_checks(false).map_while(|found| found.ok()) {
                spelling.note(attribute.key, reader.resolver().resolve_attribute(attribute.key).0);
            }
        }
    }

    fn note(&mut self, name: QName, resolved: ResolveResult) {
        let ResolveResult::Bound(namespace) = resolved else { return };
        let prefix = prefix_of(name.0);
        for for_attributes in [false].into_iter().chain((!prefix.is_empty()).then_some(true)) {
            let first = self.0.entry((namespace.0.to_owned(), for_attributes));
            first.or_insert_with(|| prefix.to_owned());
        }
    }

    /// The name with its namespace's first prefix, if it is written with another.
    pub(super) fn respelt(
        &self,
        name: &str,
        namespace: &str,
        is_attribute: bool,
    ) -> Option<String> {
        match self.0.get(&(namespace.to_owned(), is_attribute))?.as_str() {
            same if same == prefix_of(name) => None,
            "" => Some(local_name(name).to_owned()),
            prefix => Some(format!("{prefix}:{}", local_name(name))),
        }
    }
}

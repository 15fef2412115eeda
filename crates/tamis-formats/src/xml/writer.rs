//! Rows as XML, laid out so that the source reads them back as the same columns.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StructArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::Schema;
use tamis_error::{Remedy, phrase};
use tamis_expr::excerpt;
use tamis_expr::render::{self, Refusal, Render};
use tamis_run::{Error, Result};

use super::text::is_name_without_prefix;
use crate::text_sink::{TextEncoder, TextSink};
use crate::unwritable::unwritable;

pub type XmlSink = TextSink<XmlWriter>;

const TEXT: &str = "#text";
const NIL: &str = r#" xsi:nil="true" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance""#;

/// One element for each row, inside one root.
#[derive(Debug, Clone)]
pub struct XmlWriter {
    root: String,
    row_tag: String,
    footer: String,
}

impl XmlWriter {
    pub fn new(root: &str, row_tag: &str) -> Result<Self> {
        for (option, name) in [("root", root), ("row_tag", row_tag)] {
            if !is_name_without_prefix(name) {
                let problem = format!(" must be an XML name without a prefix, not {name:?}");
                return Err(Error::plan(phrase![Remedy::option(option), problem]));
            }
        }
        if root == row_tag {
            let (root, row_tag) = (Remedy::option("root"), Remedy::option("row_tag"));
            return Err(Error::plan(phrase![root, " and ", row_tag, " must differ"]));
        }
        Ok(Self::named(root, row_tag))
    }

    fn named(root: &str, row_tag: &str) -> Self {
        Self { root: root.to_owned(), row_tag: row_tag.to_owned(), footer: format!("</{root}>\n") }
    }
}

impl Default for XmlWriter {
    fn default() -> Self {
        Self::named("rows", "row")
    }
}

impl TextEncoder for XmlWriter {
    fn check(&self, schema: &Schema) -> Result<()> {
        self.encode(&RecordBatch::new_empty(schema.clone().into()), true, &mut Vec::new())
    }

    fn header(&self, _: &Schema) -> Vec<u8> {
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<{}>\n", self.root).into_bytes()
    }

    fn encode(&self, batch: &RecordBatch, _: bool, out: &mut Vec<u8>) -> Result<()> {
        let rows = StructArray::from(batch.clone());
        let members = Members::of(&rows)?;
        for row in 0..batch.num_rows() {
            members
                .write(&self.row_tag, row, out)
                .map_err(|(column, why)| unwritable(batch, column, row, &why))?;
            out.push(b'\n');
        }
        Ok(())
    }

    fn footer(&self) -> &[u8] {
        self.footer.as_bytes()
    }
}

/// What the members of a row or of a struct become. Each has its number among them.
#[derive(Default)]
struct Members<'a> {
    attributes: Vec<(usize, Render<'a>)>,
    text: Option<(usize, Render<'a>)>,
    children: Vec<(usize, Render<'a>)>,
    /// Where the text is null, which an empty element would read back as empty.
    null_texts: Option<NullBuffer>,
}

impl<'a> Members<'a> {
    fn of(all: &'a StructArray) -> Result<Self> {
        let has = |name: &str| all.column_by_name(name).is_some();
        let (has_text, mut members) = (has(TEXT), Self::default());
        for (number, (field, array)) in all.fields().iter().zip(all.columns()).enumerate() {
            let name = field.name().as_str();
            // Beside text, an element would be mixed content, whose text includes the element's.
            let is_beside_text =
                has_text && !array.data_type().is_nested() && !has(&format!("@{name}"));
            if name == TEXT {
                members.text = Some((number, unless_null(array, escaped(array, false))));
            } else if name.starts_with('@') || name.starts_with("xml:") || is_beside_text {
                if has(&format!("@{name}")) && !name.starts_with('@') {
                    let message = format!("{name:?} and \"@{name}\" would be one attribute");
                    return Err(Error::sink(message).hint("rename or drop one of them"));
                }
                members.attributes.push((number, unless_null(array, attribute(name, array)?)));
            } else if is_name_without_prefix(name) {
                members.children.push((number, unless_null(array, elements(name, array)?)));
            } else {
                return Err(no_name(name));
            }
        }
        Ok(members)
    }

    /// A failure has the number of the member at fault.
    fn write(&self, tag: &str, row: usize, out: &mut Vec<u8>) -> Result<(), (usize, Refusal)> {
        let add = |(number, render): &(usize, Render), out: &mut Vec<u8>| {
            render(row, out).map_err(|why| (*number, why))
        };
        append(out, ["<", tag]);
        self.attributes.iter().try_for_each(|attribute| add(attribute, out))?;
        out.push(b'>');
        let text_start = out.len();
        self.text.iter().try_for_each(|text| add(text, out))?;
        let text_end = out.len();
        self.children.iter().try_for_each(|child| add(child, out))?;
        if let Some((number, _)) = self.text
            && text_start < text_end
            && text_end < out.len()
        {
            let why = "the place of its #text among its elements is not known; drop either";
            return Err((number, why.to_owned()));
        }
        if text_start == out.len() && self.null_texts.as_ref().is_some_and(|all| all.is_null(row)) {
            out.splice(text_start - 1..text_start - 1, NIL.bytes());
        }
        append(out, ["</", tag, ">"]);
        Ok(())
    }
}

fn attribute<'a>(column: &'a str, array: &'a ArrayRef) -> Result<Render<'a>> {
    let name = column.strip_prefix('@').unwrap_or(column);
    // Only this prefix needs no declaration, and an attribute `xmlns` would be one.
    if !is_name_without_prefix(name.strip_prefix("xml:").unwrap_or(name)) || name == "xmlns" {
        return Err(no_name(column));
    }
    let value = escaped(array, true);
    Ok(Box::new(move |row, out| {
        append(out, [" ", name, "=\""]);
        value(row, out).map(|()| out.push(b'"'))
    }))
}

/// One element for a value, or one for each item of a list.
fn elements<'a>(tag: &'a str, array: &'a ArrayRef) -> Result<Render<'a>> {
    let Some((items, range)) = render::items_of(array) else { return element(tag, array) };
    let (item, nulls) = (element(tag, items)?, items.logical_nulls());
    Ok(Box::new(move |row, out| {
        for at in range(row) {
            match nulls.as_ref().is_some_and(|nulls| nulls.is_null(at)) {
                true => append(out, ["<", tag, NIL, "/>"]),
                false => item(at, out)?,
            }
        }
        Ok(())
    }))
}

fn element<'a>(tag: &'a str, array: &'a ArrayRef) -> Result<Render<'a>> {
    if let Some(all) = array.as_struct_opt() {
        let null_texts = all.column_by_name(TEXT).and_then(Array::logical_nulls);
        let members = Members { null_texts, ..Members::of(all)? };
        return Ok(Box::new(move |row, out| members.write(tag, row, out).map_err(|(_, why)| why)));
    }
    let text = escaped(array, false);
    Ok(Box::new(move |row, out| {
        append(out, ["<", tag, ">"]);
        text(row, out).map(|()| append(out, ["</", tag, ">"]))
    }))
}

fn unless_null<'a>(array: &ArrayRef, render: Render<'a>) -> Render<'a> {
    let Some(nulls) = array.logical_nulls() else { return render };
    Box::new(move |row, out| if nulls.is_valid(row) { render(row, out) } else { Ok(()) })
}

/// A parser makes a line feed of a bare carriage return, and in an attribute a space of any of them.
fn escaped(array: &ArrayRef, is_quoted: bool) -> Render<'_> {
    let plain = render::text(array);
    let may_be_special = |byte: u8| matches!(byte, b'<' | b'>' | b'&' | b'"' | 0xef | ..0x20);
    Box::new(move |row, out| {
        let start = out.len();
        plain(row, out)?;
        if !out[start..].iter().fold(false, |any, byte| any | may_be_special(*byte)) {
            return Ok(());
        }
        let text = out.split_off(start);
        for (at, byte) in text.iter().enumerate() {
            match (byte, &text[at + 1..]) {
                (b'<', _) => append(out, ["&lt;"]),
                (b'>', _) => append(out, ["&gt;"]),
                (b'&', _) => append(out, ["&amp;"]),
                (b'\r', _) => append(out, ["&#13;"]),
                (b'"', _) if is_quoted => append(out, ["&quot;"]),
                (b'\t', _) if is_quoted => append(out, ["&#9;"]),
                (b'\n', _) if is_quoted => append(out, ["&#10;"]),
                (b'\t' | b'\n', _) => out.push(*byte),
                (..0x20, _) | (0xef, [0xbf, 0xbe | 0xbf, ..]) => {
                    return Err("XML cannot hold a control character, U+FFFE or U+FFFF".to_owned());
                }
                _ => out.push(*byte),
            }
        }
        Ok(())
    })
}

fn append<const N: usize>(out: &mut Vec<u8>, parts: [&str; N]) {
    parts.iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
}

fn no_name(name: &str) -> Error {
    let error = Error::sink(format!("{:?} cannot be a name in XML", excerpt(name)));
    match name.contains(':') {
        true => error.hint(phrase![
            "a prefix would need its namespace: read XML with ",
            Remedy::setting("namespaces", "strip"),
            ", or rename the column"
        ]),
        false => {
            error.hint("rename the column to letters, digits, _, - and ., with a letter first")
        }
    }
}

//! Values to text: the one spelling shared by casts to text, messages and the text sinks.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, MapArray, RecordBatch, StringArray, downcast_integer_array,
};
use arrow::datatypes::{DataType, Date32Type, Field, Float32Type, Float64Type, Schema};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use chrono::Datelike;

/// Why a value has no spelling.
pub type Refusal = String;
/// Appends the text of a row.
pub type Render<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> Result<(), Refusal> + 'a>;

/// Appends the text of a row that is not null. Nested values are JSON, with Python's words for
/// the floats that it lacks.
pub fn text(array: &dyn Array) -> Render<'_> {
    downcast_integer_array!(
        array => infallible(|row, out| {
            out.extend_from_slice(itoa::Buffer::new().format(array.value(row)).as_bytes());
        }),
        DataType::Utf8 => {
            let array = array.as_string::<i32>();
            infallible(|row, out| out.extend_from_slice(array.value(row).as_bytes()))
        }
        DataType::Float64 => floats(array.as_primitive::<Float64Type>().values()),
        DataType::Float32 => floats(array.as_primitive::<Float32Type>().values()),
        DataType::Boolean => {
            let array = array.as_boolean();
            infallible(|row, out| out.extend_from_slice(if array.value(row) { b"true" } else { b"false" }))
        }
        DataType::Date32 => dates(array),
        DataType::Dictionary(..) => through_dictionary(array, text),
        other if other.is_nested() => {
            json_with(array, &JsonText { spells_non_finite: true, ..JsonText::default() })
        }
        other if is_binary(other) => refuse("binary values have no text form".to_owned()),
        _ => formatted(array),
    )
}

/// Appends a row as JSON.
pub fn json(array: &dyn Array) -> Render<'_> {
    json_with(array, &JsonText::default())
}

fn json_with<'a>(array: &'a dyn Array, json_text: &JsonText) -> Render<'a> {
    let value: Render = match array.data_type() {
        DataType::Utf8 if json_text.is_whole_value() => {
            let array = array.as_string::<i32>();
            // In JSON a line end is only ever space, and here it would end the record.
            let is_kept = |byte: &u8| !matches!(byte, b'\n' | b'\r');
            infallible(move |row, out| out.extend(array.value(row).bytes().filter(is_kept)))
        }
        DataType::Utf8 => {
            let array = array.as_string::<i32>();
            infallible(|row, out| json_string(array.value(row).as_bytes(), out))
        }
        DataType::Struct(fields) => {
            let names = fields.iter().map(|field| field.name().as_str());
            json_text.object(names.zip(array.as_struct().columns()))
        }
        _ if let Some((items, range)) = items_of(array) => json_list(items, json_text, range),
        DataType::Map(..) if !array.as_map().key_type().is_nested() => {
            json_map(array.as_map(), json_text)
        }
        DataType::Map(..) => json_list(array.as_map().entries(), json_text, |row| {
            let ends = &array.as_map().value_offsets()[row..];
            ends[0] as usize..ends[1] as usize
        }),
        DataType::Dictionary(..) => through_dictionary(array, json),
        other if other.is_nested() => refuse(format!("{other} values have no text form")),
        other if other.is_floating() => {
            let (number, spells_non_finite) = (text(array), json_text.spells_non_finite);
            Box::new(move |row, out| {
                let start = out.len();
                number(row, out)?;
                let word = match &out[start..] {
                    [.., b'0'..=b'9'] => return Ok(()),
                    _ if !spells_non_finite => {
                        return Err("JSON cannot hold NaN or infinity".to_owned());
                    }
                    [b'N', ..] => "NaN",
                    [b'-', ..] => "-Infinity",
                    _ => "Infinity",
                };
                out.splice(start.., word.bytes());
                Ok(())
            })
        }
        // A decimal is a string, since readers would round a number to a float.
        other if other.is_integer() || other == &DataType::Boolean => text(array),
        _ => {
            let plain = text(array);
            Box::new(move |row, out| {
                let start = out.len();
                plain(row, out)?;
                json_string(&out.split_off(start), out);
                Ok(())
            })
        }
    };
    let Some(nulls) = array.logical_nulls() else { return value };
    Box::new(move |row, out| {
        if nulls.is_valid(row) {
            return value(row, out);
        }
        out.extend_from_slice(b"null");
        Ok(())
    })
}

/// The parts of a value that are JSON already, by paths such as `.a`, `.a.b` and `[]`.
#[derive(Debug, Clone, Default)]
pub struct JsonText {
    paths: Vec<String>,
    /// NaN and infinity are written as Python does, where strict JSON would refuse them.
    spells_non_finite: bool,
}

impl JsonText {
    /// Those of a row, whose paths start with a column's name.
    pub fn at(paths: &[String]) -> Self {
        Self { paths: paths.iter().map(|path| format!(".{path}")).collect(), ..Self::default() }
    }

    fn within(&self, step: &str) -> Self {
        let paths = self.paths.iter().filter_map(|path| Some(path.strip_prefix(step)?.to_owned()));
        Self { paths: paths.collect(), ..*self }
    }

    fn is_whole_value(&self) -> bool {
        self.paths.iter().any(String::is_empty)
    }

    /// The batch for a writer of cells: each nested column that holds some is its JSON, as text.
    /// One with a value that has no text form stays as it is, for the writer to refuse.
    pub fn in_cells(&self, batch: &RecordBatch) -> RecordBatch {
        if self.paths.is_empty() {
            return batch.clone();
        }
        let (mut fields, mut columns) =
            (batch.schema_ref().fields().to_vec(), batch.columns().to_vec());
        for (at, array) in batch.columns().iter().enumerate() {
            let own = self.within(&format!(".{}", crate::path_step(fields[at].name())));
            let own = Self { spells_non_finite: true, ..own };
            if own.paths.is_empty() || !array.data_type().is_nested() {
                continue;
            }
            let mut is_whole = true;
            let texts = rendered(array, &json_with(array, &own), |_, _| is_whole = false);
            if is_whole {
                fields[at] = Arc::new(Field::new(fields[at].name(), DataType::Utf8, true));
                columns[at] = Arc::new(texts);
            }
        }
        RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)
            .unwrap_or_else(|_| batch.clone())
    }

    /// Appends a row of one column as JSON, with Python's words for the floats that it lacks.
    pub fn column<'a>(&self, name: &str, array: &'a dyn Array) -> Render<'a> {
        let own = self.within(&format!(".{}", crate::path_step(name)));
        json_with(array, &Self { spells_non_finite: true, ..own })
    }

    /// Appends a row of the given columns as a JSON object.
    pub fn object<'a, M>(&self, members: M) -> Render<'a>
    where
        M: Iterator<Item = (&'a str, &'a ArrayRef)>,
    {
        let members = members.enumerate().map(|(index, (name, array))| {
            let mut key = if index == 0 { Vec::new() } else { vec![b','] };
            json_string(name.as_bytes(), &mut key);
            key.push(b':');
            (key, json_with(array, &self.within(&format!(".{}", crate::path_step(name)))))
        });
        let members: Vec<_> = members.collect();
        Box::new(move |row, out| {
            out.push(b'{');
            for (key, value) in &members {
                out.extend_from_slice(key);
                value(row, out)?;
            }
            out.push(b'}');
            Ok(())
        })
    }
}

fn json_string(text: &[u8], out: &mut Vec<u8>) {
    let special = |byte: &u8| matches!(byte, b'"' | b'\\' | ..0x20);
    out.push(b'"');
    for piece in text.split_inclusive(special) {
        let Some((last, plain)) = piece.split_last().filter(|(last, _)| special(last)) else {
            out.extend_from_slice(piece);
            continue;
        };
        out.extend_from_slice(plain);
        match last {
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            b'"' | b'\\' => out.extend_from_slice(&[b'\\', *last]),
            _ => out.extend_from_slice(format!("\\u{last:04x}").as_bytes()),
        }
    }
    out.push(b'"');
}

/// One value, for a message.
pub fn value_text(array: &dyn Array, row: usize) -> String {
    let mut out = Vec::new();
    match text(array)(row, &mut out) {
        Ok(()) => String::from_utf8_lossy(&out).into_owned(),
        Err(_) => format!("<{}>", array.data_type()),
    }
}

/// Every value as text; `refused` hears of those that have none, which become null.
pub fn to_text(array: &dyn Array, refused: impl FnMut(usize, Refusal)) -> StringArray {
    rendered(array, &text(array), refused)
}

fn rendered(
    array: &dyn Array,
    render: &Render,
    mut refused: impl FnMut(usize, Refusal),
) -> StringArray {
    let (nulls, mut out) = (array.logical_nulls(), Vec::new());
    let mut builder = arrow::array::StringBuilder::with_capacity(array.len(), array.len() * 8);
    for row in 0..array.len() {
        out.clear();
        let valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        let done = valid && render(row, &mut out).map_err(|why| refused(row, why)).is_ok();
        builder.append_option(done.then(|| std::str::from_utf8(&out).unwrap_or("\u{fffd}")));
    }
    builder.finish()
}

fn is_binary(data_type: &DataType) -> bool {
    use DataType::{Binary, BinaryView, FixedSizeBinary, LargeBinary};
    matches!(data_type, Binary | LargeBinary | BinaryView | FixedSizeBinary(_))
}

fn infallible<'a>(write: impl Fn(usize, &mut Vec<u8>) + 'a) -> Render<'a> {
    Box::new(move |row, out| {
        write(row, out);
        Ok(())
    })
}

fn refuse<'a>(why: Refusal) -> Render<'a> {
    Box::new(move |_, _| Err(why.clone()))
}

fn floats<F: zmij::Float + Copy>(values: &[F]) -> Render<'_> {
    infallible(|row, out| out.extend_from_slice(zmij::Buffer::new().format(values[row]).as_bytes()))
}

fn dates(array: &dyn Array) -> Render<'_> {
    let (days, general) = (array.as_primitive::<Date32Type>(), formatted(array));
    Box::new(move |row, out| match days.value_as_date(row) {
        Some(date) if (0..=9999).contains(&date.year()) => {
            let (y, m, d) = (date.year() as u32, date.month(), date.day());
            let digit = |value: u32| b'0' + (value % 10) as u8;
            out.extend_from_slice(&[digit(y / 1000), digit(y / 100), digit(y / 10), digit(y)]);
            out.extend_from_slice(&[b'-', digit(m / 10), digit(m), b'-', digit(d / 10), digit(d)]);
            Ok(())
        }
        _ => general(row, out),
    })
}

fn formatted(array: &dyn Array) -> Render<'_> {
    const OPTIONS: FormatOptions = FormatOptions::new().with_display_error(false);
    match ArrayFormatter::try_new(array, &OPTIONS) {
        Ok(formatter) => Box::new(move |row, out| {
            let text = formatter.value(row).try_to_string().map_err(|error| error.to_string())?;
            out.write_all(text.as_bytes()).map_err(|error| error.to_string())
        }),
        Err(error) => refuse(error.to_string()),
    }
}

fn through_dictionary<'a>(array: &'a dyn Array, of: fn(&'a dyn Array) -> Render<'a>) -> Render<'a> {
    let dictionary = array.as_any_dictionary();
    let keys = if dictionary.values().is_empty() { vec![] } else { dictionary.normalized_keys() };
    let values = of(dictionary.values());
    Box::new(move |row, out| values(keys[row], out))
}

/// An object, whose keys are the text of the map's.
fn json_map<'a>(map: &'a MapArray, json_text: &JsonText) -> Render<'a> {
    let key = text(map.keys());
    let value = json_with(map.values(), &json_text.within(&format!("[].{}", crate::maps::VALUE)));
    let texts = map.keys().as_string_opt::<i32>();
    Box::new(move |row, out| {
        out.push(b'{');
        let ends = &map.value_offsets()[row..];
        for (index, position) in (ends[0] as usize..ends[1] as usize).enumerate() {
            if index > 0 {
                out.push(b',');
            }
            if let Some(texts) = texts {
                json_string(texts.value(position).as_bytes(), out);
            } else {
                let start = out.len();
                key(position, out)?;
                json_string(&out.split_off(start), out);
            }
            out.push(b':');
            value(position, out)?;
        }
        out.push(b'}');
        Ok(())
    })
}

/// Where a row's items are among those of all rows.
pub type ItemRange<'a> = Box<dyn Fn(usize) -> Range<usize> + 'a>;

/// The items of any kind of list; None for another type.
pub fn items_of(array: &dyn Array) -> Option<(&ArrayRef, ItemRange<'_>)> {
    Some(match array.data_type() {
        DataType::List(_) => {
            let (list, ends) = (array.as_list::<i32>(), array.as_list::<i32>().value_offsets());
            (list.values(), Box::new(|row| ends[row] as usize..ends[row + 1] as usize))
        }
        DataType::LargeList(_) => {
            let (list, ends) = (array.as_list::<i64>(), array.as_list::<i64>().value_offsets());
            (list.values(), Box::new(|row| ends[row] as usize..ends[row + 1] as usize))
        }
        &DataType::FixedSizeList(_, size) => {
            let (list, size) = (array.as_fixed_size_list(), size as usize);
            (list.values(), Box::new(move |row| row * size..(row + 1) * size))
        }
        _ => return None,
    })
}

fn json_list<'a>(
    items: &'a dyn Array,
    json_text: &JsonText,
    range: impl Fn(usize) -> Range<usize> + 'a,
) -> Render<'a> {
    let item = json_with(items, &json_text.within("[]"));
    Box::new(move |row, out| {
        out.push(b'[');
        for (index, position) in range(row).enumerate() {
            if index > 0 {
                out.push(b',');
            }
            item(position, out)?;
        }
        out.push(b']');
        Ok(())
    })
}

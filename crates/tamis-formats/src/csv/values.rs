//! Makes values of a column's fields: takes off their spaces and quotes, and undoes their escapes.

use tamis_expr::text::Span;
use tamis_scan::FieldColumn;

use super::record::Syntax;

/// As MySQL and PostgreSQL write a null.
const NULL: &[u8] = b"\\N";

pub(super) fn read(syntax: &Syntax, column: &mut FieldColumn) {
    if syntax.skips_spaces {
        skip_spaces(column.bytes, column.spans);
    }
    if !column.fields.has_markup {
        return;
    }
    let any_quoted = unquote(syntax.quote, column.bytes, column.spans);
    let may_have_escapes = any_quoted || syntax.escape.is_some();
    if may_have_escapes && !column.fields.escaped.is_empty() {
        unescape(syntax, column);
    }
}

fn skip_spaces(bytes: &[u8], spans: &mut [Span]) {
    for span in spans {
        let field = &bytes[span.start()..][..span.len()];
        let spaces = field.iter().take_while(|byte| **byte == b' ').count();
        let len = field.len() - spaces;
        *span = Span::new((span.start() + spaces) as u32, len as u32).null_if(len == 0);
    }
}

/// Returns whether any field was in quotes.
fn unquote(quote: u8, bytes: &[u8], spans: &mut [Span]) -> bool {
    let mut any_quoted = false;
    for span in spans {
        let is_quoted = (bytes[span.start()] == quote) & (span.len() > 1);
        any_quoted |= is_quoted;
        *span = span.shrunk(u32::from(is_quoted));
    }
    any_quoted
}

fn unescape(syntax: &Syntax, column: &mut FieldColumn) {
    let bytes = column.bytes;
    for row in 0..column.spans.len() {
        if !column.is_escaped(row) {
            continue;
        }
        let span = column.spans[row];
        let raw = &bytes[span.start()..][..span.len()];
        let was_quoted = bytes[..span.start()].last() == Some(&syntax.quote);
        if !was_quoted && raw == NULL {
            column.spans[row] = Span::NULL;
        } else {
            column.decode(row, |out| syntax.decode(raw, was_quoted, out));
        }
    }
}

//! The columns that a sheet's cells make. Each cell is [`Kind::TEXT`] and says what type it spells,
//! and a column of mixed types is text.

use arrow::datatypes::DataType;
use arrow::datatypes::TimeUnit::Microsecond;
use tamis_expr::convert::Conversion;
use tamis_scan::{ColumnSpec, Kind, NullWords, Reading, Shape, Typing};

// What a cell may be, beside a number or a boolean. Moments are in ISO spelling.
pub(super) const WORDS: Kind = Kind::detail(0);
pub(super) const DATE: Kind = Kind::detail(1);
pub(super) const DATETIME: Kind = Kind::detail(2);
pub(super) const TIME: Kind = Kind::detail(3);
pub(super) const DURATION: Kind = Kind::detail(4);

pub(super) fn columns(row: &Shape, typing: &Typing) -> Vec<ColumnSpec> {
    row.columns(|cells| reading(cells, typing))
}

fn reading(cells: &Shape, typing: &Typing) -> Reading {
    let as_text = || typing.text(cells, &cells.key, Kind::TEXT);
    if typing.stays_text(cells, &cells.key) {
        return as_text();
    }
    match shared_type(cells.facts.kinds) {
        // Only inference knows whether there are gaps, which make floats of integers in pandas.
        Some(DataType::Int64) if typing.like_pandas => as_text(),
        Some(DataType::Date32) if typing.like_pandas => typed(TIMESTAMP),
        Some(to) => typed(to),
        None if has_dates_and_null_words(cells, typing) => {
            let dates = Conversion { null_words: true, ..Conversion::new(TIMESTAMP) };
            Reading::Text(Kind::TEXT | typing.null_words_in(cells), Some(Box::new(dates)))
        }
        None => as_text(),
    }
}

const TIMESTAMP: DataType = DataType::Timestamp(Microsecond, None);

fn typed(to: DataType) -> Reading {
    Reading::converted(Kind::TEXT | Kind::FLOAT, to)
}

/// The narrowest type that holds cells of all these kinds.
fn shared_type(kinds: Kind) -> Option<DataType> {
    let types = [
        (Kind::INT, DataType::Int64),
        (Kind::INT | Kind::FLOAT, DataType::Float64),
        (Kind::BOOL, DataType::Boolean),
        (DATE, DataType::Date32),
        (DATE | DATETIME, TIMESTAMP),
        (TIME, DataType::Time64(Microsecond)),
        (TIME | DURATION, DataType::Duration(Microsecond)),
    ];
    let are_only = |allowed: Kind| kinds.has(allowed) && kinds | allowed == allowed | Kind::TEXT;
    types.into_iter().find(|(allowed, _)| are_only(*allowed)).map(|(_, to)| to)
}

/// Whether a column holds dates, and text that is only words for null or more dates.
fn has_dates_and_null_words(cells: &Shape, typing: &Typing) -> bool {
    let inferred = cells.facts.inference.conversion(false).map(|conversion| conversion.to);
    typing.null_words == NullWords::Everywhere
        && typing.infer_types
        && cells.facts.kinds.has(DATE | DATETIME)
        && matches!(inferred, Some(DataType::Date32 | DataType::Timestamp(_, None)))
}

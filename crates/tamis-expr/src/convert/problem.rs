//! Why a value cannot be read, and what its user can do about it.

use std::sync::LazyLock;

use arrow::datatypes::DataType;
use tamis_error::{Phrase, Remedy, phrase};

use super::amount::has_mark_of_sign;
use super::decimal_mark::is_doubtful;
use super::number::{Misfit, Number};
use super::{Conversion, Mark};
use crate::{Failure, excerpt, type_name};

/// The ways to carry on past a bad value. It is made once, since every rejected row may have it.
static ESCAPES: LazyLock<Phrase> = LazyLock::new(|| {
    phrase![make_null(), phrase![", and ", Remedy::option("rejects"), " sets their rows aside"]]
});

fn make_null() -> Phrase {
    phrase![Remedy::setting("errors", "null"), " makes such values null"]
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Problem {
    Unreadable,
    OtherMark,
    OtherOrder,
    OtherCurrency,
    /// The value has this currency, and its column has none.
    StrayCurrency(&'static str),
    DoubtfulNumber,
    DoubtfulDate,
    DoubtfulYear,
    DoubtfulCentury,
    Misfit(Misfit),
    HasOffset,
    LacksOffset,
    UnknownZone,
    /// Its offset is not that of the zone which it names.
    OtherOffset,
    /// Its offset is not the one that the column keeps.
    MixedOffsets,
    SkippedTime,
    RepeatedTime,
}

impl Conversion {
    /// None if the value is to be null instead. `is_assumed` is that of the column's spelling.
    pub(super) fn failure(
        &self,
        row: usize,
        text: &str,
        problem: Problem,
        is_assumed: bool,
    ) -> Option<Failure> {
        let fatal = match problem {
            Problem::DoubtfulNumber
            | Problem::DoubtfulDate
            | Problem::DoubtfulYear
            | Problem::DoubtfulCentury
            | Problem::MixedOffsets => true,
            // The time is good; it is the unit that was chosen from too few values.
            Problem::Misfit(Misfit::Fraction) => self.options.like_pandas,
            Problem::OtherMark => is_assumed && self.options.decimal.is_none(),
            Problem::OtherOrder => is_assumed,
            Problem::HasOffset => is_assumed && matches!(self.to, DataType::Timestamp(..)),
            _ => false,
        };
        (fatal || !self.options.null_on_error).then(|| {
            let (value, to) = (excerpt(text), type_name(&self.to));
            let message = format!("cannot read {value:?} as {to}{}", reason(problem));
            let (column, hint) = (self.column.clone(), Some(self.hint(text.trim(), problem)));
            Failure { column, hint, fatal, ..Failure::new(row, text, message) }
        })
    }

    fn hint(&self, text: &str, problem: Problem) -> Phrase {
        let is_timestamp = matches!(self.to, DataType::Timestamp(..));
        let has_three_places = text.rsplit_once('.').is_some_and(|(_, places)| places.len() == 3);
        let decimal = |mark: &str| Remedy::setting("decimal", mark);
        let dayfirst = |is_first: bool| Remedy::setting("dayfirst", is_first);
        let first_year = |year: usize| Remedy::setting("first_year", year);
        let ambiguous = |which: &str| Remedy::setting("ambiguous", which);
        let date_format = Remedy::option("date_format");
        let time_zone = Remedy::option("time_zone");
        let wider_type = || Remedy::step("wider_type", "cast to a type that holds it");
        match problem {
            Problem::Unreadable => self.hint_for_unreadable(text),
            Problem::OtherMark => phrase![Remedy::option("decimal"), " sets the column's mark"],
            Problem::OtherOrder => {
                phrase![
                    Remedy::option("dayfirst"),
                    " or ",
                    date_format,
                    " sets the column's spelling"
                ]
            }
            Problem::OtherCurrency => {
                "keep the column as text, or move the currency to a column of its own first".into()
            }
            Problem::StrayCurrency(currency) => phrase![
                format!("if all of its values are in {currency}, "),
                phrase!["pass ", Remedy::setting("strip", currency)],
            ],
            Problem::DoubtfulNumber => phrase!["pass ", decimal("."), " or ", decimal(",")],
            Problem::DoubtfulDate => {
                phrase!["pass ", dayfirst(true), ", ", dayfirst(false), " or ", date_format]
            }
            Problem::DoubtfulYear => phrase![
                phrase!["pass ", dayfirst(true), " or ", dayfirst(false), " if the year is last"],
                phrase![", and ", date_format, " with %y if it is first"],
            ],
            Problem::DoubtfulCentury => phrase![
                first_year(1950),
                " reads two-digit years as 1950 to 2049, and ",
                first_year(2000),
                " as 2000 to 2099",
            ],
            Problem::Misfit(Misfit::Fraction)
                if has_three_places && is_doubtful(text.as_bytes(), 3) =>
            {
                phrase!["pass ", decimal(","), " if the point marks thousands, or ", wider_type()]
            }
            Problem::Misfit(Misfit::Fraction) => phrase![wider_type()],
            Problem::Misfit(Misfit::Range)
                if self.options.unit.is_some() && self.to.is_temporal() =>
            {
                phrase!["check that ", Remedy::option("unit"), " is what the numbers count"]
            }
            Problem::Misfit(Misfit::Range) => phrase!["keep it as text, or ", wider_type()],
            Problem::HasOffset if is_timestamp => {
                let wording = phrase!["cast to datetime, and pass ", time_zone];
                phrase![Remedy::step("zoned_type", wording)]
            }
            Problem::HasOffset => "keep it as text".into(),
            Problem::LacksOffset | Problem::MixedOffsets => {
                phrase![Remedy::step("one_zone", phrase!["pass ", time_zone])]
            }
            Problem::UnknownZone => phrase![
                phrase!["pass ", time_zone],
                " with a zone that uses this abbreviation on that day",
            ],
            Problem::OtherOffset | Problem::SkippedTime => ESCAPES.clone(),
            Problem::RepeatedTime => {
                phrase!["pass ", ambiguous("earliest"), " or ", ambiguous("latest")]
            }
        }
    }

    /// It never suggests `strip=`, which would drop a sign, a factor or a unit.
    fn hint_for_unreadable(&self, text: &str) -> Phrase {
        let options = &self.options;
        let is_date = matches!(self.to, DataType::Date32 | DataType::Timestamp(..));
        let is_number = self.to.is_numeric() && text.contains(|c: char| c.is_ascii_digit());
        let negative = |mark: &str| Remedy::setting("negative", mark);
        if is_date && options.unit.is_some() {
            return ESCAPES.clone();
        }
        // A shorter number is more likely Excel's count of days, or `20240131`.
        if is_date && text.len() > 8 && Number::read(text, Mark::Point).is_some() {
            return phrase![
                Remedy::option("unit"),
                " reads a number as time since 1970, ",
                Remedy::option("date_format"),
                " gives a pattern, and ",
                make_null(),
            ];
        }
        if is_date {
            return phrase![Remedy::option("date_format"), " gives the pattern, and ", make_null()];
        }
        if is_number && text.contains('%') && options.percent != Some(true) {
            return phrase![
                Remedy::setting("percent", true),
                " divides values that end in % by 100"
            ];
        }
        if is_number && has_mark_of_sign(text) && options.negative.is_none() {
            return phrase![
                Remedy::option("negative"),
                " names the mark of a negative number, such as ",
                negative("DR"),
                " or ",
                negative("CR"),
            ];
        }
        ESCAPES.clone()
    }
}

fn reason(problem: Problem) -> &'static str {
    match problem {
        Problem::Unreadable => "",
        Problem::OtherMark => ": the column has another decimal mark",
        Problem::OtherOrder => ": the column's dates are written another way",
        Problem::OtherCurrency => ": the column is in another currency",
        Problem::StrayCurrency(_) => ": the column is not known to be in that currency",
        Problem::DoubtfulNumber => {
            ": it is ambiguous, and no value tells the decimal mark from a thousands mark"
        }
        Problem::DoubtfulDate => ": it is ambiguous, and no value tells the day from the month",
        Problem::DoubtfulYear => {
            ": it is ambiguous, and no value tells whether the year is first or last"
        }
        Problem::DoubtfulCentury => {
            ": it is ambiguous, as its year may be in the 1900s or the 2000s"
        }
        Problem::Misfit(Misfit::Fraction) => ": its fraction would be lost",
        Problem::Misfit(Misfit::Range) => ": it is out of range",
        Problem::HasOffset => ": it has an offset and the type has none",
        Problem::LacksOffset => ": it has no offset, unlike the times before it",
        Problem::UnknownZone => ": the offset of its time zone is not known",
        Problem::OtherOffset => ": its time zone has another offset at that time",
        Problem::MixedOffsets => ": its offset differs from that of the times before it",
        Problem::SkippedTime => ": a clock change skips that local time",
        Problem::RepeatedTime => ": a clock change repeats that local time",
    }
}

//! What stands around the figure of a number: its sign, its currency and a percent sign.

use std::sync::LazyLock;

use foldhash::HashSet;

use super::number::{MINUS_SIGNS, Number};
use super::{CastOptions, Mark};

/// Signs, then the codes of ISO 4217. `M€` and `k$` are not among them, as they hold a factor.
const CURRENCIES: &str = "\
    $ ¢ £ ¥ € ֏ ؋ ৳ ฿ ៛ ₡ ₦ ₨ ₩ ₪ ₫ ₭ ₮ ₱ ₲ ₴ ₵ ₸ ₹ ₺ ₼ ₽ ₾ ₿ ﷼ ＄ ￡ ￥ ￦ 円 元 원 \
    A$ AU$ C$ CA$ HK$ MX$ NT$ NZ$ R$ S$ US$ $CA $US CN¥ JP¥ Ft Kč kr lei RM Rp Rs zł \
    AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP \
    BYN BZD CAD CDF CHF CLP CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP \
    GEL GHS GIP GMD GNF GTQ GYD HKD HNL HRK HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS \
    KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR \
    MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON RSD RUB RWF \
    SAR SBD SCR SDG SEK SGD SHP SLE SLL SOS SRD SSP STN SVC SYP SZL THB TJS TMT TND TOP TRY TTD \
    TWD TZS UAH UGX USD UYU UZS VED VES VND VUV WST XAF XCD XCG XOF XPF YER ZAR ZMW ZWG ZWL";

/// Marks of debit and credit. Where one of a pair is the negative, the other is the positive.
const OPPOSITES: [[&str; 2]; 5] =
    [["DR", "CR"], ["DB", "CR"], ["D", "C"], ["DEBIT", "CREDIT"], ["S", "H"]];

/// `(£5)`, `-£5`, `5 EUR-` and `5 DR` all have the figure `5`, and are negative.
#[derive(Debug, Clone, Copy)]
pub(super) struct Amount<'a> {
    pub figure: &'a str,
    pub currency: Option<&'static str>,
    /// None if no sign is written.
    negative: Option<bool>,
    percent: bool,
}

impl<'a> Amount<'a> {
    /// None if it has two signs, two currencies or two percent signs.
    pub(super) fn read(text: &'a str, options: &CastOptions) -> Option<Self> {
        let mut amount = Self { figure: text, currency: None, negative: None, percent: false };
        loop {
            let text = options.trim(amount.figure);
            let before_percent =
                if options.percent == Some(true) { text.strip_suffix('%') } else { None };
            let (rest, is_repeated) = if let Some(rest) = before_percent {
                (rest, std::mem::replace(&mut amount.percent, true))
            } else if let Some((rest, currency)) = without_currency(text) {
                (rest, amount.currency.replace(currency).is_some())
            } else if let Some((rest, negative)) = without_sign(text, options) {
                (rest, amount.negative.replace(negative).is_some())
            } else {
                return Some(Self { figure: text, ..amount });
            };
            if is_repeated {
                return None;
            }
            amount.figure = rest;
        }
    }

    pub(super) fn number(&self, mark: Mark) -> Option<Number> {
        let number = Number::read(self.figure, mark)?;
        let number = if self.percent { number.hundredth() } else { number };
        Some(if self.negative == Some(true) { number.negated() } else { number })
    }

    /// Whether a figure that both marks can read needs evidence. A bare `1.234` does not, since
    /// that is how programs write the fraction; `1,234` and `1.234 €` are written for people.
    pub(super) fn needs_evidence(&self) -> bool {
        self.figure.contains(',') || (self.currency.is_some() && self.figure.contains('.'))
    }
}

/// Whether the text starts or ends with a usual mark of debit or credit.
pub(super) fn has_mark_of_sign(text: &str) -> bool {
    let is_mark =
        |word: &str| OPPOSITES.as_flattened().iter().any(|m| m.eq_ignore_ascii_case(word));
    end_words(text).into_iter().any(is_mark)
}

/// The text without `word` at one of its ends, in either case.
pub(super) fn without_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    // The point of `Rs.50` belongs to the word, so what follows is no fraction.
    let is_shortened =
        |rest: &str| word.ends_with(char::is_alphabetic) && rest.starts_with(['.', ',']);
    let (first, rest) = text.split_at_checked(word.len()).unwrap_or_default();
    if first.eq_ignore_ascii_case(word) && !is_shortened(rest) {
        return Some(rest);
    }
    let (rest, last) = text.split_at_checked(text.len().checked_sub(word.len())?)?;
    last.eq_ignore_ascii_case(word).then_some(rest)
}

/// The first and the last word, each empty if the text has a digit or punctuation there.
fn end_words(text: &str) -> [&str; 2] {
    let ends_word = |c: char| {
        matches!(c, '0'..='9' | '.' | ',' | '(' | ')' | '+')
            || c.is_whitespace()
            || MINUS_SIGNS.contains(&c)
    };
    [text.split(ends_word).next(), text.rsplit(ends_word).next()].map(Option::unwrap_or_default)
}

fn without_currency(text: &str) -> Option<(&str, &'static str)> {
    static KNOWN: LazyLock<HashSet<&'static str>> =
        LazyLock::new(|| CURRENCIES.split(' ').collect());
    let currency = end_words(text).into_iter().find_map(|word| KNOWN.get(word).copied())?;
    Some((without_word(text, currency)?, currency))
}

/// The rest, and whether the sign is negative.
fn without_sign<'a>(text: &'a str, options: &CastOptions) -> Option<(&'a str, bool)> {
    let mark = options.negative.as_deref().map(str::trim);
    let after_minus = (text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')))
        .or_else(|| text.strip_prefix(MINUS_SIGNS))
        // The dash of the price `5,-` stands for no cents.
        .or_else(|| text.strip_suffix(MINUS_SIGNS).filter(|rest| !rest.ends_with(['.', ','])))
        .or_else(|| without_word(text, mark?));
    if let Some(rest) = after_minus {
        return Some((rest, true));
    }
    let without_opposite = |pair: &[&str; 2]| {
        let mark = mark?;
        let side = pair.iter().position(|word| word.eq_ignore_ascii_case(mark))?;
        without_word(text, pair[1 - side])
    };
    let rest = text.strip_prefix('+').or_else(|| OPPOSITES.iter().find_map(without_opposite))?;
    Some((rest, false))
}

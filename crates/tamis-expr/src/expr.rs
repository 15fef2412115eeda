//! Expressions as users write them: names, not yet checked against a schema.

use std::{fmt, ops};

use crate::Literal;
use crate::convert::{CastOptions, Target};

#[derive(Debug, Clone)]
pub enum Expr {
    Column(String),
    Literal(Literal),
    Call(Function, Vec<Expr>),
    Member(Box<Expr>, String),
    Cast(Box<Expr>, Target, Box<CastOptions>),
    /// A long expression, with pieces that it and later pieces refer to. See [`crate::ExprBuilder`].
    InParts(Vec<Expr>, Box<Expr>),
    /// One of those by its number, with the first column that it reads.
    Part(usize, Option<String>),
}

/// Options of a function (a pattern, a number of digits) are literal arguments after its input.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Function {
    #[strum(serialize = "+")]
    Add,
    #[strum(serialize = "-")]
    Subtract,
    #[strum(serialize = "*")]
    Multiply,
    #[strum(serialize = "/")]
    Divide,
    #[strum(serialize = "//")]
    FloorDivide,
    #[strum(serialize = "%")]
    Modulo,
    #[strum(serialize = "**")]
    Power,
    #[strum(serialize = "==")]
    Equal,
    #[strum(serialize = "!=")]
    NotEqual,
    #[strum(serialize = "<")]
    Less,
    #[strum(serialize = "<=")]
    LessOrEqual,
    #[strum(serialize = ">")]
    Greater,
    #[strum(serialize = ">=")]
    GreaterOrEqual,
    #[strum(serialize = "&")]
    And,
    #[strum(serialize = "|")]
    Or,
    Not,
    Negate,
    Abs,
    Round,
    /// numpy's rounding, which scales, rounds and scales back.
    RoundScaled,
    Truncate,
    /// One of numpy's functions. Its name comes before the operands.
    Math,
    /// The text that a cast gives for a float, as Python prints that.
    FloatText,
    /// Leaves any type but a float as it is.
    NanToNull,
    /// The same for a column, but if its values clash they stay the JSON text that they are.
    KeepQuotes,
    /// The text of a JSON string; any other JSON value stays as it is written.
    Unquote,
    /// A JSON array as it is, and any other JSON value within one.
    JsonArray,
    IsIn,
    IsNull,
    FillNull,
    /// The value, which fails where it is null. Frames use it for integers that hold no null.
    RefuseNull,
    When,
    Upper,
    Lower,
    Title,
    Strip,
    Lstrip,
    Rstrip,
    Length,
    Contains,
    Matches,
    CountMatches,
    /// The number of characters before the first occurrence of a text, or -1.
    Find,
    StartsWith,
    EndsWith,
    Replace,
    ReplaceRegex,
    Slice,
    PadStart,
    PadEnd,
    /// Pads with zeros, which go after a sign.
    Zfill,
    /// At a text or else at white space, and at most as often as a second option says.
    Split,
    /// As `Split`, but the splits that count are the last.
    SplitFromEnd,
    SplitRegex,
    Extract,
    /// A list of the matches, each a struct of its groups, which are named "1", "2" and so on.
    ExtractAll,
    /// A list of the matches, or of their first groups if the pattern has any.
    FindAll,
    FindLast,
    /// As `ReplaceRegex`, for as many matches as a third option says.
    ReplaceFirst,
    /// Takes a start, a stop and a step, as does `ListSlice`.
    SliceByStep,
    Center,
    /// These four keep one letter for one, whatever stands beside it.
    UpperByLetter,
    LowerByLetter,
    TitleByLetter,
    SwapCase,
    CaseFold,
    /// To one of Unicode's forms, such as "NFKD".
    Normalize,
    /// Takes characters, those to put in their places, and those to drop.
    Translate,
    /// The number of times need not be a constant.
    Repeat,
    Sha256,
    Year,
    Quarter,
    Month,
    Day,
    Weekday,
    DayOfYear,
    Hour,
    Minute,
    Second,
    /// Of the second, as is the next.
    Microsecond,
    Nanosecond,
    Strftime,
    /// What the clocks of its zone show, as a time without a zone.
    WallClock,
    /// Of a number. Here and in the next, days and months are counted from the start of 1970.
    MonthOfDay,
    FirstOfMonth,
    /// A list of that many integers from 0.
    CountUp,
    /// A struct of the arguments, which are named by their positions.
    Tuple,
    /// A number below 2^30 that is the same for equal arguments, within one process.
    Checksum,
    /// Of items, their places and a length: a list of that length, with nulls in the other places.
    ListScatter,
    ListGet,
    ListLength,
    ListContains,
    ListJoin,
    ListSlice,
    /// A list of the value alone. Like those below, only binding makes it.
    ListOfOne,
    /// The number of items that are not null.
    ListCount,
    /// The items of the lists within a list.
    ListFlatten,
    /// Each item in a struct, after its index.
    ListEnumerate,
    /// Each item in a struct, before that of a second list which is as long.
    ListZip,
    /// A struct of the arguments after the first, which says where it is null if they all are.
    Struct,
    /// The value, or null in a row where it fails.
    OrNull,
    /// Whether text is a number as a program writes one. With a true option, a whole one.
    IsNumeral,
    /// Whether the value fails.
    Fails,
}

impl Function {
    pub fn is_ordering(self) -> bool {
        matches!(self, Self::Less | Self::LessOrEqual | Self::Greater | Self::GreaterOrEqual)
    }

    /// Of a comparison: whether it holds for two values in that order.
    pub(crate) fn holds_for(self, order: std::cmp::Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            _ => order.is_ge(),
        }
    }

    pub(crate) fn is_arithmetic(self) -> bool {
        use Function::{Add, Divide, FloorDivide, Modulo, Multiply, Power, Subtract};
        matches!(self, Add | Subtract | Multiply | Divide | FloorDivide | Modulo | Power)
    }

    /// Writes a call, infix where the function is an operator.
    pub(crate) fn write(self, args: &[impl fmt::Display], f: &mut fmt::Formatter) -> fmt::Result {
        let name = self.to_string();
        if let ([left, right], false) = (args, name.starts_with(char::is_alphabetic)) {
            // The alternate flag marks an operand, which needs its parentheses.
            let (open, close) = if f.alternate() { ("(", ")") } else { ("", "") };
            return write!(f, "{open}{left:#} {name} {right:#}{close}");
        }
        let mut shown: Vec<_> = args.iter().take(9).map(ToString::to_string).collect();
        if args.len() > shown.len() {
            shown.push("…".to_owned());
        }
        write!(f, "{name}({})", shown.join(", "))
    }
}

pub fn col(name: impl Into<String>) -> Expr {
    Expr::Column(name.into())
}

pub fn lit(value: impl Into<Literal>) -> Expr {
    Expr::Literal(value.into())
}

pub fn when(condition: Expr, then: impl Into<Expr>, otherwise: impl Into<Expr>) -> Expr {
    condition.call(Function::When, [then.into(), otherwise.into()])
}

impl<T: Into<Literal>> From<T> for Expr {
    fn from(value: T) -> Self {
        lit(value)
    }
}

macro_rules! binary_methods {
    ($($method:ident => $function:ident),*) => {$(
        pub fn $method(self, other: impl Into<Expr>) -> Expr {
            self.call(Function::$function, [other.into()])
        }
    )*};
}

impl Expr {
    /// `function(self, rest...)`.
    pub fn call(self, function: Function, rest: impl IntoIterator<Item = Expr>) -> Expr {
        Expr::Call(function, std::iter::once(self).chain(rest).collect())
    }

    binary_methods!(eq => Equal, ne => NotEqual, lt => Less, le => LessOrEqual);
    binary_methods!(gt => Greater, ge => GreaterOrEqual, fill_null => FillNull, matches => Matches);

    /// Whether it names a column, or a member or an item within one.
    pub fn is_reference(&self) -> bool {
        match self {
            Expr::Column(_) => true,
            Expr::Member(input, _) => input.is_reference(),
            Expr::Call(Function::ListGet, args) => args.first().is_some_and(Expr::is_reference),
            _ => false,
        }
    }

    pub fn is_null(self) -> Expr {
        self.call(Function::IsNull, [])
    }

    pub fn is_in(self, values: impl IntoIterator<Item = impl Into<Literal>>) -> Expr {
        self.call(Function::IsIn, values.into_iter().map(lit))
    }

    pub fn member(self, name: impl Into<String>) -> Expr {
        Expr::Member(Box::new(self), name.into())
    }

    /// The functions of a list, as in `col("tags").list().len()`.
    pub fn list(self) -> ListFunctions {
        ListFunctions(self)
    }

    pub fn cast(self, target: impl Into<Target>) -> Expr {
        Expr::Cast(Box::new(self), target.into(), Box::default())
    }

    /// The first column that the expression reads, which errors are reported against.
    pub fn label(&self) -> Option<String> {
        match self {
            Expr::Column(name) => Some(name.clone()),
            Expr::Literal(_) => None,
            Expr::Call(_, args) => args.iter().find_map(Expr::label),
            Expr::Member(input, name) => Some(format!("{}.{name}", input.label()?)),
            Expr::Cast(input, ..) | Expr::InParts(_, input) => input.label(),
            Expr::Part(_, label) => label.clone(),
        }
    }
}

/// See [`Expr::list`].
#[derive(Debug, Clone)]
pub struct ListFunctions(Expr);

impl ListFunctions {
    /// The item at `index`, from 0 or from -1 at the end. It is null if there is none.
    pub fn get(self, index: i64) -> Expr {
        self.0.call(Function::ListGet, [lit(index)])
    }

    pub fn len(self) -> Expr {
        self.0.call(Function::ListLength, [])
    }

    pub fn contains(self, value: impl Into<Expr>) -> Expr {
        self.0.call(Function::ListContains, [value.into()])
    }

    /// The items as text, with `separator` between them. Null items are left out.
    pub fn join(self, separator: &str) -> Expr {
        self.0.call(Function::ListJoin, [lit(separator)])
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident => $function:ident),*) => {$(
        impl<T: Into<Expr>> ops::$trait<T> for Expr {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                self.call(Function::$function, [other.into()])
            }
        }
    )*};
}

operators!(Add add => Add, Sub sub => Subtract, Mul mul => Multiply, Div div => Divide);
operators!(Rem rem => Modulo, BitAnd bitand => And, BitOr bitor => Or);

impl ops::Not for Expr {
    type Output = Expr;

    fn not(self) -> Expr {
        self.call(Function::Not, [])
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Expr::Column(name) => write!(f, "col({name:?})"),
            Expr::Literal(value) => value.fmt(f),
            Expr::Call(function, args) => function.write(args, f),
            Expr::Member(input, name) => write!(f, "{input:#}[{name:?}]"),
            Expr::Cast(input, target, _) => write!(f, "cast({input}, {target})"),
            Expr::InParts(_, whole) => whole.fmt(f),
            Expr::Part(..) => f.write_str("…"),
        }
    }
}

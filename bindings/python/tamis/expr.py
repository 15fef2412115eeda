"""Expressions: `col("Amount") * 1.2 > lit(100)`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from tamis._types import Spelling, TypeLike, check_keywords, native_type

if TYPE_CHECKING:
    from typing_extensions import Unpack

#: A function's name and its arguments, as the native module reads them.
Node = tuple[Any, ...]

_MOST_SHOWN = 100


def col(name: str) -> Expr:
    """The column of this name, or else the member of a struct that it is the path of: `a.b.c`."""
    if not isinstance(name, str):
        raise TypeError(f"a column's name must be text, not {name!r}")
    return Expr(("col", name))


def lit(value: Any) -> Expr:
    """A constant: None, a bool, number, str, Decimal, date, datetime, time or timedelta."""
    return value if isinstance(value, Expr) else Expr(_constant(value))


def when(condition: Expr) -> When:
    """Starts `when(a).then(x).when(b).then(y).otherwise(z)`."""
    return When((), lit(condition))


def _constant(value: Any) -> Node:
    if value is None or isinstance(value, bool | float | str):
        return ("lit", value)
    import datetime
    import decimal

    if getattr(getattr(value, "dtype", None), "kind", "") in ("m", "M") and value.shape == ():
        return _numpy_time(value)
    if hasattr(value, "__index__") and abs(operator.index(value)) < 2**63:
        return ("lit", operator.index(value))
    if isinstance(value, int | decimal.Decimal):
        text = f"{decimal.Decimal(value):f}"
        return ("cast", ("lit", text), f"Decimal128(38, {len(text.partition('.')[2])})", {})
    if isinstance(value, datetime.timedelta):
        # pandas' subclasses have nanoseconds, and a `resolution` that is their unit's.
        micros = (value.days * 86_400 + value.seconds) * 1_000_000 + value.microseconds
        if nanos := getattr(value, "nanoseconds", 0):
            return ("cast", ("lit", micros * 1000 + nanos), "Duration(ns)", {})
        return ("cast", ("lit", micros), "Duration(µs)", {})
    if isinstance(value, datetime.datetime):
        if value != value:
            return ("lit", None)  # pandas' NaT
        unit = "ns" if getattr(value, "nanosecond", 0) else "µs"
        kind = f"Timestamp({unit})" if value.tzinfo is None else f'Timestamp({unit}, "UTC")'
        return ("cast", ("lit", value.isoformat()), kind, {})
    if isinstance(value, datetime.time) and value.tzinfo is not None:
        raise TypeError(f"cannot use {value!r} as a constant: a time of day has no zone")
    if isinstance(value, datetime.date | datetime.time):
        base = "date" if isinstance(value, datetime.date) else "time"
        return ("cast", ("lit", value.isoformat()), native_type(base), {})
    if getattr(value, "shape", None) == ():
        return _constant(value.item())
    raise TypeError(f"cannot use {value!r} as a constant")


def _numpy_time(value: Any) -> Node:
    """In nanoseconds, or in months, numpy's `item()` is a bare integer."""
    if not isinstance(item := value.item(), int):
        return _constant(item)
    if not str(value.dtype).endswith("[ns]"):
        raise TypeError(f"cannot use {value!r} as a constant: give it a unit from days to ns")
    if value.dtype.kind == "m":
        return ("cast", ("lit", item), "Duration(ns)", {})
    return ("cast", ("lit", str(value)), "Timestamp(ns)", {})


def call(function: str, *arguments: Any) -> Expr:
    return Expr((function, *(lit(argument)._node for argument in arguments)))


def _operator(function: str, reflected: bool = False) -> Callable[[Expr, Any], Expr]:
    def apply(self: Expr, other: Any) -> Expr:
        return call(function, other, self) if reflected else call(function, self, other)

    return apply


def _show(root: Node) -> str:
    """A loop can make an expression of any size, so only its start is shown."""
    room = _MOST_SHOWN

    def show(node: Node) -> str:
        nonlocal room
        kind, *parts = node
        if kind in ("col", "lit"):
            return f"col({parts[0]!r})" if kind == "col" else repr(parts[0])
        if (room := room - 1) < 0:
            return "…"
        if kind in ("member", "cast"):
            after = f"[{parts[1]!r}]" if kind == "member" else f".cast({parts[1]})"
            return show(parts[0]) + after
        shown = [show(part) for part in parts]
        if kind[0].isalpha():
            return f"{kind}({', '.join(shown)})"
        return f"({f' {kind} '.join(shown)})"

    return show(root)


class Expr:
    """A value computed for each row. Build one with `col` and `lit`.

    Arithmetic is Python's, but an integer that overflows is an error. A comparison with null is
    false, except `!=`, and `~` is the exact complement. The right side of `&` and `|` can only
    fail in rows that the left side leaves open.
    """

    __slots__ = ("_node",)
    # Makes numpy's scalars leave an operation to the reflected methods.
    __array_ufunc__ = None

    def __init__(self, node: Node) -> None:
        self._node = node

    def __repr__(self) -> str:
        return _show(self._node)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "an expression has no truth value; combine conditions with & | ~ instead of"
            " and, or, not, and put each comparison in parentheses"
        )

    def __iter__(self) -> NoReturn:
        raise TypeError("an expression cannot be iterated; for membership, use .isin()")

    def __eq__(self, other: object) -> Expr:  # type: ignore[override]
        return call("==", self, other)

    def __ne__(self, other: object) -> Expr:  # type: ignore[override]
        return call("!=", self, other)

    __lt__ = _operator("<")
    __le__ = _operator("<=")
    __gt__ = _operator(">")
    __ge__ = _operator(">=")
    __add__ = _operator("+")
    __sub__ = _operator("-")
    __mul__ = _operator("*")
    __truediv__ = _operator("/")
    __floordiv__ = _operator("//")
    __mod__ = _operator("%")
    __pow__ = _operator("**")
    __and__ = _operator("&")
    __or__ = _operator("|")
    __radd__ = _operator("+", reflected=True)
    __rsub__ = _operator("-", reflected=True)
    __rmul__ = _operator("*", reflected=True)
    __rtruediv__ = _operator("/", reflected=True)
    __rfloordiv__ = _operator("//", reflected=True)
    __rmod__ = _operator("%", reflected=True)
    __rpow__ = _operator("**", reflected=True)
    __rand__ = _operator("&", reflected=True)
    __ror__ = _operator("|", reflected=True)

    def __invert__(self) -> Expr:
        return call("not", self)

    def __neg__(self) -> Expr:
        return call("negate", self)

    def __getitem__(self, member: str) -> Expr:
        """A member of a struct."""
        if not isinstance(member, str):
            raise TypeError(f"a member's name must be text, not {member!r}; a list has .list.get()")
        return Expr(("member", self._node, member))

    def abs(self) -> Expr:
        return call("abs", self)

    def round(self, digits: int | None = 0) -> Expr:
        """Rounds half to even, as Python does. The type stays the same."""
        return call("round", self, digits)

    __abs__ = abs
    __round__ = round

    def isin(self, values: Iterable[Any]) -> Expr:
        """Whether the value is one of these constants. None among them matches null."""
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise TypeError(f"isin takes a list of values, not {values!r}")
        return call("is_in", self, *values)

    def between(self, low: Any, high: Any) -> Expr:
        """Whether the value is from `low` to `high`, both included."""
        return call("&", call(">=", self, low), call("<=", self, high))

    def is_null(self) -> Expr:
        return call("is_null", self)

    def is_not_null(self) -> Expr:
        return ~self.is_null()

    def fill_null(self, value: Any) -> Expr:
        """Takes `value`, a constant or an expression, where this is null."""
        return call("fill_null", self, value)

    def cast(
        self,
        to: TypeLike,
        *,
        errors: Literal["raise", "null"] = "raise",
        **spelling: Unpack[Spelling],
    ) -> Expr:
        """Converts by the rules of `CastTypes`."""
        check_keywords("cast", spelling, Spelling.__annotations__)
        return Expr(("cast", self._node, native_type(to), {"errors": errors, **spelling}))

    @property
    def dt(self) -> DateFunctions:
        """The `DateFunctions` of a date, a time or a datetime."""
        return DateFunctions(self)

    @property
    def list(self) -> ListFunctions:
        """The `ListFunctions` of a list."""
        return ListFunctions(self)

    @property
    def str(self) -> TextFunctions:
        """The `TextFunctions` of text."""
        return TextFunctions(self)


class When:
    """A condition that waits for its `then`."""

    def __init__(self, earlier: tuple[tuple[Expr, Expr], ...], condition: Expr) -> None:
        self._earlier = earlier
        self._condition = condition

    def then(self, value: Any) -> Then:
        return Then((*self._earlier, (self._condition, lit(value))))


class Then(Expr):
    """Null where no condition holds, unless `otherwise` follows."""

    __slots__ = ("_branches",)

    def __init__(self, branches: tuple[tuple[Expr, Expr], ...]) -> None:
        self._branches = branches
        super().__init__(self.otherwise(None)._node)

    def when(self, condition: Expr) -> When:
        return When(self._branches, lit(condition))

    def otherwise(self, value: Any) -> Expr:
        result = lit(value)
        for condition, then in reversed(self._branches):
            result = call("when", condition, then, result)
        return result


class TextFunctions:
    """`expr.str`. Null stays null, except that tests are false for it."""

    def __init__(self, text: Expr) -> None:
        self._text = text

    def upper(self) -> Expr:
        return call("upper", self._text)

    def lower(self) -> Expr:
        return call("lower", self._text)

    def title(self) -> Expr:
        return call("title", self._text)

    def strip(self, characters: str | None = None) -> Expr:
        return call("strip", self._text, characters)

    def lstrip(self, characters: str | None = None) -> Expr:
        return call("lstrip", self._text, characters)

    def rstrip(self, characters: str | None = None) -> Expr:
        return call("rstrip", self._text, characters)

    def len(self) -> Expr:
        """The number of characters."""
        return call("length", self._text)

    def contains(self, pattern: str, *, regex: bool = True) -> Expr:
        return call("matches" if regex else "contains", self._text, pattern)

    def startswith(self, prefix: str) -> Expr:
        return call("starts_with", self._text, prefix)

    def endswith(self, suffix: str) -> Expr:
        return call("ends_with", self._text, suffix)

    def replace(self, old: str, new: str, *, regex: bool = False) -> Expr:
        r"""Replaces every occurrence. With `regex`, `new` may hold `\1` and `\g<name>`."""
        return call("replace_regex" if regex else "replace", self._text, old, new)

    def slice(self, start: int | None = None, stop: int | None = None) -> Expr:
        """`text[start:stop]`."""
        return call("slice", self._text, start, stop)

    def split(self, separator: str | None = None) -> Expr:
        """A list; without a separator, split at white space."""
        return call("split", self._text, separator)

    def extract(self, pattern: str, group: int = 1) -> Expr:
        """A group of the first match; null if there is none."""
        return call("extract", self._text, pattern, group)

    def sha256(self) -> Expr:
        """The hexadecimal digest of the text as UTF-8."""
        return call("sha256", self._text)


class ListFunctions:
    """`expr.list`. A null list gives null, except that it contains nothing.

    A path may lead through lists here: `col("lines.sku").list` has the `sku` of every line.
    """

    def __init__(self, items: Expr) -> None:
        self._items = items

    def get(self, index: int) -> Expr:
        """The item at `index`, from 0, or from -1 at the end; null if there is none."""
        return call("list_get", self._items, index)

    def len(self) -> Expr:
        """The number of items."""
        return call("list_length", self._items)

    def contains(self, value: Any) -> Expr:
        """Whether an item equals `value`, a constant or an expression. None matches a null item."""
        return call("list_contains", self._items, value)

    def join(self, separator: str) -> Expr:
        """The items as text, with `separator` between them. Null items are left out."""
        return call("list_join", self._items, separator)


class DateFunctions:
    """`expr.dt`, for dates, datetimes and times, in the column's own time zone."""

    def __init__(self, moment: Expr) -> None:
        self._moment = moment

    def year(self) -> Expr:
        return call("year", self._moment)

    def quarter(self) -> Expr:
        return call("quarter", self._moment)

    def month(self) -> Expr:
        return call("month", self._moment)

    def day(self) -> Expr:
        return call("day", self._moment)

    def weekday(self) -> Expr:
        """Monday is 0."""
        return call("weekday", self._moment)

    def dayofyear(self) -> Expr:
        return call("day_of_year", self._moment)

    def hour(self) -> Expr:
        return call("hour", self._moment)

    def minute(self) -> Expr:
        return call("minute", self._moment)

    def second(self) -> Expr:
        return call("second", self._moment)

    def date(self) -> Expr:
        return self._moment.cast("date")

    def strftime(self, pattern: str) -> Expr:
        return call("strftime", self._moment, pattern)

"""Columns of Python objects that have no one type, as pandas' `object` dtype holds them.

The engine carries a code for each object (see `_object_codes`), so such a column can be moved,
chosen from and tested for null like any other. Whatever depends on the objects themselves takes a
pass at the call, and is worked out in Python, once for each distinct code.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from tamis.expr import Expr, Node, call, col, lit
from tamis.frame import _gaps, _kinds, _object_codes, _run
from tamis.frame._arguments import unsupported
from tamis.frame._changes import Watch
from tamis.frame._constants import constant, is_missing
from tamis.frame._plan import INTS_AS_FLOATS, MIXED, OBJECT, Column, Plan
from tamis.frame.errors import UnsupportedOperationError, UnsupportedTypeError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

_NAN = float("nan")
_NEVER_NULL = frozenset((str, int, bool, list, tuple, dict))


class Mixed(str):
    """The dtype of such a column, which equals `MIXED`. It keeps the objects alive."""

    kept: set[_object_codes.Box]
    #: What pandas has for a null.
    null: Any
    #: pandas' dtype, if that is not `object`, such as for intervals or complex numbers.
    shown_as: Any

    def __new__(cls, null: Any = _NAN, shown_as: Any = None) -> Mixed:
        made = super().__new__(cls, MIXED)
        made.kept, made.null, made.shown_as = set(), null, shown_as
        return made

    @classmethod
    def of_all(cls, parts: Sequence[Mixed]) -> Mixed:
        """The dtype of a column that takes its values from columns of these."""
        if all(part is parts[0] for part in parts):
            return parts[0]
        is_alike = len({str(part.shown_as) for part in parts}) == 1
        made = cls(parts[0].null, parts[0].shown_as if is_alike else None)
        made.kept.update(*(part.kept for part in parts))
        return made

    def encoded(self, items: Iterable[Any]) -> pa.Array:
        """The codes of these objects, which it keeps from now on."""
        import pyarrow as pa

        items, encode, kept = list(items), _object_codes.encode, self.kept
        pairs = zip(items, _are_null(items), strict=True)
        codes = [None if is_absent else encode(one, kept) for one, is_absent in pairs]
        return pa.array(codes, pa.string())

    def wrap(self, codes: pa.ChunkedArray) -> pd.Series:
        """The objects, as pandas holds them."""
        import numpy as np
        import pandas as pd
        import pyarrow as pa

        coded = codes.cast(pa.large_string()).combine_chunks().dictionary_encode()
        distinct = np.append(
            _object_codes.decoded(coded.dictionary), np.fromiter([self.null], object)
        )
        items = distinct[coded.indices.fill_null(-1).to_numpy()]
        found = pd.Series(items, dtype=object, copy=False)
        if codes.null_count and isinstance(self.shown_as, pd.IntervalDtype):
            # Beside a null, bounds that were integers are floats.
            return found.astype("interval")
        return found if self.shown_as is None else found.astype(self.shown_as)

    def refuse(self, column: Column, what: str) -> NoReturn:
        held = "Python objects of no one type" if self.shown_as is None else self.shown_as
        raise UnsupportedTypeError(
            f"{what} cannot take the column {column.label!r}, which holds {held}",
            hint="convert it with astype, to_numeric or map",
        )

    def of_one_type(self, plan: Plan, column: Column, what: str) -> Column:
        """The plain values, if these rows have only numbers or only text. `what` needs that."""
        if (found := narrowed(plan, column)).mixed:
            self.refuse(column, what)
        return found

    def aggregated(self, plan: Plan, column: Column, function: str) -> Column:
        """What an aggregate of the column can be taken of."""
        if function != "nunique":
            return self.of_one_type(plan, column, function)
        self.require_distinct_codes(plan, column)
        return column

    def require_distinct_codes(self, plan: Plan, column: Column) -> None:
        """Raises unless equal objects have one code. As in pandas, a list is a `TypeError`."""
        _, objects = _distinct(plan, column)
        if len(set(objects)) < len(objects):
            unsupported(
                f"a key such as {column.label!r}, with equal objects like 1 and 1.0,",
                "convert it with astype or map",
            )

    def ranks(self, plan: Plan, column: Column) -> Column:
        """Numbers that sort as the objects do. As among pandas' labels, text comes last."""

        def rank(objects: list[Any]) -> list[int]:
            ordered = sorted(set(objects), key=lambda one: (isinstance(one, str), one))
            places = {one: place for place, one in enumerate(ordered)}
            return [places[one] for one in objects]

        return _translated(plan, column, lambda objects: _run.arrow_array("0", rank(objects)))

    def apply(self, plan: Plan, build: Callable[..., Expr], operands: Sequence[Any]) -> Column:
        """`Plan.apply`, where some operands are such columns."""
        columns: list[Column] = []
        inputs = []
        for operand in operands:
            if not isinstance(operand, Column) and _is_constant(operand):
                inputs.append(constant(operand))
            else:
                inputs.append(col(str(len(columns))))
                columns.append(operand if isinstance(operand, Column) else literal(plan, operand))
        label = next(one.label for one in operands if isinstance(one, Column))
        return _evaluated(plan, build(*inputs)._node, columns).named(label)


def is_null(value: Any) -> bool:
    return not isinstance(value, (str, int)) and is_missing(value)


def _are_null(items: Sequence[Any]) -> list[bool]:
    """`is_null` of each, without a call for the usual types."""
    return [type(one) not in _NEVER_NULL and is_null(one) for one in items]


def _is_constant(value: Any) -> bool:
    """Whether an expression can hold it as it is."""
    return is_null(value) or (
        isinstance(value, str | int | float) and _kinds.of_scalar(value) != "other"
    )


def _codes(column: Column) -> Column:
    return Column(column.label, column.value)


def _distinct(plan: Plan, column: Column) -> tuple[pa.ChunkedArray, list[Any]]:
    """The distinct values of any column but for null, as the engine and as pandas has them."""
    groups = plan.group([_codes(column)], dropna=True)
    data = _run.table(groups, groups.index)
    return data[0], _run.wrap(data, [column]).iloc[:, 0].tolist()


def _translated(
    plan: Plan, column: Column, convert: Callable[[list[Any]], tuple[Any, str | None]]
) -> Column:
    """`convert` gives an array, and its dtype, for the distinct objects. Null stays null."""
    import pyarrow as pa

    groups = plan.group([_codes(column)], dropna=True)
    inputs = Watch(groups, groups.index, in_order=False)
    held, objects = _distinct(plan, column)
    array, dtype = convert(objects)
    table = _run.scan_table(pa.table([held, array], ["0", "1"]), plan.session)
    found = plan.lookup([_codes(column)], table.replace(index=table.columns[:1]), table.columns[1])
    return Column(column.label, inputs.guarded(plan, [found])[0].value, dtype)


def mapped(plan: Plan, column: Column, function: Callable[[Any], Any]) -> Column:
    """A function without side effects of each distinct object. Null stays null."""
    return _translated(plan, column, lambda objects: array_of(list(map(function, objects))))


def as_text(plan: Plan, column: Column) -> Column:
    """`str` of each object, and of each of Python's lists. Any other column stays as it is."""
    if column.dtype == OBJECT and _kinds.guessed_kind(column) == "other":
        column = as_mixed(plan, column)
    return mapped(plan, column, str) if column.mixed else column


def narrowed(plan: Plan, column: Column) -> Column:
    """`infer_objects`: the plain values, if in these rows they turn out to have one type."""
    if not column.mixed:
        return column._replace(dtype=None) if column.dtype == OBJECT else column
    found = column if column.mixed.shown_as is not None else mapped(plan, column, lambda one: one)
    return column if found.mixed else found


def literal(plan: Plan, value: Any) -> Column:
    """Any object, in every row."""
    dtype = Mixed(value) if is_null(value) else Mixed()
    code = dtype.encoded([value])[0].as_py()
    return plan.apply(lambda: lit(code).cast(str))._replace(dtype=dtype)


def as_mixed(plan: Plan, column: Column) -> Column:
    """Any column as codes, so that it can be combined with objects of other types.

    It takes no pass for text, numbers and booleans whose exact type is known.
    """
    if column.mixed:
        return column
    from pyarrow import types

    [exact] = _run.types(plan, [column])
    kind, dtype = _kinds.of_type(exact), Mixed(None if column.read_with_none else _NAN)
    if column.categories or column.period or types.is_decimal(exact):
        kind = "other"
    if kind == "float" or (kind == "int" and _shows_as_floats(plan, column)):
        codes = plan.apply(
            lambda x: _object_codes.FLOAT + call("float_text", x.cast(float).cast(str)), column
        )
    elif kind == "int":
        codes = plan.apply(lambda x: _object_codes.INT + x.cast(str), column)
    elif kind == "bool":
        codes = plan.apply(lambda x: _object_codes.BOOL + x.cast(str).str.title(), column)
    elif kind in ("text", "null"):
        codes = plan.apply(lambda x: x.cast(str), column)
    elif types.is_nested(exact):
        codes = _row_by_row(plan, column, dtype)
    else:
        if kind in ("datetime", "timedelta"):
            import pandas as pd

            dtype.null = pd.NaT
        codes = _translated(plan, column, lambda objects: (dtype.encoded(objects), None))
    return codes._replace(dtype=dtype)


def _row_by_row(plan: Plan, column: Column, dtype: Mixed) -> Column:
    """The codes of lists or dicts, of which the engine cannot find the distinct ones."""
    import pyarrow as pa

    inputs = Watch(plan, [column])
    objects = _run.wrap(_run.table(plan, [column]), [column._replace(dtype=OBJECT)]).iloc[:, 0]
    table = _run.scan_table(pa.table([dtype.encoded(objects)], ["0"]), plan.session)
    numbered = table.replace(index=[table.position()])
    codes = plan.lookup([plan.position()], numbered, table.columns[0])
    return inputs.guarded(plan, [codes])[0].named(column.label)


def _shows_as_floats(plan: Plan, integers: Column) -> bool:
    if (integers := _gaps.settled(integers)).dtype is not None:
        return integers.dtype == INTS_AS_FLOATS
    return bool(_run.count(plan.where(Expr.is_null, integers).slice(0, 1)))


def unified(parts: Sequence[tuple[Plan, Column]]) -> list[Column]:
    """Columns of any types, each of its own plan, as codes under one and the same dtype."""
    coded = [as_mixed(plan, column) for plan, column in parts]
    dtype = Mixed.of_all([one.mixed for one in coded if one.mixed])
    return [one._replace(dtype=dtype) for one in coded]


def _evaluated(plan: Plan, node: Node, columns: Sequence[Column]) -> Column:
    """An expression of `columns`, in which no function but those that move values sees a code."""
    function, *parts = node
    if function == "col":
        return columns[int(parts[0])]
    if not _reads_objects(node, columns):
        return plan.apply(lambda *_: Expr(node), *map(_hidden_if_mixed, columns))
    places = [at for at, part in enumerate(parts) if isinstance(part, tuple) and part[0] != "lit"]
    given = {at: _evaluated(plan, parts[at], columns) for at in places}
    mixed = [one.mixed for one in given.values() if one.mixed]
    dtype = None
    if mixed and function in ("when", "fill_null"):
        choices = range(function == "when", len(parts))
        both = [given.get(at) or literal(plan, parts[at][1]) for at in choices]
        coded = unified([(plan, one) for one in both])
        dtype, given = coded[0].dtype, given | dict(zip(choices, map(_codes, coded), strict=True))
    elif mixed and function == "is_null":
        given = {0: _codes(given[0])}
    elif mixed and function in ("==", "!=", "is_in"):
        every = [given.get(at) or literal(plan, part[1]) for at, part in enumerate(parts)]
        classes = _classes(plan, [as_mixed(plan, one) for one in every])
        if function == "is_in":
            first, *others = classes
            tests = [
                plan.apply(lambda x, y: (x == y) | (x.is_null() & y.is_null()), first, other)
                for other in others
            ]
            return plan.fold(operator.or_, tests) if tests else plan.literal(False)
        given = dict(enumerate(classes))
    elif mixed:
        what = f"the function {function!r}" if function[0].isalpha() else f"the operator {function}"
        given = {
            at: one.mixed.of_one_type(plan, one, what) if one.mixed else one
            for at, one in given.items()
        }

    def build(*inputs: Expr) -> Expr:
        by_place = dict(zip(given, inputs, strict=True))
        return Expr(
            (function, *(by_place[at]._node if at in given else p for at, p in enumerate(parts)))
        )

    return plan.apply(build, *given.values())._replace(dtype=dtype)


def _hidden_if_mixed(column: Column) -> Column:
    return _codes(column) if column.mixed else column


def _reads_objects(node: Node, columns: Sequence[Column]) -> bool:
    if node[0] == "col":
        return columns[int(node[1])].mixed is not None
    return any(isinstance(part, tuple) and _reads_objects(part, columns) for part in node[1:])


def _classes(plan: Plan, columns: Sequence[Column]) -> list[Column]:
    """Numbers that are equal, in and across these columns, where the objects are."""
    import pyarrow as pa

    numbers: dict[Any, int] = {}
    unhashable: list[Any] = []

    def number(one: Any) -> int:
        try:
            return numbers.setdefault(one, len(numbers))
        except TypeError:
            if one not in unhashable:
                unhashable.append(one)
            return -1 - unhashable.index(one)

    def convert(objects: list[Any]) -> tuple[pa.Array, None]:
        return pa.array(list(map(number, objects)), pa.int64()), None

    return [_translated(plan, column, convert) for column in columns]


def array_of(items: Sequence[Any], stay_objects: bool = False) -> tuple[Any, str | None]:
    """Any Python values as an Arrow array, and the `Column.dtype` that goes with it.

    They get the dtype that pandas infers for a list, or with `stay_objects` keep `object`.
    """
    import pyarrow as pa

    if (array := _plain_array(items, stay_objects)) is not None:
        return array, _object_if(stay_objects)
    nulls = _are_null(items)
    present = list(itertools.compress(items, map(operator.not_, nulls)))
    if _have_one_type(present, stay_objects):
        try:
            array, dtype = _run.arrow_array("0", list(items))
        except (UnsupportedOperationError, UnicodeError):
            pass
        else:
            if not pa.types.is_nested(array.type) or hasattr(present[0], "dtype"):
                return array, _object_if(stay_objects and dtype != "date") or dtype
            # Arrow would give every dict the keys of all, and every number one type.
            if repr(array.drop_null().to_pylist()) == repr(present):
                return array, OBJECT
    dtype = Mixed(next(itertools.compress(items, nulls), _NAN))
    return dtype.encoded(items), dtype


def _plain_array(items: Sequence[Any], exactly: bool) -> pa.Array | None:
    """The quick way, for Python's own numbers, booleans, text or bytes."""
    import pyarrow as pa

    kinds = set(map(type, items)) - {type(None)}
    if kinds == {str, float} and all(one != one for one in items if type(one) is float):
        kinds = {str}
    if not (kinds <= {int, float} or kinds in ({bool}, {str}, {bytes})) or (
        exactly and len(kinds) > 1
    ):
        return None
    try:
        array = pa.array(items, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return None
    # Among integers NaN is a null, which leaves them exact.
    return array.cast(pa.float64()) if kinds == {float} else array


def _object_if(stay_objects: bool) -> str | None:
    return OBJECT if stay_objects else None


def _have_one_type(present: Sequence[Any], exactly: bool) -> bool:
    """Whether Arrow may hold them unchanged. Unless `exactly`, integers can become floats."""
    samples = list({type(one): one for one in present}.values())
    names = {type(one).__name__ for one in samples}
    if names == {"Period"}:
        return not exactly and len({one.freqstr for one in present}) == 1
    if names & {"datetime", "Timestamp"}:
        return names <= {"datetime", "Timestamp"} and len({str(o.tzinfo) for o in present}) == 1
    if len(names) == 1 and names <= {"list", "dict", "ndarray", "bytes", "time", "Decimal", "date"}:
        return True
    if not all(type(one).__module__.partition(".")[0] in _OWN_MODULES for one in samples):
        return False
    kinds = set(map(_kinds.of_scalar, samples))
    if "other" in kinds or names & {"Period", "Interval"}:
        return False
    return len(kinds) <= 1 or (kinds == {"int", "float"} and not exactly)


#: A subclass from any other, such as an enumeration of numbers, would lose its class.
_OWN_MODULES = ("builtins", "datetime", "numpy", "pandas")

"""What a frame holds: native rows and values, and the labels that pandas gives them."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from tamis import _arrow
from tamis.errors import PlanError, TamisError
from tamis.expr import Expr, col
from tamis.frame import _columns, _hints, _source
from tamis.frame._arguments import as_labels, unsupported
from tamis.frame._constants import constant, dtype_of
from tamis.frame.errors import AlignmentError, UnorderedOperationError, UnsupportedTypeError

if TYPE_CHECKING:
    import pyarrow as pa

    from tamis import _native
    from tamis.frame._categories import Categories
    from tamis.frame._gaps import Gaps
    from tamis.frame._objects import Mixed
    from tamis.frame.session import Session

#: The dtype of a column that has `pd.NA` for null: `Int64`, `Float64`, `boolean` or `string`.
NULLABLE = "nullable"


class _ArrowBacked(str):
    pass


#: The dtype of a column of pandas' `ArrowDtype`. Its nulls behave alike, so it equals `NULLABLE`.
ARROW = _ArrowBacked(NULLABLE)
#: The dtype of integers that pandas holds as floats. They stay exact where a float would round.
INTS_AS_FLOATS = "float64"
#: The dtype of values of one type, such as text, that pandas holds as Python's objects.
OBJECT = "object"
#: What the dtype of objects of several types equals. See `_objects.Mixed`.
MIXED = "mixed objects"
_MOVES = ("shift", "ffill", "bfill")
_PICKS = ("min", "max", "first", "last")


class Column(NamedTuple):
    label: Hashable
    value: _native.Value
    #: What pandas' dtype has to say that Arrow's type does not; None if there is nothing. It is
    #: `NULLABLE`, `INTS_AS_FLOATS`, `DATE_OBJECTS`, `OBJECT`, `MIXED`, the categories, a period
    #: such as "period[M]", or a narrow integer type that the values keep if they fit.
    dtype: str | Categories | None = None
    #: Its exact type, if the start of the input suggests types that it cannot be computed from.
    corrected_type: pa.DataType | None = None
    #: The value as it was read, if pandas has None for its nulls, and not NaN.
    read_with_none: _native.Value | None = None
    #: pandas' offset between the times of an index. It is shown only while the labels fit it.
    freq: Any = None
    #: Where it may have had nulls, which make floats of integers even once they are gone.
    gaps: frozenset[Gaps] = frozenset()

    @property
    def type(self) -> pa.DataType | None:
        """Its likely Arrow type, from the start of the input. None if there is no telling.

        A later value can widen integers to floats and anything to text, so this may rule
        something out only once the exact types confirm it.
        """
        try:
            return _arrow.schema(self.value.schema()).field(0).type
        except TamisError:
            return self.corrected_type

    @property
    def categories(self) -> Categories | None:
        return None if isinstance(self.dtype, str) else self.dtype

    @property
    def mixed(self) -> Mixed | None:
        """Its dtype if it holds Python objects of no one type, for which its values are codes."""
        return cast("Mixed", self.dtype) if self.dtype == MIXED else None

    @property
    def period(self) -> str | None:
        """The dtype of its periods, if it holds those. They are text such as "2024-02"."""
        if self.categories is not None:
            return self.categories.period
        return str(self.dtype) if str(self.dtype).startswith("period") else None

    @property
    def has_own_order(self) -> bool:
        """Whether it sorts by its categories or its objects, and so not by its values."""
        if self.categories is not None:
            return not self.categories.is_sorted
        return self.mixed is not None

    def require_order_of_values(self, what: str) -> None:
        if self.mixed:
            self.mixed.refuse(self, what)
        if self.has_own_order:
            unsupported(f"{what} of categories in an order of their own", "use .cat.codes")

    def named(self, label: Hashable) -> Column:
        return self._replace(label=label)

    def with_value(self, value: _native.Value) -> Column:
        """This column with another value, such as its own values in other rows."""
        return self._replace(value=value)


def values(columns: Iterable[Column]) -> list[_native.Value]:
    return [column.value for column in columns]


def labels(columns: Iterable[Column]) -> list[Hashable]:
    return [column.label for column in columns]


class OneLevel(tuple[Column, ...]):
    """An index of one level that pandas makes a MultiIndex all the same."""


#: Finds numbers that sort the values of a level as pandas lists them. None if it sorts the values.
Rank = Callable[[], Column | None]


class Ranked(tuple[Column, ...]):
    """An index that remembers in which order its levels were made, as pandas' MultiIndex does.

    That order is the one that `unstack` gives, so that it undoes `stack`.
    """

    ranks: Sequence[Rank]


class _Sort(NamedTuple):
    """A step that reorders the rows, and drops none."""

    keys: list[tuple[_native.Value, bool, bool]]


class _Slice(NamedTuple):
    offset: int
    length: int | None


class _Check(NamedTuple):
    """A step that keeps every row in its place, or fails the run."""

    rows: _native.Rows


class Numbering:
    """pandas' default index: the position that a row had when its frame was last numbered.

    New rows `inherit` the numbers of the rows that they were made of, where pandas keeps those.
    """

    def __init__(self, rows: _native.Rows, inherit: Callable[[], Column] | None = None) -> None:
        self.rows = rows
        self.inherited: Column | None = None
        #: For rows that have no order: all the columns of the first frame that was made of them.
        self.first_columns: Sequence[Column] | None = None
        #: Whether the rows are a reader's, the first of which are cheap to look at.
        self.is_as_read = False
        #: Rows that have no order have no numbers, and pass none on.
        self.exists = rows.ordered and inherit is None
        if inherit is not None:
            # Now, since a loop of `concat` would otherwise leave a chain to recurse through.
            with contextlib.suppress(UnorderedOperationError):
                self.inherited, self.exists = inherit(), True

    @functools.cached_property
    def column(self) -> Column:
        _require_order(self.exists, "numbering rows")
        return self.inherited or Column(None, self.rows.window("position", None, [], {}))


def _require_order(is_ordered: bool, what: str) -> None:
    if not is_ordered:
        raise UnorderedOperationError(
            f"{what} depends on the order of rows, and these have none",
            hint="call sort_values first, or pass order_by=",
        )


@dataclasses.dataclass(frozen=True, eq=False)
class Plan:
    """A DataFrame, or with one column a Series. It is immutable."""

    rows: _native.Rows
    session: Session
    numbering: Numbering
    #: To iterate or count them can take a pass: see `_columns`. `has` and `find` avoid that.
    columns: Sequence[Column] = ()
    #: The declared index, if any.
    index: Sequence[Column] = ()
    #: The name of each level of the column labels.
    column_names: Sequence[Hashable] = (None,)
    #: What has chosen or moved rows since they were numbered. Equal steps mean equal rows.
    steps: tuple[object, ...] = ()
    #: Values that tell all rows apart, if any are known.
    unique: Sequence[_native.Value] = ()
    #: Whether it was made of data in memory that has no rows.
    is_blank: bool = False
    #: Of a `group`: the plan whose rows were grouped.
    grouped: Plan | None = None
    #: The items of pandas' `attrs`, which every frame that is made of this one inherits.
    attrs: tuple[tuple[Hashable, Any], ...] = ()

    def with_new_rows(
        self, rows: _native.Rows, inherit: Callable[[], Column] | None = None
    ) -> Plan:
        """A plan with no columns yet for rows that are not a selection of these."""
        numbering = Numbering(rows, inherit)
        return Plan(rows, self.session, numbering, column_names=self.column_names, attrs=self.attrs)

    def replace(self, **changes: Any) -> Plan:
        if "columns" in changes and not _columns.is_partial(changes["columns"]):
            changes["columns"] = _columns.listed(changes["columns"])
        # Not through `__init__`, which for a frozen class takes five times as long.
        made = object.__new__(Plan)
        vars(made).update(vars(self), **changes)
        return made

    def with_attrs(self, attrs: Mapping[Hashable, Any]) -> Plan:
        """Unchanged, it is itself."""
        are_kept = all(key in attrs and attrs[key] is value for key, value in self.attrs)
        is_same = are_kept and len(attrs) == len(self.attrs)
        return self if is_same else self.replace(attrs=tuple(attrs.items()))

    def with_columns(self, columns: Iterable[Column]) -> Plan:
        return self.replace(columns=_columns.listed(columns))

    def map_columns(self, change: Callable[[Column], Column]) -> Plan:
        """Changes every column's values and keeps its label."""
        return self.with_columns(change(old).named(old.label) for old in self.columns)

    def completed(self) -> Plan:
        """With every column found. Until then, a label of a merge may yet get a suffix."""
        return self.with_columns(self.columns)

    def single(self, column: Column) -> Plan:
        return self.replace(columns=(column,), column_names=(None,))

    def renumbered(self, wanted: bool = True) -> Plan:
        if not wanted:
            return self
        # Without steps, unique keys are taken to be in their order.
        unique = () if self.steps else self.unique
        numbering = Numbering(self.rows)
        numbering.first_columns = self.numbering.first_columns
        return self.replace(index=(), numbering=numbering, steps=(), unique=unique)

    def in_steady_order(self) -> Plan:
        """Rows that have no order, in one that is the same in every run and for every column.

        Otherwise the values of two Series of one frame, taken apart, would not pair up.
        """
        if self.rows.ordered or not (columns := self.numbering.first_columns):
            return self
        keys = [(self._sortable(one).value, True, False) for one in columns]
        return self.replace(rows=self.rows.sort(keys))

    def _sortable(self, column: Column) -> Column:
        from pyarrow import types

        plain = Column(column.label, column.value)
        own = plain.type
        # Text that was cast is sorted as text, even if it spells numbers.
        as_text = own is not None and (types.is_nested(own) or types.is_string(own))
        return self.apply(lambda x: x.cast(str), plain) if as_text else plain

    def with_step(self, step: object, rows: _native.Rows) -> Plan:
        return self.replace(rows=rows, steps=(*self.steps, step))

    def covers(self, other: Plan) -> bool:
        """Of two plans with one numbering: whether this is known to have every row of `other`."""
        steps = list(self.steps)
        while steps and isinstance(steps[-1], _Sort):
            steps.pop()
        return steps == list(other.steps[: len(steps)])

    @property
    def row_labels(self) -> Sequence[Column]:
        """The index, declared or not."""
        return self.index or (self.numbering.column,)

    @property
    def first_number(self) -> int | None:
        """Where the labels start if they only count up, and so need not be computed."""
        if self.index:
            return None
        if not self.numbering.exists:
            return 0
        moves = [step for step in self.steps if not isinstance(step, _Check)]
        offsets = [step.offset for step in moves if isinstance(step, _Slice)]
        return None if self.numbering.inherited or len(offsets) < len(moves) else sum(offsets)

    def with_names(self, axis: str, names: Sequence[Hashable]) -> Plan:
        """With a name for each level of the "index" or the "columns". Unchanged, it is itself."""
        old = list(self.column_names) if axis == "columns" else labels(self.index) or [None]
        if len(names) != len(old):
            raise ValueError(f"Length of new names must be {len(old)}, got {len(names)}")
        if old == list(names):
            return self
        if axis == "columns":
            # A copy of `TypedNames` keeps its dtypes.
            own = self.column_names
            renamed = copy.copy(own) if isinstance(own, list) else list(own)
            renamed[:] = names
            return self.replace(column_names=renamed)
        return self.replace(index=list(map(Column.named, self.row_labels, names)))

    def padded(self, label: Hashable) -> Hashable:
        """The label with a part for every level of the column labels."""
        parts = label if isinstance(label, tuple) else (label,)
        depth = len(self.column_names)
        return label if depth == 1 else parts + ("",) * (depth - len(parts))

    def has(self, label: Hashable) -> bool:
        return self.padded(label) in _columns.enough_for(self.columns, [label]).places

    def find(self, wanted: Iterable[Hashable]) -> list[Column]:
        """Every column with one of these labels, or under one, in the order asked for."""
        wanted = list(wanted)
        columns = _columns.enough_for(self.columns, wanted)
        under = columns.places_under if len(self.column_names) > 1 else {}
        return [columns[at] for one in wanted for at in under.get(one) or columns.places[one]]

    def keys(self, names: Any) -> Sequence[Column]:
        """The `key` for one label or for each of several. None stands for all the columns."""
        if isinstance(names, tuple) and not self.has(names):
            names = list(names)
        return self.columns if names is None else [self.key(name) for name in as_labels(names)]

    def key(self, label: Hashable) -> Column:
        """The one column or level of the index with this label."""
        found = self.find([label]) if self.has(label) else []
        found = found or [level for level in self.index if level.label == label]
        if len(found) > 1:
            raise ValueError(f"The column label {label!r} is not unique.")
        if not found:
            raise KeyError(label)
        return found[0]

    def level(self, name: Hashable) -> int:
        """The position of a level of the index, given by name or number."""
        names = labels(self.row_labels)
        if name in names:
            return names.index(name)
        if isinstance(name, int):
            return range(len(names))[name]
        raise KeyError(f"Level {name} not found")

    def assigned(self, column: Column) -> Plan:
        new = column.named(self.padded(column.label))
        is_unknown = new.label != column.label and not self.has(column.label)
        if is_unknown and column.label in _columns.listed(self.columns).places_under:
            unsupported("assigning to every column under a label", "assign each in turn")
        return self.replace(columns=_columns.derived(lambda old: old.assigned(new), self.columns))

    def checked(self, result: Column) -> Column:
        """`result`, unless the operation that made it does not take the types of its inputs."""
        try:
            result.value.schema()
        except PlanError:
            try:
                [exact] = _source.types(self.rows, [result.value], self.session)
            except PlanError as error:
                hint = error.hint or _hints.CONVERT
                raise UnsupportedTypeError(error._reason or str(error), hint=hint) from None
            return result._replace(corrected_type=exact)
        except TamisError:
            # The input is at fault, which the run reports.
            pass
        return result

    def apply(self, build: Callable[..., Expr], *operands: Any) -> Column:
        """An expression over columns and constants, labelled as the first of those columns."""
        for operand in operands:
            if isinstance(operand, Column) and operand.mixed:
                return operand.mixed.apply(self, build, operands)
        columns: list[Column] = []
        inputs = []
        for operand in operands:
            if isinstance(operand, Column):
                inputs.append(col(str(len(columns))))
                columns.append(operand)
            else:
                inputs.append(constant(operand))
        label = columns[0].label if columns else None
        node = build(*inputs)._node
        return self.checked(Column(label, self.rows.apply(node, values(columns), str(label))))

    def literal(self, value: Any) -> Column:
        # NaN and NaT are nulls, but ones that give the column a type.
        if type(value).__name__ == "NaTType":
            return self.apply(lambda x: x.cast("timestamp[ns]"), value)
        found = self.apply(lambda x: x.cast(float) if isinstance(value, float) else x, value)
        if value is None:
            return found._replace(read_with_none=found.value)
        return found._replace(dtype=dtype_of(value))

    def fold(self, build: Callable[[Expr, Expr], Expr], columns: Sequence[Column]) -> Column:
        """Combines columns in pairs, which keeps the plan shallow however many there are."""
        if len(columns) == 1:
            return columns[0]
        half = (len(columns) + 1) // 2
        return self.apply(build, self.fold(build, columns[:half]), self.fold(build, columns[half:]))

    def require_order(self, what: str) -> None:
        _require_order(self.rows.ordered, what)

    def require_session_of(self, other: Plan) -> None:
        if other.session is not self.session:
            raise AlignmentError("these frames belong to different sessions")

    def window(
        self, function: str, column: Column, keys: Sequence[Column] = (), **options: Any
    ) -> Column:
        if function != "rank" or options["method"] == "first":
            self.require_order(function)
        if function in ("rank", "cummin", "cummax"):
            column.require_order_of_values(function)
        if column.mixed and function not in (*_MOVES, "count"):
            column = column.mixed.of_one_type(self, column, function)
        value = self.rows.window(function, column.value, self._key_values(keys), options)
        stays = function in _MOVES and column.dtype in (MIXED, OBJECT)
        return self.checked(Column(column.label, value, column.dtype if stays else None))

    def _key_values(self, keys: Sequence[Column]) -> list[_native.Value]:
        """The values by which rows are told apart."""
        for key in keys:
            if key.mixed:
                key.mixed.require_distinct_codes(self, key)
        return values(keys)

    def position(self, keys: Sequence[Column] = ()) -> Column:
        """Each row's number in its group, from 0."""
        self.require_order("an operation by position")
        return Column(None, self.rows.window("position", None, self._key_values(keys), {}))

    def filter(self, mask: Column) -> Plan:
        return self.with_step(mask.value, self.rows.filter(mask.value))

    def first_of_each(self, keys: Sequence[Column]) -> Plan:
        self.require_order("drop_duplicates")
        rows = self.rows.first_of_each(self._key_values(keys))
        return self.with_step(rows, rows)

    def where(self, build: Callable[..., Expr], *operands: Any) -> Plan:
        return self.filter(self.apply(build, *operands))

    def _sort_key(self, key: Column) -> Column:
        if key.mixed:
            return key.mixed.ranks(self, key)
        return key.categories.codes(self, key) if key.categories and key.has_own_order else key

    def sort(
        self, keys: Sequence[Column], ascending: Sequence[bool] = (), nulls_first: bool = False
    ) -> Plan:
        directions = zip(keys, ascending or [True] * len(keys), strict=True)
        order = [(self._sort_key(key).value, bool(up), nulls_first) for key, up in directions]
        return self.with_step(_Sort(order), self.rows.sort(order)) if order else self

    def slice(self, offset: int, count: int | None) -> Plan:
        return self.with_step(_Slice(offset, count), self.rows.slice(offset, count))

    def raise_if_any(self, other: Plan, error: str, message: str) -> Plan:
        """This plan, but a run raises `error` if `other` has rows."""
        rows = self.rows.require_empty(other.rows, error, message)
        # As a step, the check follows these columns into any frame that they are assigned to.
        return self.with_step(_Check(rows), rows)

    def group(self, keys: Sequence[Column] = (), sort: bool = False, dropna: bool = False) -> Plan:
        """One row for each group, indexed by its keys."""
        by_codes = sort and any(key.has_own_order for key in keys)
        front = [self.apply(lambda x: x, self._sort_key(key)) for key in keys if by_codes]
        rows, found = self.rows.group(self._key_values([*front, *keys]), sort, dropna)
        found = found[len(front) :]
        index = tuple(map(Column.with_value, keys, found))
        # Groups in their order of appearance are not where their keys would put them.
        return self.with_new_rows(rows).replace(
            index=index, unique=found, steps=() if sort else (rows,), grouped=self
        )

    def aggregate(self, function: str, column: Column | None = None, **options: Any) -> Column:
        """Of a `group`: a function of a column of the rows that were grouped."""
        if column is None or function == "size":
            return Column(column and column.label, self.rows.aggregate("size", None, {}))
        if column.mixed and function not in ("count", "first", "last"):
            column = column.mixed.aggregated(self.grouped or self, column, function)
        if function in ("min", "max"):
            column.require_order_of_values(function)
        value = self.rows.aggregate(function, column.value, options)
        result = column.with_value(value) if function in _PICKS else Column(column.label, value)
        return self.checked(result)

    def lookup(self, keys: Sequence[Column], other: Plan, column: Column) -> Column:
        """`column` from the one row of `other` whose index equals `keys`."""
        self.require_session_of(other)
        found = self.rows.lookup(values(keys), other.rows, values(other.index), column.value)
        return self.checked(column.with_value(found))

    def is_among(self, keys: Sequence[Column], other: Plan, its: Sequence[Column]) -> Column:
        """Whether some row of `other` has these keys in `its` columns."""
        known = other.group(its)
        return self.apply(Expr.is_not_null, self.lookup(keys, known, known.aggregate("size")))

    def with_fewer_than(self, count: int) -> Plan:
        """One row if this plan has fewer than `count`, and otherwise none."""
        whole = self.slice(0, count).group()
        return whole.where(lambda size: size < count, whole.aggregate("size"))

    def broadcast(
        self, function: str, column: Column | None = None, keys: Sequence[Column] = ()
    ) -> Column:
        """An aggregate of each row's group."""
        groups = self.group(keys)
        return self.lookup(keys, groups, groups.aggregate(function, column))

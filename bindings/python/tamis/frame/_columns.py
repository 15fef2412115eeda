"""The columns of a plan, which may have more to them than the start of the input shows.

A key of JSON or XML can first appear in the last record, so only a pass tells all the columns.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tamis.frame._plan import Column

Change = Callable[..., Iterable["Column"]]
_label = operator.attrgetter("label")


class Listed(tuple["Column", ...]):
    """Columns that are found by label at once, so that a loop over a wide frame stays linear."""

    @functools.cached_property
    def places(self) -> Mapping[Hashable, Sequence[int]]:
        unique = dict(zip(map(_label, self), zip(range(len(self))), strict=True))
        if len(unique) == len(self):
            return unique
        found: dict[Hashable, list[int]] = {}
        for at, column in enumerate(self):
            found.setdefault(column.label, []).append(at)
        return found

    @functools.cached_property
    def places_under(self) -> dict[Hashable, list[int]]:
        """By the first level of labels that have several."""
        found: dict[Hashable, list[int]] = {}
        for at, column in enumerate(self):
            if isinstance(column.label, tuple):
                found.setdefault(column.label[0], []).append(at)
        return found

    def assigned(self, column: Column) -> Listed:
        """With `column` in place of its namesakes, or else at the end."""
        columns, places = list(self), self.places
        if column.label not in places:
            places = {**places, column.label: [len(columns)]}
            columns.append(column)
        for at in places[column.label]:
            columns[at] = column
        result = Listed(columns)
        result.places = places
        return result

    def renamed(self, new_labels: Mapping[Hashable, Hashable]) -> Listed:
        columns = list(self)
        for old, new in new_labels.items():
            for at in self.places.get(old, ()):
                columns[at] = self[at].named(new)
        return Listed(columns)

    def without(self, gone: Iterable[Hashable]) -> Listed:
        columns = list(self)
        for at in sorted({at for one in gone for at in self.places.get(one, ())}, reverse=True):
            del columns[at]
        return Listed(columns)


def listed(columns: Iterable[Column]) -> Listed:
    """All the columns, which may take a pass."""
    if type(columns) is Partial:
        return columns._all()
    return columns if type(columns) is Listed else Listed(columns)


class Partial(Sequence["Column"]):
    """The columns known so far. Its first use as a sequence takes a pass to find the rest."""

    def __init__(self, known: Iterable[Column], change: Change, *sources: Sequence[Column]) -> None:
        self.known, self.is_complete = listed(known), False
        self._change, self._sources = change, sources

    def _all(self) -> Listed:
        # Without recursion, since each of thousands of assignments can add a link.
        pending = [self]
        while pending:
            last = pending[-1]
            if waiting := [s for s in last._sources if type(s) is Partial and not s.is_complete]:
                pending += waiting
                continue
            if not last.is_complete:
                last.known = listed(last._change(*map(known, last._sources)))
                last.is_complete = True
            pending.pop()
        return self.known

    def __iter__(self) -> Iterator[Column]:
        return iter(self._all())

    def __getitem__(self, at: Any) -> Any:
        return self._all()[at]

    def __len__(self) -> int:
        return len(self._all())

    def __bool__(self) -> bool:
        return bool(self.known or self._all())


def is_partial(columns: Sequence[Column]) -> bool:
    # Not `isinstance`, which is slow for a subclass of an abstract class.
    return type(columns) is Partial and not columns.is_complete


def known(columns: Sequence[Column]) -> Listed:
    """The columns that are known without a pass over the input."""
    return columns.known if type(columns) is Partial else listed(columns)


def enough_for(columns: Sequence[Column], wanted: Iterable[Hashable]) -> Listed:
    """The known columns if they have these labels, and otherwise all."""
    first = known(columns)
    return first if all(label in first.places for label in wanted) else listed(columns)


def derived(change: Change, *sources: Sequence[Column]) -> Sequence[Column]:
    """`change(*sources)`, of the known columns now and of all once they are needed.

    Under `change`, a late column must not take the label of a known one.
    """
    now = listed(change(*map(known, sources)))
    return Partial(now, change, *sources) if any(map(is_partial, sources)) else now


def mapped(change: Callable[[Column], Column], columns: Sequence[Column]) -> Sequence[Column]:
    """Applies `change` to each column, only once, since values are compared by identity."""
    done = {id(one): (one, change(one)) for one in known(columns)}
    return derived(
        lambda some: (done[id(one)][1] if id(one) in done else change(one) for one in some), columns
    )


def without(columns: Sequence[Column], gone: Collection[Hashable]) -> Sequence[Column]:
    """All but those with these labels."""
    return derived(lambda some: some.without(gone), columns)

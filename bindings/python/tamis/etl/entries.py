"""One batch as entries: making them, tracing them to their records, and routing them."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Iterable
from operator import is_, itemgetter
from typing import Any, cast

from tamis.errors import TamisError
from tamis.etl.hooks import BaseHook, Entry, EntryStatus, hook_name
from tamis.stages import Row
from tamis.validation.plain import row_as_text
from tamis.validation.protocol import Failure, Records, failure

PENDING, VALIDATED, FAILED = EntryStatus.PENDING, EntryStatus.VALIDATED, EntryStatus.FAILED
_DATA = {PENDING: "raw_data", VALIDATED: "validated_data"}
#: By an entry's id, and by the `id()` of its `raw_data`.
Positions = dict[int | str, int]


def _ids(count: int) -> list[str]:
    return os.urandom(16 * count).hex(" ", 16).split()


class EntryBatch:
    """The entries of some records, as the hooks so far have left them."""

    def __init__(self, records: Records) -> None:
        self._positions = records.positions()
        self.entries: list[Entry] = [
            {
                "id": unique,
                "position": position,
                "status": PENDING,
                "raw_data": row,
                "errors": [],
                "metadata": {},
            }
            for unique, position, row in zip(
                _ids(len(records)), self._positions, records.dicts(), strict=True
            )
        ]
        self._first = self.entries[:]
        self._rearranged = False
        #: Pydantic's errors, by the `id()` of their entries.
        self.causes: dict[int, BaseException] = {}

    def run(
        self, hooks: list[BaseHook], execute: Callable[[BaseHook, list[Entry]], list[Entry]]
    ) -> None:
        for hook in hooks:
            if not self.entries:
                return
            entries = self.entries = execute(hook, self.entries)
            if len(entries) != len(self._first) or not all(map(is_, entries, self._first)):
                self._rearranged = True
                if not all(map(_is_complete, entries)):
                    positions = self._positions_by_trace()
                    entries = [_completed(entry, hook, positions) for entry in entries]
                self.entries = _distinct(entries[:])

    def _positions_by_trace(self) -> Positions:
        """A new entry around a record's `raw_data`, or with its id, takes that record's place."""
        positions: Positions = {}
        for entry, position in zip(self._first, self._positions, strict=True):
            if "raw_data" in entry and "id" in entry:
                positions[id(entry["raw_data"])] = positions[str(entry["id"])] = position
        return positions

    def unfailed(self) -> list[Entry]:
        statuses = self._statuses()
        if FAILED not in statuses:
            return self.entries
        return [entry for entry in self.entries if entry["status"] != FAILED]

    def _statuses(self) -> set[Any]:
        try:
            statuses = set(map(itemgetter("status"), self.entries))
        except (KeyError, TypeError) as cause:
            raise TamisError("a hook left an entry without an EntryStatus") from cause
        for unknown in statuses.difference(EntryStatus):
            raise TamisError(f"a hook set an entry's status to {unknown!r}, not an EntryStatus")
        return statuses

    def origins(self) -> tuple[list[int] | None, int]:
        """The record of each entry, if not its own number; and how many entries are additions.

        A copy is known by its position. Any other addition goes with the entry before it.
        """
        if not self._rearranged:
            return None, 0
        by_identity = {id(entry): number for number, entry in enumerate(self._first)}
        by_position: dict[int | None, int] = {}
        for number, position in enumerate(self._positions):
            by_position.setdefault(position, number)
        origins, continued, latest = [], set(), 0
        for entry in self.entries:
            origin = by_identity.get(id(entry), by_position.get(entry["position"]))
            if origin is not None:
                continued.add(latest := origin)
            origins.append(latest)
        return origins, len(origins) - len(continued)

    def rows(self) -> list[Row | None]:
        """What each entry writes."""
        self._statuses()
        try:
            return [
                None if (status := entry["status"]) == FAILED else entry[_DATA[status]]
                for entry in cast("list[Any]", self.entries)
            ]
        except KeyError as missing:
            raise TamisError(f"a hook left an entry without its {missing}") from None

    def failures(
        self, records: Records, origins: list[int] | None, among: Iterable[int] | None = None
    ) -> list[Failure]:
        """Only the entries in `among` are looked at, if it is known which can have failed."""
        found = []
        for number in range(len(self.entries)) if among is None else among:
            if (entry := self.entries[number])["status"] == FAILED:
                record = number if origins is None else origins[number]
                original = entry is self._first[record] or entry["position"] is not None
                raw = None if original else row_as_text(entry["raw_data"])
                problems = [_problem(error) for error in errors_of(entry)]
                problems = problems or [((), "a hook failed this entry, and gave no reason")]
                found.append(failure(records, record, problems, self.causes.get(id(entry)), raw))
        return sorted(found, key=itemgetter(0))


def errors_of(entry: Entry) -> list[Any]:
    """An entry's errors as a list, although a hook may have set a single one."""
    errors: Any = entry.get("errors") or []
    return list(errors) if isinstance(errors, list | tuple) else [errors]


def _distinct(entries: list[Entry]) -> list[Entry]:
    """An entry that is listed twice becomes two, so that what is done to each is done once."""
    if len(set(map(id, entries))) == len(entries):
        return entries
    seen: set[int] = set()
    for number, entry in enumerate(entries):
        if id(entry) in seen:
            parts = {key: copy.copy(part) for key, part in entry.items()}
            entries[number] = cast("Entry", parts)
        seen.add(id(entry))
    return entries


def _is_complete(entry: Any) -> bool:
    return isinstance(entry, dict) and entry.keys() >= _REQUIRED_KEYS


def _completed(entry: Any, hook: BaseHook, positions: Positions) -> Entry:
    """An entry that a hook made needs only its data."""
    if not isinstance(entry, dict) or not ("raw_data" in entry or "validated_data" in entry):
        raise TamisError(
            f"the hook {hook_name(hook)} returned a {type(entry).__name__} that is not an entry",
            hint='a new entry is a dict such as {"raw_data": row}',
        )
    if not entry.keys() >= _REQUIRED_KEYS:
        status = VALIDATED if "validated_data" in entry else PENDING
        position = positions.get(id(entry.get("raw_data")), positions.get(str(entry.get("id"))))
        usual: Any = (_ids(1)[0], position, status, entry.get("validated_data"), [], {})
        entry = {**dict(zip(_REQUIRED, usual, strict=True)), **entry}
    return cast("Entry", entry)


_REQUIRED = ("id", "position", "status", "raw_data", "errors", "metadata")
_REQUIRED_KEYS = frozenset(_REQUIRED)


def _problem(error: Any) -> tuple[tuple[Any, ...], str]:
    """The place and the message of one of an entry's `errors`."""
    if not isinstance(error, dict):
        return (), str(error)
    place = error.get("loc") or error.get("field") or ()
    place = tuple(place) if isinstance(place, tuple | list) else (place,)
    # The entry's number in its batch may come first.
    place = place[1:] if place and isinstance(place[0], int) else place
    return place, str(error.get("msg", error.get("message", error)))

"""What a `Pipe` does to each batch: hooks, the model, and hooks again."""

from __future__ import annotations

from contextlib import ExitStack
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from tamis.errors import TamisError
from tamis.etl.entries import FAILED, VALIDATED, EntryBatch, errors_of
from tamis.etl.hook_state import StateWatch, WatchedStore
from tamis.etl.hooks import BaseHook, Entry, Store, hook_name, naming_hook_in_errors, run_hook
from tamis.splitting.state import code_among
from tamis.stages import Stage
from tamis.validation.protocol import BatchProcessor, Outcome, Process, Records, problems_of
from tamis.validation.validator import Validator, Verdicts

if TYPE_CHECKING:
    from typing_extensions import Self

    from tamis.etl.journal import Journal

#: Few enough that a batch's entries stay in cache.
_ENTRIES_PER_BATCH = 1000


class PipeProcessor(BatchProcessor):
    """One run's hooks and model. Entering it sets the hooks up.

    `journal` is that of a worker which has only a share of the rows. There, neither the hooks, the
    model nor the functions of the input's `stages` may keep state.
    """

    def __init__(
        self,
        validator: Validator | None,
        before: list[BaseHook],
        after: list[BaseHook],
        stages: Stage,
        journal: Journal | None = None,
    ) -> None:
        self._validator = None if validator is None else validator.for_a_run()
        self._before, self._after = before, after
        if journal is not None and self._validator is not None:
            journal.sightings = self._validator.mixed.sightings
        self._stages, self._journal = stages, journal
        self._watch: StateWatch | None = None
        self._store: Store = {} if journal is None else WatchedStore()
        self._ready: list[BaseHook] = []
        self._passed = 0
        self._keys: list[str] = validator.options()["keys"] if validator and before else []

    def stage(self, batch_size: int | None, stand_in: BatchProcessor | None = None) -> Stage:
        """With a `stand_in`, a stage of the same name and columns that runs no hook."""
        validator = self._validator
        steps = [*map(hook_name, self._before), *([validator.name] if validator else [])]
        shown = ", ".join([*steps, *map(hook_name, self._after)])
        if not shown:
            return Stage()
        options: dict[str, Any] = validator.options() if validator else {"columns": [], "notes": []}
        name = "Pipe" if self._before or self._after else "Validate"
        if self._before:
            # These hooks see the header's own spelling, not the model's.
            options["keys"] = []
        if self._after or validator is None:
            options["closed"] = False
        if batch_size or name == "Pipe":
            options["batch_rows"] = batch_size or _ENTRIES_PER_BATCH
        return Process(stand_in or self, name, shown, options)

    def __enter__(self) -> Self:
        try:
            for hook in {id(hook): hook for hook in self._before + self._after}.values():
                with naming_hook_in_errors(hook, ", in setup,"):
                    hook.setup(self._store)
                self._ready.append(hook)
            if isinstance(self._store, WatchedStore):
                self._watch = StateWatch(self._ready, self._store, self._other_code())
        except BaseException:
            self._tear_all_down()
            raise
        return self

    def _other_code(self) -> list[object]:
        """The functions and the models that see each row."""
        return code_among([self._validator, *(subject for _, subject, _ in self._stages._specs)])

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            self.finish()
        else:
            self._tear_all_down()

    def finish(self) -> None:
        """Follows the last batch."""
        watch, self._watch = self._watch, None
        try:
            if watch is not None:
                watch.check_at_end()
        finally:
            self._tear_all_down()

    def _tear_all_down(self) -> None:
        """Tears down, once, each hook that was set up, even if another's teardown raises."""
        with ExitStack() as teardowns:
            while self._ready:
                teardowns.callback(self._tear_down, self._ready.pop())

    def _tear_down(self, hook: BaseHook) -> None:
        with naming_hook_in_errors(hook, ", in teardown,"):
            hook.teardown(self._store)

    def live(self, counts: dict[str, int]) -> dict[str, int]:
        """Counts rows as written that wait in a spool until every column is known."""
        return {**counts, "rows_written": max(counts["rows_written"], self._passed)}

    def process(self, records: Records, stop_at_failure: bool) -> Outcome:
        outcome = self._outcome(records, stop_at_failure)
        if self._journal is not None:
            self._journal.add(len(records), outcome)
        return outcome

    def refused(self, candidates: list[int]) -> None:
        self._passed -= len(candidates)
        if self._journal is not None:
            self._journal.add_misfits(candidates)

    def _execute(self, hook: BaseHook, entries: list[Entry]) -> list[Entry]:
        if self._watch is None:
            return run_hook(hook, entries, self._store)
        with self._watch.around(hook):
            return run_hook(hook, entries, self._store)

    def _outcome(self, records: Records, stop_at_failure: bool) -> Outcome:
        if self._validator is not None and not self._before and not self._after:
            outcome = self._validator.process(records, stop_at_failure)
            self._passed += len(records) - len(outcome.failures)
            return outcome
        batch = EntryBatch(records)
        batch.run(self._before, self._execute)
        if self._validator is None:
            return self._routed(batch, records)
        candidates = batch.unfailed()
        given = list(map(itemgetter("raw_data"), candidates))
        if misspelt := records.misspelt(self._keys):
            given = [_respelled(row, misspelt) for row in given]
        # Untouched records are checked by column, where they lie.
        verdicts = self._validator.judge(given if self._before else records, records)
        for number, error in verdicts.errors.items():
            _fail(candidates[number], number, error)
            batch.causes[id(candidates[number])] = error
        if not self._after:
            verdicts = verdicts._replace(rows=self._validator.writable(verdicts.rows))
            return self._by_column(batch, records, candidates, verdicts)
        for entry, row in zip(candidates, self._validator.dumps(verdicts, given), strict=True):
            if row is not None:
                entry["validated_data"], entry["status"] = row, VALIDATED
        return self._routed(batch, records)

    def _routed(self, batch: EntryBatch, records: Records) -> Outcome:
        batch.run(self._after, self._execute)
        rows = batch.rows() if self._validator is None else self._validator.writable(batch.rows())
        origins, added = batch.origins()
        failures = batch.failures(records, origins)
        if rows.count(None) != len(failures):
            raise TamisError("a hook set an entry's data to None", hint="to drop it, leave it out")
        self._passed += len(rows) - len(failures)
        return Outcome(None, rows, origins, failures, added)

    def _by_column(
        self, batch: EntryBatch, records: Records, candidates: list[Entry], verdicts: Verdicts
    ) -> Outcome:
        """With no hook to see them, validated rows need not become dicts."""
        origins, added = batch.origins()
        if len(candidates) == len(batch.entries):
            failures = batch.failures(records, origins, among=verdicts.errors)
        else:
            failures = batch.failures(records, origins)
            chosen = set(map(id, candidates))
            traced = zip(origins or range(len(batch.entries)), batch.entries, strict=True)
            origins = [origin for origin, entry in traced if id(entry) in chosen]
        self._passed += len(batch.entries) - len(failures)
        return Outcome(verdicts.checked, verdicts.rows, origins, failures, added)


def _respelled(row: Any, misspelt: list[tuple[str, str]]) -> Any:
    """With the model's names for the headers that the hooks have left as they were."""
    if not isinstance(row, dict):
        return row
    names = {header: key for header, key in misspelt if key not in row}
    return {names.get(name, name): value for name, value in row.items()}


def _fail(entry: Entry, number: int, error: Exception) -> None:
    entry["status"] = FAILED
    entry.pop("validated_data", None)
    entry["errors"] = errors_of(entry) + [
        {"msg": message, "type": "validation_error", "loc": (number, *place)}
        for place, message in problems_of(error)
    ]

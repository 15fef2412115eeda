"""Noticing that code keeps state, of which each part would have only its own share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from tamis.errors import PlanError
from tamis.splitting.snapshot import Snapshot, packages_of
from tamis.stages import _name_of
from tamis.validation.validator import Validator


def code_among(subjects: Iterable[object]) -> list[object]:
    """The functions and the models among the subjects of stages."""
    code = (each.model if isinstance(each, Validator) else each for each in subjects)
    return [each for each in code if callable(each)]


def name_of_code(code: Any) -> str:
    return f"the {'model' if isinstance(code, type) else 'function'} {_name_of(code)}"


def keeps_state(name: str, place: str, otherwise: str) -> PlanError:
    return PlanError(
        f"{name} changes {place}, of which each worker has its own copy, so the result would"
        " differ from that of one process",
        hint="if that is meant, as for a cache, set per_worker = True on the hook, or on the"
        f" function or class that keeps it; otherwise {otherwise}",
    )


@contextmanager
def watched(code: list[object]) -> Iterator[None]:
    """Raises if any of these functions and models changes its state meanwhile."""
    packages = packages_of(code)
    seen: dict[int, object] = {}
    snapshots = [Snapshot({"": each}, packages, seen) for each in code]
    yield
    for each, snapshot in zip(code, snapshots, strict=True):
        if place := snapshot.changed_place():
            raise keeps_state(name_of_code(each), place, "run the pipeline whole, as one part")

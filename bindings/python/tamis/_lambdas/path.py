"""The rows that reach a place in the function, and what is learnt about them on the way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from tamis._lambdas.conditions import FALSE, TRUE, Condition, Logic
from tamis._lambdas.refusals import NotCompiled
from tamis._lambdas.terms import call


@dataclass
class Findings:
    """What all the paths through one function share."""

    logic: Logic = field(default_factory=Logic)
    #: The rows that go to the function itself. In those, no other result means anything.
    deferred: Condition = FALSE
    #: The columns that the function can read.
    reads: set[str] = field(default_factory=set)
    #: Whether the numbers are numpy's, as in a row of a frame that has nothing else.
    has_numpy_scalars: bool = False
    #: Functions of other libraries that ask whether a value is missing, with their answer if it is.
    null_tests: Sequence[tuple[object, bool]] = ()


@dataclass(frozen=True)
class Path:
    findings: Findings
    rows: Condition = TRUE

    def where(self, condition: Condition) -> Path:
        return Path(self.findings, self.rows & condition)

    def test(self, function: str, *arguments: object) -> Condition:
        """Whether this call is true."""
        return self.findings.logic.test(call(function, *arguments))

    def require_own_scalars(self, what: str) -> None:
        """For what numpy's scalars do otherwise than Python's."""
        if self.findings.has_numpy_scalars:
            raise NotCompiled(f"it {what}, which numpy's scalars do in a way of their own")

    def defer(self, condition: Condition) -> None:
        """Sends these rows to the function, since it raises there or a kernel would differ.

        A kernel that fails sends its row there too. That is enough for an overflow, but not for
        what Python raises, since the kernel does not run if nothing uses its result.
        """
        self.findings.deferred |= self.rows & condition

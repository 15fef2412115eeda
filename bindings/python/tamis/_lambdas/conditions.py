"""Conditions on a row, as binary decision diagrams.

A diagram has one form for each logical function of its tests. So two branches that meet again
have the condition from before they parted, and `x is not None and x > 1` needs no guard for None.
"""

from __future__ import annotations

from tamis._lambdas.refusals import too_long
from tamis._lambdas.terms import Term, call, literal

_MOST_STEPS = 50_000


class Condition:
    """`TRUE`, `FALSE` or a `Decision`. Equal conditions are the same object."""

    __slots__ = ()

    def __and__(self, other: Condition) -> Condition:
        return self.choose(other, FALSE)

    def __or__(self, other: Condition) -> Condition:
        return self.choose(TRUE, other)

    def __xor__(self, other: Condition) -> Condition:
        return self.choose(~other, other)

    def __invert__(self) -> Condition:
        return self.choose(FALSE, TRUE)

    def choose(self, then: Condition, otherwise: Condition) -> Condition:
        """`then` where this holds, and `otherwise` elsewhere."""
        return then if self is TRUE else otherwise

    def given(self, known: Condition) -> Condition:
        """A condition that agrees with this one wherever `known` holds, and is often simpler."""
        return self

    def term(self) -> Term:
        """An expression that is never null."""
        return literal(self is TRUE)

    def split(self, rank: int) -> tuple[Condition, Condition]:
        """What is left if the test `rank` holds, and if not. No earlier test may be in it."""
        return self, self


TRUE, FALSE = Condition(), Condition()


def always(holds: bool) -> Condition:
    return TRUE if holds else FALSE


class Decision(Condition):
    """One test, and the conditions on later tests that follow from its two answers."""

    __slots__ = ("_logic", "_needs", "_suffices", "_term", "otherwise", "rank", "then")

    def __init__(self, logic: Logic, rank: int, then: Condition, otherwise: Condition) -> None:
        self._logic, self.rank, self.then, self.otherwise = logic, rank, then, otherwise
        self._term: Term | None = None
        #: The first decision after this one on every way to TRUE, and on every way to FALSE.
        self._needs: Decision | None = self._first_on_every_way(TRUE)
        self._suffices: Decision | None = self._first_on_every_way(FALSE)

    def _first_on_every_way(self, end: Condition) -> Decision | None:
        ways: list[Condition | None] = [
            way for way in (self.then, self.otherwise) if isinstance(way, Decision) or way is end
        ]
        one, other = ways[0], ways[-1]
        while isinstance(one, Decision) and isinstance(other, Decision):
            if one is other:
                return one
            if one.rank > other.rank:
                one, other = other, one
            one = one._needs if end is TRUE else one._suffices
        return None

    def split(self, rank: int) -> tuple[Condition, Condition]:
        return (self.then, self.otherwise) if rank == self.rank else (self, self)

    def choose(self, then: Condition, otherwise: Condition) -> Condition:
        if then is otherwise:
            return then
        if then is TRUE and otherwise is FALSE:
            return self
        key = ("choose", self, then, otherwise)
        if key not in self._logic.results:
            rank = min(each.rank for each in (self, then, otherwise) if isinstance(each, Decision))
            halves = zip(self.split(rank), then.split(rank), otherwise.split(rank), strict=True)
            yes, no = [test.choose(one, other) for test, one, other in halves]
            self._logic.remember(key, self._logic.decision(rank, yes, no))
        return self._logic.results[key]

    def given(self, known: Condition) -> Condition:
        if not isinstance(known, Decision):
            return self
        key = ("given", self, known)
        if key not in self._logic.results:
            self._logic.remember(key, self._given(known))
        return self._logic.results[key]

    def _given(self, known: Decision) -> Condition:
        if known.rank < self.rank:
            return self.given(known.then | known.otherwise)
        yes, no = known.split(self.rank)
        if yes is FALSE:
            return self.otherwise.given(no)
        if no is FALSE:
            return self.then.given(yes)
        return self._logic.decision(self.rank, self.then.given(yes), self.otherwise.given(no))

    def term(self) -> Term:
        if self._term is None:
            self._term = self._spelled()
        return self._term

    def _spelled(self) -> Term:
        # Cutting at these decisions gives `(a | b) & (c | d)` back with each test in it once.
        if rest := self._needs:
            return call("&", self._replacing(rest, TRUE).term(), rest.term())
        if rest := self._suffices:
            return call("|", self._replacing(rest, FALSE).term(), rest.term())
        test = self._logic.tests[self.rank]
        if self.then is TRUE:
            return test
        if self.then is FALSE:
            return _negated(test)
        yes, no = (
            call("&", test, self.then.term()),
            call("&", _negated(test), self.otherwise.term()),
        )
        return call("|", yes, no)

    def _replacing(self, old: Decision, new: Condition) -> Condition:
        key = ("replace", self, old, new)
        if key not in self._logic.results:
            yes, no = [
                way._replacing(old, new) if isinstance(way, Decision) else way
                for way in ((new, new) if self is old else (self.then, self.otherwise))
            ]
            self._logic.remember(key, self._logic.decision(self.rank, yes, no))
        return self._logic.results[key]


def _negated(test: Term) -> Term:
    function, *arguments = test.node
    return Term(("!=", *arguments), test.calls) if function == "==" else call("not", test)


class Logic:
    """The tests and decisions of one translation. Tests rank in the order that they are met."""

    def __init__(self) -> None:
        self.tests: list[Term] = []
        self.results: dict[tuple[object, ...], Condition] = {}
        self._ranks: dict[str, int] = {}
        self._decisions: dict[tuple[int, Condition, Condition], Decision] = {}

    def test(self, term: Term) -> Condition:
        """`term` must never be null, as comparisons and the tests of text are not."""
        # As tuples, nodes would be equal where one has 1 and the other 1.0.
        rank = self._ranks.setdefault(repr(term.node), len(self.tests))
        if rank == len(self.tests):
            self.tests.append(term)
        return self.decision(rank, TRUE, FALSE)

    def decision(self, rank: int, then: Condition, otherwise: Condition) -> Condition:
        if then is otherwise:
            return then
        key = (rank, then, otherwise)
        if key not in self._decisions:
            self._decisions[key] = Decision(self, *key)
        return self._decisions[key]

    def remember(self, key: tuple[object, ...], result: Condition) -> None:
        if len(self.results) > _MOST_STEPS:
            raise too_long()
        self.results[key] = result

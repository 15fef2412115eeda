"""The stack and the variables on one path through a function, and what each step does to them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from types import FunctionType

from tamis._lambdas import calls, comparisons, containers, operators, text
from tamis._lambdas.choices import either, truth
from tamis._lambdas.conditions import Condition
from tamis._lambdas.path import Path
from tamis._lambdas.refusals import NotCompiled
from tamis._lambdas.values import Constant, Method, Record, Truth, Value, type_of


@dataclass
class Frame:
    function: FunctionType
    path: Path
    variables: dict[str, Value]
    stack: list[Value]
    #: The names of the last arguments of the next call.
    keywords: tuple[str, ...] = ()

    def where(self, condition: Condition) -> Frame:
        """A copy, for the rows in which the condition holds."""
        path = self.path.where(condition)
        return replace(self, path=path, variables=dict(self.variables), stack=list(self.stack))

    def joined(self, other: Frame) -> Frame | None:
        """One frame for the rows of both, or None if some value cannot be one expression."""
        path = Path(self.path.findings, self.path.rows | other.path.rows)
        is_mine = self.path.rows.given(path.rows)
        names = [name for name in self.variables if name in other.variables]
        mine = [*(self.variables[name] for name in names), *self.stack]
        theirs = [*(other.variables[name] for name in names), *other.stack]
        values = []
        for one, another in zip(mine, theirs, strict=True):
            if (value := either(path, is_mine, one, another)) is None:
                return None
            values.append(value)
        variables = dict(zip(names, values, strict=False))
        return Frame(self.function, path, variables, values[len(names) :])

    def _take(self, count: int) -> list[Value]:
        start = len(self.stack) - count
        taken, self.stack = self.stack[start:], self.stack[:start]
        return taken

    def _changed(self, record: Record) -> None:
        """Shows a change to a dict under all its names."""

        def current(value: Value) -> Value:
            is_it = isinstance(value, Record) and value.identity is record.identity
            return record if is_it else value

        self.stack = [current(value) for value in self.stack]
        self.variables = {name: current(value) for name, value in self.variables.items()}

    def _give(self, value: Value) -> None:
        self.stack.append(value)

    # The steps. Each takes the argument that `bytecode` gives it.

    def discard(self, _: None) -> None:
        self.stack.pop()

    def copy(self, depth: int) -> None:
        self._give(self.stack[-depth])

    def swap(self, depth: int) -> None:
        self.stack[-1], self.stack[-depth] = self.stack[-depth], self.stack[-1]

    def load_constant(self, value: object) -> None:
        self._give(Constant(value))

    def load_local(self, name: str) -> None:
        if name not in self.variables:
            raise NotCompiled(f"{name} may have no value")
        self._give(self.variables[name])

    def store_local(self, name: str) -> None:
        self.variables[name] = _storable(self.stack.pop())

    def load_global(self, name: str) -> None:
        # mypy forgets this attribute when it runs from its cache.
        builtins = getattr(self.function, "__builtins__")  # noqa: B009
        for scope in (self.function.__globals__, builtins):
            if type(scope) is not dict:
                break
            if name in scope:
                return self.load_constant(scope[name])
        raise NotCompiled(f"{name} is not defined")

    def load_enclosed(self, name: str) -> None:
        names, cells = self.function.__code__.co_freevars, self.function.__closure__ or ()
        try:
            self.load_constant(cells[names.index(name)].cell_contents)
        except ValueError:
            raise NotCompiled(f"{name} is not defined") from None

    def load_attribute(self, name: str) -> None:
        self._give(calls.attribute(self.path, self.stack.pop(), name))

    def name_keywords(self, _: None) -> None:
        names = self.stack.pop()
        assert isinstance(names, Constant)
        self.keywords = names.value

    def call(self, count: int) -> None:
        keywords = dict(zip(self.keywords, self._take(len(self.keywords)), strict=True))
        function, *arguments = self._take(1 + count - len(keywords))
        self.keywords = ()
        self._give(calls.call(self.path, function, arguments, keywords))

    def binary(self, symbol: str) -> None:
        left, right = self._take(2)
        if symbol == "|=" and type_of(left) is dict:
            self._give(left)
            self._changed(containers.updated(self.path, left, containers.record(right).entries))
        else:
            self._give(operators.binary(self.path, symbol.removesuffix("="), left, right))

    def negate(self, _: None) -> None:
        self._give(operators.negate(self.path, self.stack.pop()))

    def to_bool(self, wanted: bool) -> None:
        holds = truth(self.path, self.stack.pop())
        self._give(Truth(holds if wanted else ~holds))

    def compare(self, symbol: str) -> None:
        self._give(Truth(comparisons.compare(self.path, symbol, *self._take(2))))

    def is_identical(self, is_negated: int) -> None:
        holds = comparisons.is_identical(self.path, *self._take(2))
        self._give(Truth(~holds if is_negated else holds))

    def contains(self, is_negated: int) -> None:
        value, container = self._take(2)
        holds = containers.contains(self.path, container, value)
        self._give(Truth(~holds if is_negated else holds))

    def format(self, _: None) -> None:
        self._give(text.to_text(self.path, self.stack.pop()))

    def build_text(self, count: int) -> None:
        self._give(text.joined(self.path, self._take(count) or [Constant("")]))

    def build_slice(self, count: int) -> None:
        self._give(containers.slice_of(*self._take(count)))

    def build_collection(self, what: tuple[type, int]) -> None:
        python, count = what
        self._give(containers.collection_of(python, self._take(count)))

    def extend(self, depth: int) -> None:
        added = containers.items_of(self.stack.pop())
        before = self.stack[-depth]
        values = [*containers.items_of(before), *added]
        self.stack[-depth] = containers.collection_of(type_of(before), values)

    def unpack(self, count: int) -> None:
        packed = self.stack.pop()
        if type_of(packed) is not tuple or len(values := containers.items_of(packed)) != count:
            raise NotCompiled("it unpacks something other than a tuple of that length")
        self.stack += reversed(values)

    def build_dict(self, count: int) -> None:
        pairs = [_storable(value) for value in self._take(2 * count)]
        self._give(Record(containers.entries_of(pairs[::2], pairs[1::2])))

    def build_dict_with_keys(self, count: int) -> None:
        *values, keys = map(_storable, self._take(count + 1))
        self._give(Record(containers.entries_of(containers.items_of(keys), values)))

    def add_entry(self, depth: int) -> None:
        key, value = self._take(2)
        self._set(self.stack[-depth], key, value)

    def store_entry(self, _: None) -> None:
        value, owner, key = self._take(3)
        self._set(owner, key, value)

    def _set(self, owner: Value, key: Value, value: Value) -> None:
        entries = containers.entries_of([key], [_storable(value)])
        self._changed(containers.updated(self.path, owner, entries))

    def update_dict(self, depth: int) -> None:
        entries = containers.record(self.stack.pop()).entries
        self._changed(containers.updated(self.path, self.stack[-depth], entries))

    def delete_entry(self, _: None) -> None:
        self._changed(containers.without(self.path, *self._take(2)))


def _storable(value: Value) -> Value:
    # A method that is kept would not see later changes to its dict.
    if isinstance(value, Method):
        raise NotCompiled(f"it keeps the method {value.name} without calling it")
    return value

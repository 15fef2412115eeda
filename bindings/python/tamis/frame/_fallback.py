"""The opt-in fallback: a call that Tamis refuses is made again, on pandas' own objects."""

from __future__ import annotations

import functools
import inspect
import io
import os
import re
import types
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tamis._types import size_in_bytes
from tamis.frame import _in_memory, _run
from tamis.frame._plan import Column, Plan
from tamis.frame._wrapping import as_frame, as_series, default_session, is_lazy
from tamis.frame.errors import UnsupportedOperationError

if TYPE_CHECKING:
    import pyarrow as pa

    from tamis.frame.session import Session

#: How a line of `explain` about a fallback starts.
NOTE = "fallback: "
#: The methods that change a frame even without `inplace=True`.
_CHANGES = re.compile(
    r"insert|isetitem|pop|update|__(setitem|delitem|setattr|i(?!ter|nvert|nt|ndex)\w+)__"
)
#: pandas' classes whose members give frames, as those of a groupby do.
_LEADS_TO_FRAMES = re.compile(
    r"GroupBy|Resampler|Rolling|Expanding|Window|Methods|Accessor|Properties|Indexer|Reader"
)


class Call(NamedTuple):
    """A use of a member. It is also how a groupby, an accessor or the like remembers its making."""

    #: What has the member: a frame, a weak reference to one, one of its groupbys and so on, a
    #: class or a session. None stands for the module.
    owner: Any
    name: str
    #: None if the member is only read.
    args: Sequence[Any] | None = None
    kwargs: Mapping[str, Any] = types.MappingProxyType({})

    @property
    def steps(self) -> list[Call]:
        """The calls that lead from a frame, a class or the module to this one, which is last."""
        origin: Call | None = getattr(self.owner, "__dict__", {}).get("_origin")
        return [*origin.steps, self] if origin else [self]

    @property
    def root(self) -> Any:
        first = self.steps[0].owner
        return first() if isinstance(first, weakref.ref) else first

    @property
    def session(self) -> Session:
        """That of the first frame or session that takes part."""
        for one in _leaves([self.root, self.args or (), dict(self.kwargs)]):
            if is_lazy(one) and not isinstance(one, type) and "_held" in vars(one):
                return one._plan.session
            if _is_session(one):
                found: Session = one
                return found
        return default_session()

    @property
    def frames(self) -> list[Any]:
        given = _leaves([self.root, self.args or (), dict(self.kwargs)])
        return [one for one in given if is_lazy(one) and "_held" in vars(one)]

    @property
    def has_user_code(self) -> bool:
        """Whether a Python function is among its arguments."""
        given = _leaves([self.args or (), dict(self.kwargs)])
        return any(isinstance(one, types.FunctionType) and _is_users(one) for one in given)

    def __str__(self) -> str:
        root = self.root
        kind = root if isinstance(root, type) else type(root)
        names = ["pandas" if root is None or _is_session(root) else kind.__name__]
        return ".".join(names + [step.name for step in self.steps]).replace(".__getitem__", "[]")


def _is_users(function: Any) -> bool:
    return str(function.__module__).partition(".")[0] not in ("numpy", "pandas", "tamis")


def _is_session(given: object) -> bool:
    return hasattr(type(given), "_falls_back")


def _leaves(given: Any, depth: int = 4) -> Iterator[Any]:
    if depth and type(given) in (list, tuple, dict):
        for item in given.values() if isinstance(given, dict) else given:
            yield from _leaves(item, depth - 1)
    else:
        yield given


def _each(given: Any, change: Callable[[Any], Any]) -> Any:
    """`change` of a value, or of each that a plain container holds."""
    if type(given) in (list, tuple):
        return type(given)(_each(item, change) for item in given)
    if type(given) is dict:
        return {key: _each(item, change) for key, item in given.items()}
    return change(given)


def pandas_member(call: Call) -> Any:
    """What pandas has under the call's name, found without any data. None if it has nothing."""
    try:
        import pandas as pd
    except ImportError:
        return None

    owner = call.owner
    if owner is None or _is_session(owner):
        return getattr(pd, call.name, None)
    kind: Any = owner if isinstance(owner, type) else type(owner)
    if hasattr(kind, "_plan"):
        return getattr(pd.DataFrame if kind.ndim == 2 else pd.Series, call.name, None)
    if "_origin" not in vars(owner):
        return None
    accessors = [pd.Series.str, pd.Series.dt, pd.Series.cat, type(pd.Series().loc)]
    others = [
        getattr(pd.api.typing, name) for name in dir(pd.api.typing) if _LEADS_TO_FRAMES.search(name)
    ]
    others.sort(key=lambda other: other.__name__ != kind.__name__)
    found = (getattr(one, call.name, None) for one in (*others, *accessors))
    return next((member for member in found if member is not None), None)


class _Inputs:
    """Turns the arguments of one call into pandas' objects, within the session's limit."""

    def __init__(self, call: Call) -> None:
        self.call, self.session = call, call.session
        self.limit = self.session._fallback_limit
        self.room = size_in_bytes("fallback_limit", self.limit)
        self._collected: dict[tuple[Plan, int], Any] = {}

    def spend(self, size: int) -> None:
        self.room -= size
        if self.room < 0:
            error = UnsupportedOperationError(
                f"{self.call} would fall back to pandas, but its inputs are over the "
                f"fallback_limit of {self.limit}",
                hint="select fewer rows or columns first, or raise fallback_limit",
            )
            error._is_final = True
            raise error

    def _table(self, plan: Plan, columns: Sequence[Column], options: object = None) -> pa.Table:
        import pyarrow as pa

        with _run.batches(plan, columns) as reader:
            kept = []
            for batch in reader:
                self.spend(batch.nbytes)
                kept.append(batch)
            return pa.Table.from_batches(kept, reader.schema)

    def converted(self, given: Any) -> Any:
        """Anything of ours as pandas' counterpart."""
        import pandas as pd

        if isinstance(given, InPandas):
            return given._target
        if isinstance(given, type | types.FunctionType):
            return self._function(given)
        if is_lazy(given):
            key = given._plan, given.ndim
            if key not in self._collected:
                found = _run.to_pandas(given._plan, fetch=self._table)
                self._collected[key] = found if given.ndim == 2 else _run.only_column(found, key[0])
            return self._collected[key]
        if not type(given).__module__.startswith("tamis.frame"):
            return given
        if type(given).__name__ == "NamedAgg":
            return pd.NamedAgg(given.column, self.converted(given.aggfunc))
        origin = getattr(given, "__dict__", {}).get("_origin")
        return self.made(origin) if origin else given

    def _function(self, given: Any) -> Any:
        """Our functions and classes become pandas'. What a user's returns is converted."""
        import pandas as pd

        if str(given.__module__).startswith("tamis."):
            homes = [pd.Series, pd.DataFrame] if "." in given.__qualname__ else [pd]
            found = (getattr(home, given.__name__, None) for home in homes)
            return next((one for one in found if one is not None), given)
        if isinstance(given, type) or not _is_users(given):
            return given

        @functools.wraps(given)
        def giving_pandas(*args: Any, **kwargs: Any) -> Any:
            result = given(*args, **kwargs)
            return _Inputs(self.call).converted(result) if is_lazy(result) else result

        return giving_pandas

    def made(self, call: Call) -> Any:
        """The result of the call in pandas."""
        import pandas as pd

        owner = call.owner() if isinstance(call.owner, weakref.ref) else call.owner
        is_function = owner is None or _is_session(owner)
        args = None if call.args is None else list(call.args)
        kwargs = dict(call.kwargs)
        if is_function:
            kwargs.pop("session", None)
        if is_function and args and call.name.startswith("read_"):
            args[0] = self._file(args[0])
        if call.name == "__init__":
            member = self.converted(type(owner))
        else:
            member = getattr(pd if is_function else self.converted(owner), call.name)
        if args is None:
            return member
        return member(*_each(args, self.converted), **_each(kwargs, self.converted))

    def _file(self, given: Any) -> Any:
        """A reader's input counts against the limit by its size, where that can be known."""
        if isinstance(given, bytes):
            self.spend(len(given))
            return io.BytesIO(given)
        if isinstance(given, str | os.PathLike) and os.path.isfile(os.path.expanduser(given)):
            self.spend(os.path.getsize(os.path.expanduser(given)))
        return given


def _plan_of(result: Any, session: Session, name: str) -> Plan:
    plan = _in_memory.of_pandas(result, session)
    note = f"{NOTE}{name} ran in pandas, and gave {len(result)} rows"

    def noted(column: Column) -> Column:
        value = plan.rows.noted(column.value, note)
        return column._replace(value=value, read_with_none=column.read_with_none and value)

    return plan.map_columns(noted)


def _as_ours(result: Any, session: Session, name: str) -> Any:
    """Frames become lazy, and so do those that the result goes on to give."""
    import pandas as pd

    def converted(one: Any) -> Any:
        if isinstance(one, pd.DataFrame | pd.Series):
            plan = _plan_of(one, session, name)
            return as_frame(plan) if one.ndim == 2 else as_series(plan, plan.columns[0])
        kind = type(one)
        is_followed = kind.__module__.startswith("pandas") and _LEADS_TO_FRAMES.search(
            kind.__name__
        )
        return InPandas(one, session, name) if is_followed else one

    is_data = name.rpartition(".")[2].startswith("to_")
    return result if is_data and isinstance(result, list | dict) else _each(result, converted)


def run(call: Call) -> Any:
    """Makes the call in pandas. A frame that it changes takes the change."""
    inputs = _Inputs(call)
    result, root = inputs.made(call), call.root
    if call.name == "__init__":
        root._plan = _plan_of(result, inputs.session, type(root).__name__)
        return None
    if is_lazy(root) and (call.kwargs.get("inplace") or _CHANGES.fullmatch(call.name)):
        changed = inputs.converted(root)
        root._plan = _plan_of(changed, inputs.session, str(call))
        if result is changed:
            return root
    return _as_ours(result, inputs.session, str(call))


def missing_member(call: Call) -> Any:
    """A member that only pandas has. For a method, nothing is collected until it is called."""
    member = pandas_member(call)
    if not inspect.isroutine(member):
        return run(call)

    @functools.wraps(member)
    def method(*args: Any, **kwargs: Any) -> Any:
        return run(call._replace(args=args, kwargs=kwargs))

    return method


class InPandas:
    """A groupby, a window or an accessor that a fallback gave. The frames it gives are lazy."""

    def __init__(self, target: Any, session: Session, name: str) -> None:
        self._target, self._session, self._name = target, session, name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        member, path = getattr(self._target, name), f"{self._name}.{name}"
        if inspect.isroutine(member):
            return InPandas(member, self._session, path)
        return _as_ours(member, self._session, path)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        inputs = _Inputs(Call(self._session, self._name))
        result = self._target(*_each(args, inputs.converted), **_each(kwargs, inputs.converted))
        return _as_ours(result, self._session, self._name)

    def __getitem__(self, key: Any) -> Any:
        return InPandas(self._target.__getitem__, self._session, self._name)(key)

    def __iter__(self) -> Iterator[Any]:
        return (_as_ours(item, self._session, self._name) for item in self._target)

    def __next__(self) -> Any:
        return _as_ours(next(self._target), self._session, self._name)

    def __enter__(self) -> InPandas:
        self._target.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self._target.__exit__(*error)

    def __len__(self) -> int:
        return len(self._target)

    def __dir__(self) -> list[str]:
        return dir(self._target)

    def __repr__(self) -> str:
        return f"<{self._name}, in pandas>"


def remembered(call: Call, result: object) -> Call:
    """The call as the origin of its result.

    An indexer already holds its frame, and one more reference would hide a chained assignment.
    """
    is_indexer = is_lazy(call.owner) and hasattr(type(result), "__setitem__")
    return call._replace(owner=weakref.ref(call.owner)) if is_indexer else call

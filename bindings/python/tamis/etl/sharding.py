"""Whether a pipe can be sent to workers, and whether they should survey its input."""

from __future__ import annotations

import copy
import sys

from tamis.connectors import import_client
from tamis.errors import PlanError
from tamis.etl.pipe import Pipe
from tamis.sinks import Sink
from tamis.source import Source
from tamis.splitting.portable import dumps
from tamis.splitting.sending import can_be_sent

#: The driver surveys less than this in the time that it takes to start a worker.
_LARGE_BYTES = 32 << 20


def is_large(source: Source) -> bool:
    """Whether workers should survey the input."""
    return (source._native_source().stored_bytes() or 0) >= _LARGE_BYTES


def pickled_pipe(pipe: Pipe) -> bytes | None:
    """The pipe without its sinks, or None if only this process can read its input."""
    # A ledger has to be written by the run that reads the files.
    if not can_be_sent(pipe.input._source) or pipe.output._to_native().skips_loaded():
        return None
    import_client("cloudpickle", "etl")
    _check_pydantic()
    sent = copy.copy(pipe)
    sent.output, sent.error_output = Sink(), None
    try:
        return dumps(sent)
    except Exception as cause:
        raise PlanError(
            f"the pipe cannot be sent to a worker: {cause}",
            hint="make connections, locks and files in a hook's setup(store), not before",
        ) from cause


def _check_pydantic() -> None:
    """In a few versions, a model that is sent by value validates as its base class does."""
    version = getattr(sys.modules.get("pydantic"), "VERSION", None)
    if version in ("2.11.0", "2.11.1", "2.11.2", "2.11.3"):
        raise PlanError(
            f"with Pydantic {version}, a model would lose its fields on the way to a worker",
            hint="upgrade Pydantic to 2.11.4 or later",
        )

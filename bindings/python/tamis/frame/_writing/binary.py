"""`to_parquet` and `to_feather`."""

from __future__ import annotations

import errno
import os

from tamis import _native
from tamis._types import store_options
from tamis.frame import _output, pandas_metadata
from tamis.frame._plan import Plan
from tamis.pipeline import RunOptions
from tamis.sinks import FileSink, ParquetSink, StorageOptions


def _exists(path: str, storage_options: StorageOptions) -> bool:
    if "://" not in path or path.lower().startswith("http"):
        return os.path.lexists(os.path.expanduser(path))
    try:
        _native.Input([path], store_options(storage_options)).head()
    except FileNotFoundError:
        return False
    return True


def require_absent(sink: ParquetSink, storage_options: StorageOptions) -> None:
    if isinstance(path := sink._path, str) and _exists(path, storage_options):
        raise FileExistsError(errno.EEXIST, "File exists (overwrite=True replaces it)", path)


def write_with_metadata(
    plan: Plan, sink: FileSink, index: bool | None, options: RunOptions
) -> None:
    """With the index and the dtypes, as pandas saves them."""
    has_index = plan.first_number != 0 if index is None else index
    plan, metadata = pandas_metadata.for_saving(plan, plan.row_labels if has_index else ())
    sink._options["metadata"] = metadata
    _output.write(plan, sink, options)

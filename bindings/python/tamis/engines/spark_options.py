"""The options of `spark.read.format("tamis")`, which are all text."""

from __future__ import annotations

import inspect
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from tamis.errors import PlanError
from tamis.file_sources import (
    CrystalXMLSource,
    CSVSource,
    ExcelSource,
    JSONSource,
    TextOptions,
    XMLSource,
)
from tamis.registry import scan
from tamis.stages import SelectFields

if TYPE_CHECKING:
    import pyarrow as pa

    from tamis.pipeline import Pipeline

#: Digits are text in any other option, such as `null_values`.
_NUMBERS = ("header", "parts", "sheet", "skip_footer", "skip_rows")
#: Spark's users write `rowTag`, which it hands on in lower case.
_NAMES = {
    name.replace("_", ""): name
    for source in (CrystalXMLSource, CSVSource, ExcelSource, JSONSource, XMLSource)
    for name in (*inspect.signature(source).parameters, *TextOptions.__annotations__)
}
_PUSHDOWN_SETTING = "spark.sql.python.filterPushdown.enabled"


def pipeline_of(
    options: Mapping[str, str], declared: pa.Schema | None
) -> tuple[Pipeline, int | None]:
    """With the number of parts, if that is given. `declared` is the reader's own schema."""
    named = {_NAMES.get(name, name): text for name, text in options.items() if name != "path"}
    given = {name: _value(name, text) for name, text in named.items()}
    paths = [*([options["path"]] if "path" in options else []), *given.pop("paths", [])]
    if not paths:
        raise PlanError("there is no path to read", hint='pass one to load(), as in load("a.xml")')
    parts, columns = given.pop("parts", None), given.pop("columns", None)
    given.pop("push_filters", None)
    if declared is not None:
        given["schema"] = declared
    source = scan([_location(path) for path in paths], **given)
    return source if columns is None else source | SelectFields(columns), parts


def _value(name: str, text: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if text.startswith(("[", "{")) or name in _NUMBERS:
        with suppress(ValueError):
            return json.loads(text)
    if name in ("storage_options", "schema"):
        raise PlanError(f"the option {name} takes a JSON object", hint="pass json.dumps(...) of it")
    return text


def _location(path: str) -> str:
    """Hadoop's spellings, as Tamis has them."""
    if path.startswith("file:"):
        return url2pathname(urlsplit(path, allow_fragments=False).path)
    return "s3://" + path.removeprefix("s3a://") if path.startswith("s3a://") else path


def check_can_push_filters(spark: Any) -> None:
    if spark.conf.get(_PUSHDOWN_SETTING) != "true":
        raise PlanError(
            "push_filters= needs Spark to offer its filters",
            hint=f'call spark.conf.set("{_PUSHDOWN_SETTING}", True)',
        )

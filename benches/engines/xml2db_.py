"""xml2db's parse into flat tables, which are lists of dicts. It loads no database."""

from io import BytesIO
from pathlib import Path
from typing import Any

import invoices
from case import Engine, Timed
from engines import members

# By default it would keep equal lines or taxes once, and link them through further tables.
_CONFIG = {"row_numbers": True, "tables": {"Line": {"reuse": False}, "Tax": {"reuse": False}}}


def invoice_tables() -> Engine:
    """The schema is read before the timing, and documents are not validated."""

    def prepare(path: Path) -> Timed:
        from xml2db import DataModel

        model = DataModel(str(invoices.XSD), model_config=_CONFIG)

        def parse_zip() -> Any:
            data = None
            for each in members(path):
                data = model.parse_xml(BytesIO(each), iterparse=False, flat_data=data).data
            return data

        return parse_zip if path.suffix == ".zip" else lambda: model.parse_xml(str(path)).data

    return Engine(prepare, _with_keys)


def _with_keys(data: dict[str, Any]) -> invoices.Tables:
    import pyarrow as pa
    import pyarrow.compute as pc

    tables, parent = {}, None
    for name in invoices.COLUMNS:
        table = pa.Table.from_pylist(data[name]["records"])
        table = table.append_column("_id", table[f"temp_pk_{name}"])
        if parent:
            table = table.append_column("_parent_id", table[f"temp_fk_parent_{parent}"])
            table = table.append_column("_index", pc.subtract(table["xml2db_row_number"], 1))
        tables[name], parent = table, name
    return tables

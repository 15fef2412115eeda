"""The main job: the active orders of a Crystal Reports export, as an Arrow table."""

from pathlib import Path

from tamis import CastTypes, CrystalXMLSource, DropFields, FilterRows, RenameFields

orders = (
    CrystalXMLSource(Path(__file__).with_name("report.xml"), row_tag="Details")
    | RenameFields({"Name": "name"})
    | DropFields(["InternalId"])
    | FilterRows(field="Status", op="==", value="Active")
    | CastTypes({"Amount": float})
)
print(orders.explain())
print(orders.to_arrow())

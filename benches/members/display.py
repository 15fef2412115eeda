"""Showing a frame, and handing it to other libraries."""

from members import Case

CASES = {
    "to_numpy": Case(lambda d: d[["x", "f"]].to_numpy(), lambda d: d["x", "f"].to_numpy()),
    "to_string": Case(lambda d: d.to_string(), largest=0.1),
}

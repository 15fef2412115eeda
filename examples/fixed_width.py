"""A format of your own: fixed-width text, as a source that takes a part of the plan."""

from pathlib import Path

import tamis
from tamis import CastTypes, FilterRows, ParseError, ScanPlan, SelectFields, Source, col


class FixedWidthSource(Source):
    """`widths` gives each column's name and its number of characters, from left to right."""

    def __init__(self, path, widths):
        self.path = Path(path)
        self.slices = {}
        self.width = 0
        for name, width in widths.items():
            self.slices[name] = slice(self.width, self.width + width)
            self.width += width

    def __repr__(self):
        return f"FixedWidthSource({self.path.name!r})"

    def columns(self):
        return dict.fromkeys(self.slices, str)

    def accept(self, plan):
        equalities = tuple(test for test in plan.filters if test[1] == "==")
        return ScanPlan(plan.columns, equalities)

    def read(self, plan):
        names = self.slices if plan.columns is None else plan.columns
        with self.path.open(encoding="utf-8") as lines:
            for number, line in enumerate(lines, start=1):
                if len(line.rstrip("\n")) != self.width:
                    message = f"expected {self.width} characters"
                    yield ParseError(message, file=str(self.path), line=number, text=line[:-1])
                elif all(self.cell(line, name) == value for name, _, value in plan.filters):
                    yield {name: self.cell(line, name) for name in names}

    def cell(self, line, name):
        return line[self.slices[name]].strip() or None


tamis.register_format("fixed-width", FixedWidthSource, extensions=".fwf")

if __name__ == "__main__":
    widths = {"part": 8, "metal": 6, "grams": 5}
    steel = (
        tamis.scan(Path(__file__).with_name("parts.fwf"), widths=widths)
        | FilterRows(col("metal") == "steel")
        | SelectFields(["part", "grams"])
        | CastTypes({"grams": int})
    )
    print(steel.explain())
    print(steel.collect())

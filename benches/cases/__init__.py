"""Every case by name. A family is a module with a `cases()` function."""

from cases import convert, crystal, csv, json, memory, xml

CASES = {
    case.name: case
    for family in (csv, crystal, xml, json, convert, memory)
    for case in family.cases()
}

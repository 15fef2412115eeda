"""Every case by name. A family is a module with a `cases()` function."""

from cases import (
    convert,
    crystal,
    csv,
    documents,
    frame,
    frame_memory,
    json,
    memory,
    operations,
    width,
    xml,
)

CASES = {
    case.name: case
    for family in (
        csv,
        crystal,
        xml,
        json,
        documents,
        convert,
        frame,
        memory,
        frame_memory,
        width,
        operations,
    )
    for case in family.cases()
}

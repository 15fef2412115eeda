"""Every case by name. A family is a module with a `cases()` function."""

from cases import (
    compressed,
    convert,
    crystal,
    csv,
    describe,
    documents,
    excel,
    exports,
    frame,
    frame_memory,
    json,
    lambdas,
    memory,
    operations,
    options,
    tables,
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
        exports,
        excel,
        compressed,
        options,
        lambdas,
        describe,
        documents,
        tables,
        convert,
        frame,
        memory,
        frame_memory,
        width,
        operations,
    )
    for case in family.cases()
}

"""A validated load in a fresh process: `etl_jobs.py LIBRARY JOB INPUT SETTING CALLS`."""

import csv
import json
import resource
import sys
from collections.abc import Callable
from datetime import date
from functools import partial
from hashlib import sha256
from itertools import batched
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

OUTPUT, REJECTS = "out.csv", "rejects.csv"


class User(BaseModel):
    id: int
    name: str = Field(min_length=1, max_length=80)
    email: str
    age: int = Field(ge=0, le=130)
    balance: float
    active: bool
    joined: date


class HashedUser(User):
    digest: str


def normalise(entries: list[dict[str, Any]], store: Any = None) -> list[dict[str, Any]]:
    for entry in entries:
        row = entry["raw_data"]
        row["name"] = row["name"].strip().title()
        row["email"] = email = row["email"].strip().lower()
        row["digest"] = sha256(email.encode()).hexdigest()
    return entries


def model_of(job: str) -> type[User]:
    return User if job == "validate" else HashedUser


def tamis_run(job: str, path: str, workers: int) -> Callable[[], object]:
    from tamis import CSVSink, CSVSource, Pipe, PipeManager, WithFields, col

    def run() -> object:
        source = CSVSource(path)
        if job == "expressions":
            email = col("email").str.strip().str.lower()
            name = col("name").str.strip().str.title()
            source |= WithFields(name=name, email=email, digest=email.str.sha256())
        pipe = Pipe(
            source,
            CSVSink(OUTPUT),
            error_output=CSVSink(REJECTS),
            schema_model=model_of(job),
            pre_validation_hooks=[normalise] if job == "hook" else [],
        )
        return (pipe if workers == 1 else PipeManager.parallelize_pipe(pipe, workers)).run()

    return run


def zoopipe_run(
    job: str, path: str, workers: int, threads: int, batch: int
) -> Callable[[], object]:
    import zoopipe

    class Normalise(zoopipe.BaseHook):
        execute = staticmethod(normalise)

    def run() -> object:
        pipe = zoopipe.Pipe(
            zoopipe.CSVInputAdapter(path),
            zoopipe.CSVOutputAdapter(OUTPUT),
            zoopipe.CSVOutputAdapter(REJECTS),
            schema_model=model_of(job),
            pre_validation_hooks=[] if job == "validate" else [Normalise()],
            executor=zoopipe.SingleThreadExecutor(batch_size=batch)
            if threads == 1
            else zoopipe.MultiThreadExecutor(max_workers=threads, batch_size=batch),
        )
        if workers > 1:
            return zoopipe.PipeManager.parallelize_pipe(pipe, workers).run(on_report_update=None)
        pipe.start(wait=True)
        return pipe.shutdown()  # its writers close after it says that it has finished

    return run


def pydantic_run(job: str, path: str, batch: int) -> Callable[[], object]:
    """With no library but the csv module: a batch at a time, and again without its bad rows."""
    model = model_of(job)
    validate = TypeAdapter(list[model]).validate_python

    def run() -> None:
        with (
            open(path, newline="", encoding="utf-8") as source,
            open(OUTPUT, "w", newline="", encoding="utf-8") as output,
            open(REJECTS, "w", newline="", encoding="utf-8") as rejects,
        ):
            good, bad = csv.writer(output), csv.writer(rejects)
            good.writerow(model.model_fields)
            bad.writerow(model.model_fields)
            for rows in batched(csv.DictReader(source), batch, strict=False):
                if job != "validate":
                    normalise([{"raw_data": row} for row in rows])
                try:
                    users = validate(rows)
                except ValidationError as error:
                    failed = {each["loc"][0] for each in error.errors()}
                    bad.writerows(rows[at].values() for at in sorted(failed))
                    users = validate([row for at, row in enumerate(rows) if at not in failed])
                good.writerows(vars(user).values() for user in users)

    return run


def main(library: str, job: str, path: str, setting: str, calls: str) -> None:
    from worker import peak_bytes, timed_call

    runs = {"tamis": tamis_run, "zoopipe": zoopipe_run, "pydantic": pydantic_run}
    prepare = partial(runs[library], job, path, **json.loads(setting))
    seconds = timed_call(prepare)[0]
    unit = 1024 if sys.platform == "linux" else 1
    of_workers = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit
    report = {"seconds": seconds, "peak": max(peak_bytes(), of_workers)}
    if calls == "warm":
        for name in (OUTPUT, REJECTS):
            Path(name).unlink(missing_ok=True)
        report["warm"] = timed_call(prepare)[0]
    Path("report.json").write_text(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])

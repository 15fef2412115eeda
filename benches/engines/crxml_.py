"""crxml: the parallel engine, with the plan as constructor keywords."""

from pathlib import Path

from case import Engine, Timed
from engines.pyarrow_ import finisher
from job import Job

# Its own "bool" turns some true values false, so pyarrow casts those.
_TYPES = {"int": "int64", "float": "float64", "date": "date32", "datetime": "timestamp"}


def read(job: Job, row_tag: str = "Details", *, whole: bool = False) -> Engine:
    """`whole` takes its table as it comes, where that may lack the job's columns."""

    def prepare(path: Path) -> Timed:
        from crxml import CrystalXMLSource

        plan = {
            "field_mapping": job.rename,
            # The filter's column must stay: dropping it leaves no rows.
            "drop_fields": ["Level", "Section", *(n for n in job.columns if n not in job.needed)],
            "field_types": {n: _TYPES[kind] for n, kind in job.output.items() if kind in _TYPES},
        }
        if job.where:
            plan["filter"] = {"field": job.where[0], "op": "==", "value": job.where[1]}
        finish = (lambda table: table) if whole else finisher(Job(job.output))
        return lambda: finish(
            CrystalXMLSource(path, row_tag=row_tag, engine="parallel", **plan).to_arrow()
        )

    return Engine(prepare)

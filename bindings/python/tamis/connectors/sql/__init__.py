"""SQLite, PostgreSQL, MySQL and MariaDB.

`source` and `sink` hold what all databases share, DuckDB included. Each has a `Database` subclass
for its client, its types and its dialect, which `dialects` chooses.
"""

from tamis.connectors.sql.sink import SQLSink
from tamis.connectors.sql.source import SQLSource

__all__ = ["SQLSink", "SQLSource"]

"""Where a database is, and how to show that without its password."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from tamis import _native
from tamis._types import absolute, working_folder
from tamis.errors import PlanError

PathOrURI = str | os.PathLike[str]

_SERVERS = {
    "postgresql": "postgresql",
    "postgres": "postgresql",
    "mysql": "mysql",
    "mariadb": "mysql",
}
# SQLAlchemy's URIs name a driver after a plus sign.
_URI = re.compile(r"(\w+)(?:\+\w+)?://([^/?#]*)(.*)", re.DOTALL)
#: A URI that has lost a slash, JDBC's, or the words of libpq or ODBC.
_CONNECTION_STRING = re.compile(
    rf"(jdbc|{'|'.join(_SERVERS)})(\+\w+)?:|\s*(host|hostaddr|dbname|server|driver|dsn)\s*=[^/]*$",
    re.IGNORECASE,
)
# A password in the example would be redacted like any other.
_FORMS = (
    "postgresql://user@host:5432/name, mysql://... or sqlite:///path; "
    "a password follows the user, after a colon"
)


@dataclass(frozen=True)
class Address:
    #: "postgresql", "mysql", "sqlite" or "duckdb".
    kind: str
    shown: str
    #: A server's URI, or a file's absolute path.
    target: str = field(repr=False)

    @property
    def is_file(self) -> bool:
        return self.kind in ("sqlite", "duckdb")

    def is_at(self, path: str) -> bool:
        """Whether the database is the file at `path`, following any links."""
        with suppress(OSError):
            return self.is_file and os.path.samefile(self.target, path)
        return False

    def is_same_as(self, other: Address) -> bool:
        return self._identity == other._identity or self.is_at(other.target)

    def of_table(self, table: Sequence[str]) -> str:
        """A key that identifies the table, however it is usually written. It holds no secret."""
        usual_schema = {"postgresql": "public", "mysql": self._identity.rpartition("/")[2]}
        parts = [part.lower() if self.is_file else part for part in table]
        if len(parts) > 1 and parts[0] == usual_schema.get(self.kind, "main"):
            del parts[0]
        return f"{self._identity}#{'.'.join(parts)}"

    @property
    def _identity(self) -> str:
        """A file's real path, or a server's URI without the user."""
        if self.is_file:
            return os.path.realpath(self.target)
        return f"{self.kind}://{re.split('://|@', self.shown)[-1]}"


def is_address(text: str) -> bool:
    """Whether it is meant to reach a server, even if it is malformed."""
    return bool(_CONNECTION_STRING.match(text)) or str(_native.Location(text)) != text


def file_address(kind: str, location: PathOrURI) -> Address:
    """A path, or a URI in which, as in SQLAlchemy, a fourth slash starts an absolute one."""
    path = os.fspath(location)
    if uri := re.fullmatch(rf"{kind}(?:\+\w+)?:/{{0,3}}(.*)", path, re.DOTALL | re.IGNORECASE):
        path = uri[1]
        if "?" in path:
            raise PlanError(f"a {kind} URI takes no options", hint="remove the part from the ?")
    if path in ("", ":memory:") or "\0" in path or "://" in path or is_address(path):
        raise PlanError(f"a {kind} database must be a local file", hint="give its path")
    return Address(kind, path, absolute(os.path.expanduser(path), working_folder()))


def address_of(location: PathOrURI) -> Address:
    """A server's URI, or else SQLite's file. No error repeats what it was given."""
    text = os.fspath(location)
    uri = _URI.fullmatch(text)
    if uri is None and is_address(text):
        raise PlanError("that is not a database's URI", hint=f"write {_FORMS}")
    if uri is None or uri[1].lower() == "sqlite":
        return file_address("sqlite", text)
    scheme, authority, rest = uri[1].lower(), uri[2], uri[3]
    if scheme not in _SERVERS:
        raise PlanError(f"no database has the scheme {scheme}://", hint=f"write {_FORMS}")
    login, _, host = authority.rpartition("@")
    if re.search("[@#]", rest) or re.search(r":(?!\d*(,|$))", re.sub(r"\[.*?\]", "", host)):
        raise PlanError(
            "cannot tell the password from the host and port in the database's URI",
            hint="in a password or an option, write @ as %40, / as %2F, ? as %3F and # as %23",
        )
    user, _, password = (quote(unquote(part), safe="") for part in login.partition(":"))
    login = f"{user}:{password}@" if password else f"{user}@" if user else ""
    shown = _native.Location(f"{scheme}://{login}{host}{rest.partition('?')[0]}")
    return Address(_SERVERS[scheme], str(shown), f"{_SERVERS[scheme]}://{login}{host}{rest}")

"""Where a database is, and how to speak of it without its password."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote

from tamis.errors import PlanError

Location = str | os.PathLike[str]

_SERVERS = {
    "postgresql": "postgresql",
    "postgres": "postgresql",
    "mysql": "mysql",
    "mariadb": "mysql",
}
# SQLAlchemy's URIs name a driver after a plus sign.
_URI = re.compile(r"(\w+)(?:\+\w+)?://([^/?#]*)(.*)", re.DOTALL)
_FORMS = "postgresql://user:password@host:port/name, mysql://... or sqlite:///path"


@dataclass(frozen=True)
class Address:
    #: "postgresql", "mysql", "sqlite" or "duckdb".
    kind: str
    shown: str
    #: A server's URI, or a file's absolute path.
    target: str = field(repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)

    @property
    def is_file(self) -> bool:
        return self.kind in ("sqlite", "duckdb")

    def without_secrets(self, message: str) -> str:
        for secret in self.secrets:
            message = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", message)
        return message


def file_address(kind: str, location: Location) -> Address:
    """A path, or a URI in which, as in SQLAlchemy, a fourth slash starts an absolute one."""
    path = os.fspath(location)
    if uri := re.fullmatch(rf"{kind}(?:\+\w+)?:/{{0,3}}(.*)", path, re.DOTALL | re.IGNORECASE):
        path = uri[1]
        if "?" in path:
            raise PlanError(f"a {kind} URI takes no options", hint="remove the part from the ?")
    if path in ("", ":memory:") or "\0" in path or _URI.match(path):
        raise PlanError(f"a {kind} database must be a local file", hint="give its path")
    return Address(kind, path, os.path.abspath(os.path.expanduser(path)))


def address_of(location: Location) -> Address:
    """A server's URI, or else SQLite's file. No error repeats what it was given."""
    text = os.fspath(location)
    uri = _URI.fullmatch(text)
    if uri is None and re.search(r"password\s*=|:.*@", text):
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
    path, _, query = rest.partition("?")
    secrets = {password, *re.findall(r"password=([^&]*)", query)}
    secrets |= {*map(unquote, secrets), *(v for k, v in parse_qsl(query) if "password" in k)}
    login = f"{user}:{password}@" if password else f"{user}@" if user else ""
    return Address(
        _SERVERS[scheme],
        f"{scheme}://{user}{'@' if user else ''}{host}{path}",
        f"{_SERVERS[scheme]}://{login}{host}{rest}",
        tuple(sorted(filter(None, secrets), key=len, reverse=True)),
    )

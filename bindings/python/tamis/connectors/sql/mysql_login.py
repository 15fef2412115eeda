"""What a MySQL URI says about reaching its server."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import parse_qsl, unquote, urlsplit

from tamis.connectors import import_client
from tamis.connectors.sql.address import Address
from tamis.errors import PlanError

Tls = Literal["disabled", "preferred", "required", "verified"]

_TEXTS = ("unix_socket", "password", "ssl_ca", "ssl_cert", "ssl_key", "ssl_key_password")
_SWITCHES = ("ssl_disabled", "ssl_verify_cert", "ssl_verify_identity")
_SECONDS = ("connect_timeout", "read_timeout", "write_timeout")
_IS_ON = {"true": True, "1": True, "false": False, "0": False}
_YEAR_SECONDS = 365 * 86_400


@dataclass(frozen=True)
class Login:
    """The native connection reads these by name."""

    host: str
    port: int
    socket: str | None
    user: str
    password: str = field(repr=False)
    database: str | None
    tls: Tls
    #: The only authorities that are trusted, as PEM. Without it, the system's are.
    authorities: bytes | None
    #: The client's certificate and key, as PEM.
    identity: tuple[bytes, bytes] | None = field(repr=False)
    connect_timeout: int
    read_timeout: int | None
    write_timeout: int | None


def login_of(address: Address) -> Login:
    uri = urlsplit(address.target)
    try:
        port, options = uri.port or 3306, _options(uri.query)
    except ValueError:
        known = ", ".join((*_TEXTS, *_SWITCHES, *_SECONDS))
        raise PlanError(
            f"{address.shown}: the URI has a bad port or option", hint=f"the options are {known}"
        ) from None
    seconds = {name: int(options[name]) for name in _SECONDS if name in options}
    return Login(
        host=uri.hostname or "localhost",
        port=port,
        socket=options.get("unix_socket"),
        user=unquote(uri.username or ""),
        password=options.get("password", unquote(uri.password or "")),
        database=unquote(uri.path[1:]) or None,
        tls=_tls(address, options),
        authorities=_contents(address, options, "ssl_ca") if "ssl_ca" in options else None,
        identity=_identity(address, options),
        connect_timeout=seconds.get("connect_timeout", 10),
        read_timeout=seconds.get("read_timeout"),
        write_timeout=seconds.get("write_timeout", seconds.get("read_timeout")),
    )


def _options(query: str) -> dict[str, str]:
    """Those that are given, without the switches that are off."""
    options = {}
    # An empty ssl_ca=, as from a variable that is not set, must not pass for no option at all.
    for name, value in parse_qsl(query, keep_blank_values=True):
        if name in _SWITCHES and value.lower() in _IS_ON:
            if _IS_ON[value.lower()]:
                options[name] = value
        elif name in _TEXTS or (name in _SECONDS and 0 < int(value) <= _YEAR_SECONDS):
            options[name] = value
        elif (name, value) != ("charset", "utf8mb4"):
            raise ValueError(name)
    return options


def _tls(address: Address, options: dict[str, str]) -> Tls:
    checks = [n for n in ("ssl_ca", "ssl_verify_cert", "ssl_verify_identity") if n in options]
    needs = checks + [name for name in ("ssl_cert", "ssl_key") if name in options]
    rules_out = [name for name in ("ssl_disabled", "unix_socket") if name in options]
    if needs and rules_out:
        raise PlanError(
            f"{address.shown}: {needs[0]}= needs TLS, which {rules_out[0]}= rules out",
            hint="remove one of the two",
        )
    if needs:
        return "verified" if checks else "required"
    return "disabled" if rules_out else "preferred"


def _contents(address: Address, options: dict[str, str], name: str) -> bytes:
    try:
        return Path(options[name]).read_bytes()
    except OSError as cause:
        raise PlanError(
            f"{address.shown}: cannot read the file that {name}= names: {cause.strerror}",
            hint="give the path of a PEM file",
        ) from None


def _identity(address: Address, options: dict[str, str]) -> tuple[bytes, bytes] | None:
    if "ssl_cert" not in options:
        if "ssl_key" in options:
            raise PlanError(f"{address.shown}: ssl_key= needs ssl_cert=", hint="give both")
        return None
    key = _contents(address, options, "ssl_key" if "ssl_key" in options else "ssl_cert")
    if password := options.get("ssl_key_password"):
        key = _decrypted(address, key, password)
    return _contents(address, options, "ssl_cert"), key


def _decrypted(address: Address, key: bytes, password: str) -> bytes:
    keys = import_client("cryptography.hazmat.primitives.serialization", "sql")
    try:
        opened = keys.load_pem_private_key(key, password.encode())
    except (TypeError, ValueError):
        raise PlanError(
            f"{address.shown}: ssl_key_password does not open the key",
            hint="correct it, or leave it out if the key is not encrypted",
        ) from None
    pem = opened.private_bytes(keys.Encoding.PEM, keys.PrivateFormat.PKCS8, keys.NoEncryption())
    return bytes(pem)

"""When a PostgreSQL server must prove who it is.

Given a CA, libpq still accepts any host name, and by default a server without TLS.
"""

from __future__ import annotations

import re

from tamis.connectors.sql.postgres_copy import client
from tamis.errors import PlanError


def with_verification(uri: str) -> str:
    """Settings for libpq. A CA, or any check that is asked for, means every check."""
    psycopg = client()
    given = psycopg.conninfo.conninfo_to_dict(re.sub(r"(?<=[?&])ssl_ca=", "sslrootcert=", uri))
    # Those of the environment, such as PGSSLROOTCERT.
    usual = {
        option.keyword.decode(): option.val.decode(errors="replace")
        for option in psycopg.pq.Conninfo.get_defaults()
        if option.val
    }
    if given.get("sslmode") == "disable" and "sslrootcert" in given:
        raise PlanError(
            "the database's URI gives a CA, but sslmode=disable would not use it",
            hint="remove one of the two",
        )
    settings = usual | given
    mode = settings.get("sslmode", "")
    has_authority = "sslrootcert" in given or ("sslrootcert" in usual and mode != "disable")
    if has_authority or mode.startswith("verify-"):
        # Otherwise Kerberos' encryption could take the place of TLS.
        given = {"gssencmode": "disable", **given, "sslmode": "verify-full"}
    return str(psycopg.conninfo.make_conninfo(**given))

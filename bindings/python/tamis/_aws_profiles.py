"""AWS profiles, read with botocore for the native S3 client."""

from __future__ import annotations

import functools
import importlib.util
import os
import threading
from pathlib import Path
from typing import Any

from tamis.errors import PlanError

_FILES = {"AWS_CONFIG_FILE": "~/.aws/config", "AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials"}


def profile_settings(name: str | None, with_keys: bool) -> dict[str, str]:
    """A profile's region, endpoint and keys as storage options; with no name, the default one's."""
    paths = (os.path.expanduser(os.environ.get(key, usual)) for key, usual in _FILES.items())
    contents = tuple(map(_content, paths))
    if name is None and not any(contents):
        return {}
    if importlib.util.find_spec("botocore") is None:
        if name is None:
            return {}
        raise PlanError(
            f"reading the AWS profile {name!r} needs botocore",
            hint="pip install botocore, or name no profile and give its keys",
        )
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        return _profile(name, contents, os.getpid()).settings(with_keys)
    except (BotoCoreError, ClientError) as error:
        # Its cause may quote a line of the credentials file.
        raise PlanError(f"cannot use the AWS profile {name or 'default'!r}: {error}") from None


def _content(path: str) -> bytes:
    return Path(path).read_bytes() if os.path.isfile(path) else b""


@functools.lru_cache(maxsize=8)
def _profile(name: str | None, contents: tuple[bytes, ...], process: int) -> _Profile:
    """Kept while the files and the process are the same, so that a role is assumed once."""
    return _Profile(name)


class _Profile:
    def __init__(self, name: str | None) -> None:
        from botocore.session import Session

        self._lock = threading.Lock()
        self._session: Any = None
        if name is not None or "default" in Session().available_profiles:
            self._session = Session(profile=name or "default")
            # botocore assumes no role without a region. This is the S3 client's default too.
            if not self._session.get_config_variable("region"):
                self._session.set_config_variable("region", "us-east-1")
            # A profile without credentials must not take on the role of the machine.
            providers = self._session.get_component("credential_provider")
            providers.remove("container-role")
            providers.remove("iam-role")

    def settings(self, with_keys: bool) -> dict[str, str]:
        if self._session is None:
            return {}
        with self._lock:
            config = self._session.get_scoped_config()
            services = self._session.full_config.get("services", {}).get(config.get("services"), {})
            endpoint = services.get("s3", {}).get("endpoint_url") or config.get("endpoint_url")
            found = {"region": config.get("region"), "endpoint_url": endpoint}
            if with_keys and (credentials := self._session.get_credentials()):
                # This renews keys that are about to expire.
                keys = credentials.get_frozen_credentials()
                found |= {"key": keys.access_key, "secret": keys.secret_key, "token": keys.token}
        return {option: value for option, value in found.items() if value}

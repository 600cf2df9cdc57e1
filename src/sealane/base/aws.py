"""AWS through botocore, which is imported on first use and called in threads."""

import re
import threading
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from sealane import __version__

_CONNECT_SECONDS, _READ_SECONDS = 10, 60


class AwsSessions:
    """Caches clients for the operator's identity and for roles it assumes. Every method blocks."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._lock = threading.RLock()
        self._session: Any = None
        self._clients: dict[tuple[str, str, str], Any] = {}
        self._roles: dict[str, Any] = {}

    def client(self, service: str, region: str, role: str = "") -> Any:
        """Returns a client with no retries: only the caller knows if a call is safe to repeat."""
        with self._lock:
            if (service, region, role) not in self._clients:
                self._clients[service, region, role] = self._make(service, region, role)
            return self._clients[service, region, role]

    def domain(self, region: str) -> str:
        """Returns the DNS suffix of the region's partition, such as amazonaws.com.cn."""
        with self._lock:
            partitions = self._base_session().get_data("endpoints")["partitions"]
        matching = (each for each in partitions if re.match(each["regionRegex"], region))
        return str(next(matching, partitions[0])["dnsSuffix"])

    def forget_missing_credentials(self) -> None:
        """Drops all clients, because one created without credentials never looks for them again."""
        with self._lock:
            self._session = None
            self._clients.clear()
            self._roles.clear()

    def _base_session(self) -> Any:
        import botocore.session

        self._session = self._session or botocore.session.get_session()
        return self._session

    def _make(self, service: str, region: str, role: str) -> Any:
        import botocore.config

        config = botocore.config.Config(
            retries={"total_max_attempts": 1},
            connect_timeout=_CONNECT_SECONDS,
            read_timeout=_READ_SECONDS,
            user_agent_extra=f"sealane/{__version__}",
        )
        session = self._role_session(role, region) if role else self._base_session()
        endpoint = self._env.get(f"AWS_ENDPOINT_URL_{service.upper()}")
        endpoint = endpoint or self._env.get("AWS_ENDPOINT_URL")
        return session.create_client(service, region, endpoint_url=endpoint, config=config)

    def _role_session(self, role: str, region: str) -> Any:
        import botocore.session
        from botocore.credentials import (
            AssumeRoleCredentialFetcher,
            CredentialResolver,
            DeferredRefreshableCredentials,
        )
        from botocore.exceptions import NoCredentialsError

        if role not in self._roles:
            if (base := self._base_session().get_credentials()) is None:
                raise NoCredentialsError
            sts = self.client("sts", region)
            fetcher = AssumeRoleCredentialFetcher(
                lambda *_, **__: sts, base, role, {"RoleSessionName": "sealane"}
            )
            credentials = DeferredRefreshableCredentials(fetcher.fetch_credentials, "role")
            provider = SimpleNamespace(METHOD="role", load=lambda: credentials)
            session = self._roles[role] = botocore.session.get_session()
            session.register_component("credential_provider", CredentialResolver([provider]))
            session.register_component("data_loader", self._session.get_component("data_loader"))
        return self._roles[role]

"""Take a `base_url` apart, since it may carry credentials."""

import re
from urllib.parse import parse_qsl, urlencode, urlsplit

from attrs import evolve, field, frozen

from mcpflow.credentials import credentials_in, is_secret_parameter
from mcpflow.errors import ConfigError


@frozen
class Address:
    scheme: str
    host: str
    """With the port, if one was given."""
    path: str = field(repr=False)
    login: str = field(repr=False)
    """`user:password`, as it was written."""
    query: dict[str, str] = field(repr=False)

    @classmethod
    def parse(cls, url: str, source: str = "llm_config.base_url") -> "Address":
        try:
            parts = urlsplit(url.strip())
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or re.search(r"\s", url.strip()):
            # The value is not quoted, since it may hold a password.
            raise ConfigError(f"{source} is not a usable address. Write it as in http://localhost:8000/v1.")
        login, _, host = parts.netloc.rpartition("@")
        return cls(parts.scheme, host, parts.path.rstrip("/"), login, dict(parse_qsl(parts.query)))

    def without_suffix(self, suffix: str) -> "Address":
        return evolve(self, path=self.path.removesuffix(suffix))

    @property
    def base_url(self) -> str:
        """What an SDK is given. It takes the query apart from this."""
        return f"{self.scheme}://{self.login}{'@' if self.login else ''}{self.host}{self.path}"

    @property
    def public(self) -> str:
        """The address without the login and the keys in its query. A token in the path stays, and is in `secrets`."""
        query = urlencode({name: value for name, value in self.query.items() if not is_secret_parameter(name, value)})
        return f"{self.scheme}://{self.host}{self.path}{'?' if query else ''}{query}"

    @property
    def secrets(self) -> tuple[str, ...]:
        return tuple(credentials_in(f"{self.base_url}?{urlencode(self.query)}"))

"""The errors that mcpflow raises on purpose. Each message names the cause and the fix."""


class MCPFlowError(Exception):
    """The base of every error that mcpflow raises on purpose."""


class ConfigError(MCPFlowError):
    """A setting, an argument or an input file is wrong."""


class DatasetError(MCPFlowError):
    """A dataset cannot be read, or does not work before any tool is replaced."""


class NotApplicableError(DatasetError):
    """A task cannot be set on a project that works. It is noted, and the other projects go on."""


class ExecutionError(MCPFlowError):
    """mcpflow could not run something. Never the candidate's doing."""


class StorageError(MCPFlowError):
    """Results or saved replies could not be written or read."""


class ProviderError(MCPFlowError):
    """A model request failed. The provider classifies the failure and mcpflow does the retrying.

    Args:
        retryable: Another try may succeed, as after a rate limit or a timeout.
        fatal: No later request can succeed either, as with a bad key or a spent quota. The run stops.
        rate_limited: The service asked for fewer requests.
        retry_after: Seconds that the service asked to wait.
    """

    def __init__(
        self,
        message: str,
        *,
        retryable: bool = False,
        fatal: bool = False,
        rate_limited: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.fatal = fatal
        self.rate_limited = rate_limited
        self.retry_after = retry_after

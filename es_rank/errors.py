"""The errors that es_rank raises. Each message names the cause and the fix."""


class EsRankError(Exception):
    """The root of every error raised by es_rank."""


class ConfigError(EsRankError, ValueError):
    """A setting is unknown or out of range."""


class LogError(EsRankError):
    """A log cannot be read, or holds nothing usable."""


class BodyError(EsRankError, ValueError):
    """A search body cannot be boosted correctly."""


class RefusedError(EsRankError):
    """Going on could harm the index or its ranking."""


class EngineError(EsRankError):
    """The engine could not be reached, or turned a request down."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

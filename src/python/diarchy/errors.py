"""What a client raises. A bad argument raises ValueError or TypeError."""


class Error(Exception):
    """The base of all the others."""


class ConfigError(Error):
    """The cluster folder cannot be used."""


class TimedOut(Error, TimeoutError):
    """There was no progress for the client's timeout. Each call says what may be done next."""


class SessionEnded(Error):
    """The session did not open, has expired, or was taken over."""

    def __init__(self, why: str, start: int, stop: int) -> None:
        super().__init__(why, start, stop)
        self.in_doubt = range(start, stop)
        """The numbers of the messages that may or may not have committed."""

    def __str__(self) -> str:
        return str(self.args[0])


class ReplyForgotten(Error):
    """The message committed, but its reply is no longer kept."""


class TailEnded(Error):
    """No node can go on from the position."""


class Denied(Error):
    """The cluster refused the request: the client may lack a right, or be revoked.

    A message that was sent before a revocation may have committed.
    """


class QueryFailed(Error):
    """The application failed on the query, or is not running."""


class ConditionFailed(Error):
    """The key has another version, or the token does not hold the lease. Nothing was changed."""


class Superseded(Error):
    """A takeover or a restore has founded a new cluster, whose cluster.toml is needed."""

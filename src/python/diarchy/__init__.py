"""Clients and applications for diarchy, a replicated log that spans data centres.

`Client` blocks, and `diarchy.aio.Client` is the same for asyncio. Both are the Rust client.
"""

from ._native import Change, Contender, LeaseStatus, Output, Position, Reply, Tail, Ticket
from .application import Application, Context
from .blocking import Client, Lease, Session
from .errors import (
    ConfigError,
    Denied,
    Error,
    ReplyForgotten,
    SessionEnded,
    Superseded,
    TailEnded,
    TimedOut,
)

__all__ = [
    "Application",
    "Change",
    "Client",
    "ConfigError",
    "Contender",
    "Context",
    "Denied",
    "Error",
    "Lease",
    "LeaseStatus",
    "Output",
    "Position",
    "Reply",
    "ReplyForgotten",
    "Session",
    "SessionEnded",
    "Superseded",
    "Tail",
    "TailEnded",
    "Ticket",
    "TimedOut",
]

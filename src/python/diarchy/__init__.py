"""Clients and applications for diarchy, a replicated log that spans data centres.

`Client` blocks, and `diarchy.aio.Client` is the same for asyncio. Both are the Rust client.
"""

from ._native import (
    Change,
    Contender,
    Item,
    KeyChange,
    LeaseStatus,
    Output,
    Position,
    Reply,
    Tail,
    Ticket,
)
from .application import Application, Context
from .blocking import Client, Lease, Session
from .errors import (
    ConditionFailed,
    ConfigError,
    Denied,
    Error,
    QueryFailed,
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
    "ConditionFailed",
    "ConfigError",
    "Contender",
    "Context",
    "Denied",
    "Error",
    "Item",
    "KeyChange",
    "Lease",
    "LeaseStatus",
    "Output",
    "Position",
    "QueryFailed",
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

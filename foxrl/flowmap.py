"""The flow map's actor, for use by itself. See docs/flowmap.md."""

from foxrl.learn.flow.actor import FlowActor

__all__ = ["FlowActor"]

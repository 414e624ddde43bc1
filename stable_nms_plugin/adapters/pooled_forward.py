"""Pooled views inside a deployed torch model, which is then called as before."""

from collections.abc import Callable
from typing import NoReturn

import torch
from torch import nn

from ..core.errors import InputError


class PooledForward:
    """Takes the place of one model's `forward`, so that its weights keep their names."""

    #: The adapter's method, which takes what the model's own `forward` takes.
    pooled: Callable[..., object]

    def __init__(self, model: nn.Module, count: int) -> None:
        self.model, self.count = model, count

    def __call__(self, *inputs: object, **named: object) -> object:
        if self.model.training:
            return type(self.model).forward(self.model, *inputs, **named)
        if torch.jit.is_tracing():
            refuse_export()
        return self.pooled(*inputs, **named)

    @classmethod
    def install(cls, model: nn.Module, count: int) -> None:
        """With a count of 1, the model gets its own `forward` back."""
        if views_of(model) > 1:
            del model.forward, model.__prepare_scriptable__
        if count > 1:
            vars(model).update(forward=cls(model, count), __prepare_scriptable__=refuse_export)


def views_of(model: nn.Module) -> int:
    forward = vars(model).get("forward")
    return forward.count if isinstance(forward, PooledForward) else 1


def refuse_export() -> NoReturn:
    raise InputError("pooled views can't be scripted or exported. Export the model without them")

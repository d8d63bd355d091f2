"""The cubins for the functions of the same names in learn/dqn/losses.py. They compute in float32."""

import math
from functools import cache
from typing import Any

import torch
from torch import Tensor

from foxrl.kernels.compose import compose
from foxrl.kernels.driver import Gpu, Kernel, gpu


def munchausen_target(
    q_t: Tensor,
    q_next: Tensor,
    q_chooser: Tensor,
    action: Tensor,
    reward: Tensor,
    discount: Tensor,
    alpha: float,
    tau: float,
    floor: float,
) -> Tensor:
    target = q_t.new_empty(len(q_t))
    inputs = (q_t, q_next, q_chooser, action, reward, discount, float(alpha), float(tau), float(floor))
    _run("munchausen_target.cu", "munchausen_target", inputs, target)
    return target


def c51_target(
    logits_next: Tensor,
    reward: Tensor,
    discount: Tensor,
    atoms: Tensor,
    knee: float | None = None,
) -> Tensor:
    target = logits_next.new_empty(len(logits_next), len(atoms))
    inputs = (logits_next, reward, discount, atoms, math.inf if knee is None else float(knee))
    _run("c51_target.cu", "c51_target", inputs, target)
    return target


def c51_loss(logits_t: Tensor, action: Tensor, target: Tensor, atoms: Tensor, mean_weight: float) -> Tensor:
    loss: Tensor = _C51Loss.apply(logits_t, action, target, atoms, float(mean_weight))
    return loss


class _C51Loss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, action: Tensor, target: Tensor, atoms: Tensor, weight: float
    ) -> Tensor:
        ctx.save_for_backward(logits, action, target, atoms)
        ctx.mean_weight = weight
        loss = logits.new_empty(len(logits))
        _run("c51_loss.cu", "c51_loss", (logits, action, target, atoms, weight), loss)
        return loss

    @staticmethod
    def backward(ctx: Any, loss_gradient: Tensor) -> tuple[Tensor, None, None, None, None]:
        inputs = (*ctx.saved_tensors, ctx.mean_weight, loss_gradient)
        gradient = loss_gradient.new_zeros(inputs[0].shape)
        _run("c51_loss.cu", "c51_loss_gradient", inputs, gradient)
        return gradient, None, None, None, None


def _run(file: str, name: str, inputs: tuple[Any, ...], output: Tensor) -> None:
    """Each of these kernels takes its inputs, the shape of the first of them, and its output."""
    if any(isinstance(value, Tensor) and value.dtype not in (torch.float32, torch.int64) for value in inputs):
        raise TypeError(f"{name} takes float32 values and int64 actions")
    dense = [value.contiguous() if isinstance(value, Tensor) else value for value in inputs]
    _kernel(gpu(), file, name).for_each(len(output), *dense, *dense[0].shape, output)


@cache
def _kernel(device: Gpu, file: str, name: str) -> Kernel:
    return device.kernel(compose(file), name)

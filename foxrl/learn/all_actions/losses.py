"""The losses of a policy whose every action has a known advantage."""

from torch import Tensor

_SHARPNESS = 30  # an action that falls short by a tenth of a deviation counts for a twentieth


def mirror_descent(
    logits: Tensor, old_logits: Tensor, advantages: Tensor, step: float, kept: float
) -> Tensor:
    """[..., actions] to [...]. It is least where the logits are `kept` x the old + `step` x the advantages.

    As in Vieillard and others (2020), "Leverage the Average". The noise of many rounds averages out, and
    with `kept` below 1 no action's chance falls so far that it cannot come back.
    """
    new, old = logits.log_softmax(-1), old_logits.log_softmax(-1)
    return (new.exp() * ((new - kept * old) / step - advantages)).sum(-1)


def cloning(logits: Tensor, advantages: Tensor) -> Tensor:
    """Minus the log of the chance of a best action. Where several are as good, any of them will do."""
    shortfalls = advantages.amax(-1, keepdim=True) - advantages
    return -(logits.log_softmax(-1) - _SHARPNESS * shortfalls).logsumexp(-1)

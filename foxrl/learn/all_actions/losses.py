"""The loss of mirror descent on a policy whose every action has a known advantage."""

from torch import Tensor


def mirror_descent(
    logits: Tensor, old_logits: Tensor, advantages: Tensor, step: float, kept: float
) -> Tensor:
    """[..., actions] to [...]. It is least where the logits are `kept` x the old + `step` x the advantages.

    As in Vieillard and others (2020), "Leverage the Average". The noise of many rounds averages out, and
    with `kept` below 1 no action's chance falls so far that it cannot come back.
    """
    new, old = logits.log_softmax(-1), old_logits.log_softmax(-1)
    return (new.exp() * ((new - kept * old) / step - advantages)).sum(-1)

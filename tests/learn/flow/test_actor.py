import pytest
import torch

from foxrl.errors import FoxrlError
from foxrl.flowmap import FlowActor

STATE, NOISE = torch.linspace(-1, 1, 150).view(50, 3), 2 * torch.linspace(-9, 9, 100).sin().view(50, 2)


def test_jumps_and_samples_follow_from_the_velocity():
    actor = FlowActor(3, 2, seed=0)
    r = torch.rand(50, 1) / 2
    torch.testing.assert_close(
        actor.jump(STATE, NOISE, r, 0.75), NOISE + (0.75 - r) * actor.velocity(STATE, NOISE, r, 0.75)
    )
    assert torch.equal(actor.jump(STATE, NOISE, 0.3, 0.3), NOISE)
    assert torch.equal(actor.one_step(STATE, NOISE), actor.jump(STATE, NOISE, 0, 1).clamp(-1, 1))
    halfway = actor.jump(STATE, NOISE, 0, 0.5)
    assert halfway.abs().max() > 1  # and only the end is clipped
    assert torch.equal(actor.sample(STATE, 2, NOISE), actor.jump(STATE, halfway, 0.5, 1).clamp(-1, 1))
    assert actor.one_step(STATE[0]).shape == (2,)


def test_a_seed_fixes_the_weights_and_a_generator_the_noise():
    before = torch.get_rng_state()
    actions = [
        FlowActor(3, 2, seed=seed).one_step(STATE, generator=torch.Generator().manual_seed(noise))
        for seed, noise in ((1, 0), (1, 0), (2, 0), (1, 1))
    ]
    assert [torch.equal(actions[0], action) for action in actions] == [True, True, False, False]
    assert torch.equal(before, torch.get_rng_state())


def test_it_saves_and_loads_by_name(tmp_path):
    actor, path = FlowActor(3, 2, width=9, layers=1, frequencies=4), tmp_path / "actor.pt"
    actor.save(path)
    assert torch.equal(FlowActor.load(str(path)).one_step(STATE, NOISE), actor.one_step(STATE, NOISE))
    names = list(torch.load(path, weights_only=True)["state_dict"])
    assert names == ["layers.0.weight", "layers.0.bias", "layers.1.weight", "layers.1.bias"]

    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(FoxrlError, match="damaged"):
        FlowActor.load(path)
    with pytest.raises(FoxrlError, match="no file"):
        FlowActor.load(tmp_path / "other.pt")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda actor: actor.velocity(STATE, NOISE, 0.6, 0.5), "r > t"),
        (lambda actor: actor.jump(STATE, NOISE, torch.linspace(0, 0.51, 50)[:, None], 0.5), "r > t"),
        (lambda actor: actor.jump(STATE, NOISE, 0, 1.5), "between 0 and 1"),
        (lambda actor: actor.jump(STATE, NOISE, torch.nan, 1), "between 0 and 1"),
        (lambda actor: actor.jump(STATE, NOISE, torch.zeros(50), 1), "last dimension"),
        (lambda actor: actor.one_step(NOISE), "states of 3"),
        (lambda actor: actor.sample(STATE, 0), "at least one step"),
    ],
)
def test_bad_arguments(call, words):
    with pytest.raises(FoxrlError, match=words):
        call(FlowActor(3, 2))

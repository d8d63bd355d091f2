import hashlib
import json

import numpy as np
import pytest

import foxrl
from foxrl.deploy.saving import plain, restored
from tests.deploy.conftest import BOOKS, Venue, play, real, records_for


@pytest.mark.parametrize(
    ("name", "paper"),
    [
        pytest.param(name, paper, marks=[pytest.mark.long] * (place % 2 != paper))
        for place, name in enumerate(["trade", "capped", "clock", "flow", "quotes", "orders"])
        for paper in (True, False)
    ],
)
def test_restored_at_any_record_it_goes_on_as_if_unbroken(runs, name, paper):
    records, has_parent = records_for(name)[:170], name in ("capped", "clock")
    whole, *turns = (real(runs[name], paper=paper, feed_shows_ours=not paper) for _ in range(3))
    expected, found, venue = play(whole, None if paper else Venue(1), records, has_parent), [], Venue(1)
    for at, record in enumerate(records):
        policy, other = turns[at % 2], turns[1 - at % 2]
        if at % 50 == 49:
            policy = turns[at % 2] = real(runs[name], paper=paper, feed_shows_ours=not paper)
        policy.restore(json.loads(json.dumps(other.save(), allow_nan=False)))
        found += play(policy, None if paper else venue, [record], has_parent)
    assert found == expected and len(found) > 15 and policy.warnings == whole.warnings
    assert policy.blotter().equals(whole.blotter()) and len(whole.blotter())


def test_a_state_must_be_this_policy_s_and_unchanged(runs):
    policy = foxrl.load_policy(runs["trade"])
    state = policy.save()
    for taker, given_state, cause in [
        (policy, {"position": 1}, "no state of format 1 to 2"),
        (policy, state | {"book": [7, None]}, "has changed"),
        (foxrl.load_policy(runs["quotes"]), state, "another policy"),
        (foxrl.load_policy(runs["trade"], paper=False), state, "paper=True"),
    ]:
        with pytest.raises(foxrl.FoxrlError, match=cause):
            taker.restore(given_state)


def test_a_feature_s_own_memory_is_saved_or_named():
    class Feature:
        def __init__(self):
            self.last, self.seen, self.log = None, {}, np.log

    used = Feature()
    used.last, used.seen = np.arange(3.0), {(1, 2): [float("nan"), np.float32(2)]}
    np.testing.assert_equal(vars(restored(json.loads(json.dumps(plain(used))), Feature())), vars(used))
    used.last = np.random.default_rng(0)
    with pytest.raises(foxrl.FoxrlError, match=r"Feature\.last holds a Generator"):
        plain(used)


def edited(state, path, value):
    """With a checksum that fits, as anyone can make."""
    state = json.loads(json.dumps({key: part for key, part in state.items() if key != "checksum"}))
    fields, (*parents, name) = state["memory"][1], path.split(".")
    for parent in parents:
        fields = dict(fields)[parent][1]
    fields[:] = [*(pair for pair in fields if pair[0] != name), [name, value]]
    return state | {"checksum": hashlib.sha256(json.dumps(state, sort_keys=True).encode()).hexdigest()}


def counts(policy, **values):
    changed = policy._decider.stream.tape._counts.copy()
    for name, value in values.items():
        changed[name] = value
    return plain(changed)


def test_only_declared_fields_of_their_own_types_are_restored(runs):
    policy = real(runs["trade"])
    play(policy, Venue(0), BOOKS[:200])
    state, marker = policy.save(), ["object", [["MARKER", 1]]]
    for path, value, cause in [
        ("__class__", marker, "no field '__class__'"),
        ("_trained", marker, "no field '_trained'"),
        ("stream.screen", None, "no field 'screen'"),
        ("account.position", "many", "valid integer"),
        ("account.position", marker, "cannot be restored"),
        ("stage", "dancing", "waiting"),
        ("inputs._pool", plain(np.zeros(2)), "shape"),
        ("episode.step", 10**6, "contradict"),
        ("stream.tape._counts", counts(policy, events=10**9), "contradict"),
        ("stream.tape._orders._orders", plain(policy._decider.stream.tape._orders._orders[:3]), "contradict"),
    ]:
        with pytest.raises(foxrl.FoxrlError, match=cause):
            policy.restore(edited(state, path, value))
        assert policy.save() == state
    policy.restore(edited(state, "account.position", 1))
    assert policy.position == 1


def test_a_feature_s_state_reaches_neither_its_class_nor_a_module():
    class Feature:
        def __init__(self):
            self.library = np

    marker, feature = ["object", [["MARKER", 1]]], Feature()
    restored(["object", [["__class__", marker]]], feature)
    with pytest.raises(ValueError, match="after its __init__"):
        restored(["object", [["library", marker]]], feature)
    assert not hasattr(np, "MARKER") and not hasattr(feature, "MARKER")

"""The library's build, and what Python knows of the C++."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest

from foxrl.errors import FoxrlError
from foxrl.native import build, library
from foxrl.native.declarations import Declarations
from foxrl.native.library import Library, load
from foxrl.sim.commands import Send, packed
from foxrl.sim.core.library import DECLARED
from foxrl.sim.journal import Kind
from foxrl.slots import Command
from tests.support.books import book, in_time_order
from tests.support.parts import market_of, replay_orders, sim_config_of

CORE = build.RECIPES["simulator"].folder
needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")


@needs_compiler
def test_python_and_the_compiler_agree_on_every_offset_and_number():
    odd = Command("limit", -1, lots=70_000, depth=9, spread_percent=100, ticks=-300, times=7.5)
    facts = [f"make_command(LIMIT, -1, 5) == {packed(Command('limit', -1, 5))}"]
    readers = ("side", "lots", "depth", "percent", "ticks", "halves")
    facts += [
        f"{name}_of({packed(odd)}) == {value}" for name, value in zip(readers, (*odd[1:6], 15), strict=True)
    ]
    facts += [f"int(Kind::{kind.name}) == {kind}" for kind in Kind]
    for name in (
        "Account",
        "SimParams",
        "Row",
        "Entry",
        "LedgerLine",
        "HostBatch",
        "Instruction",
        "RealAccount",
    ):
        layout = DECLARED.struct(name)
        facts.append(f"sizeof({name}) == {layout.itemsize}")
        facts += [
            f"__builtin_offsetof({name}, {field}) == {layout.fields[field][1]}" for field in layout.names
        ]
    checks = "".join(f'  if (!({fact})) puts("{fact}");\n' for fact in facts)
    source = f'#include <stdio.h>\n#include "{CORE / "host.cpp"}"\nint main() {{\n{checks}}}'
    command = ["g++", "-std=c++17", "-Wall", "-Wextra", "-Werror", "-o", "facts", "-x", "c++", "-"]
    compiled = subprocess.run(command, input=source, text=True, capture_output=True)
    assert compiled.returncode == 0, compiled.stderr
    assert subprocess.check_output("./facts", text=True) == ""


def test_nested_structs_are_read_and_other_members_are_refused(tmp_path):
    (tmp_path / "a.h").write_text(
        "constexpr int K = 2;\nstruct Order { int id; double ahead; };\n"
        "struct Book {\n  Order orders[K];  // a; comment\n"
        "  const int* next;\n  DEVICE int f() { return 1; }\n};\n"
        "struct Odd { int count = 3; };\n"
    )
    declared = Declarations(tmp_path / "a.h")
    layout = declared.struct("Book")
    assert (layout.names, layout["orders"].shape, layout.itemsize) == (("orders", "next"), (2,), 2 * 16 + 8)
    with pytest.raises(ValueError, match="int count = 3"):
        declared.struct("Odd")


@pytest.fixture
def edited_checkout(tmp_path, monkeypatch):
    """Its library was built before every order became one of 7 lots."""
    core = shutil.copytree(CORE, tmp_path / "core")
    host = core / "host.cpp"
    host.write_text(host.read_text().replace("return attenuated_lots(params, attenuation);", "return 7;"))
    monkeypatch.setitem(build.RECIPES, "simulator", build.RECIPES["simulator"]._replace(folder=core))
    monkeypatch.setattr(library, "BUILT", core)
    return core


@needs_compiler
def test_an_edited_checkout_is_built_again(edited_checkout):
    assert load.__wrapped__("simulator").lots_an_order(ctypes.c_void_p(), ctypes.c_double()) == 7
    assert len(list(edited_checkout.glob("*.so"))) == 1


def test_without_a_compiler_an_edited_checkout_is_refused(edited_checkout, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setattr(build, "find_spec", lambda name: None)
    with pytest.raises(FoxrlError, match=r"no C\+\+ compiler. Install foxrl again"):
        load.__wrapped__("simulator")


@pytest.fixture
def market():
    return market_of(in_time_order(*(book({100: size}, {101: 5}) for size in (9, 9, 8, 7, 6))))


def test_no_step_goes_beyond_the_horizon(market):
    episodes = replay_orders(sim_config_of(market, 2), [0], [[Send.WAIT] * 2])[0]
    with pytest.raises(ValueError, match="beyond its horizon"):
        episodes.send(Send.BUY)


def test_a_fill_may_bring_its_own_queue_model(market):
    class Halving:
        queue_setting = 2
        signature = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double, *[ctypes.c_int] * 3)
        on_depth = signature(lambda ahead, before, after, setting: ahead / setting)

    sim_config = sim_config_of(market, 3, fill=Halving())
    episodes = replay_orders(sim_config, [0], np.array([[Send.BUY_AT_BEST, Send.WAIT]]))[0]
    assert episodes.accounts["orders"]["queue_ahead"][0, 0] == 9 / 4


def test_a_call_converts_its_arguments_as_the_source_declares_them():
    values = np.ones(3)
    Library("market").call("discounted_sums", values, 3, 1)  # the last is a double
    assert sorted(values) == [1, 2, 3]
    for wrong in ((values, 3.0, 1.0), (values, 3, 1.0, 0), (values, values, 1.0)):
        with pytest.raises((TypeError, ctypes.ArgumentError)):
            Library("market").call("discounted_sums", *wrong)

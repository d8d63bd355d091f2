import logging
import os
import time
from contextlib import closing

import pytest

from foxrl.cores import workers_limited_to
from foxrl.errors import FoxrlError
from foxrl.forking import Forked, in_copies


@pytest.mark.parametrize(("cores", "items", "processes"), [(1, 9, 1), (3, 2, 1), (3, 7, 4), (3, 0, 0)])
def test_results_keep_the_order_of_their_items(cores, items, processes):
    with workers_limited_to(cores):
        results = in_copies(lambda item: (item, os.getpid()), range(items))
    assert [item for item, _ in results] == list(range(items))
    assert len({process for _, process in results}) == processes


def test_brief_work_is_done_here(monkeypatch):
    monkeypatch.setattr("foxrl.forking._SECONDS_A_COPY", 1000)
    with workers_limited_to(3):
        assert set(in_copies(lambda _: os.getpid(), range(9))) == {os.getpid()}


def test_an_error_in_a_copy_is_raised_here():
    def refuse_the_last(item):
        if item == 5:
            raise FoxrlError("the last")

    with workers_limited_to(2), pytest.raises(FoxrlError, match="the last"):
        in_copies(refuse_the_last, range(6))


def test_the_work_of_a_copy_that_dies_is_done_here():
    here = os.getpid()
    assert Forked(lambda: "done" if os.getpid() == here else os._exit(9)).result() == "done"


def test_the_work_is_done_here_if_no_copy_can_be_made(monkeypatch):
    def refuse():
        raise OSError("Cannot allocate memory")

    monkeypatch.setattr(os, "fork", refuse)
    assert Forked(os.getpid).result() == os.getpid()


def test_a_copy_s_warning_is_said_once(said):
    Forked(lambda: logging.getLogger("foxrl.somewhere").warning("%d stale books", 3)).result()
    assert said().count("3 stale books") == 1


def test_closing_ends_the_copy():
    ours, its = os.pipe()
    with closing(Forked(lambda: (time.sleep(5), os.write(its, b"went on")))):
        os.close(its)
    assert os.read(ours, 9) == b""
    os.close(ours)

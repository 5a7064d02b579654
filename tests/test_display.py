import io
import re
import threading

import numpy as np
import pytest

import dtc
from dtc import display
from dtc.cli import info, main
from dtc.cli.summary import Summary
from dtc.progress import announce


class Log(io.StringIO):
    def __init__(self):
        super().__init__()
        self._written = threading.Condition()

    def write(self, text):
        with self._written:
            self._written.notify_all()
            return super().write(text)

    def wait_for(self, text):
        with self._written:
            assert self._written.wait_for(lambda: text in self.getvalue(), timeout=60)


class Terminal(Log):
    def isatty(self):
        return True


class Notebook(Log):
    __module__ = "ipykernel.iostream"


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    for pause in "_REDRAW_SECONDS", "_FIRST_LOG_SECONDS", "_MOST_LOG_SECONDS":
        monkeypatch.setattr(display, pause, 0.001)


@pytest.fixture
def line_after(monkeypatch):
    """The line after announcements, each of which is led by the second at which it is made."""
    now = [0]
    monkeypatch.setattr(display, "monotonic", lambda: now[0])
    tracker = display.Tracker()

    def run(*announcements):
        for now[0], *announcement in announcements:
            tracker(*announcement)
        return tracker.line()

    return run


def test_time_left_follows_the_stage_s_own_pace(line_after):
    assert line_after((50, "levels", 0, 10)) == "0:50  levels  0/10"
    assert line_after((70, "levels", 2, 10)) == "1:10  levels  2/10  up to 1:20 left"
    assert line_after((3700, "levels", 10, 10)) == "1:01:40  levels  10/10"


def test_an_inner_stage_leaves_the_outer_one_s_pace_alone(line_after):
    line = line_after((0, "fits", 0, 4), (1, "pilot", 0, 9), (2, "pilot", 8, 9), (10, "fits", 1, 4))
    assert line.endswith("up to 0:30 left")


def test_a_stage_that_starts_again_is_timed_afresh(line_after):
    line_after((0, "pilot", 0, 10), (5, "pilot", 5, 10))
    assert line_after((100, "pilot", 0, 10), (102, "pilot", 1, 10)).endswith("up to 0:18 left")


@pytest.mark.parametrize("kind", [Terminal, Notebook])
def test_a_live_line_fits_the_screen_and_is_erased_even_on_failure(kind, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    with pytest.raises(dtc.InputError), dtc.show_progress(stream := kind()):
        announce("reading", 1, 4)
        stream.wait_for("reading  [####------------] 1/4")
        announce("long " * 20, 1, 4)
        stream.wait_for("long")
        raise dtc.InputError
    *lines, blank, end = stream.getvalue().split("\r")
    assert max(map(len, lines)) == 49
    assert (blank, end) == (" " * 49, "")
    assert "\n" not in stream.getvalue()


def test_a_batch_job_gets_plain_dated_lines():
    with dtc.show_progress(stream := Log()):
        announce("reading", 1, 4)
        stream.wait_for("reading")
    last = stream.getvalue().split("\n")[-2]
    assert re.fullmatch(r"\d{4}-\d\d-\d\d [\d:]{8}  [\d:]+  reading  1/4", last)


def test_the_library_is_silent_unless_asked(capfd):
    data = np.random.default_rng(0).normal(size=(6, 5, 4))
    with dtc.show_progress(stream := Log()):
        dtc.fit(data, "cp", rank=1)
        stream.wait_for("pilot")
    dtc.fit(data, "cp", rank=1)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("quiet", [False, True])
def test_commands_show_progress_unless_quiet(quiet, monkeypatch):
    def run(args):
        announce("working", 0, 2)
        if not quiet:
            terminal.wait_for("working")
        watched.append(any(thread.name == "dtc progress" for thread in threading.enumerate()))
        return Summary()

    watched = []
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    monkeypatch.setattr(info, "run", run)
    assert main(["info", "data.csv", *["--quiet"] * quiet]) == 0
    assert watched == [not quiet] == [bool(terminal.getvalue())]

import argparse
import os
import sys

import dask
import pytest

from dtc.cli import cluster


@pytest.fixture(autouse=True)
def awkward_folder(tmp_path, monkeypatch):
    """Every test runs in a folder whose name a careless shell would split or execute."""
    folder = tmp_path / 'Ann\'s "runs" $(touch pwned); 100%'
    folder.mkdir()
    monkeypatch.chdir(folder)
    with dask.config.set({"scheduler-address": None}):
        yield folder
    assert not list(tmp_path.rglob("pwned"))


@pytest.fixture
def connected():
    """Connects as a command with these options does."""

    def connect(*words):
        parser = argparse.ArgumentParser()
        parser.add_argument("--dry-run", action="store_true")
        cluster.add_arguments(parser)
        return cluster.connected(parser.parse_args(words))

    return connect


@pytest.fixture
def program(awkward_folder, monkeypatch):
    """Puts a bash script on the PATH, to stand for a program that this machine lacks."""
    (folder := awkward_folder / "bin").mkdir()
    programs = os.path.dirname(sys.executable)
    monkeypatch.setenv("PATH", os.pathsep.join([str(folder), programs, os.environ["PATH"]]))

    def install(name, body):
        (folder / name).write_text(f"#!/usr/bin/env bash\n{body}\n")
        (folder / name).chmod(0o755)
        return folder / name

    return install

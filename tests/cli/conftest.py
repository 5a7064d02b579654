import json
from typing import NamedTuple

import pytest

from dtc.cli import main


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def facts(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def dtc_command(capsys, tmp_path, monkeypatch):
    """Runs a command line, split at spaces, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        return Ran(main(line.split()), *capsys.readouterr())

    return run

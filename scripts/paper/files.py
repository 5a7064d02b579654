"""The authors' public files. docs/paper.md says how to get them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from dtc.data.readers.files import require
from dtc.errors import InputError


class Files(NamedTuple):
    folder: Path | None

    def networks(self):
        """Region × region × person, and each person's IQ."""
        saved = self._saved("brain_binary_IQ.RData")
        return np.asarray(saved["A"], float), np.asarray(saved["FSIQ"], float)

    def regions(self):
        """Names that begin with their hemisphere, l. or r."""
        lines = self._path("ROI_68_label.node_IQ.txt").read_text().splitlines()
        return [line.split()[-1] for line in lines]

    def nips_of_table(self):
        """The earlier version, behind the paper's table. Its labels are out of order."""
        return np.asarray(self._saved("rNIPS-505b00c.RData")["tensor"], float)

    def nips_labelled(self):
        """Author × word × year, as an xarray."""
        return self._saved("rNIPS.RData")["tensor"]

    def _saved(self, name):
        path = self._path(name)
        require(name, "r", "rdata")
        import rdata

        return rdata.read_rda(path)

    def _path(self, name):
        if self.folder is None or not (self.folder / name).is_file():
            raise InputError(f"--data must be a folder that holds {name}; see docs/paper.md")
        return self.folder / name

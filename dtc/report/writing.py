"""A report as a file."""

import os
from collections.abc import Sequence

from dtc import storage
from dtc.data.readers.files import File, file_system
from dtc.errors import InputError
from dtc.model.model import Model
from dtc.output import publish
from dtc.report.page import render


class _Page(File):
    format = "html"  # which no reader knows


def write_report(
    model: Model, path: storage.Path, overwrite: bool = False, inputs: Sequence[storage.Path] = ()
) -> None:
    """Write the page to a path or fsspec URL that is not among `inputs`."""
    file_system(name := os.fspath(path))
    file = _Page(storage.absolute(path), name, 0, "")
    if file.extension not in (".html", ".htm") or file.compression:
        raise InputError(f"cannot write {name}: a report must end in .html")
    publish.check_output(file, overwrite, inputs)
    with publish.new_file(file) as stream:
        stream.write(render(model).encode())

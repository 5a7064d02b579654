"""Imports run one way."""

import re
from pathlib import Path

import dtc

LAYERS = (
    "version errors options progress display storage kernels data execution model solver"
    " output simulate validation report api cli __main__"
)


def test_no_package_imports_from_a_later_one():
    package, order, backward = Path(dtc.__file__).parent, LAYERS.split(), []
    for file in set(package.rglob("*.py")) - {package / "__init__.py"}:
        own = order.index(file.relative_to(package).parts[0].removesuffix(".py"))
        imported = re.findall(r"from dtc(?:\.| import )(\w+)", file.read_text())
        backward += [(file.name, name) for name in imported if order.index(name) > own]
    assert backward == []


def test_the_data_layer_does_not_import_its_readers():
    files = (Path(dtc.__file__).parent / "data").glob("*.py")
    assert [file.name for file in files if "dtc.data.readers" in file.read_text()] == []

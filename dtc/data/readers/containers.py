"""Files that hold one or more whole arrays, each read by its own library."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import fsspec
import numpy as np

from dtc.data.readers.files import File, require
from dtc.data.readers.reading import Reading
from dtc.errors import InputError

_COUNTED_FROM_ONE = ("mtx", "mat", "rdata", "rds")
_HDF5_MAT = 2  # SciPy's number for MATLAB's -v7.3


class _Outline(NamedTuple):
    """An array that has not been read."""

    shape: tuple[int, ...]
    dtype: np.dtype


def load(file: File, reading: Reading) -> tuple[Any, int]:
    """The array that `reading` asks of `file`, and what the file's users call its first index."""
    with file.parsing():
        array = _LOADERS[str(file.format)](file, reading)
    return array, int(file.format in _COUNTED_FROM_ONE)


def choose(arrays: Mapping[str, Any], reading: Reading, name: str) -> str:
    """The variable asked for, or the only one that could be a tensor."""
    numeric = {key: array for key, array in arrays.items() if array.dtype.kind in "biuf"}
    listing = ", ".join(f"{key} {tuple(array.shape)}" for key, array in numeric.items()) or "none"
    if (wanted := reading.variable) is not None:
        if wanted not in arrays:
            raise InputError(f"{name} has no array {wanted!r}; its arrays of numbers: {listing}")
        return wanted
    if reading.value in numeric:
        return str(reading.value)
    # MATLAB and R save vectors and scalars with two dimensions.
    tensors = [key for key, array in numeric.items() if sum(n > 1 for n in array.shape) >= 2]
    if len(candidates := tensors or list(numeric)) == 1:
        return candidates[0]
    if not candidates:
        raise InputError(f"{name} holds no array of numbers")
    raise InputError(f"{name} holds several arrays: {listing}; pick one with --variable")


def _matrix_market(file: File, reading: Reading) -> Any:
    from scipy.io import mmread

    with file.open() as stream:
        return mmread(io.BytesIO(stream.read()))


def _npz(file: File, reading: Reading) -> Any:
    with file.open() as stream, np.load(stream) as archive:
        if {"format", "shape", "data"} <= set(archive):
            from scipy.sparse import load_npz

            stream.seek(0)
            return load_npz(stream)
        if {"coords", "shape", "data", "fill_value"} <= set(archive):
            import sparse

            # sparse.load_npz would take the entries for sorted and distinct.
            listed = archive["coords"], archive["data"], tuple(archive["shape"].tolist())
            return sparse.COO(*listed, has_duplicates=False, fill_value=archive["fill_value"][()])
        outlines = {}
        for key in archive:
            with archive.zip.open(f"{key}.npy") as member:
                shape, _, dtype = npy_header(member)
            outlines[key] = _Outline(shape, dtype)
        return archive[choose(outlines, reading, file.name)]


def npy_header(stream: Any) -> tuple[tuple[int, ...], bool, np.dtype]:
    formats = np.lib.format
    major, _ = formats.read_magic(stream)
    return (formats.read_array_header_1_0 if major == 1 else formats.read_array_header_2_0)(stream)


def _zarr(file: File, reading: Reading) -> Any:
    import zarr

    node = zarr.open(file.url, mode="r")
    if isinstance(node, zarr.Array):
        return node
    arrays = dict(node.arrays())
    if arrays and all(
        getattr(array.metadata, "dimension_names", None) or "_ARRAY_DIMENSIONS" in array.attrs
        for array in arrays.values()
        if array.ndim
    ):
        import xarray as xr

        consolidated = node.metadata.consolidated_metadata is not None
        return xr.open_zarr(file.url, consolidated=consolidated, decode_timedelta=False)
    members = node.members(max_depth=None)
    arrays = {key: member for key, member in members if isinstance(member, zarr.Array)}
    return arrays[choose(arrays, reading, file.name)]


def _netcdf(file: File, reading: Reading) -> Any:
    import xarray as xr

    local = "://" not in file.url and not file.compression
    where = file.url if local else fsspec.open(file.url, compression=file.compression).open()
    with file.open() as stream:
        engine = "scipy" if stream.read(3) == b"CDF" else "h5netcdf"
    return xr.open_dataset(where, engine=engine, chunks={}, decode_timedelta=False)


def _matlab(file: File, reading: Reading) -> Any:
    from scipy.io import matlab

    with file.open() as stream:
        if matlab.matfile_version(stream)[0] == _HDF5_MAT:
            return _matlab_hdf5(stream, file, reading)
        saved = matlab.loadmat(stream)
    arrays = dict(_arrays_in({key: each for key, each in saved.items() if key[:2] != "__"}))
    return arrays[choose(arrays, reading, file.name)]


def _matlab_hdf5(stream: Any, file: File, reading: Reading) -> np.ndarray:
    require(file.name, "matlab", "h5py")
    import h5py

    with h5py.File(stream) as saved:
        paths: list[str] = []
        saved.visit(paths.append)
        if any(path.endswith("/subs") for path in paths) and reading.variable is None:
            raise InputError(
                f"{file.name} holds an sptensor: save it with -v7, or export it as .tns"
            )
        outlines = {
            path.replace("/", "."): _Outline(saved[path].shape[::-1], saved[path].dtype)
            for path in paths
            if isinstance(saved[path], h5py.Dataset)
            and saved[path].attrs.get("MATLAB_class", b"char") != b"char"
            and not path.startswith("#")
        }
        # MATLAB's column-major arrays appear with their axes reversed.
        return saved[choose(outlines, reading, file.name).replace(".", "/")][()].T


def _r(file: File, reading: Reading) -> Any:
    import rdata

    with file.open() as stream, warnings.catch_warnings(action="ignore"):
        parsed = rdata.parser.parse_data(stream.read(), extension=f".{file.format}")
        saved = rdata.conversion.convert(parsed)
    arrays = dict(_arrays_in(saved if isinstance(saved, dict) else {"value": saved}))
    return arrays[choose(arrays, reading, file.name)]


def _arrays_in(saved: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Arrays by dotted name, from within MATLAB's structs and R's lists and S4 objects too."""
    for key, member in saved.items():
        if fields := getattr(getattr(member, "dtype", None), "names", None):
            member = {name: member[name].item() for name in fields} if member.size == 1 else {}
        elif type(member).__name__ == "SimpleNamespace":
            member = vars(member)
        if isinstance(member, dict) and {"subs", "vals", "size"} <= set(member):
            yield f"{prefix}{key}", _sptensor(member)
        elif isinstance(member, dict):
            yield from _arrays_in(member, f"{prefix}{key}.")
        elif isinstance(getattr(member, "dtype", None), np.dtype):
            yield f"{prefix}{key}", member


def _sptensor(fields: Mapping[str, np.ndarray]) -> Any:
    """Tensor Toolbox's sparse tensor."""
    import sparse

    coords, shape = fields["subs"].T.astype(np.int64) - 1, tuple(map(int, fields["size"].flat))
    return sparse.COO(coords, fields["vals"].ravel(), shape, has_duplicates=False)


_LOADERS = {
    "mtx": _matrix_market,
    "npz": _npz,
    "zarr": _zarr,
    "netcdf": _netcdf,
    "mat": _matlab,
    "rdata": _r,
    "rds": _r,
}

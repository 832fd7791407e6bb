"""Opening pickled arrays without running code."""

import codecs
import pickle
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np

from sparse_cmr3d.errors import InputError

# All that a pickle may call: what numpy itself names when it pickles an array or a number.
ALLOWED = {
    ("numpy", "dtype"): np.dtype,
    ("numpy", "ndarray"): np.ndarray,
    ("numpy.core.multiarray", "_reconstruct"): np.zeros(1).__reduce_ex__(2)[0],
    ("numpy.core.multiarray", "scalar"): np.int64(0).__reduce_ex__(2)[0],
    ("numpy.core.numeric", "_frombuffer"): np.zeros(1).__reduce_ex__(5)[0],
    ("_codecs", "encode"): lambda text, _: codecs.encode(text, "latin-1"),
    ("__builtin__", "bytes"): lambda: b"",
    ("collections", "OrderedDict"): OrderedDict,
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], path: Path) -> None:
        super().__init__(file)
        self._path = path

    def find_class(self, module: str, name: str) -> Any:
        key = module.replace("numpy._core", "numpy.core"), name
        if key not in ALLOWED:
            raise InputError(f"{self._path}: would run {module}.{name}: only plain data is opened")
        return ALLOWED[key]


def read_pickle(path: Path) -> Any:
    """Lists, dicts, numbers, text and numpy arrays, as `pickle` or ``torch.save`` stored them."""
    if path.suffix == ".pth":
        with ZipFile(path) as archive:
            folder = archive.namelist()[0].partition("/")[0]
            with archive.open(f"{folder}/data.pkl") as file:
                return _Unpickler(file, path).load()
    with path.open("rb") as file:
        return _Unpickler(file, path).load()

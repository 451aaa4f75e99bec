"""Arrays from `.npy`, `.npz` and `.mat` files that other programs wrote. Nothing is unpickled."""

import os
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from mdpc import limits
from mdpc.diagnostics import SpecError, error
from mdpc.files import StrPath

EXTENSIONS = (".npy", ".npz", ".mat")


class ArrayFile:
    """The arrays of a file by name, each read when it is asked for.

    A `.npy` file, or a matrix that `scipy.sparse.save_npz` wrote, has one, named like the file.
    """

    def __init__(self, path: StrPath) -> None:
        self.path, self._kind = os.fspath(path), Path(path).suffix.lower()
        with self._reading():
            self.names = self._names()

    def __getitem__(self, name: str) -> Any:
        if name not in self.names:
            raise error(f"{self.path} has no array called {name}", hint=self.contents)
        with self._reading():
            return self._array(name)

    @property
    def contents(self) -> str:
        return f"its arrays are {', '.join(self.names[:30])}" if self.names else "it has no arrays"

    def _names(self) -> list[str]:
        if self._kind == ".mat":
            self._variables = _in_a_process(_matlab_variables, self.path)
            return list(self._variables)
        if self._kind == ".npy":
            _check_size(self.path, Path(self.path).stat().st_size)
            return [Path(self.path).stem]
        with zipfile.ZipFile(self.path) as archive:
            _check_size(self.path, sum(entry.file_size for entry in archive.infolist()))
            names = [name.removesuffix(".npy") for name in archive.namelist()]
        if {"format", "shape", "data"} <= set(names):
            self._kind = "sparse"
            return [Path(self.path).stem]
        return names

    def _array(self, name: str) -> Any:
        from scipy import sparse

        if self._kind == ".mat":
            array = self._variables[name]
        elif self._kind == "sparse":
            array = sparse.load_npz(self.path)
        elif self._kind == ".npy":
            with Path(self.path).open("rb") as file:
                array = np.lib.format.read_array(file, allow_pickle=False)
        else:
            with Path(self.path).open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
                array = np.asarray(arrays[name])
        for each in array.flat if array.dtype == object else [array]:
            if hasattr(each, "check_format"):  # SciPy's machine code trusts the indices
                each.check_format(full_check=True)
                if (np.diff(each.indptr) < 0).any():  # which it skips if the last one is 0
                    raise ValueError("its rows overlap")
        return array

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except SpecError:
            raise
        except Exception as fault:  # these libraries answer a damaged file with errors of any kind
            if "allow_pickle" in str(fault):
                hint = "a pickle can run code, so none is read: save arrays of numbers"
                raise error(f"{self.path} holds pickled objects", hint=hint) from None
            reason = getattr(fault, "strerror", None) or str(fault).partition("\n")[0][:200]
            raise error(f"cannot read {self.path}: {reason or 'it is damaged'}") from None


def _check_size(path: str, size: float) -> None:
    if size > limits.ARRAY_BYTES:
        limit = f"{limits.ARRAY_BYTES // 10**9} GB"
        raise error(f"the arrays of {path} are larger than the limit of {limit}")


def _matlab_variables(path: str) -> dict[str, Any]:
    from scipy.io import matlab

    if matlab.matfile_version(path, appendmat=False)[0] == 2:
        raise ValueError("it is in MATLAB's format 7.3; save it with the option -v7")
    listed = matlab.whosmat(path, appendmat=False)
    _check_size(path, sum(8 * prod(shape) for _, shape, kind in listed if kind != "sparse"))
    with warnings.catch_warnings(action="error"):
        variables = matlab.loadmat(path, appendmat=False)
    return {name: variables[name] for name, _, _ in listed}


def _in_a_process(read: Callable[[str], Any], path: str) -> Any:
    """SciPy's reader of MATLAB files can crash its process when a file is damaged."""
    from loky import BrokenProcessPool, ProcessPoolExecutor

    with ProcessPoolExecutor(1, env={"PYTHONFAULTHANDLER": ""}) as process:
        try:
            return process.submit(read, path).result()
        except BrokenProcessPool:
            raise ValueError("it is damaged") from None


def names_an_array(text: str) -> bool:
    """Whether the text is FILE or FILE:NAME."""
    return any(part.lower().endswith(EXTENSIONS) for part in (text, text.rpartition(":")[0]))


def read_array(text: str) -> Any:
    """The array FILE:NAME, or the only one in FILE."""
    if not text.lower().endswith(EXTENSIONS):
        path, _, name = text.rpartition(":")
        return ArrayFile(path)[name]
    file = ArrayFile(text)
    if len(file.names) != 1:
        raise error(f"say which array to read, as in {text}:NAME", hint=file.contents)
    return file[file.names[0]]

"""The one way in which kernels are compiled, called and given their tables."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numpy.typing import ArrayLike

from talktrack.types import Floats
from talktrack.version import source_digest

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorize; NaN and infinity keep their meaning.
_compiler: Any = numba.njit
_OPTIONS = {
    "nogil": True,
    "no_cfunc_wrapper": True,
    "forceinline": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
}
_CACHE_LINE_BYTES = 64
_MARK = "_sources_"
_SOURCES = _MARK + source_digest()[:16]
"""Ends each kernel's name, by which numba names its files on disk.

numba itself looks only at the kernel's own file. It would run old code after a change to a callee
or a constant in another file, as an upgrade brings.
"""


def kernel(function: Function) -> Function:
    """Compile `function` at its first call, and keep the result on disk where that is possible."""
    function.__qualname__ += _SOURCES
    try:
        return cast(Function, _compiler(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no cache folder is writable
        return cast(Function, _compiler(**_OPTIONS)(function))


class Direct(Generic[Function]):
    """A kernel for one caller, whose arguments must keep the types and layouts of its first `run`.

    numba's own check of them takes longer than most of a frame's kernels do, as
    benchmarks/private_parts.py shows. Skipping it rests on parts of numba that are not documented.
    """

    checks = False
    """Set it, as the tests do, and other arguments raise TypeError and give no garbage."""

    def __init__(self, function: Function) -> None:
        self._function: Any = function
        self.run = function if numba.config.DISABLE_JIT else cast(Function, self._run_first)

    def _run_first(self, *arguments: object) -> object:
        types = tuple(map(numba.typeof, arguments))
        self.run = self._function.compile(types)
        if self.checks:  # a dispatcher that knows only these types
            self.run = checker = _compiler(self._function.py_func)
            checker.add_overload(self._function.overloads[types])
            checker.disable_compile()
        return self.run(*arguments)


def aligned(values: ArrayLike) -> Floats:
    """A float32 copy that starts at a cache line, which makes a kernel's loops a fifth faster."""
    values = np.asarray(values)
    room = np.empty(values.size + _CACHE_LINE_BYTES, np.float32)
    start = -room.ctypes.data % _CACHE_LINE_BYTES // room.itemsize
    copy = room[start : start + values.size].reshape(values.shape)
    copy[:] = values
    return copy


def zeros(*shape: int) -> Floats:
    """An `aligned` array of float32 zeros."""
    return aligned(np.broadcast_to(0, shape))


class _CompileListener(event.Listener):  # type: ignore[misc]
    """Says once why a run is slow, and removes the kernels of other versions from the disk.

    numba sends no event for a kernel that it finds there.
    """

    def __init__(self) -> None:
        self._folders: set[str | None] = set()

    def on_start(self, event: Any) -> None:
        dispatcher = event.data["dispatcher"]
        if not (dispatcher.__module__ or "").startswith("talktrack"):  # a generated one has none
            return
        if not self._folders:
            logging.getLogger("talktrack").warning(
                "Compiling for this machine: up to a minute, and only at a method's first use."
            )
        if (folder := dispatcher.stats.cache_path) and folder not in self._folders:
            for path in Path(folder).glob(f"*{_MARK}*.nb[ic]"):
                if _SOURCES not in path.name:
                    with suppress(OSError):
                        path.unlink()
        self._folders.add(folder)

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileListener())

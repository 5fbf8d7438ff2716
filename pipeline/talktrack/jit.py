"""The one way in which kernels are compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorize; NaN and infinity keep their meaning.
_compiler: Any = numba.njit
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
}


def kernel(function: Function) -> Function:
    """Compile `function` at its first call, and keep the result on disk where that is possible."""
    try:
        return cast(Function, _compiler(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no cache folder is writable
        return cast(Function, _compiler(**_OPTIONS)(function))


def direct(function: Function) -> Function:
    """A kernel for one caller, whose arguments must keep the types and layouts of its first call.

    numba's own check of them takes longer than most of a frame's kernels do.
    """
    compiled: Any = function if numba.config.DISABLE_JIT else None

    def call(*arguments: object) -> object:
        nonlocal compiled
        if compiled is None:
            compiled = cast(Any, function).compile(tuple(map(numba.typeof, arguments)))
        return compiled(*arguments)

    return cast(Function, call)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says once why the first run is slow. numba sends no event for a kernel found on disk."""

    said = False

    def on_start(self, event: Any) -> None:
        if not self.said and event.data["dispatcher"].__module__.startswith("talktrack"):
            self.said = True
            logging.getLogger("talktrack").warning(
                "Compiling for this machine: up to a minute, and only at a method's first use."
            )

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())

"""Marks regions and time steps for racetrace, from Python. Copy this file beside your program.

The marks do nothing unless racetrace is recording. Make them after MPI has started.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

_process = ctypes.CDLL(None)
_recording = hasattr(_process, "racetrace_begin")


@contextmanager
def region(name: str) -> Iterator[None]:
    """Marks a `with` block, or each call of a decorated function. Regions nest."""
    if _recording:
        encoded = name.encode()
        _process.racetrace_begin(encoded, ctypes.c_size_t(len(encoded)))
    try:
        yield
    finally:
        if _recording:
            _process.racetrace_end()


def time_step(number: int) -> None:
    """Says that a step of the time loop begins."""
    if _recording:
        _process.racetrace_step(ctypes.c_uint64(number))

"""Catching the errors that VTK reports to one global log before it carries on, and what it prints."""

import logging
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from barchan.runtime.extras import require

_thread = threading.local()


def take_vtk_errors() -> list[str]:
    """The errors of this thread since the last call, in their last line and without VTK's addresses."""
    messages, _thread.errors = getattr(_thread, "errors", []), []
    return [re.sub(r"^vtk\w+ \(\w+\): | \(0x\w+\)", "", text.strip().splitlines()[-1]) for text in messages]


@contextmanager
def catching_vtk_errors() -> Iterator[None]:
    """Keep errors off the terminal, for `take_vtk_errors`."""
    pyvista = require("pyvista", "mesh")
    from vtkmodules.vtkCommonCore import VTK_STRING, vtkCommand, vtkOutputWindow, vtkStringOutputWindow

    def record(window: Any, event: str, message: str) -> None:
        # The legacy reader only warns when a file ends early.
        if event == "ErrorEvent" or re.search("Error reading|Premature EOF", message):
            getattr(_thread, "errors", []).append(message)

    record.CallDataType = VTK_STRING  # type: ignore[attr-defined]
    log, previous = vtkStringOutputWindow(), vtkOutputWindow.GetInstance()
    for event in (vtkCommand.ErrorEvent, vtkCommand.WarningEvent):
        log.AddObserver(event, record)
    vtkOutputWindow.SetInstance(log)
    logging.root.addFilter(_is_not_vtks)
    try:
        with pyvista.vtk_verbosity("off"):
            yield
    finally:
        vtkOutputWindow.SetInstance(previous)
        logging.root.removeFilter(_is_not_vtks)


@contextmanager
def discarding_stdout() -> Iterator[None]:
    """Discard what compiled code prints, which bypasses `sys.stdout`. This holds for the whole process."""
    saved, null = os.dup(1), os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 1)
    try:
        yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)
        os.close(null)


def _is_not_vtks(record: logging.LogRecord) -> bool:
    """PyVista repeats to the root logger what we raise."""
    return record.module != "observers"

"""The hooks by which the other ranks learn that this one has ended, since they may be waiting for it."""

from __future__ import annotations

import atexit
import functools
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType, TracebackType
from typing import Any, NoReturn

from . import _core


class Mpi4pyFinder:
    """Importing mpi4py starts MPI, which the program may then end with no call of Tessera's in between."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name != "mpi4py.MPI":
            return None
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        spec: Any = importlib.util.find_spec(name)
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_notice(module: ModuleType) -> None:
            execute(module)
            _core.notice_mpi()

        spec.loader.exec_module = execute_and_notice
        found: ModuleSpec = spec
        return found


def watch_the_end() -> None:
    report = sys.excepthook

    def report_and_abort(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        try:
            report(kind, error, traceback)
        finally:
            _core.abort_job()

    # Before Python 3.12, sys.exit() makes no instance of SystemExit, so the extension would not see its status.
    @functools.wraps(sys.exit)
    def exit_by_instance(status: Any = None, /) -> NoReturn:
        try:
            exit_process(status)
        except SystemExit:
            raise

    sys.excepthook = report_and_abort
    if sys.version_info < (3, 12):
        exit_process, sys.exit = sys.exit, exit_by_instance
    if "mpi4py.MPI" not in sys.modules:
        sys.meta_path.insert(0, Mpi4pyFinder())
    _core.notice_mpi()
    atexit.register(_core.close_all)

"""Scratch folders that outlive a killed run only until the next one.

A run holds a lock on its folder, which the system releases however the run ends. The mark is made after the lock is
taken and removed after the files, so a marked folder whose lock is free holds what a dead run left.
"""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_PREFIX = "es-rank-run-"
_LOCK, _MARK, _FILES = "lock", "es-rank-scratch", "files"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty folder that only this user can read."""
    for other in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        _remove_if_dead(other)
    run = Path(tempfile.mkdtemp(prefix=_PREFIX))
    try:
        with _lock(run):
            (run / _MARK).touch()
            (run / _FILES).mkdir()
            yield run / _FILES
    finally:
        _remove(run)


def _lock(run: Path) -> FileLock:
    return FileLock(run / _LOCK, timeout=0, thread_local=False)


def _remove_if_dead(run: Path) -> None:
    with suppress(OSError):  # which includes finding the lock held
        found = run.lstat()
        # On Windows each user has a temporary folder of their own.
        is_own = os.name == "nt" or found.st_uid == os.geteuid()
        if stat.S_ISDIR(found.st_mode) and is_own and (run / _MARK).exists():
            with _lock(run):
                pass  # no run takes up a folder again, so the lock need not be kept
            _remove(run)


def _remove(run: Path) -> None:
    """An abandoned thread may still be writing. What it leaves keeps the mark, for the next run to find."""
    shutil.rmtree(run / _FILES, ignore_errors=True)
    if not (run / _FILES).exists():
        shutil.rmtree(run, ignore_errors=True)

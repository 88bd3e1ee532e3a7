import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from es_rank.tables.database import scratch_database

RUN = """
from es_rank.tables.database import scratch_database
with scratch_database() as database:
    (database.folder / "rows").write_text("typed text")
    print(database.folder, flush=True)
    input()
"""


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    folder = tmp_path / "tmp"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@contextmanager
def running():
    """Yields another process's scratch folder, and then kills the process."""
    with subprocess.Popen([sys.executable, "-c", RUN], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        try:
            yield Path(run.stdout.readline().strip())
        finally:
            run.kill()


def run_once():
    with scratch_database():
        pass


def test_the_next_run_removes_what_a_killed_run_left_and_spares_live_runs(temporary):
    with running() as other, scratch_database() as own:
        with running() as killed:
            pass
        assert killed.exists()
        run_once()
        assert (killed.exists(), (other / "rows").exists(), own.folder.exists()) == (False, True, True)
    run_once()
    assert not list(temporary.iterdir())


def test_nothing_else_is_removed(temporary, tmp_path, monkeypatch):
    with running():
        pass
    (dead,) = temporary.iterdir()
    Path(f"{dead}-link").symlink_to(shutil.copytree(dead, tmp_path / "elsewhere"))
    Path(f"{dead}-file").write_text("mine")
    for name in (f"{dead.name}-notes", "es-rank-node-1"):
        (temporary / name / "files").mkdir(parents=True)
    before = set(tmp_path.rglob("*"))
    with monkeypatch.context() as another_user:
        another_user.setattr(os, "geteuid", lambda: dead.stat().st_uid + 1)
        run_once()
    assert set(tmp_path.rglob("*")) == before
    run_once()
    assert set(tmp_path.rglob("*")) == {path for path in before if not path.is_relative_to(dead)}


def test_a_file_that_arrives_during_removal_fails_nothing_and_goes_with_the_next_run(temporary, monkeypatch):
    rmdir = os.rmdir

    def after_a_late_write(path, **options):
        if database.folder.exists():
            (database.folder / "late").touch()
        rmdir(path, **options)

    with monkeypatch.context() as patched, scratch_database() as database:
        patched.setattr(os, "rmdir", after_a_late_write)
    assert (database.folder / "late").exists()
    run_once()
    assert not list(temporary.iterdir())


@pytest.mark.parametrize("attempt", range(4))  # which thread takes the work is chance
def test_ctrl_c_during_a_query_is_an_interrupt(attempt):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), scratch_database() as database:
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            database.value("SELECT sum(hash(range)) FROM range(1000000000000)")
    finally:
        signal.signal(signal.SIGINT, previous)

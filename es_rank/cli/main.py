"""Run a command, print its result, and turn every expected error into one message."""

import io
import logging
import signal
import sys
from collections.abc import Sequence

from es_rank.cli.parser import parser
from es_rank.errors import EsRankError

_EXTRAS = {
    "psutil": "local",
    "rattler": "local",
    "sklearn": "similarity",
    "pyspark": "spark",
    "sqlglot": "spark",
}


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    from es_rank.cli import commands

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace", encoding="utf-8" if options.json else None)
    # Ours alone: the client logs a traceback for each error that we go on to explain.
    ours = logging.StreamHandler()
    ours.addFilter(logging.Filter("es_rank"))
    logging.basicConfig(format="%(message)s", handlers=[ours])
    logging.getLogger("es_rank").setLevel(logging.INFO)
    # A scheduler's stop, or a closed terminal, then cleans up as Ctrl-C does.
    for stop in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, stop) and signal.getsignal(getattr(signal, stop)) == signal.SIG_DFL:
            signal.signal(getattr(signal, stop), signal.default_int_handler)
    try:
        return commands.run(options)
    except KeyboardInterrupt:
        return _fail("Interrupted. It is safe to rerun.", 130)
    except EsRankError as error:
        return _fail(str(error))
    except BrokenPipeError:
        return 1
    except OSError as error:
        return _fail(f"{error.filename or 'A file'}: {error.strerror or error}. Check the path and its permissions.")
    except ModuleNotFoundError as error:
        if (missing := str(error.name).partition(".")[0]) not in _EXTRAS:
            raise
        return _fail(f"This needs {missing}. Install es-rank with its `{_EXTRAS[missing]}` extra.")


def _fail(message: str, status: int = 1) -> int:
    from es_rank.cli.printing import printable

    print(f"es-rank: {printable(message)}", file=sys.stderr)
    return status

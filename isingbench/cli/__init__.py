"""The command line. Each module here parses, calls the Python API, and prints."""

import atexit
import gc
import importlib
import io
import os
import pkgutil
import sys


def main(arguments: list[str] | None = None) -> None:
    """Run one command and exit: 0 when done, 1 when the work failed, 2 on bad input."""
    if arguments is None:
        # Most objects here are libraries' and live to the end, so collecting garbage often, and
        # once more at exit, would take a quarter of a short command's time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        # Arrow's own allocator keeps tens of megabytes that neither numpy nor Python can reuse.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    import typer

    from isingbench.cli.common import app
    from isingbench.cli.printing import complain, logging_to_stderr
    from isingbench.errors import BenchError, InputError

    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal has Greek letters
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        with logging_to_stderr():
            status = app(arguments or ["--help"], prog_name="bench", standalone_mode=False)
    except typer.TyperException as error:
        complain(f"{error.format_message().rstrip('.')}; see --help")
        status = 2
    except (InputError, FileNotFoundError, IsADirectoryError, NotADirectoryError) as error:
        complain(str(error))
        status = 2
    except (BenchError, OSError, MemoryError) as error:
        complain(str(error) or type(error).__name__)
        status = 1
    sys.exit(status or 0)

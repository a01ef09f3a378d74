"""Real processes, for the tests that kill them."""

import subprocess
import sys
import time


def start(*arguments, **options):
    """`python` with these arguments, its output piped."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *map(str, arguments)], **pipes | options)


def finish(process):
    """The output of a process that must succeed."""
    output, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    return output


def wait_until(condition):
    give_up = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.02)

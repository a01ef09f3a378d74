from pathlib import Path

import pytest


@pytest.fixture
def plugin():
    """The spec of a solver in plugins.py."""
    return lambda spec: f"{Path(__file__).with_name('plugins.py')}::{spec}"

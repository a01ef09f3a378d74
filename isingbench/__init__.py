"""A benchmark suite and experiment database for spin systems."""

__version__ = "0.1.0"

"""Instance files and island tables. docs/files.md describes the formats."""

from isingbench.problems.files.csv_table import CsvTable, read_table, write_csv
from isingbench.problems.files.reading import read_problem

__all__ = ["CsvTable", "read_problem", "read_table", "write_csv"]

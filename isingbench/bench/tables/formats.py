"""Tables for the terminal and as CSV, Markdown and LaTeX, in which every cell stays text."""

import io
import itertools
import json
import re
import shutil
import textwrap
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from isingbench.bench.tables.cells import TextTable, each_row, plain_rows, printable
from isingbench.bench.tables.labels import Labels
from isingbench.errors import unknown

if TYPE_CHECKING:
    import pandas as pd

FORMATS = ("text", "csv", "markdown", "latex")
_MIN_WRAPPED_WIDTH = 14
_CSV_ROWS_AT_ONCE = 2048

_VALUE = r"([-+±]?\d[\d.,/e+%→-]*( ?m?s)?|-?inf|∞)"
_SPAN = rf"{_VALUE}( to {_VALUE})?"
_NUMBER = re.compile(rf"{_SPAN}( \({_SPAN}\))?|-|")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
# An underscore inside a word is no emphasis, and is left readable.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # `\\[` and `\\*` are commands
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "ε": r"$\varepsilon$",
        "Δ": r"$\Delta$",
        "σ": r"$\sigma$",
        "±": r"$\pm$",
        "→": r"$\to$",
        "∞": r"$\infty$",
        "×": r"$\times$",
    }
)


def format_leaderboard(board: "pd.DataFrame", format: str, *, wide: bool = False) -> str:
    """CSV has every column at full precision; the others, a table for each problem and budget.

    `wide` adds the intervals and the best run to those.
    """
    return "".join(leaderboard_texts(board, format, wide))


def leaderboard_texts(board: "pd.DataFrame", format: str, wide: bool) -> Iterator[str]:
    """`format_leaderboard`, piece by piece."""
    from isingbench.bench.tables.runs import leaderboard_tables

    if format != "csv":
        yield from _texts(leaderboard_tables(each_row(board), wide=wide), format)
        return
    for start in range(0, len(board) or 1, _CSV_ROWS_AT_ONCE):
        some = board.iloc[start : start + _CSV_ROWS_AT_ONCE]
        text = as_csv(some.assign(params=some["params"].map(json.dumps)))
        yield text.partition("\n")[2] if start else text


def format_summary(
    board: "pd.DataFrame", format: str, cell: str = "gap", label: Labels = ()
) -> str:
    """A leaderboard as the one table of `summary`, instances by solvers."""
    from isingbench.bench.results.summary import summary, summary_table

    if format == "csv":
        return as_csv(summary(board, cell, label))
    table = summary_table(board, cell, label)
    return format_tables([table] if table.cells else [], format)


def format_tables(tables: Iterable[TextTable], format: str) -> str:
    return "".join(_texts(tables, format))


def _texts(tables: Iterable[TextTable], format: str) -> Iterator[str]:
    writers = {"text": as_text, "markdown": as_markdown, "latex": as_latex}
    if format not in writers:
        raise unknown("format", format, FORMATS)
    return ("\n" * (n > 0) + f"{writers[format](table)}\n" for n, table in enumerate(tables))


def as_csv(frame: "pd.DataFrame") -> str:
    from isingbench.problems.files import write_csv

    rows = plain_rows(frame)
    write_csv(stream := io.StringIO(), {name: [row[name] for row in rows] for name in frame})
    return stream.getvalue()


def _cells(table: TextTable, escape: Callable[[str], str], strong: str) -> list[list[str]]:
    """The headers and then the rows. `strong` is the markup for bold, around a `%s`."""
    return [
        [strong % escape(c) if (n, k) in table.strong else escape(c) for k, c in enumerate(row)]
        for n, row in enumerate([table.headers, *table.cells], -1)
    ]


def as_text(table: TextTable) -> str:
    """Columns that fit the terminal. rich's tables take seconds for thousands of rows."""
    head, *body = _cells(table, printable, "*%s")
    numeric, room = numeric_columns(table), shutil.get_terminal_size().columns
    widths = [max(map(len, column)) for column in zip(head, *body, strict=True)]
    wrappable = [index for index, is_number in enumerate(numeric) if not is_number]
    for _ in range(sum(widths) + 2 * (len(widths) - 1) - room if wrappable else 0):
        if widths[widest := max(wrappable, key=widths.__getitem__)] <= _MIN_WRAPPED_WIDTH:
            break
        widths[widest] -= 1
    lines = [
        textwrap.fill(line, max(room, 40), break_on_hyphens=False, break_long_words=False)
        for line in printable(f"{table.title}\n{_subtitle(table, '* marks')}").splitlines()
        if line
    ]
    for row in [head, ["─" * width for width in widths], *body]:
        for line in itertools.zip_longest(*map(_wrap, row, widths), fillvalue=""):
            aligned = zip(line, widths, numeric, strict=True)
            cells = (text.rjust(n) if right else text.ljust(n) for text, n, right in aligned)
            lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def _subtitle(table: TextTable, marks: str) -> str:
    return table.subtitle + f"; {marks} rank 1" * bool(table.strong)


def _wrap(text: str, width: int) -> list[str]:
    """Break after spaces, and after the commas and colons of a spec."""
    if len(text) <= width and "\n" not in text:
        return [text]
    pattern = rf".{{1,{width}}}$|.{{1,{width}}}(?= )|.{{0,{width - 1}}}[,:/]|.{{1,{width}}}"
    return [piece.strip() for piece in re.findall(pattern, text, flags=re.MULTILINE)]


def markdown_text(text: str) -> str:
    """One line that Markdown shows as it is."""
    return _MARKDOWN.sub(r"\\\g<0>", _CONTROL.sub(" ", text))


def as_markdown(table: TextTable) -> str:
    """A GitHub table under its title. Columns of numbers align right."""
    rule = ["--:" if right else ":--" for right in numeric_columns(table)]
    head, *body = _cells(table, markdown_text, "**%s**")
    lines = "\n".join(f"| {' | '.join(row)} |" for row in [head, rule, *body])
    caption = [f"### {markdown_text(table.title)}", markdown_text(_subtitle(table, "bold marks"))]
    return "\n\n".join([*filter(None, caption), lines])


def latex_text(text: str) -> str:
    """One line that LaTeX typesets as it is."""
    escaped = _CONTROL.sub(" ", text).translate(_LATEX)
    return re.sub(r"-(?=-)", "-{}", escaped)  # two hyphens would become a dash


def as_latex(table: TextTable) -> str:
    """A `table` environment that needs no package."""
    numeric = numeric_columns(table)
    head, *body = (" & ".join(row) + r" \\" for row in _cells(table, _latex_cell, r"\textbf{%s}"))
    caption = "; ".join(filter(None, [table.title, _subtitle(table, "bold marks")]))
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{latex_text(caption)}}}",
            rf"\begin{{tabular}}{{{''.join('r' if right else 'l' for right in numeric)}}}",
            *(r"\hline", head, r"\hline", *body, r"\hline"),
            r"\end{tabular}",
            r"\end{table}",
        ]
    )


def _latex_cell(cell: str) -> str:
    return re.sub(r"(?<!\S)-(?=\d)", "$-$", latex_text(cell))


def numeric_columns(table: TextTable) -> list[bool]:
    """For each column, whether its cells are all numbers, intervals or blank."""
    columns = range(len(table.headers))
    return [all(_NUMBER.fullmatch(row[column]) for row in table.cells) for column in columns]

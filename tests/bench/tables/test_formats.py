import csv
import io
import json

import pytest
from markdown_it import MarkdownIt

import isingbench
from isingbench.bench.tables.cells import TextTable
from isingbench.bench.tables.formats import as_markdown, latex_text

HOSTILE = "=1+1 a|b <script> [x](y) *z* _u_ t_end `c` $m$ \\input{f} 5% ~&amp; #"


@pytest.fixture
def ranked(plugin):
    isingbench.save_problem(HOSTILE, isingbench.load_problem("ising:L=3"))
    isingbench.run(HOSTILE, plugin("aligned:down=0/1"), baseline=False, threads=1, in_process=True)


def shown_texts(markdown):
    """What a CommonMark reader with GitHub's tables shows, which must hold no markup."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {"text"}
    return ["".join(child.content for child in children) for children in inline]


def test_markdown_cells_read_back_as_they_were():
    table = as_markdown(
        TextTable("T", "", ["#", HOSTILE], [["-1.5", "two\nlines"], ["2", "back\\|slash\\"]])
    )
    assert shown_texts(table) == ["T", "#", HOSTILE, "-1.5", "two lines", "2", "back\\|slash\\"]
    assert table.splitlines()[3] == "| --: | :-- |"


def test_a_markdown_leaderboard_has_its_title_and_energies(bench, ranked):
    texts = shown_texts(bench("leaderboard", "--format", "markdown").stdout)
    assert texts[0] == f"{HOSTILE} (9 spins), best known ε = -2.000000"
    assert "-1.111111" in texts


def test_a_csv_leaderboard_keeps_every_digit_and_holds_no_formula(bench, ranked):
    _, row = csv.DictReader(io.StringIO(bench("leaderboard", "--format", "csv").stdout))
    assert (row["problem"], row["rank"], row["tts99"]) == (f"'{HOSTILE}", "2", "")
    assert float(row["energy_per_spin"]) == -10 / 9
    assert json.loads(row["params"])["down"] == 1


def test_latex_holds_no_command_of_the_user(bench, ranked):
    table = bench("leaderboard", "--format", "latex").stdout
    assert table.isascii()
    assert r"\$m\$ \textbackslash{}input\{f\} 5\% \textasciitilde{}\&amp; \#" in table
    assert r"& $-$1.111111 &" in table
    assert latex_text("[1]*a--b_^") == r"{[}1{]}{*}a-{}-b\_\textasciicircum{}"


def test_an_empty_store_prints_a_csv_header_alone(bench, store):
    store.mkdir()
    assert bench("leaderboard", "--format", "csv").stdout.count("\n") == 1
    assert bench("leaderboard", "--format", "latex").stdout == ""


@pytest.mark.parametrize("options", [["--format", "latx"], ["--format", "csv", "--json"]])
def test_an_unknown_or_second_format_is_refused(bench, options):
    printed = bench("leaderboard", *options)
    assert (printed.status, printed.stdout) == (2, "")

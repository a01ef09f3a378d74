"""The section of leaderboards, whose rows lead to their code and to their failures."""

import math
from collections.abc import Iterator

import pandas as pd

from isingbench.bench.report import glossary, origins
from isingbench.bench.report.page import Section, Table
from isingbench.bench.results.comparison import varied
from isingbench.bench.results.counted import RIVALS
from isingbench.bench.results.references import baselines, score
from isingbench.bench.tables.cells import TextTable, budget_text, plain_rows
from isingbench.bench.tables.runs import leaderboard_tables
from isingbench.store.folder import Store

MAX_TABLES = 100
MAX_ROWS = 40
_SOLVER, _RUNS = 1, 2


def problem_anchor(problem_hash: str) -> str:
    return f"problem-{problem_hash[:12]}"


def leaderboards(board: pd.DataFrame, runs: pd.DataFrame, store: Store) -> Section:
    section = Section(
        "leaderboards",
        "Leaderboards",
        "One table for each problem, budget and machine. Click a heading to sort, or a solver to "
        "see the code that ran.",
        "bench run --suite smoke",
    )
    tables = board.groupby(RIVALS, dropna=False).ngroup()
    chosen = tables[tables.isin(tables.loc[leaders(board).index[:MAX_TABLES]])]
    shown = board.loc[chosen.groupby(chosen).head(MAX_ROWS).index]
    scores = dict(_best_baseline_scores(runs[runs["entry"].isin(shown.index)], store))
    anchors = set[str]()
    for table in leaderboard_tables(plain_rows(shown.assign(entry=shown.index)), wide=True):
        problem_hash = table.rows[0]["problem_hash"]
        anchor = problem_anchor(problem_hash)
        section.items.append(
            _linked(table, anchor * (anchor not in anchors), scores.get(problem_hash))
        )
        anchors.add(anchor)
    headers = (h for item in section.items if isinstance(item, Table) for h in item.headers)
    section.terms = glossary.meanings(headers)
    if shown["starved"].any():
        section.terms["starved"] = glossary.STARVED
    section.leave_out(MAX_TABLES, "tables", tables.nunique())
    past = f"rows, past the first {MAX_ROWS} of their table"
    section.leave_out(MAX_ROWS, past, *chosen.value_counts())
    return section


def leaders(board: pd.DataFrame) -> pd.DataFrame:
    """Each table's first row: those with most rivals first, then the largest, family by family."""
    rivals = board.groupby(RIVALS, dropna=False)["runs"].transform("size")
    firsts = board.assign(rivals=rivals).drop_duplicates(RIVALS)
    return varied(firsts.sort_values(["rivals", "n_spins"], ascending=False))


def _linked(table: TextTable, anchor: str, baseline: str | None) -> Table:
    first, links = table.rows[0], {}
    for index, row in enumerate(table.rows):
        links[index, _SOLVER] = origins.code_anchor(row["solver"], row["code"])
        if row["failed"]:
            links[index, _RUNS] = origins.failure_anchor(row["entry"])
    remarks = [table.subtitle, baseline if "Δε/σ" in table.headers else None]
    return Table.on_page(
        table,
        subtitle="; ".join(filter(None, remarks)),
        anchor=anchor,
        links=links,
        meanings=glossary.meanings(table.headers),
        name_column=_SOLVER,
        keywords=f"{first['problem']} {first['n_spins']} spins {budget_text(first)}",
    )


def _best_baseline_scores(runs: pd.DataFrame, store: Store) -> Iterator[tuple[str, str]]:
    """By problem hash, what the baseline scores against itself, which gives Δε/σ its scale."""
    problems = runs.drop_duplicates("problem_hash")
    known = baselines(store, problems["model_hash"].tolist())
    for run in problems[problems["model_hash"].isin(known)].itertuples():
        baseline = known[run.model_hash]
        terms = run.n_spins, run.tolerance, baseline.mu, baseline.sigma
        if math.isfinite(best := score(baseline.quantiles[0] * run.n_spins, *terms)):
            text = f"the best of {baseline.reads:,} baseline anneals has Δε/σ = {best:.1f}"
            yield run.problem_hash, text

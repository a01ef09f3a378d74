"""The runs of a suite that has `compare = "papers"`, beside what the three papers publish.

Every published figure here is from a paper's text. None is read off a plot.
"""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from isingbench.bench.analysis import Analysis, examine
from isingbench.bench.plots import Drawing, run_drawing
from isingbench.bench.plots.comparisons import published_score_figure
from isingbench.bench.plots.skeleton import skeleton_figure
from isingbench.bench.results.lookup import load_run
from isingbench.bench.results.references import references_of
from isingbench.bench.results.views import runs_frame
from isingbench.bench.tables.cells import (
    Column,
    Row,
    TextTable,
    energy,
    formatted,
    number,
    plain_rows,
)
from isingbench.problems.ice.census import stars
from isingbench.problems.model import Problem
from isingbench.specs import format_spec, split_spec
from isingbench.store.folder import Store, StoreLike

PUBLISHED_SCORE = {"n_spins": 2150, "delta_over_sigma": 13}
_SCORED_PATCH, _TYPE_ONE = f"penrose2:n={PUBLISHED_SCORE['n_spins']}", "penrose1:n=805"
_TYPE_TWO = ("penrose2:n=640", "penrose2:n=1195", _SCORED_PATCH)
_PROOF_SECONDS = 60
Findings = Iterator[TextTable | Drawing]


def findings(run_ids: Sequence[str], store: StoreLike = None) -> Findings:
    """Each result's table, then its figures. Of several seeds, the median run stands for all."""
    store = Store(store)
    runs = _median_runs(plain_rows(runs_frame(store, run_ids)))
    patches = [run for run in runs if re.fullmatch(r"penrose[12]:n=\d+", run["problem"])]
    if trained := [run for run in patches if run["solver"] == "evae"]:
        yield from _scores(trained, store)
        yield from _collapse(trained, store)
    labels = dict.fromkeys(run["problem"] for run in patches)
    analyses = (examine(label, time_limit=_PROOF_SECONDS, store=store) for label in labels)
    if proven := {each.label: each for each in analyses if each.ground.degeneracy is not None}:
        yield from _skeletons(proven)
    if found := [run for run in patches if run["solver"] != "exact" and run["problem"] in proven]:
        yield from _against_skeletons(found, proven, store)
    if estimates := [run for run in runs if run["tc_exact"] is not None]:
        yield from _crossings(estimates, store)
    if toggled := [run for run in runs if "frustrated_before" in run["metrics"]]:
        yield from _toggling(toggled, store)


def _median_runs(runs: Sequence[Row]) -> list[Row]:
    def setting(run: Row) -> tuple[str, int, str, str]:
        return run["problem"].partition(":")[0], run["n_spins"], run["problem"], run["solver_spec"]

    def outcome(run: Row) -> float:
        return next((run[key] for key in ("energy", "tc") if run[key] is not None), math.inf)

    finished = sorted((run for run in runs if run["status"] == "ok"), key=setting)
    groups = [sorted(group, key=outcome) for _, group in itertools.groupby(finished, setting)]
    return [group[len(group) // 2] for group in groups]


def _table(
    title: str, published: str, here: str, rows: Sequence[Row], *columns: Column
) -> TextTable:
    return TextTable.of(rows, columns, title, f"Published: {published}\nHere: {here}")


def _patch(row: Row) -> str:
    return str(row["problem"]).replace("penrose1:n=", "I, ").replace("penrose2:n=", "II, ")


def _ran(run: Row) -> str:
    """The solver's spec, with its preset or method spelt out even where that is the default."""
    name, changed = split_spec(run["solver_spec"])
    chosen = {key: run["params"][key] for key in ("preset", "method") if key in run["params"]}
    return format_spec(name, chosen | changed)


_PATCH, _RAN = Column("patch", _patch), Column("ran", _ran)


def _metric(header: str, name: str, style: str) -> Column:
    return Column(header, lambda run: number(run["metrics"].get(name), style))


def _scores(trained: Sequence[Row], store: Store) -> Findings:
    references = references_of(store, [run["model_hash"] for run in trained])
    rows = []
    for run in trained:
        optimum = references[run["model_hash"]].optimum_score
        own = run["metrics"].get("training_delta_over_sigma")
        rows.append({**run, "ran": _ran(run), "optimum": optimum, "training": own})
    published = dict.fromkeys(_TYPE_TWO, "several") | {
        _SCORED_PATCH: str(PUBLISHED_SCORE["delta_over_sigma"])
    }
    yield _table(
        "Δε/σ_SA against size (Kwon et al. 2022, Fig. 4)",
        "the E-VAE's state lies several σ_SA below the mean of its training set, the more so the "
        "larger the Type-II patch: 13 σ_SA at 2150 spins.",
        "the patches are a reconstruction, with the paper's spin counts but other edges. "
        "'own set' scores against the training set, as the paper does, and 'baseline' against "
        "our longer anneals. 'optimum' is the proven ground state against the baseline.",
        rows,
        _PATCH,
        _RAN,
        Column("ε", lambda row: energy(row["energy_per_spin"])),
        Column("published", lambda row: published.get(row["problem"], "-")),
        formatted("own set", "training", ".1f"),
        formatted("baseline", "delta_over_sigma", ".1f"),
        formatted("optimum", "optimum", ".1f"),
    )
    if type_two := [row for row in rows if row["problem"].startswith("penrose2")]:
        draw = partial(published_score_figure, type_two, PUBLISHED_SCORE)
        yield Drawing("papers", "Score against size on Type-II", draw)


def _collapse(trained: Sequence[Row], store: Store) -> Findings:
    published = dict.fromkeys(_TYPE_TWO, "by 5") | {_TYPE_ONE: "about 3.0 to 4.0"}
    yield _table(
        "The collapse (Kwon et al. 2022, Fig. 2f)",
        "as γ rises the decoded energies fall, then collapse into one sharp peak.",
        "the first γ at which over half the samples lie in a peak a tenth as wide as the training "
        "set's σ. It depends on β and on the schedule, and only preset=paper has the paper's. "
        "'peak' is the share of the last samples that have their commonest energy.",
        trained,
        _PATCH,
        _RAN,
        Column("published γ", lambda run: published.get(run["problem"], "-")),
        Column("γ here", _collapse_gamma),
        Column("peak", lambda run: f"{_peak_share(run, store):.0%}"),
        _metric("steps", "steps", ",.0f"),
    )
    yield run_drawing(trained[0], store)


def _collapse_gamma(run: Row) -> str:
    gamma = run["metrics"].get("collapse_gamma")
    return "not reached" if gamma is None else f"{gamma:.2g}"


def _peak_share(run: Row, store: Store) -> float:
    ordered = np.sort(load_run(run["run_id"], store).energies)
    alike = np.searchsorted(ordered, ordered + run["tolerance"], "right") - np.arange(len(ordered))
    return float(alike.max(initial=0) / max(1, len(ordered)))


def _skeletons(proven: dict[str, Analysis]) -> Findings:
    gaps = (_vii_type_gap(analysis.problem) for analysis in proven.values())
    yield _table(
        "The skeleton (Kwon et al. 2022, Figs. 2g and 3c)",
        "both types have a rigid skeleton and flippable parts. On Type-I the skeleton pins some "
        "five-island vertices, leaving 4 of their 10 states; the other 6 excite a VII-type "
        "vertex, by 0.9653.",
        "proven over all ground states of the reconstructed patches. The VII-type vertex's "
        f"first gap is {number(next(filter(None, gaps), None), '.4f')}.",
        [analysis.summary() for analysis in proven.values()],
        _PATCH,
        formatted("skeleton", "skeleton_spins", "d"),
        formatted("flippable", "flippable_spins", "d"),
        Column("ground states", lambda row: f"{proven[row['problem']].degeneracy:.3g}"),
        Column("pinned five-island vertices", lambda row: _pinned(proven[row["problem"]])),
    )
    smallest = {label.partition(":")[0]: proven[label] for label in reversed(proven)}
    for _, analysis in sorted(smallest.items()):
        yield _skeleton_drawing(analysis, "a ground state")


def _against_skeletons(runs: Sequence[Row], proven: dict[str, Analysis], store: Store) -> Findings:
    rows = []
    for run in runs:
        ground, state = proven[run["problem"]], load_run(run["run_id"], store).state
        if state is not None:
            held = replace(ground, state=state, run_id=run["run_id"])
            unavoidable = ground.summary()["excited_vertices"]
            rows.append({**run, **held.summary(), "unavoidable": unavoidable, "analysis": held})
    yield _table(
        "States against the skeleton (Kwon et al. 2022, Fig. 2b to 2g)",
        "on Type-I an annealed state breaks the skeleton into domains and has many excited "
        "vertices. The E-VAE's has a perfectly ordered skeleton, and the energy of the ground "
        "state that Shi et al. proposed.",
        "skeleton spins that point against the nearer ground state, and vertices above their own "
        "lowest energy. Frustration excites some vertices even in a ground state.",
        rows,
        _PATCH,
        _RAN,
        formatted("reversed spins", "reversed_spins", "d"),
        formatted("excited", "excited_vertices", "d"),
        formatted("in a ground state", "unavoidable", "d"),
    )
    for row in [row for row in rows if row["problem"] == rows[0]["problem"]][:2]:
        yield _skeleton_drawing(row["analysis"], row["solver_spec"])


def _skeleton_drawing(analysis: Analysis, state: str) -> Drawing:
    return Drawing("skeleton", f"{analysis.label}: {state}", partial(skeleton_figure, analysis))


def _pinned(analysis: Analysis) -> str:
    """How many such vertices have each number of states left."""
    left = analysis.pinned_vertices()["open_states"]
    counts = left[left > 1].value_counts().sort_index()
    pinned = ", ".join(f"{count} with {states}" for states, count in counts.items())
    return f"{pinned} states" if pinned else "none"


def _vii_type_gap(problem: Problem) -> float | None:
    """From the lowest energy of the couplings at such a vertex to the next."""
    for _, islands in stars(problem):
        if islands.shape[1] == 7:
            couplings = problem.adjacency[islands[0]][:, islands[0]].toarray()
            states = np.array(list(itertools.product((1, -1), repeat=7)))
            levels = ((states @ couplings) * states).sum(axis=1) / 2
            above = levels - levels.min()
            return float(above[above > problem.tolerance].min())
    return None


def _crossings(runs: Sequence[Row], store: Store) -> Findings:
    yield _table(
        "The Tc crossing (the Flux tutorial on the Ising transition)",
        "at L = 8 the network's point of greatest confusion agrees with Onsager's 2.269185. The "
        "text gives no number of its own.",
        "preset=tutorial follows it. It has no error bar, since one small lattice has a bias, "
        "which preset=scaling and binder extrapolate away.",
        runs,
        Column("problem", lambda run: run["problem"]),
        _RAN,
        formatted("exact", "tc_exact", ".6f"),
        formatted("Tc", "tc", ".5f"),
        formatted("error bar", "tc_error", ".2g"),
        Column("off by", _off_by),
    )
    yield from [run_drawing(run, store) for run in runs if run["solver"] == "classifier"][:2]


def _off_by(run: Row) -> str:
    return "no Tc found" if run["tc"] is None else f"{run['tc'] / run['tc_exact'] - 1:+.3%}"


def _toggling(runs: Sequence[Row], store: Store) -> Findings:
    yield _table(
        "Frustration before and after toggling (the MFM paper, Fig. 6)",
        "toggling chosen islands lowers the number of ±3q vertices, in a sample under 90 mT and "
        "in a relaxed one. The text gives no counts.",
        "the scans are simulated, not the paper's. method=greedy is the paper's rule, and "
        "method=fewest is the smallest set of toggles that leaves no ±3q vertex.",
        runs,
        Column("state", lambda run: run["problem"].removeprefix("mfm-honeycomb:state=")),
        _RAN,
        Column("published", lambda run: "fewer"),
        _metric("±3q before", "frustrated_before", ".0f"),
        _metric("after", "frustrated_after", ".0f"),
        formatted("toggles", "toggles", "d"),
    )
    greedy = [run for run in runs if run["params"].get("method") == "greedy"]
    yield from (run_drawing(run, store) for run in greedy[:2])

"""On a long graph, going on from a pause of the LP takes seconds and cannot be cut short."""

import numpy as np
import pytest

from isingbench import load_problem
from isingbench.solvers.exact.budget import Budget
from isingbench.solvers.exact.encoding import encode
from isingbench.solvers.exact.graph import IntegerGraph
from isingbench.solvers.exact.provers import ProofSearch
from isingbench.solvers.exact.provers.branch_and_cut import Tree
from isingbench.solvers.exact.provers.branch_and_cut.relaxation import Relaxation


def tube(with_fields):
    sites = np.arange(1000 * 6).reshape(-1, 6)
    around = np.c_[sites.ravel(), np.roll(sites, 1, axis=1).ravel()]
    along = np.c_[sites[:-1].ravel(), sites[1:].ravel()]
    fields = np.c_[sites.ravel(), np.full(sites.size, sites.size)]
    pairs = np.concatenate([around, along, *[fields] * with_fields])
    signs = np.random.default_rng(0).choice([-1, 1], len(pairs))
    return IntegerGraph.from_terms(sites.size + with_fields, *pairs.T, signs)


@pytest.mark.parametrize("with_fields", [False, True])
def test_a_pause_is_the_end_where_there_is_no_time_to_resume(with_fields, monkeypatch):
    monkeypatch.setattr(f"{Relaxation.__module__}.ITERATION_STEPS", 1e6)  # so that it pauses
    graph = tube(with_fields)
    for seconds, is_given_up in ((1000, False), (1e-3, True)):
        tree = Tree(ProofSearch(graph, Budget(remaining=lambda left=seconds: left)), graph)
        for _ in range(2):
            tree.step(work=1e7)
        assert tree.finished == is_given_up


def test_a_compact_graph_resumes_for_nothing():
    graph = encode(load_problem("spin-glass:L=80,field=1")).graph
    assert Relaxation(graph, Budget()).resuming_steps == 0

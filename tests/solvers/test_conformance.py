from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from isingbench import solver
from isingbench.solvers.interface import SOLVERS
from isingbench.testing import SolverConformance

# A solver that is not listed runs with its defaults.
SHORT = {
    "sa": "sweeps=100",
    "evae": "steps=60,stages=3,batch=32,states=256",
    "binder": "samples=50000",
    "classifier": "samples=10000",
    "bifurcation": "agents=8,max_steps=200",
}
PEERS = {"dwave-sa", "dwave-tabu", "openjij-sa", "bifurcation"}
EXAMPLE = f"{Path(__file__).parents[2]}/examples/descent.py::descent"


class TestEverySolver(SolverConformance):
    @pytest.fixture(autouse=True, params=[*SOLVERS.built_in, EXAMPLE], ids=lambda n: Path(n).name)
    def choose(self, request):
        if request.param in PEERS and not find_spec("dimod"):
            pytest.skip("the peers are not installed")
        self.solver = f"{request.param}:{SHORT.get(request.param, '')}"
        if request.param == "evae":
            self.thread_counts = (1,)


def test_the_suite_catches_a_solver_that_ignores_its_seed():
    class Careless(SolverConformance):
        solver = solver()(lambda problem, *_: np.random.default_rng().choice([-1, 1], 36))

    with pytest.raises(AssertionError):
        Careless().test_a_seed_gives_the_same_result_on_any_number_of_threads()

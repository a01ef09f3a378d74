"""A benchmark suite and experiment database for spin systems.

Each name is imported when first used, so that `import isingbench` costs nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from isingbench.bench.analysis import analyze as analyze
    from isingbench.bench.analysis import examine as examine
    from isingbench.bench.catalog import load_problem as load_problem
    from isingbench.bench.catalog import save_problem as save_problem
    from isingbench.bench.execution import solve as solve
    from isingbench.bench.gate.check import check as check
    from isingbench.bench.instances import export_problem as export_problem
    from isingbench.bench.instances import import_problem as import_problem
    from isingbench.bench.leaderboards import leaderboard as leaderboard
    from isingbench.bench.lookup import export_run as export_run
    from isingbench.bench.lookup import load_run as load_run
    from isingbench.bench.lookup import show as show
    from isingbench.bench.markup import format_leaderboard as format_leaderboard
    from isingbench.bench.mfm_read import read_scan as read_scan
    from isingbench.bench.mfm_series import read_series as read_series
    from isingbench.bench.mfm_simulate import simulate_scan as simulate_scan
    from isingbench.bench.report import report as report
    from isingbench.bench.running import run as run
    from isingbench.bench.tuning.tune import tune as tune
    from isingbench.bench.upkeep import compact_store as compact_store
    from isingbench.bench.upkeep import merge_stores as merge_stores
    from isingbench.bench.upkeep import verify_store as verify_store
    from isingbench.bench.views import query as query
    from isingbench.errors import BenchError as BenchError
    from isingbench.errors import InputError as InputError
    from isingbench.params import Params as Params
    from isingbench.params import Search as Search
    from isingbench.problems.dimod_models import from_dimod as from_dimod
    from isingbench.problems.dimod_models import to_dimod as to_dimod
    from isingbench.problems.dipolar import dipolar_problem as dipolar_problem
    from isingbench.problems.files import read_problem as read_problem
    from isingbench.problems.files import write_problem as write_problem
    from isingbench.problems.geometry import Geometry as Geometry
    from isingbench.problems.interface import problem as problem
    from isingbench.problems.mfm.scan import ScanOptions as ScanOptions
    from isingbench.problems.model import Problem as Problem
    from isingbench.solvers.interface import Context as Context
    from isingbench.solvers.interface import Declined as Declined
    from isingbench.solvers.interface import Result as Result
    from isingbench.solvers.interface import solver as solver
    from isingbench.solvers.peers import sample_dimod as sample_dimod

_EXPORTS = {
    "bench.analysis": ["analyze", "examine"],
    "bench.catalog": ["load_problem", "save_problem"],
    "bench.execution": ["solve"],
    "bench.gate.check": ["check"],
    "bench.instances": ["export_problem", "import_problem"],
    "bench.leaderboards": ["leaderboard"],
    "bench.lookup": ["export_run", "load_run", "show"],
    "bench.markup": ["format_leaderboard"],
    "bench.mfm_read": ["read_scan"],
    "bench.mfm_series": ["read_series"],
    "bench.mfm_simulate": ["simulate_scan"],
    "bench.report": ["report"],
    "bench.running": ["run"],
    "bench.tuning.tune": ["tune"],
    "bench.upkeep": ["compact_store", "merge_stores", "verify_store"],
    "bench.views": ["query"],
    "errors": ["BenchError", "InputError"],
    "params": ["Params", "Search"],
    "problems.dimod_models": ["from_dimod", "to_dimod"],
    "problems.dipolar": ["dipolar_problem"],
    "problems.files": ["read_problem", "write_problem"],
    "problems.geometry": ["Geometry"],
    "problems.interface": ["problem"],
    "problems.mfm.scan": ["ScanOptions"],
    "problems.model": ["Problem"],
    "solvers.interface": ["Context", "Declined", "Result", "solver"],
    "solvers.peers": ["sample_dimod"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)

"""Other people's solvers, run as they are. They need the extra `peers`."""

from isingbench.solvers.peers.adapter import sample_dimod
from isingbench.solvers.peers.annealers import dwave_sa, openjij_sa
from isingbench.solvers.peers.bifurcation import bifurcate
from isingbench.solvers.peers.tabu import dwave_tabu

__all__ = ["bifurcate", "dwave_sa", "dwave_tabu", "openjij_sa", "sample_dimod"]

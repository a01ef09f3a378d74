"""What a run says when it has no Tc."""

from collections.abc import Sequence

from isingbench.arrays import Floats
from isingbench.solvers.interface import Declined, Result
from isingbench.solvers.sampling import tables
from isingbench.solvers.sampling.chain import Stopped
from isingbench.solvers.sampling.histogram import Histogram
from isingbench.solvers.sampling.search import Search


def no_tc(searches: Sequence[Search], objection: str) -> Result:
    """From searches on rising pairs of sizes. `objection` is to the last crossing, if any."""
    searches = [each for each in searches if each.probes] or searches
    search, is_decided = searches[-1], False
    if search.is_frozen:
        search = next((each for each in searches[::-1] if each.crossing), search)
    if not search.probes or (
        len(searches) == 1 and search.is_frozen and search.study.out_of_time()
    ):
        raise Stopped if search.study.is_timed else Declined("even small sizes take too long")
    unit, (small, large) = search.ladder.unit, map(search.ladder.label, search.ladder.probes)
    lowest = search.probes[-1].temperature * unit
    if search.crossing is not None:
        where = f"{small} and {large} cross near T = {search.crossing * unit:.3g}"
        note = f"No transition is established: {where}, but {objection}."
    elif search.ladder.dim == 1:
        note = "No transition: the family grows along one axis only, with short-range couplings."
        is_decided = True
    elif search.meeting is not None:
        note = (
            f"No transition is established: from T = {search.meeting * unit:.3g} down to "
            f"{lowest:.3g}, {small} and {large} are equally ordered within their errors. "
            "More samples may tell them apart."
        )
    elif search.is_frozen:
        note = (
            f"No transition is found down to T = {lowest:.3g}. Below that {large} takes too long "
            "to equilibrate, so a colder one is not ruled out; more samples or time may reach it."
        )
    else:
        note = (
            f"No transition down to T = {lowest:.3g}: "
            f"{large} never has more long-range order than {small}."
        )
        if not (is_decided := len(searches) > 1 or search.is_glass):
            note += " No larger size could be tried, and these may be too small to show one."
    if search.ladder.least_length > search.ladder.probes[0]:
        note += f" So anisotropic a lattice needs sizes from {search.ladder.least_length:.0f} up."
        is_decided = False
    probed = [each for probe in search.probes for each in probe]
    metrics = {
        "order_parameter": search.order,
        "size_name": search.ladder.size_name,
        "lowest_temperature": lowest,
        "measure": search.measure,
        "verdict": "no transition" if is_decided else "undecided",
    }
    table = tables.sampling(probed, unit) | tables.measured(probed, _value, unit)
    return Result(metrics=metrics, tables={"search": table}, notes=(note,))


def _value(histogram: Histogram, unit: float) -> dict[str, Floats]:
    return {"value": histogram.observable.statistic(histogram.means(histogram.temperature))}

import csv
import inspect
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command

import isingbench
from isingbench.cli.common import app
from tests.processes import finish, start

EXAMPLE = Path(__file__).parents[2] / "examples" / "descent.py"
QUICK = ["--solver", f"{EXAMPLE}::descent", "--no-baseline"]
SA = ["--problem", "penrose2:n=10", "--solver", "sa"]


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        (["run", "--problem", "penrose2:n=7", "--solver", "sa"], "multiple of 5"),
        (["run", "--problem", "penrose2:n=1e9", "--solver", "sa"], "2000000"),
        (["run", "--problem", "penrse2", "--solver", "sa"], "'penrose2'"),
        (["run", "--problem", "ising:l=4", "--solver", "sa"], "'L'"),
        (["run", "--problem", "ising:J=nan", "--solver", "sa"], "finite"),
        (["run", "--problem", "honeycomb:range=far", "--solver", "sa"], "'all'"),
        (["run", *SA, "--solver", "sa:sweeps=-1"], "sweeps=-1"),
        (["run", *SA, "--solver", "sa:sweps=5"], "'sweeps'"),
        (["run", *SA, "--solver", "exat"], "'exact'"),
        (["run", *SA, "--solver", "absent.py::f"], "no file"),
        (["run", *SA, "--solver", f"{EXAMPLE}::decent"], "'descent'"),
        (["run", *SA, "--seeds", "0"], "seeds=0"),
        (["run", *SA, "--seeds", "many"], "--seeds"),
        (["run", *SA, "--time-limit", "nan"], "positive"),
        (["run", *SA, "--target", "best"], "optimum"),
        (["run", *SA, "--shard", "0/2"], "from 1 to N"),
        (["run", *SA, "--sedes", "2"], "--seeds"),
        (["run", "--problem", "ising"], "--solver"),
        (["run", "--suite", "smok"], "suite"),
        (["show", "nothing"], "no run"),
        (["export", "--out", "x.csv"], "--run"),
        (["query", "SELECT enrgy FROM runs"], "energy"),
        (["store", "merge", "nowhere"], "no store"),
        (["list", "sq-ice"], "square-ice"),
    ],
)
def test_bad_input_exits_2_with_one_line_and_writes_nothing(
    bench, tmp_path, monkeypatch, arguments, fix
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ISINGBENCH_STORE")
    printed = bench(*arguments)
    assert (printed.status, printed.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert len(printed.stderr.splitlines()) == 1
    assert fix in printed.stderr


@pytest.mark.parametrize("command", ["--help", "list"])
def test_help_and_list_load_nothing_heavy(command):
    code = (
        "import atexit, sys; from isingbench.cli import main; "
        f"atexit.register(lambda: print(*sys.modules)); main([{command!r}])"
    )
    loaded = set(finish(start("-c", code)).splitlines()[-1].split())
    assert "typer" in loaded
    assert not loaded & {"torch", "numba", "scipy", "pandas", "pyarrow", "matplotlib", "optuna"}


def test_list_gives_each_declaration(bench):
    rows = {row["name"]: row for row in bench("list", "--json").rows}
    assert rows["penrose2"]["params"]["n"]["default"] == 640
    assert rows["sa"]["params"]["schedule"]["choices"] == ["geometric", "linear"]
    assert max(map(len, bench("list").stdout.splitlines())) <= 80
    assert "sweeps" in bench("list", "sa").stdout


def test_a_plug_in_problem_is_kept_whole_in_the_store(bench, tmp_path):
    (tmp_path / "gone.py").write_text(EXAMPLE.read_text())
    bench("run", "--problem", f"{tmp_path}/gone.py::ring:n=5", *QUICK)
    (tmp_path / "gone.py").unlink()
    assert bench("show", "last", "--plot", tmp_path / "ring.svg", "--json").rows[0]["energy"] == -3
    assert "<svg" in (tmp_path / "ring.svg").read_text()


def test_an_exported_state_has_the_runs_dipolar_energy(bench, tmp_path):
    (row,) = bench("run", "--problem", "penrose1:n=20,range=all", *QUICK, "--json").rows
    bench("export", "--run", row["run_id"][:8], "--out", tmp_path / "state.csv")
    header, *lines = csv.reader((tmp_path / "state.csv").open())
    assert header == ["index", "spin", "x", "y", "dx", "dy"]
    places, moments = np.array(lines, float)[:, 2:4], np.array(lines, float)[:, 4:]
    energy = 0
    for i, j in zip(*np.triu_indices(20, 1), strict=True):
        r, a, b = places[i] - places[j], moments[i], moments[j]
        energy += a @ b / (r @ r) ** 1.5 - 3 * (a @ r) * (b @ r) / (r @ r) ** 2.5
    assert energy == pytest.approx(row["energy"])


def test_a_solvers_tables_come_back_with_their_types(tmp_path):
    isingbench.run("ising:L=4", f"{Path(__file__).parents[1]}/bench/plugins.py::thermometer")
    curve = isingbench.load_run("last").tables["curve"]
    assert [(name, column.dtype.kind) for name, column in curve.items()] == [
        ("t", "f"),
        ("name", "U"),
        ("count", "i"),
    ]
    isingbench.export_run("last", tmp_path / "curve.csv", table="curve")
    assert (tmp_path / "curve.csv").read_text().splitlines()[2] == "2.5,'=hot,2"


@pytest.mark.parametrize(
    "name", ["a[red]b", "x');--", "<script>", "=1+1", "../x", "$\\a$", "a:b=c"]
)
def test_a_name_stays_text(bench, store, tmp_path, name):
    isingbench.save_problem(name, isingbench.load_problem("ising:L=3"))
    assert name in bench("run", "--problem", name, *QUICK).stdout
    assert name in bench("leaderboard", "--problem", name).stdout
    assert name in bench("list").stdout
    assert bench("query", "SELECT problem FROM runs", "--json").rows == [{"problem": name}]
    assert list(tmp_path.iterdir()) == [store]


def test_a_name_is_an_alias_that_only_replace_rebinds():
    small, large = map(isingbench.load_problem, ("ising:L=3", "ising:L=4"))
    for name in ("ising", "ising:L=3", "", "a\x1b[31m"):
        with pytest.raises(isingbench.InputError):
            isingbench.save_problem(name, small)
    isingbench.save_problem("mine", small)
    with pytest.raises(isingbench.InputError, match="--replace"):
        isingbench.save_problem("mine", large)
    old = isingbench.run("mine", f"{EXAMPLE}::descent", baseline=False)["run_id"][0]
    isingbench.save_problem("mine", large, replace=True)
    assert (isingbench.load_problem("mine").n_spins, isingbench.load_run(old).problem.n_spins) == (
        16,
        9,
    )


def test_a_query_prints_valid_json_and_harmless_text(bench, store):
    store.mkdir()
    sql = "SELECT 'nan'::DOUBLE a, [1, 2] b, chr(27) || '[31m' c, NULL::INT d, 1.5 e"
    assert bench("query", sql, "--json").rows == [
        {"a": None, "b": [1, 2], "c": "\x1b[31m", "d": None, "e": 1.5}
    ]
    assert "\x1b" not in bench("query", sql).stdout


def test_a_picture_that_cannot_be_written_is_bad_input(bench, tmp_path):
    bench("run", "--problem", "ising:L=3", *QUICK)
    (tmp_path / "file").touch()
    printed = bench("show", "last", "--plot", tmp_path / "file" / "state.png")
    assert (printed.status, "cannot be written" in printed.stderr) == (2, True)


def test_a_large_grid_is_summarised(bench):
    printed = bench("run", "--problem", "ising:L=2", *QUICK, "--seeds", 300)
    assert (printed.status, printed.stdout.split()[-2:]) == (0, ["ok", "300"])


def test_a_read_only_store_is_refused_before_the_work(bench, monkeypatch):
    monkeypatch.setattr("isingbench.store.folder.os.access", lambda *_, **__: False)
    monkeypatch.setattr("isingbench.bench.running.driver._submit", pytest.fail)
    printed = bench("run", "--problem", "ising:L=2", *QUICK)
    assert (printed.status, "read-only" in printed.stderr) == (2, True)


@pytest.mark.parametrize(
    "name", ["run", "leaderboard", "scaling", "compare", "report", "tune", "check"]
)
def test_a_command_has_its_functions_options_and_defaults(bench, name):
    bench("--help")  # which declares the commands
    parameters = inspect.signature(getattr(isingbench, name)).parameters
    own = ["as_json", "wide", "format"]
    if name == "leaderboard":  # `summary` and `plot_targets` have these
        own += ["summary", "cell", "plot", "width", "label"]
    for option in get_command(app).commands[name].params:
        if option.name not in own and not option.required:
            assert option.default == parameters[option.name].default or option.multiple, option.name


def test_a_problem_file_may_have_a_long_path(tmp_path):
    file = tmp_path.joinpath(*["folder" * 10] * 5, "p.coo")
    isingbench.export_problem("ising:L=3", file)
    assert isingbench.load_problem(str(file)).n_spins == 9

import os
import signal

import numpy as np
import pyarrow as pa
import pytest

import isingbench
from isingbench import InputError
from isingbench.store import files
from isingbench.store.compaction import FILES_PER_TIER
from isingbench.store.folder import Store
from isingbench.store.records import FORMAT_VERSION
from tests.processes import finish, start

# Each child is forked from one interpreter, which spares 32 imports of pyarrow.
WRITERS = """
import os, sys
import pyarrow as pa
from isingbench.store.folder import Store
pa.array([0])
for writer in range(32):
    if os.fork() == 0:
        for row in range(4):
            Store().append("runs", [{"run_id": f"{writer}-{row}"}])
            os.write(1, f"{writer}-{row}\\n".encode())
        os._exit(0)
sys.exit(any(os.wait()[1] for _ in range(32)))
"""
KILLED = """
import os, pathlib, sys
from isingbench.store.folder import Store
owner, name, survived = {"os": os, "Path": pathlib.Path}[sys.argv[1]], sys.argv[2], int(sys.argv[3])
real, calls = getattr(owner, name), []
def fatal(*arguments, **options):
    calls.append(0)
    if len(calls) > survived:
        os.kill(os.getpid(), 9)
    return real(*arguments, **options)
setattr(owner, name, fatal)
for row in range(100):
    Store().append("runs", [{"run_id": str(row)}])
    print(row, flush=True)
"""
FULL_DISK = """
import resource, uuid
from isingbench.errors import BenchError
from isingbench.store.folder import Store
resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))
for batch, size in enumerate([300] * 12 + [30_000]):
    try:
        Store().append("runs", [{"run_id": uuid.uuid4().hex} for _ in range(size)])
    except BenchError as error:
        print(batch, error)
"""


def ids(store):
    return sorted(Store(store).read("runs", ["run_id"])["run_id"].to_pylist())


def add(store, *run_ids):
    Store(store).append("runs", [{"run_id": run_id, "energy": -1.5} for run_id in run_ids])


def test_reading_an_absent_store_writes_nothing(store):
    assert ids(store) == []
    assert not store.exists()


def test_a_path_is_never_a_pattern(tmp_path):
    add(tmp_path / "st1", "other")
    add(tmp_path / "st[1] *,:%20", "ours")
    assert ids(tmp_path / "st[1] *,:%20") == ["ours"]


def test_small_files_are_compacted_unasked(store):
    for row in range(40):
        add(store, f"{row:02}")
    assert ids(store) == [f"{row:02}" for row in range(40)]
    assert len(list((store / "runs").iterdir())) < 2 * FILES_PER_TIER


def test_a_lookup_finds_rows_in_any_row_group(store):
    add(store, *map(str, range(40_000)))
    found = Store(store).read("runs", ["energy"], ("run_id", ["7", "39999", "absent"])).to_pylist()
    assert found == [{"run_id": "7", "energy": -1.5}, {"run_id": "39999", "energy": -1.5}]


def test_a_reader_beside_32_writers_sees_every_row_that_was_reported(store):
    writers, reported = start("-c", WRITERS), set()
    for count, line in enumerate(writers.stdout):
        reported.add(line.strip())
        if count % 8 == 0:
            assert reported <= set(ids(store))
    finish(writers)
    assert ids(store) == sorted(reported)
    assert len(reported) == 128


def test_a_reader_follows_rows_that_are_compacted_under_it(store):
    for row in "abcd":
        add(store, row)
    parts = Store(store).parts("runs", ["run_id"])
    first = next(parts)
    Store(store).compact()
    assert {row for part in (first, *parts) for row in part["run_id"].to_pylist()} == set("abcd")


@pytest.mark.parametrize(
    "moment",
    [
        ("os", "fsync", 6),
        ("Path", "replace", FILES_PER_TIER),
        ("Path", "unlink", FILES_PER_TIER + 4),
    ],
    ids=["during a write", "before a merged file appears", "while its inputs are deleted"],
)
def test_kill_9_loses_nothing_that_was_reported(store, moment):
    process = start("-c", KILLED, *moment)
    reported = process.communicate()[0].split()
    assert process.returncode == -signal.SIGKILL
    assert reported
    assert set(reported) <= set(ids(store))
    assert len(ids(store)) <= len(reported) + 1
    assert isingbench.verify_store(store)["damaged"].sum() == 0


def test_a_full_disk_refuses_the_write_and_keeps_the_rest(store):
    assert finish(start("-c", FULL_DISK)).startswith("12 cannot write to the store")
    assert len(ids(store)) == 3600
    assert not list((store / "runs").glob("*.partial"))


def test_any_flipped_bit_or_cut_is_named_and_the_rest_reads(store, caplog):
    add(store, "victim")
    (file,) = (store / "runs").iterdir()
    add(store, "sound")
    whole, random = file.read_bytes(), np.random.default_rng(0)
    for place in random.integers(len(whole), size=60):
        flipped = whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :]
        for damaged in (flipped, whole[:place]):
            file.write_bytes(damaged)
            caplog.clear()
            assert ids(store) == ["sound"]
            assert file.name in caplog.text
            assert len(Store(store).read("runs", where=("run_id", ["victim"]))) == 0


def test_a_damaged_file_is_never_deleted(store, bench):
    add(store, "victim")
    (file,) = (store / "runs").iterdir()
    os.truncate(file, 100)
    for row in range(2 * FILES_PER_TIER):
        add(store, str(row))
    printed = bench("store", "compact")
    assert (printed.status, file.stat().st_size) == (1, 100)
    assert file.name in printed.stderr


def test_merging_twice_keeps_each_row_once(store, tmp_path, bench):
    add(store, "a", "shared")
    add(tmp_path / "other", "b", "shared")
    added = [bench("store", "merge", tmp_path / "other", "--json").rows[0]["added"] for _ in "12"]
    assert (added, ids(store)) == ([1, 0], ["a", "b", "shared"])


def test_a_newer_format_is_refused_untouched(store):
    add(store, "a")
    (store / f"format-{FORMAT_VERSION + 1}").touch()
    before = sorted(store.rglob("*"))
    with pytest.raises(InputError, match="upgrade"):
        add(store, "b")
    assert sorted(store.rglob("*")) == before


def test_what_sync_tools_do_to_names_loses_no_row(store, tmp_path, bench):
    run_ids = isingbench.run("ising:L=2", "exact", baseline=False)["run_id"].tolist()
    (file,) = (store / "runs").iterdir()
    file.rename(file.with_stem(f"{file.stem} (1)"))
    file.with_name(f"._{file.name}").write_bytes(b"resource fork")
    assert ids(store) == run_ids
    assert bench("store", "verify").status == 0
    assert bench("store", "merge", store, "--store", tmp_path / "copy").status == 0
    assert ids(tmp_path / "copy") == run_ids


def test_a_column_that_a_file_lacks_reads_as_null_and_an_unknown_one_is_kept(store):
    add(store, "a")
    rows = Store(store).read("runs").drop_columns(["energy", "run_id"])
    rows = rows.add_column(0, "run_id", pa.array(["b"])).append_column("later", pa.array([7]))
    files.write_file(store / "runs", rows, "new")
    Store(store).compact()
    (file,) = (store / "runs").iterdir()
    merged = pa.concat_tables(files.read_file(file)).sort_by("run_id")
    assert (merged["energy"].to_pylist(), merged["later"].to_pylist()) == ([-1.5, None], [None, 7])

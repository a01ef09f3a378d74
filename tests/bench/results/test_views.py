import pytest

import isingbench


def contents(store):
    return {path: path.is_file() and path.read_bytes() for path in store.rglob("*")}


@pytest.mark.parametrize(
    "sql",
    [
        "COPY (SELECT 1) TO '{file}'",
        "COPY (SELECT 1) TO '{link}' (USE_TMP_FILE false)",
        "COPY (SELECT 1) TO '{store}/runs/../runs/new.parquet'",
        "COPY (SELECT 1) TO '{store}/names'",
        "COPY (SELECT 1 a, 2 b) TO '{store}' (PARTITION_BY a, OVERWRITE)",
        "EXPORT DATABASE '{store}/runs'",
        "SET enable_external_access = true; COPY (SELECT 1) TO '{file}'",
    ],
)
def test_a_query_cannot_change_the_store(sql, store, tmp_path, bench, plugin):
    isingbench.run("ising:L=4", plugin("aligned"), baseline=False, in_process=True)
    (file,), before = (store / "runs").iterdir(), contents(store)
    (link := tmp_path / "link.csv").symlink_to(file)
    assert bench("query", sql.format(file=file, link=link, store=store)).status == 2
    assert contents(store) == before


def test_a_query_can_write_and_read_a_file_of_the_users(tmp_path, store):
    store.mkdir()
    for value in (1, 2):
        isingbench.query(f"COPY (SELECT {value} AS a) TO '{tmp_path}/out.csv'")
    assert isingbench.query(f"FROM '{tmp_path}/*.csv'")["a"].tolist() == [2]


def test_a_repeated_column_name_loses_no_column(bench, store):
    store.mkdir()
    assert bench("query", "SELECT 1 a, 2 a", "--json").rows == [{"a": 1, "a_1": 2}]
    assert bench("query", "SELECT 1 a, 2 a").stdout.split()[-2:] == ["1", "2"]


@pytest.mark.parametrize("sql", ['COPY (SELECT 1 a) TO "{}"', "COPY (SELECT '' a) TO '{}'"])
def test_a_file_is_named_in_either_kind_of_quotes(sql, tmp_path, store):
    store.mkdir()
    isingbench.query(sql.format(tmp_path / "out.csv"))
    assert (tmp_path / "out.csv").read_text().startswith("a\n")

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isingbench.store import packing
from isingbench.store.folder import Store
from tests.store.test_folder import add

TEXTS = st.lists(st.sampled_from([None, "", "a", "b", "é"]), max_size=12)


def texts(values):
    return pa.array(values, pa.string())


@pytest.mark.parametrize("distinct", [1, 127, 128, 129, 32_768, 40_000])
def test_parts_join_whatever_the_width_of_their_codes(distinct):
    values = np.arange(3 * packing.ROWS_AT_ONCE) * distinct // (3 * packing.ROWS_AT_ONCE)
    rows = pa.table({"id": values, "shared": pa.array(values / 2, mask=values == 5)})
    joined = packing.joined(packing.slices(rows, 10_000), ["shared"])
    assert packing.is_packed(joined["shared"])
    assert packing.unpacked(joined) == rows


@given(TEXTS, TEXTS)
def test_a_packed_column_is_searched_as_a_plain_one(values, wanted):
    wanted = [text for text in wanted if text is not None]
    found = packing.among(packing.pack(texts(values)), wanted)
    assert found.to_pylist() == [value in wanted for value in values]


@given(st.lists(st.tuples(st.booleans(), *[st.sampled_from([None, "a", "b", "c"])] * 2)))
def test_values_are_replaced_in_either_form(rows):
    mask, old = np.array([row[0] for row in rows], bool), texts([row[1] for row in rows])
    new = texts([row[2] for row in rows if row[0]])
    for column in (old, packing.pack(old)):
        result = packing.replaced(column, mask, new)
        assert result.to_pylist() == [b if changes else a for changes, a, b in rows]
        assert packing.is_packed(result) == packing.is_packed(column)


def test_a_null_among_packed_numbers_is_nan():
    column = pa.chunked_array([packing.pack(pa.array([1.5, None, 2.5]))])
    assert np.isnan(packing.numbers(column)).tolist() == [False, True, False]


def test_a_store_reads_alike_packed_and_plain(store):
    for row in "abc":
        add(store, row)
    packed, plain = (Store(store).read("runs", packed=each) for each in (True, False))
    assert packing.is_packed(packed["solver"])
    assert packing.unpacked(packed) == plain

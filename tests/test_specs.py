from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isingbench import InputError, Params
from isingbench.specs import expand, format_spec, split_spec


class Sample(Params):
    presets = {"quick": {"count": 2}}  # noqa: RUF012
    preset: Literal["default", "quick"] = "default"
    count: int | None = 10
    beta: float = 1.0
    sizes: tuple[int, ...] = (1,)
    span: tuple[int, int] = (0, 1)
    file: str = ""
    flag: bool = False


def parse(spec):
    name, values = split_spec(spec)
    return expand(name, Sample, values)


@pytest.mark.parametrize(
    ("spec", "key", "value"),
    [
        ("s:beta=1e-5", "beta", 1e-5),
        ("s:count=1e6", "count", 10**6),
        ("s:count=none", "count", None),
        ("s: count = 3 , beta=2", "count", 3),
        ("s:sizes=8/16", "sizes", (8, 16)),
        ("s:file=/a b/c,d:e*.csv,flag=true", "file", "/a b/c,d:e*.csv"),
        ("s:preset=quick", "count", 2),
        ("s:preset=quick,count=5", "count", 5),
    ],
)
def test_values_are_parsed_as_meant(spec, key, value):
    assert [getattr(params, key) for params in parse(spec)] == [value]


def test_a_plug_in_path_may_hold_any_character():
    assert split_spec("a b,c:d*/f.py::name:k=1") == ("a b,c:d*/f.py::name", {"k": "1"})


def test_lists_and_ranges_make_a_grid():
    found = [(params.count, params.beta) for params in parse("s:count=1..2,beta=0.5/3")]
    assert found == [(1, 0.5), (1, 3), (2, 0.5), (2, 3)]


@given(
    st.builds(
        Sample,
        preset=st.sampled_from(["default", "quick"]),
        count=st.none() | st.integers(),
        beta=st.floats(allow_nan=False, allow_infinity=False),
        sizes=st.lists(st.integers(), min_size=1).map(tuple),
        flag=st.booleans(),
    )
)
def test_a_printed_spec_reads_back_the_same(params):
    assert parse(format_spec("s", params.changed())) == [params]


@given(st.text("s:,=/.-e1 countbeta", max_size=24))
def test_any_text_is_parsed_or_refused_in_one_line(text):
    try:
        assert all(isinstance(params, Sample) for params in parse(text))
    except InputError as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("s:cuont=1", "did you mean 'count'"),
        ("s:preset=quik", "did you mean 'quick'"),
        ("s:count=1.5", "integer"),
        ("s:span=1", "too few values"),
        ("s:beta=nan", "finite"),
        ("s:count", "key=value"),
        ("s:count=1,count=2", "twice"),
        ("s:count=5..1", "empty"),
        ("s:count=0..999999999999", "variants"),
    ],
)
def test_bad_specs_name_the_cause(spec, message):
    with pytest.raises(InputError, match=message):
        parse(spec)

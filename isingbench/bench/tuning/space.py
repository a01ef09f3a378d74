"""The search space: what a solver declares, less what a spec fixes, with the user's ranges."""

import math
import re
from collections.abc import Collection, Mapping

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from isingbench.errors import InputError, unknown
from isingbench.params import Params, Search


def search_space(
    name: str, declared: type[Params], fixed: Collection[str], ranges: Mapping[str, str]
) -> dict[str, BaseDistribution]:
    """`ranges` maps a key to `low..high`, `low..high:log`, `low..high:linear` or `a/b/c`."""
    searches = declared.search_space()
    for key, text in ranges.items():
        if key not in declared.model_fields:
            raise unknown(f"{name} key", key, declared.model_fields)
        if key in fixed:
            raise InputError(f"{key} is fixed in the spec and given a range; keep one")
        searches[key] = _parse(name, declared, key, text, searches.get(key, Search()).log)
    space = {
        key: _distribution(search, whole=float not in declared.kinds(key))
        for key, search in searches.items()
        if key not in fixed
    }
    if not space:
        raise InputError(f"{name} has nothing left to tune; give --range key=low..high")
    return space


def _parse(name: str, declared: type[Params], key: str, text: str, log: bool) -> Search:
    span = re.fullmatch(r"(.+?)\.\.(.+?)(?::(log|linear))?", text)
    texts = span.groups()[:2] if span else text.split("/")
    values = [getattr(declared.parse(name, {key: value}), key) for value in texts]
    if not span:
        return Search(choices=tuple(values))
    low, high = values
    if not all(type(value) in (int, float) for value in values) or not low < high < math.inf:
        raise InputError(f"{key}={text} is not a range of numbers; write {key}=low..high")
    if span[3] == "log" and low <= 0:
        raise InputError(f"{key}={text} cannot be logarithmic; start it above 0")
    return Search(low, high, log=span[3] == "log" if span[3] else log and low > 0)


def _distribution(search: Search, whole: bool) -> BaseDistribution:
    if search.choices:
        return CategoricalDistribution(search.choices)
    if whole:
        return IntDistribution(int(search.low), int(search.high), log=search.log)
    return FloatDistribution(search.low, search.high, log=search.log)

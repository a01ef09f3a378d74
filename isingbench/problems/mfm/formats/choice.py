"""Which of a file's channels is the height, and which the magnetic signal."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from isingbench.errors import InputError
from isingbench.problems.mfm.formats.channel import Channel

Role = Literal["height", "phase"]

# Best first. The feedback's own height is less noisy than the sensor's.
_WORDS: dict[Role, tuple[str, ...]] = {
    "height": (r"(height|z.?axis)(?!.?sensor)|topo|morpho|höhe", r"z.?sensor|height|z.?axis|afm"),
    "phase": (r"phase", r"freq", r"mfm|magnet"),
}
_LIFTED = r"(?<![a-z])nap|lift|interleave|2nd|second.?pass|mfm|magnet"
_BACKWARD = r"retrace|backward|bwd"


def role_of(name: str) -> Role | None:
    """What a channel's or a file's name says that it holds. `MFM height` is a height."""
    for role, words in (("phase", r"phase"), ("height", r"height|topo|morpho")):
        if _has(words, name):
            return "phase" if role == "phase" else "height"
    found = [role for role, words in _WORDS.items() if _has("|".join(words), name)]
    return found[0] if len(found) == 1 else None


def is_lifted(channel: Channel) -> bool:
    """Whether its name says that it was taken on a second pass, above the surface."""
    return _has(_LIFTED, channel.name)


def is_backward(channel: Channel) -> bool:
    """Whether its name says that the tip moved right to left."""
    return _has(_BACKWARD, channel.name)


def namesakes(channel: Channel, channels: Sequence[Channel]) -> list[str]:
    """The names that `distinct` gave to later channels of the same title."""
    pattern = rf"{re.escape(channel.name)} \d+"
    return [other.name for other in channels if re.fullmatch(pattern, other.name, re.IGNORECASE)]


def distinct(channels: Sequence[Channel]) -> list[Channel]:
    """The channels, with a number after each repeat of a name."""
    seen: Counter[str] = Counter()
    named = []
    for channel in channels:
        seen[key := _key(channel.name)] += 1
        named.append(
            replace(channel, name=f"{channel.name} {seen[key]}") if seen[key] > 1 else channel
        )
    return named


def choose(
    channels: Sequence[Channel], role: Role, name: str | None, *, backward: bool = False
) -> Channel:
    """The channel called `name`, or else the best for `role`.

    The phase comes from the lift pass and the height from the first. Of a trace and a
    retrace, `backward` says which to prefer.
    """
    listing = ", ".join(repr(channel.name) for channel in channels)
    if name is not None:
        for channel in channels:
            if _key(channel.name) == _key(name):
                return channel
        raise InputError(f"there is no channel {name!r}; give --{role}-channel one of {listing}")
    if len(channels) == 1:
        return channels[0]
    ranked = [
        (is_lifted(channel) != (role == "phase"), rank, is_backward(channel) != backward, place)
        for place, channel in enumerate(channels)
        for rank, words in enumerate(_WORDS[role])
        if _has(words, channel.name) and role_of(channel.name) in (role, None)
    ]
    if not ranked:
        raise InputError(f"no channel looks like a {role}; give --{role}-channel one of {listing}")
    return channels[min(ranked)[-1]]


def _has(words: str, name: str) -> bool:
    return re.search(words, name.casefold()) is not None


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())

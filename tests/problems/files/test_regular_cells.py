"""The reader of long edge lists gives what the careful one does, or leaves the file to it."""

import random

from isingbench.errors import InputError
from isingbench.problems.files import cells

TITLES = ["", "", "source target weight", "weight to from", "id u v w", "source target", "a b c"]
NAMES = [["ash", "elm", "c", "é", "7"], ["0", "1", "2", "07", "3.0"]]
ODD_CELLS = [
    *("", " ", "a b", " 1", "1 ", "c x y z", "#", "%x", '"ash"', "{}", "{'weight': 2}", "1,5"),
    *("source", "nan", "inf", "1e400", "9007199254740993", "1_0", "−2", "+3", "0x10", "1.", "x;"),
    *("\t", "a\u00a0b", "\n", "\r", "1e", ".5", '"', '""', '"a,b"', "2}", "\ufeffash"),
]


def random_text(rng):
    titles, names = rng.choice(TITLES).split(), rng.choice(NAMES)
    is_weight = [title in ("weight", "w", "c") for title in titles] or [False, False, True]
    rows = [titles] * bool(titles) + [
        [rng.choice(["1", "-2.5", "3e-2"] if weight else names) for weight in is_weight]
        for _ in range(rng.randint(1, 9))
    ]
    if (style := rng.random()) < 0.2:
        rows = [[f'"{cell}"' for cell in row[:2]] + row[2:] for row in rows]
    elif style < 0.4 and not titles:
        rows = [[*row[:2], f"{{'weight': {row[2]}}}"] for row in rows]
    if rng.random() < 0.7:
        rng.choice(rows)[rng.randrange(len(is_weight))] = rng.choice(ODD_CELLS)
    delimiter, ending = rng.choice("  ,,\t;"), rng.choice(["\n", "\r\n"])
    start = rng.choice(["", "", "\ufeff", "# offset 2\n", "\n", "My graph\n"])
    return start + ending.join(map(delimiter.join, rows)) + ending * rng.randrange(3)


def outcome(read, path):
    try:
        found = read(path)
    except InputError as error:
        return str(error)
    if found is None:
        return None
    labels = None if found.labels is None else found.labels.tolist()
    return found.rows.tolist(), labels, list(found.lines), found.comments, found.is_matrix


def test_both_readers_agree_on_odd_files(tmp_path):
    rng, path, taken = random.Random(0), tmp_path / "edges.txt", 0
    for _ in range(1000):
        path.write_bytes((text := random_text(rng)).encode())
        if (fast := outcome(cells._read_regular_edges, path)) is not None:
            assert fast == outcome(cells.read_named, path), text
            taken += 1
    assert taken > 100

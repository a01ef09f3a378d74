"""The source files behind a solver or a kernel, and their fingerprint."""

import ast
import hashlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent


def source_files(file: Path) -> list[Path]:
    """`file` and the local modules that it imports, at any depth and inside functions too.

    Local means beside `file`, in its own package, or among the built-in solvers.
    """
    file = file.resolve()
    home = file.parent
    while (home / "__init__.py").exists() and (home.parent / "__init__.py").exists():
        home = home.parent
    import_roots = {_PACKAGE.parent, file.parent, home.parent}
    local = [_PACKAGE / "solvers"]
    if home.name not in ("site-packages", "dist-packages"):
        local.append(file.parent if home == _PACKAGE else home)
    found, waiting = {file}, [file]
    while waiting:
        for module in _imported_files(waiting.pop(), import_roots):
            if module not in found and any(map(module.is_relative_to, local)):
                found.add(module)
                waiting.append(module)
    return sorted(found)


def fingerprint(file: Path) -> str:
    """A hash of `source_files(file)` that ignores where they lie and how their lines end."""
    digests = sorted(
        hashlib.sha256(source.read_bytes().replace(b"\r\n", b"\n")).digest()
        for source in source_files(file)
    )
    return hashlib.sha256(b"".join(digests)).hexdigest()


def _imported_files(file: Path, import_roots: set[Path]) -> Iterator[Path]:
    for level, parts in _imports(file.read_bytes()):
        for root in [file.parents[level - 1]] if level else import_roots:
            if parts[:1] == ("isingbench",) and parts[1:2] not in (("solvers",), ("problems",)):
                continue
            stem = root.joinpath(*parts)
            yield from filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py"))


@lru_cache(maxsize=512)
def _imports(source: bytes) -> set[tuple[int, tuple[str, ...]]]:
    """Each module that the source may import: its relative level and its dotted name, split."""
    names: set[tuple[int, tuple[str, ...]]] = set()
    statements: list[ast.AST] = [ast.parse(source)]
    while statements:
        node = statements.pop()
        if isinstance(node, ast.Import):
            names.update((0, tuple(alias.name.split("."))) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = tuple(node.module.split(".")) if node.module else ()
            names.update((node.level, (*parent, alias.name)) for alias in node.names)
            if parent:
                names.add((node.level, parent))
        else:
            statements += (n for n in ast.iter_child_nodes(node) if not isinstance(n, ast.expr))
    return names

"""Finding solvers and problems: built in, from entry points, or as `my_file.py::name`."""

import importlib
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Generic, Protocol, TypeVar

from isingbench.errors import InputError, unknown
from isingbench.sources import fingerprint, source_files


class Named(Protocol):
    @property
    def name(self) -> str: ...


T = TypeVar("T", bound=Named)
_last_used: list[Path] = []


@dataclass
class Registry(Generic[T]):
    """Every declaration of one kind. `package` holds ours; others register entry points."""

    kind: str
    declaration: type[T]
    package: str
    entry_point_group: str

    @cached_property
    def built_in(self) -> dict[str, T]:
        """The declarations in the modules of `package`."""
        found: dict[str, T] = {}
        for module in pkgutil.iter_modules(importlib.import_module(self.package).__path__):
            found |= self._declared_in(importlib.import_module(f"{self.package}.{module.name}"))
        return dict(sorted(found.items()))

    @cached_property
    def installed(self) -> dict[str, T]:
        """The built-in declarations, then those of other packages."""
        from importlib.metadata import entry_points

        found = dict(self.built_in)
        for point in entry_points(group=self.entry_point_group):
            if point.name not in found:
                found[point.name] = point.load()
        return found

    def get(self, name: str) -> T:
        """The declaration called `name`, which may be `my_file.py::name`."""
        if name in self.built_in:
            return self.built_in[name]
        file, mark, inner = name.rpartition(".py::")
        if not mark:
            if name.endswith(".py"):
                raise InputError(f"name the {self.kind} in the file: {name}::NAME")
            if name not in self.installed:
                raise unknown(self.kind, name, self.installed)
            return self.installed[name]
        module = load_file(Path(f"{file}.py"))
        if isinstance(found := getattr(module, inner, None), self.declaration):
            return found
        if callable(found):
            raise InputError(f"{name} is a plain function; decorate it with @{self.kind}(...)")
        declared = self._declared_in(module)
        if inner not in declared:
            raise unknown(f"{self.kind} in {file}.py", inner, declared)
        return declared[inner]

    def _declared_in(self, module: ModuleType) -> dict[str, T]:
        return {v.name: v for v in vars(module).values() if isinstance(v, self.declaration)}


def load_file(path: Path) -> ModuleType:
    """Import a user's file, afresh whenever it or a module beside it has been edited."""
    if not path.expanduser().is_file():
        raise InputError(f"there is no file {str(path)!r}; check the path")
    file = path.expanduser().resolve()
    try:
        name = f"isingbench_plugin_{fingerprint(file)[:16]}"
        if name not in sys.modules or sys.modules[name].__file__ != str(file):
            _execute(name, file)
    except (Exception, SystemExit) as error:
        raise InputError(f"{path} does not load: {type(error).__name__}: {error}") from error
    return sys.modules[name]


def surroundings(name: str) -> AbstractContextManager[None]:
    """The context in which to call the declaration `name`: a user's file needs its folder."""
    file = name.rpartition("::")[0]
    return _imports_beside(Path(file).expanduser().resolve()) if file else nullcontext()


@contextmanager
def _imports_beside(file: Path) -> Iterator[None]:
    """Let a user's file import the modules beside it, and not another plug-in's of that name."""
    folder = file.parent
    if _last_used[-1:] != [file]:
        for name in _neighbours(file):
            origin = Path(getattr(sys.modules.get(name), "__file__", None) or file)
            if not origin.is_relative_to(folder) and any(
                origin.is_relative_to(other.parent) for other in _last_used
            ):
                del sys.modules[name]
        _last_used[:] = [*(other for other in _last_used if other != file), file]
    # Byte code is matched to its source by the second and the size, which misses quick edits.
    no_byte_code, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.insert(0, str(folder))
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.dont_write_bytecode = no_byte_code
        sys.path.remove(str(folder))


def _neighbours(file: Path) -> Iterator[str]:
    """The names of the modules beside `file` that it imports."""
    for source in source_files(file):
        if source.is_relative_to(file.parent) and source != file:
            dotted = ".".join(source.relative_to(file.parent).with_suffix("").parts)
            if not dotted.startswith("isingbench."):
                yield dotted.removesuffix(".__init__")


def _execute(name: str, file: Path) -> None:
    for neighbour in _neighbours(file):
        sys.modules.pop(neighbour, None)
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    importlib.invalidate_caches()
    try:
        with _imports_beside(file):
            exec(compile(file.read_bytes(), file, "exec"), vars(module))
    except BaseException:
        del sys.modules[name]
        raise

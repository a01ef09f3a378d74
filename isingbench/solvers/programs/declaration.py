"""A program's TOML file: its command, its parameters, and the files that are its code."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, create_model

from isingbench.errors import InputError, unknown
from isingbench.params import Params, Search
from isingbench.sources import PACKAGE, source_files
from isingbench.specs import format_value, is_file
from isingbench.tomlfiles import parsed_once

PLACEHOLDERS = ("instance", "output", "folder", "seed", "seconds", "milliseconds", "threads", "n")
_PLACEHOLDER = re.compile(r"\{(\{\w+\})\}|(?<!\$)\{([A-Za-z_]\w*)\}")
_MAX_SCRIPT_BYTES = 2**20
Value = bool | int | float | str


class Parameter(Params):
    """A `[params.NAME]` table. Its default's type is the parameter's."""

    default: Value
    low: int | float | None = None
    high: int | float | None = None
    log: bool = False
    choices: tuple[Value, ...] = ()
    description: str = ""

    def field(self, owner: str) -> tuple[Any, Any]:
        """Its annotation and default, as pydantic takes them."""
        numbers = [self.default, self.low, self.high, *self.choices]
        kind: Any = type(self.default)
        if kind is int and any(isinstance(number, float) for number in numbers):
            kind = float
        if self.choices:
            if self.default not in self.choices:
                raise InputError(f"{owner}: the default is not among the choices; add it")
            kind = Literal[self.choices] if kind is str else kind
            kind = Annotated[kind, Search(choices=self.choices)]
        elif self.low is not None or self.high is not None:
            if kind not in (int, float) or self.low is None or self.high is None:
                raise InputError(f"{owner}: a range needs low, high and a number as its default")
            if not (0 if self.log else -float("inf")) < self.low < self.high:
                raise InputError(f"{owner}: give low below high, and above 0 for log")
            kind = Annotated[kind, Search(self.low, self.high, self.log)]
        return kind, Field(self.default, description=self.description, validate_default=True)


class Keys(Params):
    """What the file may say. docs/programs.md explains them."""

    command: tuple[str, ...] = Field(min_length=1)
    format: Literal["maxcut", "ising", "qubo", "biqmac", "coo-spin", "coo-binary"]
    description: str = ""
    params: dict[str, Parameter] = Field(default_factory=dict)
    seconds: float | None = Field(None, gt=0)
    pattern: str | None = None
    first_index: Literal[0, 1] | None = None
    files: tuple[str, ...] = ()


@dataclass(frozen=True)
class Program:
    file: Path
    keys: Keys

    @classmethod
    def read(cls, file: Path) -> "Program":
        if not is_file(file := file.expanduser()):
            raise InputError(f"there is no file {str(file)!r}; check the path")
        return _program(file)

    def check(self, name: str) -> None:
        keys = self.keys
        for key in keys.params:
            if key in PLACEHOLDERS or hasattr(Params, key) or not re.fullmatch(r"[a-zA-Z]\w*", key):
                raise InputError(f"{name}: a parameter cannot be called {key!r}; rename it")
            if key not in self.placeholders:
                raise InputError(f"{name}: the command never gets {key}; add {{{key}}} to it")
        for key in self.placeholders - {*PLACEHOLDERS, *keys.params}:
            raise unknown(f"placeholder in {name}", key, [*PLACEHOLDERS, *keys.params])
        if any("\0" in word for word in keys.command):
            raise InputError(f"{name}: the command holds a zero byte; remove it")
        try:
            groups = 1 if keys.pattern is None else re.compile(keys.pattern.encode()).groups
        except re.error as error:
            raise InputError(f"{name}: the pattern is no regular expression: {error}") from None
        if groups != 1:
            raise InputError(f"{name}: the pattern needs one group, in brackets, round the state")
        if keys.first_index is not None and keys.pattern is None:
            raise InputError(f"{name}: any numbers could be indices, so give a pattern too")

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def placeholders(self) -> set[str]:
        found = (match[2] for word in self.keys.command for match in _PLACEHOLDER.finditer(word))
        return set(filter(None, found))

    @property
    def is_told_the_time(self) -> bool:
        return not self.placeholders.isdisjoint(("seconds", "milliseconds"))

    def params(self) -> type[Params]:
        fields: dict[str, Any] = {
            name: each.field(f"{self.file.name}, params.{name}")
            for name, each in self.keys.params.items()
        }
        model: type[Params] = create_model("ProgramParams", __base__=Params, **fields)
        return model

    def command(self, values: Mapping[str, Any]) -> list[str]:
        """With its placeholders filled in. A value stays within its word."""

        def filled(match: re.Match[str]) -> str:
            return match[1] or format_value(values[match[2]])

        words = [_PLACEHOLDER.sub(filled, word) for word in self.keys.command[1:]]
        return [str(self.executable()), *words]

    def executable(self) -> Path:
        name = self.keys.command[0]
        path = self.folder / Path(name).expanduser()
        if "/" not in name and (found := shutil.which(name)):
            return Path(found).absolute()
        if not is_file(path):
            raise InputError(f"{self.file.name}: there is no program {name!r}; build or install it")
        if not os.access(path, os.X_OK):
            raise InputError(f"{self.file.name}: {name} is not executable; run: chmod +x {path}")
        return path

    def code_files(self) -> list[Path]:
        """The executable, the files that its words name, what those load, and `files`."""
        found = [self.executable(), *self._named_in(self.keys.command[1:])]
        for pattern in self.keys.files:
            base = self.folder / pattern
            matches = Path(base.anchor).glob(str(base.relative_to(base.anchor)))
            if not (files := sorted(filter(is_file, matches))):
                raise InputError(f"{self.file.name}: no file matches {pattern!r}; check `files`")
            found += files
        found += sorted(filter(is_file, self.folder.glob("lib*.so*")))
        paths = list(dict.fromkeys(Path(os.path.normpath(path)) for path in found))
        for path in paths:
            paths += [other for other in dict.fromkeys(self._loaded_by(path)) if other not in paths]
        return paths

    def _named_in(self, texts: Any) -> Iterator[Path]:
        for text in texts:
            for word in dict.fromkeys([text, *re.split(r"""[\s=;|&()"'`]+""", text)]):
                if is_file(path := self.folder / word) and path != self.file:
                    yield Path(os.path.normpath(path))

    def _loaded_by(self, script: Path) -> Iterator[Path]:
        """A Python file's own modules, or the programs and scripts that a shell script names."""
        if script.suffix == ".py":
            try:
                yield from (path for path in source_files(script) if PACKAGE not in path.parents)
            except (SyntaxError, ValueError):
                return  # its run will say so
        elif script.stat().st_size < _MAX_SCRIPT_BYTES:
            content = script.read_bytes()
            if script.suffix == ".sh" or content.startswith(b"#!"):
                # Such as "$(dirname "$0")/anneal", which lies beside the script.
                text = re.sub(r"""[)}]"?/|\$\w+"?/""", " ", content.decode(errors="replace"))
                for path in self._named_in(text.replace("\0", " ").splitlines()):
                    if path.suffix in (".py", ".sh", ".jar") or os.access(path, os.X_OK):
                        yield path


@parsed_once
def _program(file: Path, table: dict[str, Any]) -> Program:
    if isinstance(table.get("command"), str):
        raise InputError(f'{file}: no shell is used, so write command = ["./program", "word"]')
    if isinstance(given := table.get("params"), dict):
        table["params"] = {
            name: Parameter.validate_table(
                f"{file}, params.{name}", each if isinstance(each, dict) else {"default": each}
            )
            for name, each in given.items()
        }
    program = Program(file.resolve(), Keys.validate_table(str(file), table))
    program.check(str(file))
    return program

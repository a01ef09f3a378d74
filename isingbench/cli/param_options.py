"""Command-line options made from a `Params` class, which declares them once."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from isingbench.params import Params

Command = Callable[..., None]


def options_from(params: type[Params]) -> Callable[[Command], Command]:
    """Give a command's `**settings` one option for each field. A pair is written `A,B`."""

    def annotation(name: str) -> Any:
        field = params.model_fields[name]
        text = f"{field.description}."
        if tuple in params.kinds(name):
            return Annotated[str | None, typer.Option(metavar="A,B", help=text, callback=_slashed)]
        return Annotated[field.annotation, typer.Option(help=text)]

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        keyword = inspect.Parameter.KEYWORD_ONLY
        added = [
            inspect.Parameter(name, keyword, default=field.default, annotation=annotation(name))
            for name, field in params.model_fields.items()
        ]
        command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        return command

    return decorate


def _slashed(text: str | None) -> str | None:
    return text and text.replace(",", "/")

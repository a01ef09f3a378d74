"""What a format has no place for, kept in one comment: `isingbench {...}`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError

from isingbench.problems.files.text import line_error
from isingbench.problems.files.triples import Preamble
from isingbench.problems.model import Objective, Problem

MARK = "isingbench "
ENERGY = Objective("energy", 1.0)


class Extras(BaseModel):
    """The difference between a problem and the plain reading of its file."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    format: str
    terms: int | None = Field(None, ge=0)
    """How many terms follow, where the format has no header to say so."""
    constant: float = 0.0
    """Added to the energy of the terms."""
    start_temperature: PositiveFloat | None = None
    objective: Objective | None = None
    exact_offset: float | None = None
    exact_fields: dict[int, float] = {}
    """These two undo the rounding between bits and spins, and no more: edits to the terms win."""

    @classmethod
    def between(cls, problem: Problem, plain: Problem, format: str, terms: int | None) -> "Extras":
        """What `restore` needs to turn `plain` into `problem`."""
        constant = problem.offset - plain.offset
        rounded = np.flatnonzero(problem.fields != plain.fields).tolist()
        has_own_objective = problem.objective not in (
            None,
            ENERGY,
            _file_objective(plain, constant),
        )
        return cls(
            format=format,
            terms=terms,
            constant=constant,
            start_temperature=problem.start_temperature,
            objective=problem.objective if has_own_objective else None,
            exact_offset=None if plain.offset + constant == problem.offset else problem.offset,
            exact_fields={spin: float(problem.fields[spin]) for spin in rounded},
        )

    def comment(self) -> str:
        return MARK + self.model_dump_json(exclude_defaults=True)

    def restore(self, plain: Problem) -> Problem:
        """The problem that was exported, from the plain reading of its file."""
        fields, offset = plain.fields.copy(), plain.offset + self.constant
        scale = np.abs(fields) + np.bincount(
            plain.pairs.ravel(), np.abs(plain.couplings).repeat(2), plain.n_spins
        )
        for spin, field in self.exact_fields.items():
            if 0 <= spin < plain.n_spins and _is_rounding(field - fields[spin], scale[spin]):
                fields[spin] = field
        size = abs(plain.offset) + abs(offset)
        if self.exact_offset is not None and _is_rounding(self.exact_offset - offset, size):
            offset = self.exact_offset
        return replace(
            plain,
            fields=fields,
            offset=offset,
            objective=self.objective or _file_objective(plain, self.constant),
            start_temperature=self.start_temperature,
        )


def find_extras(path: Path, preamble: Preamble) -> Extras | None:
    """The extras among a file's opening comments."""
    for line, comment in preamble.comments.items():
        if comment.startswith(MARK + "{"):
            try:
                extras = Extras.model_validate_json(comment.removeprefix(MARK))
            except ValidationError:
                extras = None
            if extras is None or (extras.objective and not extras.objective.scale):
                fault = "the isingbench comment is damaged; export again, or delete the line"
                raise line_error(path, line, fault)
            return extras
    return None


def _file_objective(plain: Problem, constant: float) -> Objective | None:
    """The cut or QUBO value of the terms alone, once `constant` is added to the energy."""
    if (objective := plain.objective) is None or objective == ENERGY:
        return objective
    return replace(objective, shift=objective.shift - objective.scale * constant)


def _is_rounding(difference: float, scale: float) -> bool:
    return abs(difference) <= 2**-50 * scale

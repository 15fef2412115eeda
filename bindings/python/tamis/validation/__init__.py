"""Validation against a Pydantic model: by column where that is certain, by Pydantic elsewhere."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tamis.validation.protocol import Process
from tamis.validation.secrets import check_no_secrets
from tamis.validation.validator import Validator

if TYPE_CHECKING:
    from pydantic import BaseModel

__all__ = ["Validate"]


class Validate(Process):
    """Replaces each row with `model.model_validate(row).model_dump()`.

    A row that Pydantic refuses is a bad record. An empty cell or an absent element counts as an
    absent field where the field has a default. `explain()` says which fields are checked by column.
    """

    def __init__(self, model: type[BaseModel]) -> None:
        validator = Validator(model)
        check_no_secrets(model)
        super().__init__(validator, "Validate", validator.name, validator.options())

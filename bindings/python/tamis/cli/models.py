"""`--model module:Class`, which names a Pydantic model."""

from __future__ import annotations

import importlib
import operator
import os
import sys

import tamis
from tamis import PlanError, Stage
from tamis.errors import summary_of


def validation(name: str) -> Stage:
    """The stage that validates against the model of that name."""
    module_name, _, class_name = name.partition(":")
    parts = [*module_name.split("."), *class_name.split(".")]
    if not all(part.isidentifier() for part in parts) or module_name.endswith(".py"):
        raise PlanError(
            f"--model takes MODULE:CLASS, not {name!r}",
            hint="for the class Order in shop/models.py, write shop.models:Order",
        )
    # As under `python -m tamis`. The installed command starts without it.
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        module = importlib.import_module(module_name)
    except Exception as cause:
        raise PlanError(
            f"cannot import {module_name!r}: {summary_of(cause)}",
            hint="modules are looked for in the working folder, and then on Python's path",
        ) from cause
    try:
        model = operator.attrgetter(class_name)(module)
    except AttributeError:
        raise PlanError(f"the module {module_name!r} has no {class_name!r}") from None
    if not (isinstance(model, type) and hasattr(model, "model_validate")):
        raise PlanError(f"{name} is not a subclass of pydantic.BaseModel")
    return tamis.Validate(model)

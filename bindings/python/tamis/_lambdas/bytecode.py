"""A function's bytecode, as steps that are the same in every version of Python.

Only the instructions that are listed here are understood, so a new one is never guessed at.
"""

from __future__ import annotations

import dis
import inspect
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

from tamis._lambdas.refusals import NotCompiled, too_long

_MOST_INSTRUCTIONS = 5000


class Step(NamedTuple):
    #: The name of a method of `Frame`, or "jump", "branch" or "return".
    action: str
    argument: Any = None


class Branch(NamedTuple):
    """Takes a value from the stack, and jumps if the test of it gives `jumps_if`."""

    target: int
    test: str
    jumps_if: bool
    #: Whether the value stays on the stack after a jump.
    keeps: bool = False


# Before a call, Python pushes a null or the method's owner beside the function. Steps never do.
_IGNORED = {"COPY_FREE_VARS", "EXTENDED_ARG", "NOP", "NOT_TAKEN", "PRECALL", "PUSH_NULL", "RESUME"}

#: Their steps take the instruction's own argument.
_WITH_ARGUMENT = {
    "BUILD_CONST_KEY_MAP": "build_dict_with_keys",
    "BUILD_MAP": "build_dict",
    "BUILD_SLICE": "build_slice",
    "BUILD_STRING": "build_text",
    "CALL": "call",
    "CALL_FUNCTION": "call",
    "CALL_METHOD": "call",
    "COMPARE_OP": "compare",
    "CONTAINS_OP": "contains",
    "COPY": "copy",
    "DICT_UPDATE": "update_dict",
    "IS_OP": "is_identical",
    "LIST_EXTEND": "extend",
    "LOAD_ATTR": "load_attribute",
    "LOAD_CONST": "load_constant",
    "LOAD_DEREF": "load_enclosed",
    "LOAD_FAST": "load_local",
    "LOAD_FAST_BORROW": "load_local",
    "LOAD_FAST_CHECK": "load_local",
    "LOAD_GLOBAL": "load_global",
    "LOAD_METHOD": "load_attribute",
    "LOAD_SMALL_INT": "load_constant",
    "MAP_ADD": "add_entry",
    "SET_UPDATE": "extend",
    "STORE_FAST": "store_local",
    "SWAP": "swap",
    "UNPACK_SEQUENCE": "unpack",
}
#: Two instructions in one, with an argument for each.
_PAIRS = {
    "LOAD_FAST_BORROW_LOAD_FAST_BORROW": ("load_local", "load_local"),
    "LOAD_FAST_LOAD_FAST": ("load_local", "load_local"),
    "STORE_FAST_LOAD_FAST": ("store_local", "load_local"),
    "STORE_FAST_STORE_FAST": ("store_local", "store_local"),
}
_COLLECTIONS = {"BUILD_LIST": list, "BUILD_SET": set, "BUILD_TUPLE": tuple}
#: Python 3.10 has an instruction for each operator.
_OPERATORS = {
    "ADD": "+",
    "AND": "&",
    "FLOOR_DIVIDE": "//",
    "MODULO": "%",
    "MULTIPLY": "*",
    "OR": "|",
    "POWER": "**",
    "SUBTRACT": "-",
    "TRUE_DIVIDE": "/",
    "XOR": "^",
}
_FIXED = {
    **{f"BINARY_{name}": [Step("binary", symbol)] for name, symbol in _OPERATORS.items()},
    **{f"INPLACE_{name}": [Step("binary", f"{symbol}=")] for name, symbol in _OPERATORS.items()},
    "BINARY_SLICE": [Step("build_slice", 2), Step("binary", "[]")],
    "BINARY_SUBSCR": [Step("binary", "[]")],
    "DELETE_SUBSCR": [Step("delete_entry")],
    "DUP_TOP": [Step("copy", 1)],
    "DUP_TOP_TWO": [Step("copy", 2), Step("copy", 2)],
    "FORMAT_SIMPLE": [Step("format")],
    "POP_TOP": [Step("discard")],
    "RETURN_VALUE": [Step("return")],
    "ROT_THREE": [Step("swap", 3), Step("swap", 2)],
    "ROT_TWO": [Step("swap", 2)],
    "STORE_SUBSCR": [Step("store_entry")],
    "TO_BOOL": [Step("to_bool", True)],
    "UNARY_NEGATIVE": [Step("negate")],
    "UNARY_NOT": [Step("to_bool", False)],
}
_BRANCHES = {
    "JUMP_IF_FALSE_OR_POP": ("truth", False, True),
    "JUMP_IF_TRUE_OR_POP": ("truth", True, True),
    **{
        f"POP_JUMP_{direction}IF_{name}": (test, jumps_if, False)
        for direction in ("", "FORWARD_")
        for name, test, jumps_if in [
            ("FALSE", "truth", False),
            ("TRUE", "truth", True),
            ("NONE", "is_none", True),
            ("NOT_NONE", "is_none", False),
        ]
    },
}
#: What a user wrote to get an instruction whose name has one of these words.
_REASONS = [
    (
        ("ITER", "BACKWARD", "ABSOLUTE", "POP_JUMP", "MAKE_", "CLOSURE"),
        "it has a loop, a comprehension or a function",
    ),
    (("RAISE", "ASSERT", "EXC", "SETUP_"), "it has a raise, an assert or a try"),
    (("FORMAT", "CONVERT_VALUE"), "it formats a value"),
    (("_GLOBAL", "_DEREF", "_ATTR"), "it changes something outside itself"),
]


@lru_cache(maxsize=256)
def steps_of(code: CodeType) -> list[tuple[int, list[Step]]]:
    """Each instruction's offset and steps. Every jump goes forward."""
    pauses = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
    if code.co_flags & pauses:
        raise NotCompiled("it is a generator or a coroutine")
    instructions = list(dis.get_instructions(code))
    if len(instructions) > _MOST_INSTRUCTIONS:
        raise too_long()
    found = [(each.offset, _steps(each, code)) for each in instructions]
    known = [(offset, steps) for offset, steps in found if steps is not None]
    if len(known) < len(found):
        pairs = zip(instructions, found, strict=True)
        raise NotCompiled(_reason([each.opname for each, (_, steps) in pairs if steps is None]))
    return known


def _steps(instruction: dis.Instruction, code: CodeType) -> list[Step] | None:
    name, argument = instruction.opname, instruction.argval
    if name in _IGNORED:
        return []
    if name == "LOAD_CONST" and isinstance(argument, slice):
        bounds = (argument.start, argument.stop, argument.step)
        return [*(Step("load_constant", bound) for bound in bounds), Step("build_slice", 3)]
    if name in _WITH_ARGUMENT:
        return [Step(_WITH_ARGUMENT[name], argument)]
    if name in _PAIRS:
        return list(map(Step, _PAIRS[name], argument))
    if name in _COLLECTIONS:
        return [Step("build_collection", (_COLLECTIONS[name], argument))]
    if name in _BRANCHES and argument > instruction.offset:
        return [Step("branch", Branch(argument, *_BRANCHES[name]))]
    match name:
        case "JUMP_FORWARD" | "JUMP_ABSOLUTE" if argument > instruction.offset:
            return [Step("jump", argument)]
        case "BINARY_OP":
            return [Step("binary", instruction.argrepr)]
        case "RETURN_CONST":
            return [Step("load_constant", argument), Step("return")]
        case "KW_NAMES" if instruction.arg is not None:
            return [Step("load_constant", code.co_consts[instruction.arg]), Step("name_keywords")]
        case "CALL_KW" | "CALL_FUNCTION_KW":
            return [Step("name_keywords"), Step("call", argument)]
        case "FORMAT_VALUE" if argument in ((None, False), (str, False)):
            return [Step("format")]
        case "CONVERT_VALUE" if argument is str:
            return [Step("format")]
    return _FIXED.get(name)


def _reason(unknown: list[str]) -> str:
    for words, reason in _REASONS:
        if any(word in name for word in words for name in unknown):
            return reason
    return f"it has the instruction {unknown[0]}"

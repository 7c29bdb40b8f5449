"""Reads the steps of a written-out norm, in Dynamo's graph or an exported one."""

from __future__ import annotations

import operator
from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch.fx import Node

from .._private import AUTOGRAD_FUNCTIONS
from .._report import DeclinedError

CASTS = {"to", "type", "type_as", "float", "double", "half", "bfloat16"}
_SYNONYMS = {
    "_to_copy": "to",
    "divide": "div",
    "multiply": "mul",
    "true_divide": "div",
    "truediv": "div",
}
_HOMES = (torch, AUTOGRAD_FUNCTIONS, operator)
_LINALG = (torch.linalg.norm, torch.linalg.vector_norm)
# An exported graph has one before each cast. It reads no element.
ASSERTION = "_assert_tensor_metadata"
# What may stand between the steps of a norm: none of it writes or changes a mode.
_HARMLESS = CASTS | {
    ASSERTION, "add", "clone", "contiguous", "div", "getattr", "getitem", "item",
    "mean", "mul", "permute", "pow", "reshape", "rsqrt", "size", "sqrt", "square",
    "sub", "sum", "sym_size", "transpose", "unsqueeze", "view",
}  # fmt: skip


def get_name(value: Any) -> str | None:
    """Names a method, or a function of PyTorch or Python, however it is called."""
    if not isinstance(value, Node) or "out" in value.kwargs:
        return None
    target = value.target
    name = target if value.op == "call_method" else None
    if getattr(target, "namespace", None) == "aten":
        name = getattr(target, "overloadpacket", target).__name__
    elif value.op == "call_function":
        name = getattr(target, "__name__", "")
        is_known = any(getattr(home, name, None) is target for home in _HOMES)
        if not (is_known or target is getattr or target in _LINALG):
            return None
    return _SYNONYMS.get(name or "", name)


def get_operands(value: Any, name: str) -> tuple[Any, ...]:
    """Returns nothing unless `value` is a call of `name` without keywords."""
    return value.args if get_name(value) == name and not value.kwargs else ()


def list_users(node: Node) -> list[Node]:
    return [user for user in node.users if get_name(user) != ASSERTION]


def check_isolated(steps: Sequence[Node], shared: Collection[Node] = ()) -> None:
    """The operator runs at the last step, and must see what the first did.

    Others may use the `shared` steps, which come before the rest.
    """
    last, inside = steps[-1], {*steps, *shared}
    if any(user not in inside for step in steps[:-1] for user in list_users(step)):
        raise DeclinedError("something else uses one of its intermediate values")
    node = min(inside)
    while node is not last:
        is_harmless = (
            node.op in ("placeholder", "get_attr") or get_name(node) in _HARMLESS
        )
        is_ours = getattr(node.target, "namespace", None) == "norm"
        if node not in inside and not (is_harmless or is_ours):
            name = getattr(node.target, "__name__", node.target)
            raise DeclinedError(f"{name} runs between its steps, and may change them")
        node = node.next

"""Finds the calls in a `forward` whose result goes straight into another call.

Such as a norm's into its activation, in either of these forms:

    y = self.act(self.norm(x))

    h = self.norm(x)
    h = F.relu(h, inplace=True)

Nothing else can see the first result, so the first call may wait for the second.
The second may return a stand-in for its result, which only such a call understands.
So each other read of it is made to ask for the result itself.
"""

from __future__ import annotations

import ast
import functools
import linecache
import types
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

LINK = "_norm_dialect_link"
"""The method that makes both calls: `self.LINK(is_first, function, x, **named)`."""
SETTLE = "_norm_dialect_settle"
"""The method that gives the value for a stand-in: `self.SETTLE(x)`."""

# Under these, a variable can be read without being named there.
_OBSERVERS = (ast.Global, ast.Nonlocal, ast.Try, ast.With)
_INSPECTORS = {"_getframe", "currentframe", "eval", "exec", "locals", "vars"}
_SCOPES = (ast.AsyncFunctionDef, ast.ClassDef, ast.FunctionDef, ast.Lambda)


@dataclass(frozen=True)
class Linked:
    forward: Callable[..., Any]
    firsts: frozenset[str]
    """The attributes of `self` whose calls may wait."""


def _is_name(node: ast.AST, name: str | None = None) -> bool:
    return isinstance(node, ast.Name) and name in (None, node.id)


def _is_path(node: ast.AST) -> bool:
    return _is_path(node.value) if isinstance(node, ast.Attribute) else _is_name(node)


def _is_unary(node: Any) -> bool:
    """Whether it is a call for which only its one argument has to be computed."""
    return (
        isinstance(node, ast.Call)
        and _is_path(node.func)
        and len(node.args) == 1
        and not isinstance(node.args[0], ast.Starred)
        and all(k.arg and isinstance(k.value, ast.Constant) for k in node.keywords)
    )


def _get_target(statement: Any) -> str | None:
    if isinstance(statement, ast.Assign) and len(statement.targets) == 1:
        return getattr(statement.targets[0], "id", None)
    return None


def _find_pairs(body: Sequence[Any], after: Any = None) -> Iterator[tuple[Any, Any]]:
    """Yields each assigned value with a call that is the only one to read it."""
    for statement, following in zip(body, [*body[1:], after], strict=False):
        if isinstance(statement, ast.If):
            yield from _find_pairs(statement.body, following)
            yield from _find_pairs(statement.orelse, following)
        elif isinstance(statement, ast.For | ast.While):
            yield from _find_pairs(statement.body)
        elif (name := _get_target(statement)) and (
            isinstance(following, ast.Return) or _get_target(following) == name
        ):
            reads = sum(_is_name(node, name) for node in ast.walk(following))
            call = following.value
            is_only = reads == 1 + isinstance(following, ast.Assign)
            if is_only and _is_unary(call) and _is_name(call.args[0], name):
                yield statement.value, call


class _Rewriter(ast.NodeTransformer):
    """Links the calls of `pairs`, and those that may be handed a stand-in."""

    def __init__(self, owner: str, pairs: list[tuple[Any, Any]], holders: set[str]):
        """`holders` are the variables that may have a stand-in."""
        self._owner, self._holders = owner, holders
        self._firsts = {first for first, _ in pairs}
        self._paired = {call for pair in pairs for call in pair}

    def _call(self, method: str, *arguments: Any, keywords: Any = ()) -> ast.Call:
        function = ast.Attribute(ast.Name(self._owner, ast.Load()), method, ast.Load())
        return ast.Call(function, list(arguments), list(keywords))

    def _may_stand_in(self, node: Any) -> bool:
        if isinstance(node, ast.Name):
            return node.id in self._holders and isinstance(node.ctx, ast.Load)
        is_next = _is_unary(node) and self._may_stand_in(node.args[0])
        return is_next or node in self._paired

    def _pass(self, node: Any) -> Any:
        """Rewrites an expression whose reader takes a stand-in."""
        if not self._may_stand_in(node):
            return self.visit(node)
        if isinstance(node, ast.Name):
            return node
        is_first, function = ast.Constant(node in self._firsts), self.visit(node.func)
        arguments = is_first, function, self._pass(node.args[0])
        call = self._call(LINK, *arguments, keywords=node.keywords)
        return ast.copy_location(call, node)

    def visit(self, node: Any) -> Any:
        if self._may_stand_in(node):
            return ast.copy_location(self._call(SETTLE, self._pass(node)), node)
        name = _get_target(node)
        if name and (name in self._holders or node.value in self._firsts):
            node.value = self._pass(node.value)
            return node
        node = self.generic_visit(node)
        name = getattr(node.target, "id", "") if isinstance(node, ast.AugAssign) else ""
        if name in self._holders:
            settled = self._call(SETTLE, ast.Name(name, ast.Load()))
            store = ast.Assign([ast.Name(name, ast.Store())], settled)
            return [ast.copy_location(store, node), node]
        return node


def _find_holders(nodes: list[Any], calls: set[Any], code: types.CodeType) -> set[str]:
    """Returns the variables that `calls` are assigned to, if all reads can be seen."""
    if _INSPECTORS & {*code.co_names} or any(isinstance(n, _SCOPES) for n in nodes[1:]):
        return set()
    names = {name for n in nodes if (name := _get_target(n)) and n.value in calls}
    return names.intersection(code.co_varnames).difference(code.co_cellvars)


def _link(function: ast.FunctionDef, code: types.CodeType) -> frozenset[str]:
    """Rewrites the calls in place, and returns `Linked.firsts`."""
    nodes: list[Any] = list(ast.walk(function))
    owner = code.co_varnames[0]
    pairs = [(node.args[0], node) for node in nodes if _is_unary(node)]
    if not any(isinstance(node, _OBSERVERS) for node in nodes):
        shared = {*code.co_cellvars}
        pairs += [
            p for p in _find_pairs(function.body) if p[1].args[0].id not in shared
        ]
    pairs = [
        (first, second)
        for first, second in pairs
        if _is_unary(first)
        and not first.keywords
        and _is_name(getattr(first.func, "value", first), owner)
    ]
    firsts = frozenset(first.func.attr for first, _ in pairs)
    holders = _find_holders(nodes, {second for _, second in pairs}, code)
    _Rewriter(owner, pairs, holders).generic_visit(function)
    return firsts


def _compile(tree: ast.Module, like: types.CodeType) -> types.CodeType | None:
    """Returns the code in `tree` that stands where `like` does."""
    tree = ast.fix_missing_locations(tree)
    pending = [compile(tree, like.co_filename, "exec", dont_inherit=True)]
    for code in pending:
        if (code.co_name, code.co_firstlineno) == (like.co_name, like.co_firstlineno):
            return code
        pending += [each for each in code.co_consts if type(each) is types.CodeType]
    return None


@functools.cache
def link_calls(forward: Any) -> Linked | None:
    """Returns a twin of `forward`, unless its source is missing or has changed."""
    if type(forward) is not types.FunctionType or not forward.__code__.co_argcount:
        return None
    code = forward.__code__
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
        if _compile(tree, code) != code:
            return None
    except SyntaxError:
        return None
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    for node in functions:
        if (node.name, node.lineno) == (code.co_name, code.co_firstlineno):
            firsts = _link(node, code)
            twin = types.FunctionType(
                _compile(tree, code) or code,
                forward.__globals__,
                argdefs=forward.__defaults__,
                closure=forward.__closure__,
            )
            twin.__kwdefaults__ = forward.__kwdefaults__
            return Linked(twin, firsts)
    return None

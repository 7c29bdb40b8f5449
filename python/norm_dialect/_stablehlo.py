"""From StableHLO to linalg, by the converter that jaxlib has."""

from __future__ import annotations

import re
from typing import Any

from ._compiler import CompileError

_PIPELINE = (
    "builtin.module("
    "func.func(stablehlo-legalize-composite-to-call,chlo-legalize-to-stablehlo),"
    "stablehlo-legalize-to-linalg)"
)
_FOREIGN = ("stablehlo.", "chlo.", "sdy.", "shape.")


def is_stablehlo(source: str) -> bool:
    code = re.sub(r"//.*", "", source)
    return re.search(r'=\s*"?(?:stablehlo|chlo)\.\w', code) is not None


def _forward_whole_updates(module: Any) -> None:
    """`x.at[...].set(y)` is y, but a scatter, which the converter does not take."""
    from jaxlib.mlir import ir

    def visit(op: Any) -> Any:
        if op.name == "stablehlo.scatter" and len(op.results) == 1:
            old, indices, new = op.operands
            body = op.regions[0].blocks[0]
            overwrites = list(body.operations[0].operands) == [body.arguments[1]]
            is_whole = indices.type.shape == [0] and new.type == old.type
            if is_whole and overwrites and len(body.operations) == 1:
                op.result.replace_all_uses_with(new)
                updates.append(op)
        return ir.WalkResult.ADVANCE

    updates: list[Any] = []
    module.operation.walk(visit)
    for op in updates:
        op.erase()


def _require_linalg(module: Any) -> None:
    """Names all the ops that the converter has left, or written for shapes."""
    from jaxlib.mlir import ir

    names: set[str] = set()

    def visit(op: Any) -> Any:
        if not op.name.startswith(_FOREIGN):
            return ir.WalkResult.ADVANCE
        names.add(op.name)
        return ir.WalkResult.SKIP

    module.operation.walk(visit, ir.WalkOrder.PRE_ORDER)
    if any(n.startswith("shape.") or "dimension_size" in n for n in names):
        raise CompileError(
            "the StableHLO has dynamic shapes; export it with static ones"
        )
    if names:
        raise CompileError(
            f"StableHLO's converter has no linalg for {', '.join(sorted(names))}"
        )


def stablehlo_to_linalg(source: str) -> str:
    """Converts the text of a StableHLO module, for `norm-opt` and the other tools.

    It keeps the locations, so that remarks point into the program's own source.

    Raises:
        CompileError: The text is invalid, or has ops with no linalg form.
    """
    try:
        from jaxlib.mlir import ir, passmanager
        from jaxlib.mlir._mlir_libs import _jax_mlir_ext
        from jaxlib.mlir.dialects import chlo, sdy, stablehlo
    except ImportError as error:
        raise ImportError(
            "StableHLO needs jaxlib: pip install 'norm-dialect[jax]'"
        ) from error

    stablehlo.register_stablehlo_passes()
    upstream = ir.DialectRegistry()
    _jax_mlir_ext.register_dialects(upstream)
    with ir.Context() as context:
        context.append_dialect_registry(upstream)
        for dialect in (stablehlo, chlo, sdy):
            dialect.register_dialect(context)
        try:
            module = ir.Module.parse(source)
            _forward_whole_updates(module)
            passmanager.PassManager.parse(_PIPELINE).run(module.operation)
        except ir.MLIRError as error:
            raise CompileError(str(error)) from None
        _require_linalg(module)
        return module.operation.get_asm(enable_debug_info=True)

"""Reports what the backend does with a model."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from ._backend import split_options
from ._eager.dispatch import observer
from ._eager.patch import Patched
from ._interpreter import Interpreter
from ._private import Inductor, config, graph_break_reasons
from ._report import Break, Report


@contextlib.contextmanager
def _keeping_state(model: Any) -> Iterator[None]:
    buffers = list(model.buffers()) if isinstance(model, torch.nn.Module) else []
    saved = [buffer.clone() for buffer in buffers]
    devices = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    try:
        with torch.random.fork_rng(devices):
            yield
    finally:
        with torch.no_grad():
            for buffer, old in zip(buffers, saved, strict=True):
                if not torch.equal(buffer, old):
                    buffer.copy_(old)


def _explain_patched(model: torch.nn.Module, run: Callable[[], Any]) -> Report:
    report = Report(fallback="PyTorch")
    paths = {id(layer): path for path, layer in model.named_modules()}

    def observe(owner: Any, outcome: Report) -> None:
        where = paths.get(id(owner), getattr(owner, "__name__", "")) or "model"
        report.taken += [replace(entry, where=where) for entry in outcome.taken]
        report.left += [replace(entry, where=where) for entry in outcome.left]

    token = observer.set(observe)
    try:
        with _keeping_state(model):
            run()
    finally:
        observer.reset(token)
    return report


def _list_breaks() -> list[Break]:
    found: dict[str, Break] = {}
    # Dynamo meets a break again in each frame between it and the model.
    for each in graph_break_reasons:
        frames = [f"{Path(f.filename).name}:{f.lineno}" for f in each.user_stack]
        where = frames[-1] if frames else "model"
        found.setdefault(where, Break(where, each.reason.partition("\n")[0]))
    return [*found.values()]


def explain(
    model: Callable[..., Any],
    *inputs: Any,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
    dynamic: bool | None = None,
    **named_inputs: Any,
) -> Report:
    """Prints which norms the backend takes, which it leaves and why.

    This runs the model once, and then restores its buffers and the random state.
    Like `torch._dynamo.explain`, it calls `torch.compiler.reset`. `mode`, `options`
    and `dynamic` are those of `torch.compile`. A model with patched layers runs in
    eager mode instead, unless it is a result of `torch.compile`.
    """
    layers = model.modules() if isinstance(model, torch.nn.Module) else ()
    original = getattr(model, "_orig_mod", model)
    if original is model and any(isinstance(layer, Patched) for layer in layers):
        report = _explain_patched(model, lambda: model(*inputs, **named_inputs))
    else:
        report = Report()
        ours, theirs = split_options(options)
        run = torch.compile(
            original, backend=Interpreter(ours, report), dynamic=dynamic
        )
        torch.compiler.reset()
        try:
            with (
                _keeping_state(original),
                config.patch(Inductor(mode, theirs, None).config),
            ):
                run(*inputs, **named_inputs)
            report.breaks = _list_breaks()
        finally:
            torch.compiler.reset()
    print(report)
    return report

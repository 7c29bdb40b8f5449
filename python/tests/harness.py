"""Runs a model under the backend and in eager, and compares all that they give."""

import contextlib
import copy
import logging

import torch
from norm_dialect.torch._backend import split_options
from norm_dialect.torch._explain import Interpreter
from norm_dialect.torch._report import Report, Taken
from torch.utils._pytree import tree_leaves

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
torch.backends.cudnn.allow_tf32 = False

# Of the largest magnitude in a tensor.
TOLERANCES = {
    torch.float64: 1e-10,
    torch.float32: 1e-4,
    torch.float16: 5e-3,
    torch.bfloat16: 4e-2,
}


def randn(*shape, dtype=torch.float32):
    return (torch.randn(shape, dtype=torch.float64) + 0.5).to(DEVICE, dtype)


class Lambda(torch.nn.Module):
    """Calls `function(*layers, *inputs)`."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, torch.nn.ModuleList(layers)

    def forward(self, *inputs):
        return self.function(*self.layers, *inputs)


def perturb(model):
    """A scale of 1 or a bias of 0 would hide a mistake."""
    with torch.no_grad():
        for tensor in (*model.parameters(), *model.buffers()):
            is_default = tensor.dim() <= 1 or (tensor == tensor.flatten()[0]).all()
            if is_default and tensor.is_floating_point():
                tensor += torch.rand_like(tensor) / 2
    return model.to(DEVICE)


def assert_close(got, wanted, tolerance=None, name="", floor=0.0):
    if wanted is None or not wanted.is_floating_point():
        assert got is wanted or torch.equal(got, wanted), name
        return
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), name
    scale = max(wanted.abs().max().item() if wanted.numel() else 0, floor)
    bound = (tolerance or TOLERANCES[wanted.dtype]) * scale
    torch.testing.assert_close(
        got, wanted, rtol=0, atol=bound, msg=lambda text: f"{name}: {text}"
    )


def run(model, call, inputs, train, context):
    """Returns the outputs, the gradients and the buffers, by name."""
    inputs = [
        x.detach().requires_grad_(train and x.is_floating_point()) for x in inputs
    ]
    model.zero_grad()
    with torch.set_grad_enabled(train), context():
        outputs = [y for y in tree_leaves(call(*inputs)) if torch.is_tensor(y)]
    results = {f"output {index}": y.detach() for index, y in enumerate(outputs)}
    if train:
        source = torch.Generator().manual_seed(1)
        outputs = [y for y in outputs if y.requires_grad]
        seeds = [torch.randn(y.shape, generator=source).to(y) for y in outputs]
        torch.autograd.backward(outputs, seeds)
        results |= {f"gradient {index}": x.grad for index, x in enumerate(inputs)}
        results |= {f"gradient {n}": p.grad for n, p in model.named_parameters()}
    return results | {name: buffer.clone() for name, buffer in model.named_buffers()}


class Harness(logging.Handler):
    """`report` collects what the backend logs."""

    def __init__(self, inductor):
        super().__init__()
        self.inductor, self.report = inductor, Report()
        self._stack = contextlib.ExitStack()

    def __enter__(self):
        torch.compiler.reset()
        torch.manual_seed(0)
        logging.getLogger("norm_dialect").setLevel(logging.INFO)
        logging.getLogger("norm_dialect").addHandler(self)
        # A graph from the cache is not reported.
        self._stack.enter_context(torch._inductor.config.patch(fx_graph_cache=False))
        return self

    def __exit__(self, *error):
        logging.getLogger("norm_dialect").removeHandler(self)
        self._stack.close()

    def emit(self, record):
        (entry,) = record.args
        entries = self.report.taken if isinstance(entry, Taken) else self.report.left
        entries.append(entry)

    @property
    def taken(self):
        return sorted(entry.norm for entry in self.report.taken)

    @property
    def reasons(self):
        return " ".join(entry.reason for entry in self.report.left)

    def entry(self, norm):
        (entry,) = (entry for entry in self.report.taken if entry.norm == norm)
        return entry

    def compile(self, model, options=None, **named):
        # A GPU is then given the same norms as the CPU. A mode excludes options.
        if "mode" not in named:
            options = {"norm.greedy": True} | (options or {})
        if self.inductor:
            return torch.compile(model, backend="norm", options=options, **named)
        backend = Interpreter(split_options(options)[0], Report())
        return torch.compile(model, backend=backend, **named)

    def check(
        self,
        model,
        *batches,
        train=True,
        tolerance=None,
        context=contextlib.nullcontext,
        **named,
    ):
        """Each batch is a tensor or a tuple of them."""
        model = perturb(model)
        twin = copy.deepcopy(model)
        compiled = self.compile(model, **named)
        for batch in batches:
            inputs = batch if isinstance(batch, tuple) else (batch,)
            wanted = run(twin, twin, inputs, train, context)
            got = run(model, compiled, inputs, train, context)
            # Some gradients are 0 but for rounding, as that of a bias before a norm.
            grads = [g for n, g in wanted.items() if "gradient" in n and g is not None]
            floor = max((g.abs().max().item() for g in grads if g.numel()), default=0)
            for name, tensor in wanted.items():
                least = floor / 10 if "gradient" in name else 0.0
                assert_close(got[name], tensor, tolerance, name, least)
                if name.startswith("output") and tensor.numel():
                    axes = zip(
                        tensor.shape, tensor.stride(), got[name].stride(), strict=True
                    )
                    assert all(size == 1 or a == b for size, a, b in axes), name

"""Runs a model under the backend and in eager, and compares all that they give."""

import contextlib
import copy
import functools
import logging

import torch
from noise import AMPLITUDES, is_float, widen_bounds
from norm_dialect.torch._backend import split_options
from norm_dialect.torch._interpreter import Interpreter
from norm_dialect.torch._report import Report, Taken
from torch.utils._pytree import tree_leaves

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
torch.backends.cudnn.allow_tf32 = False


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


def assert_close(got, wanted, name="", bound=None):
    """An element may be off by a rounding, and by its `bound`.

    Without bounds, that is a few roundings of a typical element.
    """
    if not is_float(wanted):
        assert got is wanted or torch.equal(got, wanted), name
        return
    assert got is not None, name
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), name
    step = AMPLITUDES[wanted.dtype]
    got, wanted = got.detach().double(), wanted.detach().double()
    if bound is None:
        bound = 8 * step * wanted.abs().nanmedian()
    is_near = (got - wanted).abs() <= step * wanted.abs() + bound
    wrong = ~(is_near | (got == wanted) | (got.isnan() & wanted.isnan()))
    assert not wrong.any(), (
        f"{name}: {wrong.sum()} of {wrong.numel()} elements differ, as "
        f"{got[wrong][:4].tolist()} from {wanted[wrong][:4].tolist()}"
    )


def assert_same_strides(got, wanted, name=""):
    axes = zip(wanted.shape, got.stride(), wanted.stride(), strict=True)
    assert not wanted.numel() or all(size == 1 or a == b for size, a, b in axes), (
        f"{name}: the strides are {got.stride()}, not {wanted.stride()}"
    )


def duplicate(x):
    """Unlike `clone`, this keeps gaps, overlaps and the alignment."""
    storage = x.untyped_storage().clone()
    return x.new_empty(0).set_(storage, x.storage_offset(), x.shape, x.stride())


def run(model, call, batches, train, context, noise=None):
    """Returns the outputs, inputs, gradients and buffers, by name.

    All batches go forward before the one backward.
    """
    batches = [[duplicate(x) for x in batch] for batch in batches]
    inputs = [x for batch in batches for x in batch]
    for x in inputs:
        x.requires_grad_(train and x.is_floating_point())
    for tensor in (*inputs, *model.parameters(), *model.buffers()) if noise else ():
        noise.disturb(tensor)
    model.zero_grad()
    with noise or contextlib.nullcontext():
        with torch.set_grad_enabled(train), context():
            leaves = tree_leaves([call(*batch) for batch in batches])
        outputs = list(filter(torch.is_tensor, leaves))
        results = {f"output {index}": y.detach() for index, y in enumerate(outputs)}
        if train:
            source = torch.Generator().manual_seed(1)
            outputs = [y for y in outputs if y.requires_grad]
            seeds = [torch.randn(y.shape, generator=source).to(y) for y in outputs]
            torch.autograd.backward(outputs, seeds)
            results |= {f"gradient {index}": x.grad for index, x in enumerate(inputs)}
            results |= {f"gradient {n}": p.grad for n, p in model.named_parameters()}
    results |= {f"input {index}": x.detach() for index, x in enumerate(inputs)}
    return results | {name: buffer.clone() for name, buffer in model.named_buffers()}


def find_error(got, wanted, bounds, slack):
    try:
        for name, tensor in wanted.items():
            bound = bounds[name] + slack * tensor.abs() if name in bounds else None
            assert_close(got[name], tensor, name, bound)
    except AssertionError as error:
        return error
    return None


def compare(
    model, compiled, steps, train=True, context=contextlib.nullcontext, slack=0
):
    """`compiled` calls `model`. Each step has the batches for one backward.

    `slack` is a relative error that every element may have besides.
    """

    def run_twin(original, batches, noise=None):
        twin = copy.deepcopy(original)
        return run(twin, twin, batches, train, context, noise)

    for batches in steps:
        run_eager = functools.partial(run_twin, copy.deepcopy(model), batches)
        wanted, got = run_eager(), run(model, compiled, batches, train, context)
        for bounds in widen_bounds(wanted, run_eager):
            error = find_error(got, wanted, bounds, slack)
            if not error:
                break
        else:
            raise error
        for name in filter(lambda name: name.startswith("output"), wanted):
            assert_same_strides(got[name], wanted[name], name)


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
        ours, theirs = split_options(options)
        self._stack.enter_context(torch._inductor.config.patch(theirs))
        return torch.compile(model, backend=Interpreter(ours, Report()), **named)

    def check(
        self,
        model,
        *batches,
        train=True,
        slack=0,
        context=contextlib.nullcontext,
        **named,
    ):
        """Each batch is a tensor or a tuple of them, and makes one step."""
        model = perturb(model)
        steps = [[batch if isinstance(batch, tuple) else (batch,)] for batch in batches]
        compare(model, self.compile(model, **named), steps, train, context, slack)

"""Writes random PyTorch programs around norms, as Python source."""

import math
import random

import torch
import torch.nn.functional as F  # noqa: F401  (the programs use it)
from harness import duplicate, perturb, randn
from torch import nn
from torch.utils.checkpoint import checkpoint

SIZES = (1, 1, 2, 3, 4, 4, 5, 6, 8)
MAX_ELEMENTS = 4096

ROW_NORMS = ("layer", "rms", "written", "l2")
NORMS = (*ROW_NORMS, "group", "instance", "window", *3 * ["batch"])
ROTATIONS = (
    "torch.cat([-{0}.chunk(2, {1})[1], {0}.chunk(2, {1})[0]], {1})",
    "torch.stack([{0}[..., 1::2], 2 * {0}[..., ::2]], -1).flatten(-2)",
    "torch.stack({0}.unflatten({1}, (-1, 2)).unbind(-1)[::-1], -1).view({0}.shape)",
    "interleave(-{0}[..., 1::2], {0}[..., ::2] * 0.5, {0})",
)
SCALINGS = (
    "{0} / ({0}.abs().amax({1}, keepdim=True) + 1)",
    "{0}.unflatten(-1, (-1, 2)) - {0}.unflatten(-1, (-1, 2)).amin(-1)[..., None]",
    "{0}.amax({1})",
)
UNARY = (
    "{}.relu()", "F.silu({})", "F.gelu({})", "{}.tanh()", "{}.sin()", "{} * 0.75",
    "1 - {}", "{}.clamp(-1, 2)", "F.leaky_relu({})", "{}.clone()", "{}.cumsum(-1)",
    "F.mish({})",
)  # fmt: skip
BINARY = (
    "{0} + {1}", "{1} + {0}", "{0} * {1}", "{0} - {1}",
    "torch.where({1} > 0, {0}, 0.5)", "{0}.masked_fill({1} > 1, -1)",
)  # fmt: skip
# The second operand is a size, which may be dynamic.
SIZED = (
    "{0} + {1}", "{1} - {0}", "{0} * {1}", "{0} / {1}", "{0} * {1} ** -0.5",
    "{0}.clamp(max={1})", "{0}.masked_fill({0} > 1, {1})", "{0} * ({0} < {1})",
    "{0} * ({0} == {1} - 1).logical_not()", "F.pad({0}, (0, {1}))", "{0}[:{1} - 1]",
    "{0} + torch.full_like({0}, {1})", "{0}.add({0}.sin(), alpha={1})",
    "{0} + (torch.arange({0}.size(-1), device={0}.device) + {1}).to({0}.dtype)",
)  # fmt: skip
IN_PLACE = ("{0}.relu_()", "{0}.mul_(0.5)", "{0}.add_({1})", "{0}[..., :1].zero_()")


def recompute(function):
    """Eager's checkpoint would update running statistics a second time."""
    if torch.compiler.is_compiling():
        return checkpoint(function, use_reentrant=False)
    return function()


def written_out(x, weight):
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    scale = torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-3)
    return weight * (wide * scale).to(x.dtype)


def interleave(even, odd, like):
    whole = torch.empty_like(like)
    whole[..., ::2], whole[..., 1::2] = even, odd
    return whole


def lay_out(source, shape, dtype):
    """Returns a tensor with its axes in any order, and perhaps with gaps."""
    rank = len(shape)
    order = source.choice(
        [range(rank), [0, *range(2, rank), 1][:rank], source.sample(range(rank), rank)]
    )
    cuts = [source.choice([(0, 1)] * 8 + [(1, 1), (0, 2)]) for _ in shape]
    whole = [
        first + size * step for size, (first, step) in zip(shape, cuts, strict=True)
    ]
    x = randn(*(whole[axis] for axis in order), dtype=dtype)
    x = x.permute([list(order).index(axis) for axis in range(rank)])
    return x[tuple(slice(first, None, step) for first, step in cuts)]


class Program(nn.Module):
    """Each line is tried in eager as it is written, and dropped if that fails."""

    def __init__(self, source: random.Random, dtype):
        super().__init__()
        self.layers, self.weights = nn.ModuleList(), nn.ParameterList()
        self.source, self.dtype = source, dtype
        shape = [source.choice(SIZES) for _ in range(source.choice((2, 3, 3, 4, 4, 5)))]
        while math.prod(shape) > MAX_ELEMENTS // 4:
            shape[shape.index(max(shape))] //= 2
        self.inputs = tuple(lay_out(source, shape, dtype) for _ in range(2))
        self.scope = globals() | {"self": self}
        self.scope |= {f"x{at}": duplicate(x) for at, x in enumerate(self.inputs)}
        self.names, self.lines = ["x1", "x0"], []

        steps = [self.norm, self.unary, self.binary, self.view, self.in_place]
        steps += [self.layer, self.region]
        plan = source.choices(steps, (5, 3, 3, 4, 2, 1, 1), k=source.randint(1, 9))
        plan.insert(source.randint(0, len(plan) // 2), self.norm)
        # Half of the programs have a chain behind a norm of rows.
        if source.random() < 0.5:
            links = (self.unary, self.binary, self.view, self.rotation, self.scaling)
            chain = source.choices((*links, self.row_norm), k=source.randint(1, 4))
            at = source.randint(0, len(plan))
            plan[at:at] = [source.choice((*3 * [self.row_norm], self.joined)), *chain]
        for step in plan:
            self.write(step)
        outputs = {self.names[-1], *source.choices(self.names[2:] or ["x0"], k=2)}
        body = [*self.lines, f"return {', '.join(sorted(outputs))}"]
        self.text = "\n    ".join(["def forward(self, x0, x1):", *body])
        del self.scope
        scope = dict(globals())
        exec(self.text, scope)
        self.function = scope["forward"]

    def forward(self, x0, x1):
        return self.function(self, x0, x1)

    def write(self, step):
        for _ in range(8):
            name = self.source.choice(self.names[-1:] * 12 + self.names)
            try:
                expression = step(name, self.scope[name])
                with torch.no_grad():
                    result = eval(expression, self.scope)
            except (RuntimeError, ValueError, IndexError):
                continue
            if result.dim() and 0 < result.numel() <= MAX_ELEMENTS:
                self.names.append(f"x{len(self.names)}")
                self.scope[self.names[-1]] = result
                self.lines.append(f"{self.names[-1]} = {expression}")
                return

    def add_layer(self, layer):
        """Often returns an earlier one of the same kind."""
        for index, earlier in enumerate(self.layers):
            if repr(earlier) == repr(layer) and self.source.random() < 0.7:
                return f"self.layers[{index}]"
        self.layers.append(perturb(layer).to(self.dtype))
        return f"self.layers[{len(self.layers) - 1}]"

    def add_weight(self, shape):
        self.weights.append(nn.Parameter(randn(*shape, dtype=self.dtype)))
        return f"self.weights[{len(self.weights) - 1}]"

    def other(self, x):
        """Returns an earlier tensor or a new parameter that broadcasts to `x`."""
        if self.source.random() < 0.6:
            alike = [name for name in self.names if self.scope[name].shape == x.shape]
            return self.source.choice(alike)
        shape = [self.source.choice((1, size)) for size in x.shape]
        return self.add_weight(shape[self.source.randrange(x.dim()) :])

    def row_norm(self, name, x):
        return self.norm(name, x, ROW_NORMS)

    def joined(self, name, x):
        norms = (self.norm(each, x, ["rms"]) for each in (name, self.other(x)))
        return f"torch.cat([{', '.join(norms)}], {self.source.randrange(x.dim())})"

    def norm(self, name, x, kinds=NORMS):
        choose, affine = self.source.choice, self.source.random() < 0.8
        kind = choose(kinds)
        if kind == "written":
            return f"written_out({name}, {self.add_weight(x.shape[-1:])})"
        if kind == "l2":
            axis, floor = self.source.randrange(x.dim()), choose((1e-2, 1.5))
            return f"F.normalize({name}, dim={axis}, eps={floor})"
        if kind in ("layer", "rms"):
            make = nn.LayerNorm if kind == "layer" else nn.RMSNorm
            layer = make(x.shape[-choose((1, 1, 2)) :], 1e-3, affine)
        elif kind == "group":
            channels = x.size(1)
            groups = choose([n for n in range(1, channels + 1) if channels % n == 0])
            layer = nn.GroupNorm(groups, channels, 1e-3, affine)
        elif kind == "instance":
            makers = (
                None,
                None,
                None,
                nn.InstanceNorm1d,
                nn.InstanceNorm2d,
                nn.InstanceNorm3d,
            )
            layer = (makers[x.dim()] or nn.BatchNorm1d)(x.size(1), 1e-3, affine=affine)
        elif kind == "batch":
            make = (*[nn.BatchNorm1d] * 4, nn.BatchNorm2d, nn.BatchNorm3d)[x.dim()]
            layer = make(x.size(1), 1e-3, 0.25, affine, self.source.random() < 0.9)
            layer.train(self.source.random() < 0.75)
        else:
            layer = nn.LocalResponseNorm(choose((1, 2, 3, 5)), alpha=0.5)
        return f"{self.add_layer(layer)}({name})"

    def unary(self, name, x):
        if self.source.random() < 0.3:
            size = f"x1.size({self.source.choice((0, 0, 1, -1))})"
            return self.source.choice(SIZED).format(name, size)
        return self.source.choice(UNARY).format(name)

    def binary(self, name, x):
        return self.source.choice(BINARY).format(f"({name})", self.other(x))

    def rotation(self, name, x):
        axis = self.source.choice((-1, -1, -1, 0))
        return self.source.choice(ROTATIONS).format(name, axis)

    def scaling(self, name, x):
        axis = self.source.choice((-1, -1, (-2, -1), 0))
        return self.source.choice(SCALINGS).format(name, axis)

    def in_place(self, name, x):
        return self.source.choice(IN_PLACE).format(name, self.other(x))

    def view(self, name, x):
        rank, choose = x.dim(), self.source.choice
        axis = self.source.randrange(rank)
        doubled = [-1] * axis + [2] + [-1] * (rank - axis)
        return name + choose(
            [
                f".permute({self.source.sample(range(rank), rank)})",
                f".transpose({axis}, -1)",
                f"[{':, ' * axis}{choose(('1:', '::2', ':1', '0', ':-1'))}]",
                f".unsqueeze({axis})",
                f".unsqueeze({axis}).expand({doubled})",
                f".flatten({axis})",
                f".view({name}.size(0), -1)",
                ".contiguous()",
                ".contiguous(memory_format=torch.channels_last)",
            ]
        )

    def layer(self, name, x):
        width = self.source.choice(SIZES)
        if x.dim() == 4 and self.source.random() < 0.6:
            view = self.source.choice(("", "", ".movedim(1, -1)"))
            return f"{self.add_layer(nn.Conv2d(x.size(1), width, 1))}({name}){view}"
        return self.source.choice(
            [
                f"{self.add_layer(nn.Linear(x.size(-1), width))}({name})",
                f"torch.cat([{name}, {name}.cos()], 1)",
                f"{name}.mean(0, keepdim=True)",
            ]
        )

    def region(self, name, x):
        inner = self.source.choice((self.unary, self.binary))(name, x)
        outer = self.norm(self.source.choice((name, inner)), x)
        return f"recompute(lambda: {self.unary(outer, x)})"

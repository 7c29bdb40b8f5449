"""The spellings of each norm's gradient, and its look-alikes."""

import os
import random

from harness import ANYTHING, EPS, MORE, NO_GRADIENT, B, becomes, main

LAYER = "layer_norm_grad mean rstd scale axes = [1]"
FORWARD = "layer_norm scale bias axes = [1] epsilon = 1.000000e-03"


def saved(f, rows=B):
    """Returns dy, x, the mean, the rstd and the scale of a LayerNorm."""
    shapes = [(rows, 12), (rows, 12), (rows, 1), (rows, 1), (12,)]
    return [f.input(*shape) for shape in shapes]


def by_formula(w, x, m, r, axes=(1,)):
    h = (x - m) * r
    return r * (w - w.mean(axes) - h * (w * h).mean(axes))


def scaled_up(w, x, m, r):
    h = (x - m) * r
    return (w * 12.0 - w.sum([1]) - h * (w * h).sum([1])) * (r / 12.0)


def by_coefficients(w, x, m, r):
    plain, weighted = w.sum([1]), (w * x).sum([1])
    slope = (plain * m - weighted) * r**3 * (1 / 12)
    return w * r + x * slope - (slope * m + plain * r * (1 / 12))


def parameters(dy, h, axes=(0,)):
    return (dy * h).sum(axes), dy.sum(axes)


@becomes(LAYER, formula=[by_formula, scaled_up, by_coefficients])
def layer(f, formula):
    dy, x, m, r, g = saved(f)
    return formula(dy * g, x, m, r), *parameters(dy, (x - m) * r)


@becomes("layer_norm_grad mean rstd axes = [1]")
def no_scale(f):
    return by_formula(*saved(f)[:4])


@becomes(LAYER + MORE)
def saved_deviation(f):
    dy, x, m, deviation, g = saved(f)
    return by_formula(dy * g, x, m, 1.0 / deviation)


@becomes(
    "layer_norm_grad mean rstd axes = [1]" + MORE,
    scale=[
        lambda f: f.input(3, 12),
        lambda f: f.input(12) * f.input(3, 1),
        lambda f: -2.5,
    ],
)
def other_scale(f, scale):
    dy, x, m, r, _ = saved(f, 3)
    return by_formula(dy * scale(f), x, m, r)


@becomes(LAYER + MORE, rest=[lambda f, dy: f.input(3, 12), lambda f, dy: dy])
def residual_inside(f, rest):
    dy, x, m, r, g = saved(f, 3)
    w, h = dy * g, (x - m) * r
    return (rest(f, dy) + w * r) - (w.mean([1]) + h * (w * h).mean([1])) * r


@becomes(LAYER + MORE)
def computed_operands(f):
    dy, x, m, r, g = saved(f, 3)
    dy, x = dy * f.input(3, 12).tanh(), x + f.input(3, 12)
    return by_formula(dy * g, x, m, r), *parameters(dy, (x - m) * r)


@becomes(LAYER + MORE)
def half_data(f):
    dy, x = (f.input(B, 12, element="bf16").to("f32") for _ in range(2))
    m, r, g = f.input(B, 1), f.input(B, 1), f.input(12, element="bf16").to("f32")
    results = by_formula(dy * g, x, m, r), *parameters(dy, (x - m) * r)
    return tuple(y.to("bf16") for y in results)


@becomes("rms_norm_grad rstd scale axes = [1]")
def rms(f):
    dy, x, _, r, g = saved(f)
    w = dy * g
    return w * r - x * ((w * x).sum([1]) * r**3 / 12.0), (dy * x * r).sum([0])


@becomes("l2_norm_grad rnorm axes = [1] floor = 0.000000e+00")
def l2(f):
    dy, x, _, r, _ = saved(f)
    return (dy - (x * r) * (dy * (x * r)).sum([1])) * r


@becomes("batch_norm_grad mean rstd scale axes = [0, 2]")
def batch(f):
    dy, x = f.input(B, 6, 5), f.input(B, 6, 5)
    m, r, g = (f.input(6).reshape(6, 1) for _ in range(3))
    n, centred = x.count([0, 2]), x - m
    plain, weighted = dy.sum([0, 2]), (dy * centred).sum([0, 2])
    dx = (dy - centred * (weighted / n * (r * r)) - plain / n) * (r * g)
    return dx, weighted * r, plain


@becomes("group_norm_grad mean rstd scale groups = 2 channel_axis = 1")
def groups(f):
    """Sums each channel's pixels first, and then the channels of a group."""
    dy, x = (f.input(B, 6, 5).reshape(B, 2, 3, 5) for _ in range(2))
    m, r = (f.input(B, 2).reshape(B, 2, 1, 1) for _ in range(2))
    g = f.input(6).reshape(2, 3, 1)
    plain, weighted = dy.sum([3]), (dy * x).sum([3])
    total = (plain * g).sum([2])
    slope = (total * m - (weighted * g).sum([2])) * r * r * r * (1 / 15)
    dx = dy * (r * g) + x * slope - (slope * m + total * r * (1 / 15))
    return dx.reshape(B, 6, 5), ((weighted - plain * m) * r).sum([0]), plain.sum([0])


def step_by_step(f, forward=True):
    """Returns a LayerNorm and its gradients, as reverse-mode differentiation does."""
    dy, x, g = f.input(3, 12), f.input(3, 12), f.input(12)
    n = x.count([1])
    centred = x - x.sum([1]) / n
    root = ((centred * centred).sum([1]) / n + EPS).sqrt()
    h, w = centred / root, dy * g
    d_root = (w * centred / (root * root)).sum([1]) * -1.0
    d_centred = w / root + d_root * (0.5 / root) / n * (2.0 * centred)
    dx = d_centred - d_centred.sum([1]) / n
    gradients = dx, *parameters(dy, h)
    return (h * g + f.input(12), *gradients) if forward else gradients


@becomes(f"{FORWARD}; {LAYER}")
def with_forward(f):
    return step_by_step(f)


@becomes(f"layer_norm axes = [1] epsilon = 1.000000e-03; {LAYER}")
def without_forward(f):
    return step_by_step(f, forward=False)


# ---- Look-alikes. Each differs from a gradient in one place. ----


@becomes(
    NO_GRADIENT,
    formula=[
        lambda w, h, r, g: r * (w + w.mean([1]) - h * (w * h).mean([1])),
        lambda w, h, r, g: r * (w - w.mean([1]) + h * (w * h).mean([1])),
        lambda w, h, r, g: r * (w - w.mean([1]) - h * (w * h).sum([1]) / 11.0),
        lambda w, h, r, g: r * (w - w.mean([0]) - h * (w * h).mean([1])),
        lambda w, h, r, g: r * (w - w.mean([1]) - h * (w * h).mean([0])),
        lambda w, h, r, g: r * (w - w.mean([1]) - h * (w * h * r).mean([1])),
        lambda w, h, r, g: (
            r * (w - w.mean([1]) - h * (w * h).sum([1], start=1.0) / 12.0)
        ),
        lambda w, h, r, g: r * (w * g - (w * g).mean([1]) - h * g * (w * h).mean([1])),
        lambda w, h, r, g: r * (w * g - w.mean([1]) - h * (w * g * h).mean([1])),
        lambda w, h, r, g: (
            r * (w - w.mean([1]) - h * (w * h.transpose(1, 0)).mean([1]))
        ),
        lambda w, h, r, g: (
            r * (w - w.mean([1]) - h * (w * h).mean([1]).transpose(1, 0))
        ),
        lambda w, h, r, g: (
            r * (w - w.mean([1]) - h.transpose(1, 0) * (w * h).mean([1]))
        ),
    ],
)
def look_alike(f, formula):
    dy, x, m, r, g = saved(f, 12)
    return formula(dy, (x - m) * r, r, g)


@becomes(NO_GRADIENT, statistic=[0, 1])
def statistic_of_columns(f, statistic):
    dy, x, *statistics, _ = saved(f, 12)
    statistics[statistic] = f.input(12)
    return by_formula(dy, x, *statistics)


@becomes(ANYTHING, seed=range(int(os.environ.get("NORM_MUTANTS", "24"))))
def mutant(f, seed):
    """A gradient on a cube, with a few steps changed. Only its values count."""
    coin = random.Random(seed)
    axes = coin.choice([[2], [1, 2], [0], [0, 2]])
    kept = [1 if axis in axes else 4 for axis in range(3)]

    def vary(x):
        if coin.random() > 0.04:
            return x
        order = coin.sample(range(3), 3)
        return coin.choice(
            [lambda: x.transpose(*order), lambda: x * g, lambda: x * r]
        )()

    def mean(x):
        return vary(vary(x).mean(axes if coin.random() > 0.04 else [coin.randrange(3)]))

    dy, x = f.input(4, 4, 4), f.input(4, 4, 4)
    g, m, r = f.input(*coin.choices([1, 4], k=3)), f.input(*kept), f.input(*kept)
    if coin.random() < 0.5:
        m = mean(x)
        r = (mean((x - m) * (x - m)) + 1.0).rsqrt()
    w, h = (lambda: vary(dy) * vary(g)), (lambda: (vary(x) - vary(m)) * vary(r))
    dx = vary(r) * (w() - mean(w()) - h() * mean(w() * h()))
    across = [axis for axis in range(3) if g.shape[axis] == 1] or [0]
    return dx, (vary(dy) * h()).sum(across), vary(dy).sum(across)


if __name__ == "__main__":
    main()

import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np

L = np.longdouble
TYPES = {
    "f16": (np.float16, 2.0**-11, 2.0**-24),
    "bf16": (ml_dtypes.bfloat16, 2.0**-8, 2.0**-126),
    "f32": (np.float32, 2.0**-24, 2.0**-126),
    "f64": (np.float64, 2.0**-53, 2.0**-1022),
}
EPSILON = 1e-5
rng = np.random.default_rng(0)


def reference(source, results, **arguments):
    """Returns (values, bounds) for each result of the op in `source`."""
    parameters = [
        f"%{name}: {kind} {{test.data = {{values = array<f64: "
        + ", ".join(f"{float(value):.17e}" for value in data.ravel())
        + ">}}"
        for name, (kind, data) in arguments.items()
    ]
    types = ", ".join(results)
    names = ", ".join(f"%r#{index}" for index in range(len(results)))
    Path(sys.argv[1]).write_text(
        f"func.func @f({', '.join(parameters)}) -> ({types}) {{\n"
        f"{source}\nreturn {names} : {types}\n}}\n"
    )
    output = subprocess.check_output(["norm-test", "bounds", sys.argv[1]], text=True)
    parsed = []
    for line in output.splitlines():
        if line.startswith("result"):
            pairs = [(word + "~0").split("~")[:2] for word in line.split()[2:]]
            parsed.append(np.array(pairs).astype(L).T)
    return parsed


def expect_rule(actual, value, sensitivity, name, compute):
    """Checks `actual` against the rule, which is printed to three digits."""
    _, roundoff, tiny = TYPES[name]
    error = 16 * TYPES[compute][1] * np.ravel(sensitivity)
    bound = roundoff * (np.abs(np.ravel(value)) + error) + tiny + error
    assert np.all(np.abs(actual[0] - np.ravel(value)) <= bound / 100), name
    assert np.allclose(actual[1], bound, rtol=0.01, atol=0), name


def within(results, expected):
    return all(
        np.all(np.abs(np.ravel(result).astype(L) - value) <= bound)
        for result, (value, bound) in zip(results, expected, strict=True)
    )


def serial_sum(terms):
    return np.add.accumulate(terms)[-1]


def corrected_two_pass(x):
    mean = x.mean()
    mean += (x - mean).mean()
    return mean, ((x - mean) ** 2).mean()


def welford(x):
    mean = squares = x.dtype.type(0)
    for count, value in enumerate(x, 1):
        delta = value - mean
        mean += delta / count
        squares += delta * (value - mean)
    return mean, squares / len(x)


def mean_of_squares(x):
    return x.mean(), max((x * x).mean() - x.mean() ** 2, 0)


def half_accumulation(x):
    mean = x.dtype.type(serial_sum(x.astype(np.float16))) / len(x)
    squares = serial_sum(((x - mean) ** 2).astype(np.float16))
    return mean, x.dtype.type(squares) / len(x)


def unmasked_tail(x):
    mean, variance = corrected_two_pass(x)
    return mean, variance + (-len(x) % 8) * mean**2 / len(x)


def unbiased(x):
    mean, variance = corrected_two_pass(x)
    return mean, variance * len(x) / (len(x) - 1)


def test_layer_norm(name, row):
    """Returns the algorithms that miss the bounds on this row."""
    dtype = TYPES[name][0]
    compute = "f64" if name == "f64" else "f32"
    wide = TYPES[compute][0]
    x, g, b = (a.astype(dtype).astype(wide) for a in (row, *rng.normal(size=(2, 251))))
    vector, scalar = f"tensor<251x{name}>", f"tensor<{compute}>"
    expected = reference(
        f"%r:3 = norm.layer_norm %x scale(%g) bias(%b) axes = [0] epsilon = "
        f"{EPSILON:e} : ({vector}, {vector}, {vector}) -> "
        f"({vector}, {scalar}, {scalar})",
        [vector, scalar, scalar],
        x=(vector, x),
        g=(vector, g),
        b=(vector, b),
    )

    mean, variance = corrected_two_pass(x.astype(L))
    if variance == 0:
        assert np.array_equal(expected[0][0].astype(wide), b)
        assert not expected[0][1].any()
    else:
        r = 1 / np.sqrt(variance + EPSILON)
        h, k = (x - mean) * r, 1 + abs(mean) * r
        a = k * (1 + abs(h)) + abs(h).max() / 4
        expect_rule(expected[0], h * g + b, abs(g) * a + abs(b), name, compute)
        sensitivity = abs(x).mean() + abs(x).max() / 4
        expect_rule(expected[1], mean, sensitivity, compute, compute)
        expect_rule(expected[2], r, r * k, compute, compute)

    def run(moments, folded=False):
        mean, variance = moments(x)
        r = 1 / np.sqrt(wide(variance) + wide(EPSILON))
        y = x * (r * g) + (b - mean * (r * g)) if folded else (x - mean) * r * g + b
        return within([y.astype(dtype), mean, r], expected)

    assert run(corrected_two_pass), name
    assert run(welford), name
    shortcuts = [mean_of_squares, half_accumulation, unmasked_tail, unbiased]
    missed = {shortcut.__name__ for shortcut in shortcuts if not run(shortcut)}
    return missed if run(corrected_two_pass, folded=True) else missed | {"folded"}


def test_product():
    """Without a residual, whose addition has a rounding of its own."""
    x, w = (rng.normal(size=s).astype(np.float32) for s in [(1, 64), (64, 32)])
    init = rng.normal(size=(1, 32)).astype(np.float32)
    row, scalar = "tensor<1x32xf32>", "tensor<1xf32>"
    (y,) = reference(
        f"%p = linalg.matmul ins(%x, %w : tensor<1x64xf32>, tensor<64x32xf32>) "
        f"outs(%init : {row}) -> {row}\n"
        f"%r:3 = norm.layer_norm %p axes = [1] epsilon = {EPSILON:e} "
        f": ({row}) -> ({row}, {scalar}, {scalar})",
        [row],
        x=("tensor<1x64xf32>", x),
        w=("tensor<64x32xf32>", w),
        init=(row, init),
    )
    p = (x.astype(L) @ w.astype(L) + init)[0]
    e = (abs(x) @ abs(w) + abs(init))[0] + abs(p) / 16
    mean, variance = corrected_two_pass(p)
    r = 1 / np.sqrt(variance + EPSILON)
    h, k = (p - mean) * r, 1 + abs(mean) * r
    own = k * (1 + abs(h)) + abs(h).max() / 4
    carried = r * (e + e.mean() + abs(h) * (abs(h) * e).mean())
    expect_rule(y, h, own + carried, "f32", "f32")

    def normalize(factors):
        p = (factors(x) @ factors(w) + init)[0]
        mean, variance = corrected_two_pass(p)
        return (p - mean) / np.sqrt(variance + np.float32(EPSILON))

    assert within([normalize(lambda a: a)], [y])
    tf32 = normalize(lambda a: a.astype(np.float16).astype(np.float32))
    assert not within([tf32], [y])


def test_uncentred():
    x, g, m = rng.normal(size=(3, 1, 40)).astype(np.float32)
    v = abs(g)
    row, vector = "tensor<1x40xf32>", "tensor<40xf32>"
    data = {"x": (row, x), "g": (vector, g), "m": (vector, m), "v": (vector, v)}
    x, g, m, v = (a[0].astype(L) for a in (x, g, m, v))

    y, rstd = reference(
        f"%r:2 = norm.rms_norm %x scale(%g) axes = [1] epsilon = {EPSILON:e} "
        f": ({row}, {vector}) -> ({row}, tensor<1xf32>)",
        [row, "tensor<1xf32>"],
        **data,
    )
    r = 1 / np.sqrt((x * x).mean() + EPSILON)
    expect_rule(y, x * r * g, abs(x * r * g), "f32", "f32")
    expect_rule(rstd, r, r, "f32", "f32")

    (y,) = reference(
        f"%r = norm.batch_norm_inference %x mean(%m) variance(%v) scale(%g) "
        f"axes = [0] epsilon = {EPSILON:e} "
        f": ({row}, {vector}, {vector}, {vector}) -> {row}",
        [row],
        **data,
    )
    r = 1 / np.sqrt(v + EPSILON)
    h = (x - m) * r
    expect_rule(y, h * g, abs(g) * (1 + abs(m) * r + abs(h)), "f32", "f32")

    y, bases = reference(
        f"%r:2 = norm.lrn %x axis = 1 window = [2, 1] alpha = 0.5 beta = 0.75 "
        f"k = 2.0 : ({row}) -> ({row}, {row})",
        [row, row],
        **data,
    )
    base = np.array([2 + (x[max(i - 2, 0) : i + 2] ** 2).sum() / 2 for i in range(40)])
    value = x * base**-0.75
    expect_rule(y, value, abs(value) * (1 + 0.75 * np.log(base)), "f32", "f32")
    expect_rule(bases, base, base, "f32", "f32")


def test_gradient(name, offset):
    """Returns the algorithms that miss the bounds on rows with this offset."""
    dtype = TYPES[name][0]
    compute = "f64" if name == "f64" else "f32"
    wide = TYPES[compute][0]
    x, dy = rng.normal(size=(2, 64, 24)) + np.array([offset, 1])[:, None, None]
    x, dy, g = (a.astype(dtype).astype(wide) for a in (x, dy, rng.normal(size=24)))
    mean = x.mean(1, keepdims=True)
    r = 1 / x.std(1, keepdims=True)
    data, row = f"tensor<64x24x{name}>", f"tensor<24x{compute}>"
    column = f"tensor<64x{compute}>"
    expected = reference(
        f"%r:3 = norm.layer_norm_grad %dy, %x mean(%m) rstd(%s) scale(%g) axes = [1] "
        f": ({data}, {data}, {column}, {column}, {row}) -> ({data}, {row}, {row})",
        [data, row, row],
        dy=(data, dy),
        x=(data, x),
        m=(column, mean),
        s=(column, r),
        g=(row, g),
    )

    def average(terms):
        return terms.mean(1, keepdims=True)

    h, w, k = (x.astype(L) - mean) * r, dy.astype(L) * g, 1 + abs(mean) * r
    dx = r * (w - average(w) - h * average(w * h))
    s = r * k * (abs(w) + (1 + abs(h)) * average(abs(w) * (1 + abs(h))))
    a = k * (1 + abs(h)) + abs(h).max(1, keepdims=True) / 4
    expect_rule(expected[0], dx, s, name, compute)
    expect_rule(expected[1], (dy * h).sum(0), (abs(dy) * a).sum(0), compute, compute)
    expect_rule(expected[2], dy.astype(L).sum(0), abs(dy).sum(0), compute, compute)

    def run(total=wide, normalized=wide, count=24):
        h, w = ((x - mean) * r).astype(normalized).astype(wide), dy * g
        sums = [terms.sum(1, keepdims=True) / count for terms in (w, w * h)]
        dx = r * (w - sums[0] - h * sums[1])
        totals = [serial_sum(terms.astype(total)) for terms in (dy * h, dy)]
        return within([dx.astype(dtype), *totals], expected)

    assert run(), name
    shortcuts = {
        "half_totals": {"total": np.float16},
        "half_normalized": {"normalized": np.float16},
        "unbiased": {"count": 23},
    }
    return {key for key, options in shortcuts.items() if not run(**options)}


def test_other_gradients():
    x, dy, g, m = rng.normal(size=(4, 1, 40)).astype(np.float32)
    v = abs(g)
    row, vector = "tensor<1x40xf32>", "tensor<40xf32>"
    data = {"dy": (row, dy), "x": (row, x), "m": (vector, m), "v": (vector, v)}
    x, dy, m, v = (a[0].astype(L) for a in (x, dy, m, v))

    dx, dscale, _ = reference(
        f"%r:3 = norm.batch_norm_inference_grad %dy, %x mean(%m) variance(%v) "
        f"axes = [0] epsilon = {EPSILON:e} "
        f": ({row}, {row}, {vector}, {vector}) -> ({row}, {vector}, {vector})",
        [row, vector, vector],
        **data,
    )
    r = 1 / np.sqrt(v + EPSILON)
    h = (x - m) * r
    expect_rule(dx, dy * r, abs(dy * r), "f32", "f32")
    expect_rule(dscale, dy * h, abs(dy) * (1 + abs(m) * r + abs(h)), "f32", "f32")

    (dx,) = reference(
        f"%r = norm.lrn_grad %dy, %x axis = 1 window = [2, 1] alpha = 0.5 "
        f"beta = 0.75 k = 2.0 : ({row}, {row}) -> {row}",
        [row],
        **data,
    )
    # Row i has ones along the window of element i.
    windows = np.tri(40, k=1) - np.tri(40, k=-3)
    base = 2 + windows @ x**2 / 2
    direct, condition = dy * base**-0.75, 1 + 0.75 * np.log(base)
    t = direct * x / base
    carried = 0.75 * abs(x) * (windows.T @ (abs(t) * (condition + 1)))
    value = direct - 0.75 * x * (windows.T @ t)
    expect_rule(dx, value, abs(direct) * condition + carried, "f32", "f32")


np.seterr(all="ignore")
noise = rng.normal(size=251)
for name, offset in {"f16": 500, "bf16": 100, "f32": 1e4, "f64": 1e10}.items():
    assert "unbiased" in test_layer_norm(name, noise), name
    missed = test_layer_norm(name, noise + 10)
    assert {"half_accumulation", "unmasked_tail"} <= missed, name
    missed = test_layer_norm(name, noise + offset)
    assert "mean_of_squares" in missed or name == "bf16", name
    assert "folded" in test_layer_norm(name, np.full(251, 1234.0)), name
    test_layer_norm(name, np.where(np.arange(251) == 7, 8000, noise))
test_product()
test_uncentred()
for name in TYPES:
    missed = test_gradient(name, 0)
    assert missed == {"half_totals", "half_normalized", "unbiased"}, (name, missed)
    test_gradient(name, 30)
test_other_gradients()

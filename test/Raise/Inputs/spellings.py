"""The spellings of each norm, and its look-alikes."""

from harness import EPS, MORE, B, becomes, main, stays


def moments(x, axes):
    mean = x.mean(axes)
    centred = x - mean
    return mean, centred, (centred * centred).mean(axes)


def normalize(x, axes):
    _, centred, variance = moments(x, axes)
    return centred * (variance + EPS).rsqrt()


def rms(x, axes=(-1,)):
    return x * ((x * x).mean(axes) + EPS).rsqrt()


def channels(f, count=6):
    return f.input(count).reshape(count, 1, 1)


# ---- Norms. An expectation is the ops that are left, less types and values. ----

LAYER = "layer_norm scale bias axes = [1] epsilon = 1.000000e-03"
PLAIN = "layer_norm axes = [1] epsilon = 1.000000e-03"
RMS = "rms_norm scale axes = [1] epsilon = 1.000000e-03"
PLAIN_RMS = "rms_norm axes = [1] epsilon = 1.000000e-03"


@becomes(
    RMS,
    square=[lambda x: x * x, lambda x: x**2, lambda x: x.f.apply("math.fpowi", x, 2)],
)
def squares(f, square):
    x = f.input(B, 12)
    return f.input(12) * (x * (square(x).mean([1]) + EPS).rsqrt())


@becomes(
    "layer_norm axes = [1, 2] epsilon = 1.000000e-03",
    mean=[
        lambda x: x.sum([1, 2]) * (1 / 35),
        lambda x: (1 / 35) * x.sum([2]).sum([1]),
        lambda x: x.mean([1]).mean([2]),
        lambda x: (x / 35).sum([1, 2]),
        lambda x: (x.sum([1, 2], keep=False) / 35).reshape(B, 1, 1),
        lambda x: x.reshape(B, 35).mean([1]).reshape(B, 1, 1),
    ],
)
def means(f, mean):
    x = f.input(B, 5, 7)
    centred = x - mean(x)
    return centred * (mean(centred * centred) + EPS).rsqrt()


@becomes(
    "layer_norm axes = [1, 2] epsilon = 1.000000e-03",
    divide=[lambda s, n: s / n, lambda s, n: s * (1 / n)],
)
def run_time_count(f, divide):
    x = f.input(3, "N", 4)
    n = x.count([1, 2])
    centred = x - divide(x.sum([1, 2]), n)
    return centred * (divide((centred * centred).sum([1, 2]), n) + EPS).rsqrt()


def one_pass(x):
    mean = x.mean([1])
    return (x * x).mean([1]) - mean * mean


@becomes(
    LAYER,
    variance=[
        lambda x: moments(x, [1])[2],
        lambda x: moments(x.to("f64"), [1])[2].to("f32"),
        lambda x: ((x.mean([1]) - x) ** 2).mean([1]),
        one_pass,
        lambda x: one_pass(x).max(0.0),
        lambda x: ((x * x).sum([1]) - x.sum([1]) ** 2 / 12) / 12,
    ],
)
def variances(f, variance):
    x = f.input(B, 12)
    return (x - x.mean([1])) * (variance(x) + EPS).rsqrt() * f.input(12) + f.input(12)


@becomes(
    PLAIN,
    divide=[
        lambda x, v: x / v.sqrt(),
        lambda x, v: (1 / v.sqrt()) * x,
        lambda x, v: x * v**-0.5,
    ],
)
def roots(f, divide):
    _, centred, variance = moments(f.input(B, 12), [1])
    return divide(centred, EPS + variance)


@becomes("rms_norm axes = [1] epsilon = 0.000000e+00")
def no_epsilon(f):
    x = f.input(B, 12)
    return x / (x * x).mean([1]).sqrt()


@becomes(
    LAYER,
    affine=[
        lambda x, m, r, w, b: b + w * (r * (x - m)),
        lambda x, m, r, w, b: (x - m) * (r * w) + b,
        lambda x, m, r, w, b: (x - m) * w * r + b,
        lambda x, m, r, w, b: x * (a := r * w) + (b - m * a),
        lambda x, m, r, w, b: (((x * 1.0 - m) - 0.0) * r * 1.0) * w + 0.0 + b,
    ],
)
def affines(f, affine):
    x = f.input(B, 12)
    mean, _, variance = moments(x, [1])
    return affine(x, mean, (variance + EPS).rsqrt(), f.input(12), f.input(12))


@becomes(RMS + MORE)
def one_plus_weight(f):
    x = f.input(B, 12, element="bf16")
    weight = 1.0 + f.input(12, element="bf16").to("f32")
    return (rms(x.to("f32")) * weight).to("bf16")


@becomes(
    "layer_norm axes = [2] epsilon = 1.000000e-03" + MORE,
    affine=[
        lambda c, r, s, t: c * r * (1.0 + s) + t,
        lambda c, r, s, t: c * (r * (1.0 + s)) + t,
    ],
)
def per_sample(f, affine):
    _, centred, variance = moments(f.input(3, 5, 12), [2])
    root = (variance + EPS).rsqrt()
    return affine(centred, root, f.input(3, 1, 12), f.input(3, 1, 12))


@becomes(PLAIN_RMS + MORE)
def cast_before_weight(f):
    x = f.input(B, 12, element="bf16")
    return f.input(12, element="bf16") * rms(x.to("f32")).to("bf16")


@becomes(PLAIN_RMS + MORE)
def upcast_for_the_variance(f):
    x = f.input(B, 12, element="f16")
    root = ((x.to("f32") ** 2).mean([1]) + EPS).rsqrt()
    return f.input(12, element="f16") * (x.to("f32") * root).to("f16")


@becomes(LAYER)
def wide_weights(f):
    x = f.input(B, 12, element="bf16")
    return (normalize(x.to("f32"), [1]) * f.input(12) + f.input(12)).to("bf16")


@becomes("rms_norm axes = [1] epsilon = 1.250000e-01")
def half_arithmetic(f):
    x = f.input(B, 12, element="bf16")
    return x * ((x * x).sum([1]) * (1 / 12) + 0.125).rsqrt()


@becomes(PLAIN + MORE)
def all_in_f64(f):
    return normalize(f.input(B, 12).to("f64"), [1])


@becomes("layer_norm scale bias axes = [1, 2] epsilon = 1.000000e-03")
def two_axes(f):
    return normalize(f.input(B, 5, 4), [1, 2]) * f.input(5, 4) + f.input(5, 4)


@becomes(LAYER, batch=[B, 1])
def channel_axis(f, batch):
    return normalize(f.input(batch, 6, 2, 5), [1]) * channels(f) + channels(f)


@becomes("layer_norm scale axes = [3] epsilon = 1.000000e-03" + MORE)
def between_transposes(f):
    x = f.input(B, 6, 2, 5).transpose(0, 2, 3, 1)
    return (normalize(x, [3]) * f.input(6)).transpose(0, 3, 1, 2)


@becomes("rms_norm scale axes = [2] epsilon = 1.000000e-03" + MORE)
def heads_of_packed_qkv(f):
    return rms(f.input(B, 36).slice(1, 12, 12).reshape(B, 3, 4)) * f.input(4)


@becomes(LAYER + MORE)
def between_neighbours(f):
    x = f.input(3, 12) + f.input(3, 12)
    return (normalize(x, [1]) * f.input(12) + f.input(12)).tanh() + x


@becomes(PLAIN_RMS + MORE)
def scaled_input(f):
    return rms(f.input(B, 12) * 2.5) * 0.5


@becomes(PLAIN + MORE)
def two_users(f):
    y = normalize(f.input(B, 12), [1])
    return y * f.input(12), y * f.input(12)


@becomes(PLAIN)
def saved_statistics(f):
    mean, centred, variance = moments(f.input(B, 12), [1])
    root = (variance + EPS).rsqrt()
    return centred * root, mean, variance, root


@becomes(
    "group_norm scale bias groups = 2 channel_axis = 1 epsilon = 1.000000e-03",
    grouped=[(2, 30), (2, 3, 10)],
    batch=[B, 1],
)
def groups(f, grouped, batch):
    x = f.input(batch, 6, 2, 5).reshape(batch, *grouped)
    y = normalize(x, range(2, len(grouped) + 1)).reshape(batch, 6, 2, 5)
    return y * channels(f) + channels(f)


@becomes("group_norm groups = 2 channel_axis = 3 epsilon = 1.000000e-03")
def groups_last(f):
    x = f.input(B, 2, 5, 6).reshape(B, 10, 2, 3)
    return normalize(x, [1, 3]).reshape(B, 2, 5, 6)


@becomes("group_norm scale groups = 6 channel_axis = 1 epsilon = 1.000000e-03")
def instances(f):
    x = f.input(3, 6, 2, 5).reshape(1, 18, 2, 5)
    return normalize(x, [0, 2, 3]).reshape(3, 6, 2, 5) * channels(f)


@becomes("batch_norm scale bias axes = [0, 2, 3] epsilon = 1.000000e-03")
def training(f):
    return normalize(f.input(B, 6, 2, 5), [0, 2, 3]) * channels(f) + channels(f)


@becomes("batch_norm axes = [0] epsilon = 1.000000e-03")
def batch_variance(f):
    mean, centred, variance = moments(f.input(B, 6), [0])
    return centred * (variance + EPS).rsqrt(), mean, variance


RUNNING = "batch_norm running axes = [0] epsilon = 1.000000e-03 momentum = 1.000000e-01"


def update(f, correct):
    x = f.input(B, 6)
    mean, centred, variance = moments(x, [0])
    correction = correct(x.count([0]))
    new_mean = 0.9 * f.input(6) + 0.1 * mean.reshape(6)
    new_variance = f.input(6) * 0.9 + (variance.reshape(6) * correction) * 0.1
    return centred / (variance + EPS).sqrt(), new_mean, new_variance


@becomes(RUNNING)
def running_biased(f):
    return update(f, lambda n: 1.0)


@becomes(RUNNING + " unbiased")
def running_unbiased(f):
    return update(f, lambda n: n / (n - 1.0))


@becomes(
    "batch_norm_inference mean variance scale bias axes = [0] epsilon = 1.000000e-03"
    + MORE,
    affine=[
        lambda x, m, v, w, b: (x - m) / v.sqrt() * w + b,
        lambda x, m, v, w, b: x * (a := w * v.rsqrt()) + (b - m * a),
        lambda x, m, v, w, b: x * (w / (s := v.sqrt())) + (b - w * m / s),
        lambda x, m, v, w, b: ((x + b).tanh() - m) * v.rsqrt() * w + b,
    ],
    batch=[B, 1],
)
def inference(f, affine, batch):
    x, variance = f.input(batch, 6), f.input(6).abs()
    return affine(x, f.input(6), variance + EPS, f.input(6), f.input(6)).max(0.0)


@becomes(
    "lrn axis = 1 window = [2, 1] alpha = 1.250000e-01 beta = 7.500000e-01"
    " k = 2.000000e+00",
    divide=[lambda x, base: x / base**0.75, lambda x, base: base**-0.75 * x],
)
def local_response(f, divide):
    x = f.input(B, 7, 2, 3)
    return divide(x, (x * x).pool(2, 1) * 0.5 + 2.0)


L2 = "l2_norm axes = [1] epsilon = "


@becomes(L2 + "1.000000e-03 floor = 0.000000e+00")
def l2_with_epsilon(f):
    x = f.input(B, 12)
    return x * ((x * x).sum([1]) + EPS).rsqrt()


@becomes(
    L2 + "0.000000e+00 floor = 3.500000e+00",
    square=[lambda x: x * x, lambda x: x.abs() ** 2.0],
    root=[lambda sum: sum.sqrt().max(3.5), lambda sum: sum.max(12.25).sqrt()],
)
def l2_with_floor(f, square, root):
    x = f.input(B, 12, 5)
    return x / root(square(x).sum([1]))


# ---- Look-alikes ----


def divided_by(f, divisor):
    x = f.input(B, 12)
    centred = x - x.mean([1])
    return centred * ((centred * centred).sum([1]) / divisor + EPS).rsqrt()


@stays("the variance is unbiased")
def unbiased(f):
    return divided_by(f, 11)


@stays("the sum of squares is not divided by the number", divisor=[3, 12.001, -12])
def other_divisor(f, divisor):
    return divided_by(f, divisor).abs()


@stays("the sum of squares is not divided by the number", count=[0, 1])
def other_run_time_count(f, count):
    x = f.input("M", "N")
    n = x.count([1]) - 1.0 if count else x.count([0])
    return x * ((x * x).sum([1]) / n + EPS).rsqrt()


@stays("it adds epsilon to the root")
def epsilon_outside(f):
    _, centred, variance = moments(f.input(B, 12), [1])
    return centred / (variance.sqrt() + EPS)


@stays("it takes a maximum", inside=[0, 1])
def clamped_mean_square(f, inside):
    x = f.input(B, 12)
    squares = (x * x).mean([1])
    return x / (squares.max(EPS).sqrt() if inside else squares.sqrt().max(EPS))


@stays("its epsilon is not a constant")
def run_time_epsilon(f):
    x = f.input(B, 12)
    return x * ((x * x).mean([1]) + f.input(1, 1).abs()).rsqrt()


@stays("its variance is centred, but its numerator is not")
def uncentred(f):
    x = f.input(B, 12)
    return x * (moments(x, [1])[2] + EPS).rsqrt()


@stays(
    "what its numerator subtracts is not the mean",
    mean=[
        lambda x: x.mean([0]),
        lambda x: x.sum([1]),
        lambda x: x.mean([1]).transpose(1, 0),
        lambda x: x.tanh().mean([1]),
        lambda x: x.sum([1], start=1.0) / 6,
        lambda x: x.mean([1]) * -1.0,
    ],
)
def other_mean(f, mean):
    x = f.input(6, 6)
    return (x - mean(x)) * (moments(x, [1])[2] + EPS).rsqrt()


@stays("what its numerator subtracts is not the mean")
def centred_over_mean_square(f):
    x = f.input(B, 12)
    return (x - x.mean([1])) * ((x * x).mean([1]) + EPS).rsqrt()


@stays(
    "what it subtracts for the variance is not the mean",
    mean=[lambda x: x.mean([0]), lambda x: x.sum([1]), lambda x: x.mean([0, 1])],
)
def variance_about_another_mean(f, mean):
    x = f.input(6, 6)
    centred = x - mean(x)
    return centred * ((centred * centred).mean([1]) + EPS).rsqrt()


@stays(
    "its statistics are of other values",
    other=[
        lambda x: x.f.input(3, 12),
        lambda x: x.tanh(),
        lambda x: x.to("bf16").to("f32"),
    ],
)
def other_tensor(f, other):
    x = f.input(3, 12)
    y = other(x)
    return x * ((y * y).mean([1]) + EPS).rsqrt()


@stays("its statistics are of other values")
def statistics_of_a_slice(f):
    x = f.input(B, 12)
    y = x.slice(1, 0, 6)
    return x * ((y * y).mean([1]) + EPS).rsqrt()


@stays("its statistics are broadcast along other axes")
def wrong_axis(f):
    x = f.input(6, 6)
    return x * ((x * x).sum([1], keep=False) / 6 + EPS).rsqrt()


@stays("its sum does not start from zero")
def nonzero_start(f):
    x = f.input(B, 12)
    return x * ((x * x).sum([1], start=1.0) / 12 + EPS).rsqrt()


@stays("its groups are not runs of adjacent channels")
def interleaved_groups(f):
    x = f.input(B, 6, 10).reshape(B, 3, 2, 10)
    return normalize(x, [1, 3]).reshape(B, 6, 10) * f.input(6).reshape(6, 1)


@stays("its window does not slide over zeros")
def padded_with_ones(f):
    x = f.input(B, 7, 2, 3)
    return x / ((x * x).pool(2, 2, filler=1.0) + 2.0) ** 0.75


@stays(
    "between its sum of squares and its root is a step",
    step=[
        lambda s: s.tanh(),
        lambda s: (s + EPS).abs(),
        lambda s: s.tanh() * 2.0 + EPS,
    ],
)
def other_step(f, step):
    x = f.input(B, 12)
    return x * step((x * x).mean([1])).rsqrt()


if __name__ == "__main__":
    main()

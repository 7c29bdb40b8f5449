"""The hard cases of ranks, with one process for each.

Usage: processes.py pipes|nccl LIBRARY [CASE]..., where LIBRARY is layers.mlir compiled.
"""

import ctypes as c
import itertools
import multiprocessing
import os
import re
import signal
import sys
import time

import numpy as np
from library import DTYPES, Call, Library, Refused
from providers import (
    COMM_ERROR,
    IN_PROGRESS,
    PER_THREAD_STREAM,
    TIMEOUT,
    Mesh,
    Nccl,
    Pipes,
)

ON_GPU = sys.argv[1] == "nccl"
# A healthy rank may be this late on a busy machine.
PATIENCE_SECONDS = 30
DEADLINE_SECONDS = 1
# Closing without an abort may wait as long as the communicator was told to.
CLOSING_SECONDS = 5
AXES = (0, 2)


class Bound:
    """A function and its buffers. Results and workspace start as NaN."""

    def __init__(self, rank, name, *inputs):
        self.rank, self.function = rank, rank.library.functions[name]
        provider, f = rank.provider, self.function
        self.buffers, pointers, extents = [], [], []
        inputs = iter(inputs)
        for argument in f.arguments[: f.num_arguments]:
            if argument.name == b"comm":
                self.buffers.append(None)
                pointers.append(c.addressof(provider.comm))
                extents.append(provider.comm.num_ranks)
                continue
            array = np.ascontiguousarray(next(inputs), DTYPES[argument.type])
            self.buffers.append(self.upload(array))
            pointers.append(provider.address(self.buffers[-1]))
            extents += array.shape
        self.extents = (c.c_int64 * f.num_extents)(*extents)

        shapes, needed = (c.c_int64 * f.num_result_axes)(), c.c_size_t()
        rank.library.check(f.result_shapes(self.extents, shapes))
        rank.library.check(f.workspace_bytes(None, self.extents, c.byref(needed)))
        sizes = iter(shapes)
        self.results = [
            np.full(
                [next(sizes) for _ in range(result.rank)], np.nan, DTYPES[result.type]
            )
            for result in f.results[: f.num_results]
        ]
        self.outputs = [self.upload(result) for result in self.results]
        for index, buffer in enumerate(self.buffers):
            if f.arguments[index].inplace >= 0:
                self.outputs[f.arguments[index].inplace] = buffer
        pointers += map(provider.address, self.outputs)
        self.values = (c.c_void_p * len(pointers))(*pointers)
        self.workspace = self.upload(np.full(needed.value, 0xFF, np.uint8))
        self.call = Call(
            c.sizeof(Call), provider.stream, provider.address(self.workspace), needed
        )

    def upload(self, array):
        buffer = self.rank.provider.allocate(array.nbytes)
        self.rank.provider.write(buffer, array)
        return buffer

    def enqueue(self):
        status = self.function.invoke(c.byref(self.call), self.values, self.extents)
        self.rank.library.check(status)

    def read(self):
        for buffer, result in zip(self.outputs, self.results, strict=True):
            self.rank.provider.read(buffer, result)
        return [result.copy() for result in self.results]

    def run(self):
        self.enqueue()
        self.rank.wait()
        return self.read()


class Rank:
    def __init__(self, mesh, seconds=PATIENCE_SECONDS, **options):
        self.mesh, self.library = mesh, Library(sys.argv[2])
        kind = Nccl if ON_GPU else Pipes
        self.provider = kind(self.library, mesh, seconds, **options)

    def control(self, action, *arguments):
        function = getattr(self.library.dll, f"norm_comm_{action}")
        self.library.check(function(c.byref(self.provider.comm), *arguments))

    def wait(self, seconds=PATIENCE_SECONDS):
        self.control("wait", self.provider.stream, c.c_int64(1000 * seconds))

    def part(self, joined, sizes):
        """Returns this rank's samples. The ranks that `sizes` omits have none."""
        ends = np.cumsum([0, *sizes, *[0] * self.mesh.size])
        return joined[ends[self.mesh.rank] : ends[self.mesh.rank + 1]]

    def forward(self, x, name="forward"):
        channels = x.shape[1]
        return Bound(self, name, x, np.full(channels, 2), np.full(channels, 8))

    def step(self, x, dy, sizes):
        """Checks forward and backward against one batch norm on the joined batch."""
        y, *shared = self.forward(self.part(x, sizes)).run()
        assert len(set(self.mesh.gather(np.array(shared).tobytes()))) == 1
        own = self.part(dy, sizes), self.part(x, sizes)
        dx, dscale, dbias = Bound(self, "backward", *own, *shared[:2]).run()

        x, dy = np.asarray(x, np.float64), np.asarray(dy, np.float64)
        n = x.shape[0] * x.shape[2]

        def average(values):
            return values.sum(AXES, keepdims=True) / max(n, 1)

        mean = average(x)
        variance = average((x - mean) ** 2)
        rstd = (variance + 1e-5) ** -0.5
        h = (x - mean) * rstd
        momentum = 0.25 if n else 0
        running_mean = 2 + momentum * (mean - 2)
        running_variance = 8 + momentum * (variance * n / max(n - 1, 1) - 8)
        assert_close(y, self.part(h, sizes))
        expected = [mean, rstd, running_mean, running_variance]
        assert_close(shared, [each.ravel() for each in expected])
        joined = rstd * (dy - average(dy) - h * average(dy * h))
        assert_close(dx, self.part(joined, sizes))
        for got, terms in (dscale, dy * h), (dbias, dy):
            terms = self.part(terms, sizes)
            assert_close(got, terms.sum(AXES), scale=abs(terms).sum(AXES).max())
        return shared, dx


def assert_close(got, expected, scale=1):
    assert np.shape(got) == np.shape(expected)
    np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-5 * scale)


def batch(samples, channels=5, pixels=37, seed=0):
    """Every sample of every channel has a mean of its own."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((samples, channels, pixels), np.float32)
    return x + rng.standard_normal((samples, channels, 1), np.float32)


def ranks_are_weighted_by_their_counts(rank):
    x, dy = np.reshape([[0, 4, 4, 4], [0, 1, 0, 0]], (2, 4, 1, 1))
    (mean, rstd, *_), dx = rank.step(x, dy, [1, 3])
    assert_close([mean, rstd], [[3], [3**-0.5]])
    assert_close(dx.ravel(), rank.part([0, 0.3849, -0.19245, -0.19245], [1, 3]))


def uneven_and_empty_ranks_take_part(rank):
    for sizes in [40, 3, 9], [0, 7, 2], [5, 0, 0], [0, 0, 0]:
        sizes = sizes[: rank.mesh.size]
        rank.step(batch(sum(sizes)), batch(sum(sizes), seed=1), sizes)


def rows_are_shared(rank):
    for sizes in [40, 3, 9], [0, 7, 2]:
        sizes = sizes[: rank.mesh.size]
        x, dy = (batch(1, 6, sum(sizes), seed)[0].astype(float) for seed in (0, 1))

        def part(joined, sizes=sizes):
            return rank.part(joined.T, sizes).T

        y, rstd, dx = Bound(rank, "shared_rows", part(dy), part(x)).run()
        assert len(set(rank.mesh.gather(rstd.tobytes()))) == 1
        r = (x.var(1, keepdims=True) + 1e-5) ** -0.5
        h = (x - x.mean(1, keepdims=True)) * r
        slope = (dy * h).mean(1, keepdims=True)
        assert_close(y, part(h))
        assert_close(dx, part(r * (dy - dy.mean(1, keepdims=True) - h * slope)))
        if not ON_GPU:
            assert [len(sent) for sent in rank.provider.sent[-2:]] == [4 * 23] * 2


def counts_travel_exactly(rank):
    rank.step(batch(2, pixels=1), batch(2, pixels=1, seed=1), [1, 1])
    # No f32 holds this count. The samples lie along axis 2 to be made quickly.
    count = 2**24 + 1 if rank.mesh.rank == 0 else 1
    x = np.full((1, 1, count), 0 if rank.mesh.rank == 0 else 2**24, np.float32)
    _, mean, *_ = rank.forward(x).run()
    others = rank.mesh.size - 1
    assert_close(mean, [others * 2**24 / (2**24 + 1 + others)])
    if not ON_GPU:
        high, low = np.frombuffer(rank.provider.sent[-1], np.float32)[:2]
        assert int(high) * 2**24 + int(low) == count


def unused_collectives_keep_their_turns(rank):
    sizes = [2] * rank.mesh.size
    a, b = batch(sum(sizes)), batch(sum(sizes), seed=1)

    def normalized(x):
        h = x - x.mean(AXES, keepdims=True)
        return rank.part(h / np.sqrt(x.var(AXES, keepdims=True) + 1e-5), sizes)

    if rank.mesh.rank == 0:
        (y,) = Bound(rank, "lazy", rank.part(a, sizes), rank.part(b, sizes)).run()
        assert_close(-y, normalized(a))
        return
    for x in a, a, b:
        assert_close(rank.forward(rank.part(x, sizes)).run()[0], normalized(x))


def a_graph_replays_on_new_data(rank):
    """Against plain calls, whose running statistics advance once each."""
    provider, samples = rank.provider, [30, 0, 4][rank.mesh.rank]
    x = batch(samples)
    pairs = []
    for _ in range(2):
        forward = rank.forward(x)
        backward = Bound(rank, "backward", x, x, x.sum(AXES), x.sum(AXES))
        backward.values[1] = forward.values[0]
        backward.values[3:5] = forward.values[5:7]
        pairs.append((forward, backward))
    captured, plain = pairs
    graph = provider.capture(lambda: [half.enqueue() for half in captured])
    for seed in range(3):
        for forward, _ in pairs:
            provider.write(forward.buffers[0], batch(samples, seed=seed + 1) + seed)
        provider.replay(graph)
        rank.wait()
        for replayed, called in zip(captured, plain, strict=True):
            for got, expected in zip(replayed.read(), called.run(), strict=True):
                assert np.isfinite(got).all() and got.tobytes() == expected.tobytes()
    provider.destroy(graph)


def healthy(mesh):
    rank = Rank(mesh)
    cases = [
        ranks_are_weighted_by_their_counts,
        uneven_and_empty_ranks_take_part,
        rows_are_shared,
        counts_travel_exactly,
        unused_collectives_keep_their_turns,
        *[a_graph_replays_on_new_data] * ON_GPU,
    ]
    for case in cases:
        case(rank)
        mesh.gather(b"")
        if mesh.rank == 0:
            print(f"passed {case.__name__} on {mesh.size} ranks", flush=True)
    rank.control("close")


def borrowed(mesh):
    rank = Rank(mesh, borrow="blocking")
    uneven_and_empty_ranks_take_part(rank)
    rank.control("close")
    assert rank.provider.nccl.ncclCommDestroy(rank.provider.handle) == 0


def on_the_per_thread_stream(mesh, borrow):
    rank = Rank(mesh, borrow=borrow, stream=PER_THREAD_STREAM)
    # The first kernel is long, so an all-gather on another stream would be early.
    x = batch(8, channels=4, pixels=1 << 19)
    own = rank.part(x, [4, 4])
    bound = rank.forward(own)
    for shift in range(10):
        rank.provider.write(bound.buffers[0], own + np.float32(shift))
        assert_close(bound.run()[1], x.mean(AXES, np.float64) + shift)
    a_graph_replays_on_new_data(rank)
    mesh.gather(b"")
    rank.control("abort")


def expect_refusal(rank, bound, action, cause, seconds=PATIENCE_SECONDS):
    """The last two results of `bound` are running statistics, which must stay."""
    before = bound.read()[-2:]
    try:
        action()
        rank.wait(seconds)
        raise AssertionError("the call succeeded")
    except Refused as refused:
        print(refused, flush=True)
        assert re.match(cause, str(refused)), refused
    if ON_GPU:
        rank.control("abort")
        rank.provider.call("cuStreamSynchronize", rank.provider.stream)
    assert all(map(np.array_equal, before, bound.read()[-2:]))


def disagree(mesh, name, channels, cause):
    """Rank 1 calls `name` on `channels`, in the second collective."""
    rank = Rank(mesh)
    rank.forward(batch(3)).run()
    bound = rank.forward(*((batch(3, channels), name) if mesh.rank else (batch(3),)))
    mesh.gather(b"")
    # NCCL may notice first, or wait for the rest of the shorter message.
    cause = f"({TIMEOUT}|{COMM_ERROR})" if ON_GPU else f"{COMM_ERROR}: .*{cause}"
    expect_refusal(rank, bound, bound.enqueue, f"status {cause}", DEADLINE_SECONDS)
    mesh.gather(b"")


def inside_a_group(mesh):
    rank = Rank(mesh, borrow="blocking")
    bound, nccl = rank.forward(batch(3)), rank.provider.nccl
    bound.run()

    def enqueue():
        nccl.ncclGroupStart()
        bound.enqueue()
        assert nccl.ncclGroupEnd() in (0, IN_PROGRESS)
        rank.provider.call("cuStreamSynchronize", rank.provider.stream)
        mesh.gather(b"")

    expect_refusal(rank, bound, enqueue, f"status {COMM_ERROR}: .*ncclGroupStart")


def abort_a_collective(mesh, captured):
    """NCCL's buffers are full of earlier messages, which it then hands over."""
    rank = Rank(mesh, CLOSING_SECONDS)
    bound, provider = rank.forward(batch(3, seed=mesh.rank)), rank.provider
    bound.run()
    graph = provider.capture(bound.enqueue) if captured else None
    enqueue = (lambda: provider.replay(graph)) if captured else bound.enqueue
    for _ in range(20):
        enqueue()
    rank.wait()
    mesh.gather(b"")
    if mesh.rank == 1:
        skip(mesh)

    def enqueue_alone():
        enqueue()
        if captured:
            provider.destroy(graph)

    expect_refusal(rank, bound, enqueue_alone, f"status {TIMEOUT}", DEADLINE_SECONDS)
    assert np.isnan(bound.read()[0]).all()


def lose_a_peer(mesh, how, abort):
    """Rank 1 does `how` in place of its second call."""
    rank = Rank(mesh, PATIENCE_SECONDS if abort else CLOSING_SECONDS)
    bound = rank.forward(batch(3))
    before = bound.run()
    mesh.gather(b"")
    if mesh.rank == 1:
        how(mesh)
        return

    rank.provider.seconds = DEADLINE_SECONDS
    start = time.monotonic()
    try:
        bound.enqueue()
        rank.wait(DEADLINE_SECONDS)
        raise AssertionError("the call succeeded without its peer")
    except Refused as refused:
        print(f"{how.__name__}: {refused}", flush=True)
        assert str(refused).startswith((f"status {COMM_ERROR}:", f"status {TIMEOUT}:"))
    noticed = time.monotonic()
    assert noticed - start < DEADLINE_SECONDS + 2
    if abort:
        rank.control("abort")
    status = rank.library.dll.norm_comm_close(c.byref(rank.provider.comm))
    assert status == 0 or (status in (COMM_ERROR, TIMEOUT) and not abort)
    if ON_GPU:
        rank.provider.call("cuStreamSynchronize", rank.provider.stream)
    kept = slice(-2 if ON_GPU else 0, None)
    assert all(map(np.array_equal, before[kept], bound.read()[kept]))
    print(
        f"closed with status {status} after {time.monotonic() - noticed:.1f} s",
        flush=True,
    )
    assert time.monotonic() - noticed < 2 * CLOSING_SECONDS


def never_hear_from_a_peer(mesh, joins):
    """Rank 1 leaves before NCCL has connected it, which the host waits for."""
    if mesh.rank == 1:
        if joins:
            Rank(mesh)
        else:
            mesh.gather(b"")
        skip(mesh)

    start, rank = time.monotonic(), None
    try:
        rank = Rank(mesh, CLOSING_SECONDS)
        rank.forward(batch(3)).enqueue()
        rank.wait(DEADLINE_SECONDS)
        raise AssertionError("the call succeeded without its peer")
    except Refused as refused:
        print(f"after {time.monotonic() - start:.1f} s: {refused}", flush=True)
        assert str(refused).startswith(f"status {TIMEOUT}:")
    assert bool(rank) == joins
    if rank:
        status = rank.library.dll.norm_comm_close(c.byref(rank.provider.comm))
        print(f"closed with status {status}", flush=True)
    assert time.monotonic() - start < PATIENCE_SECONDS


def skip(mesh):
    """Stays alive until the other rank has ended."""
    try:
        while True:
            mesh.pipes[0].recv_bytes()
    except EOFError:
        os._exit(0)


def die(mesh):
    os.kill(os.getpid(), signal.SIGKILL)


def launch(size, body, *arguments):
    """Runs `body` on `size` ranks, and returns their exit codes."""
    pipes = [[None] * size for _ in range(size)]
    for first, second in itertools.combinations(range(size), 2):
        pipes[first][second], pipes[second][first] = multiprocessing.Pipe()

    def close_except(own):
        for pipe in itertools.chain(*pipes):
            if pipe and pipe not in own:
                pipe.close()

    def main(own):
        close_except(own)
        body(Mesh(own), *arguments)

    context = multiprocessing.get_context("fork")
    processes = [context.Process(target=main, args=[own]) for own in pipes]
    for process in processes:
        process.start()
    close_except([])
    deadline = time.monotonic() + 4 * PATIENCE_SECONDS
    for process in processes:
        process.join(max(deadline - time.monotonic(), 0))
    codes = [process.exitcode for process in processes]
    for process in processes:
        process.kill()
    return codes


KILLED = [0, -signal.SIGKILL]
# The exit codes of the ranks, what they run, and its arguments.
CASES = [
    ([0, 0], healthy),
    ([0, 0, 0], healthy),
    ([0, 0], lose_a_peer, skip, False),
    (KILLED, lose_a_peer, die, False),
    ([0, 0], disagree, "forward", 8, "channels"),
    ([0, 0], disagree, "wide", 5, "compute type"),
]
GPU_CASES = [
    ([0, 0], lose_a_peer, skip, True),
    (KILLED, lose_a_peer, die, True),
    ([0, 0], never_hear_from_a_peer, False),
    ([0, 0], never_hear_from_a_peer, True),
    ([0, 0], borrowed),
    ([0, 0], on_the_per_thread_stream, False),
    ([0, 0], on_the_per_thread_stream, "non-blocking"),
    ([0, 0], inside_a_group),
    ([0, 0], abort_a_collective, False),
    ([0, 0], abort_a_collective, True),
]
for codes, body, *arguments in CASES + GPU_CASES * ON_GPU:
    if body.__name__ in (sys.argv[3:] or [body.__name__]):
        assert launch(len(codes), body, *arguments) == codes, (body, arguments)
print("all passed")

"""One rank's memory and communicator: pipes on the CPU, or NCCL on a GPU."""

import ctypes as c
import os
import time

import numpy as np

COMM_ERROR, TIMEOUT = 9, 10
IN_PROGRESS = 7
PER_THREAD_STREAM = 2
AllGather = c.CFUNCTYPE(
    c.c_int, c.c_void_p, c.c_void_p, c.c_void_p, c.c_size_t, c.c_void_p
)
LastError = c.CFUNCTYPE(c.c_void_p, c.c_void_p)


class Comm(c.Structure):
    _fields_ = [
        ("size", c.c_size_t),
        *[(name, c.c_int32) for name in ("rank", "num_ranks", "memory")],
        ("context", c.c_void_p),
        ("all_gather", AllGather),
        ("last_error", LastError),
        *[(name, c.c_void_p) for name in ("check", "abort", "close", "counter")],
    ]


class UniqueId(c.Structure):
    _fields_ = [("bytes", c.c_ubyte * 128)]


class Config(c.Structure):
    """An ncclConfig_t of version 2.17."""

    _fields_ = [
        ("size", c.c_size_t),
        *[(name, c.c_uint) for name in ("magic", "version", "blocking")],
        ("defaults", c.c_int * 3),
        ("network", c.c_char_p),
    ]

    def __init__(self, blocking):
        defaults = (-(2**31),) * 3
        super().__init__(c.sizeof(Config), 0xCAFEBEEF, 21700, blocking, defaults)


class Mesh:
    """A pipe to every other rank, or None in the place of this one."""

    def __init__(self, pipes):
        self.pipes = pipes
        self.rank, self.size = pipes.index(None), len(pipes)

    def gather(self, message, seconds=60):
        deadline = time.monotonic() + seconds
        for pipe in filter(None, self.pipes):
            pipe.send_bytes(message)
        messages = []
        for pipe in self.pipes:
            if pipe and not pipe.poll(max(deadline - time.monotonic(), 0)):
                raise TimeoutError("a rank is late")
            messages.append(pipe.recv_bytes() if pipe else message)
        return messages


class Pipes:
    """What an embedder brings for the CPU target."""

    stream = None

    def __init__(self, library, mesh, seconds):
        self.mesh, self.seconds = mesh, seconds
        self.sent = []
        self.cause = c.create_string_buffer(100)
        self.comm = Comm(c.sizeof(Comm), mesh.rank, mesh.size)
        self.comm.all_gather = AllGather(self.all_gather)
        self.comm.last_error = LastError(lambda _: c.addressof(self.cause))

    def all_gather(self, context, send, receive, size, stream):
        self.sent.append(c.string_at(send, size))
        try:
            messages = self.mesh.gather(self.sent[-1], self.seconds)
        except (OSError, EOFError) as error:
            late = isinstance(error, TimeoutError)
            self.cause.value = b"a rank is late" if late else b"a rank is gone"
            return TIMEOUT if late else COMM_ERROR
        # As NCCL, this does not compare the sizes.
        messages = [message[:size].ljust(size, b"\0") for message in messages]
        c.memmove(receive, b"".join(messages), size * len(messages))
        return 0

    def allocate(self, size):
        return np.empty(size, np.uint8)

    def address(self, buffer):
        return buffer.ctypes.data

    def write(self, buffer, array):
        buffer[:] = array.reshape(-1).view(np.uint8)

    def read(self, buffer, array):
        array.reshape(-1).view(np.uint8)[:] = buffer


class Nccl:
    """Ranks take the GPUs in turn. Those that share one talk over loopback."""

    def __init__(self, library, mesh, seconds, borrow=False, stream=None):
        self.cuda = c.CDLL("libcuda.so.1")
        count, context, self.stream = c.c_int(), c.c_void_p(), c.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDeviceGetCount", c.byref(count))
        self.call("cuDevicePrimaryCtxRetain", c.byref(context), mesh.rank % count.value)
        self.call("cuCtxSetCurrent", context)
        self.call("cuStreamCreate", c.byref(self.stream), 0)
        self.stream.value = stream or self.stream.value
        os.environ.update(NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
        if count.value < mesh.size:
            # NCCL refuses two ranks on one GPU of one host.
            os.environ["NCCL_HOSTID"] = f"rank{mesh.rank}"

        dll, unique = library.dll, UniqueId()
        if mesh.rank == 0:
            library.check(dll.norm_nccl_unique_id(c.byref(unique)))
        unique = UniqueId.from_buffer_copy(mesh.gather(bytes(unique))[0])
        self.comm = Comm(c.sizeof(Comm), 0, 1)
        comm, timeout = c.byref(self.comm), c.c_int64(1000 * seconds)
        if borrow:
            self.handle = c.c_void_p()
            config = c.byref(Config(blocking=borrow == "blocking"))
            arguments = c.byref(self.handle), mesh.size, unique, mesh.rank, config
            assert self.nccl.ncclCommInitRankConfig(*arguments) in (0, IN_PROGRESS)
            library.check(dll.norm_nccl_borrow(comm, self.handle, timeout))
        else:
            library.check(
                dll.norm_nccl_create(
                    comm, c.byref(unique), mesh.rank, mesh.size, timeout
                )
            )

    @property
    def nccl(self):
        return c.CDLL("libnccl.so.2")

    def call(self, name, *arguments):
        result = getattr(self.cuda, name)(*arguments)
        assert result == 0, f"{name} gave {result}"

    def allocate(self, size):
        buffer = c.c_void_p()
        self.call("cuMemAlloc_v2", c.byref(buffer), c.c_size_t(size + 1))
        return buffer

    def address(self, buffer):
        return buffer.value

    def write(self, buffer, array):
        data = c.c_void_p(array.ctypes.data)
        self.call("cuMemcpyHtoD_v2", buffer, data, c.c_size_t(array.nbytes))

    def read(self, buffer, array):
        data = c.c_void_p(array.ctypes.data)
        self.call("cuMemcpyDtoH_v2", data, buffer, c.c_size_t(array.nbytes))

    def capture(self, enqueue):
        """Returns an executable graph, to give to `replay` and `destroy`."""
        graph, instance = c.c_void_p(), c.c_void_p()
        self.call("cuStreamBeginCapture_v2", self.stream, 0)
        enqueue()
        self.call("cuStreamEndCapture", self.stream, c.byref(graph))
        self.call(
            "cuGraphInstantiateWithFlags", c.byref(instance), graph, c.c_uint64(0)
        )
        self.call("cuGraphDestroy", graph)
        return instance

    def replay(self, graph):
        self.call("cuGraphLaunch", graph, self.stream)

    def destroy(self, graph):
        self.call("cuGraphExecDestroy", graph)

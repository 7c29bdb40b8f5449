// The floor's copy kernel: each thread moves 16 bytes.

#include <cstddef>

static __global__ void copyKernel(uint4 *__restrict__ to,
                                  const uint4 *__restrict__ from,
                                  size_t count) {
  size_t index = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (index < count)
    to[index] = from[index];
}

/// Returns a cudaError_t. `bytes` is a multiple of 16.
extern "C" int copyBytes(void *to, const void *from, size_t bytes,
                         cudaStream_t stream) {
  constexpr unsigned kThreads = 256;
  size_t count = bytes / sizeof(uint4);
  auto blocks = unsigned((count + kThreads - 1) / kThreads);
  copyKernel<<<blocks, kThreads, 0, stream>>>(
      static_cast<uint4 *>(to), static_cast<const uint4 *>(from), count);
  return cudaGetLastError();
}

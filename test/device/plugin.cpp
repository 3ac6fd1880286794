// Built twice, with hidden visibility, as two plug-ins that know nothing of each other.

#include <gpuctx/context.hpp>

/// Exchanges the block size of the first device, and returns the address of the context.
extern "C" [[gnu::visibility("default")]] const void* exchangeBlockSize(int* threads) {
  gpuctx::GpuContext& gpus = gpuctx::GpuContext::instance();
  const int before = gpus.device(0).blockSize();
  gpus.device(0).setBlockSize(*threads);
  gpus.run(gpus.split(100), [](gpuctx::Device& device, gpuctx::Range /*mine*/) { device.cublas(); });
  *threads = before;
  return &gpus;
}

// A failed launch in a program with a static CUDA runtime. The simulator rejects a real static runtime, so
// own_error.cpp imitates one.

#include <gpuctx/gpuctx.h>
#include <gpuctx/gpuctx.hpp>

#include <dlfcn.h>
#include <cstdio>

void launchBadly();

namespace {

int launchBadlyOnSecond(int device, int64_t /*begin*/, int64_t /*end*/, void* /*data*/) {
  if (device == 1) launchBadly();
  return 0;
}

}  // namespace

int main() {
  if (dlsym(RTLD_DEFAULT, "cudaGetLastError") == reinterpret_cast<void*>(cudaGetLastError))
    return std::puts("the last error is not hidden"), 2;
  const gpuctxShare share{1, 0, 1};
  if (gpuctxRun(&share, 1, launchBadlyOnSecond, nullptr) != GPUCTX_CUDA_FAILED)
    return std::puts("gpuctxRun missed a bad launch"), 1;
  gpuctx::GpuContext& gpus = gpuctx::GpuContext::instance();
  try {
    gpus.run(gpus.split(100), [](gpuctx::Device& device, gpuctx::Range mine) {
      launchBadlyOnSecond(device.id(), mine.begin, mine.end, nullptr);
    });
  } catch (const gpuctx::Error& error) {
    std::puts(error.what());
    return error.gpu() == 1 && error.status() == cudaErrorInvalidConfiguration ? 0 : 1;
  }
  return std::puts("run missed a bad launch"), 1;
}

// Where the simulator is stricter than hardware.

#include <cublas_v2.h>
#include <cmath>

#include "support/cuda.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

/// True in the parent, after checking that the child printed this and failed although its tests passed.
bool isReported(const std::string& message) {
  const auto outcome = rerun({"--gpus", "2"});
  if (!outcome) return false;
  CHECK_THAT(outcome->output, ContainsSubstring("gpuctx simulator: ") && ContainsSubstring(message));
  CHECK((outcome->status == 69 || outcome->status == 70));
  return true;
}

cublasHandle_t makeBlas() {
  cublasHandle_t handle = nullptr;
  check(cublasCreate(&handle));
  return handle;
}

const float twice = 2;

}  // namespace

TEST_CASE("work runs only when something waits for it, and fresh memory is poisoned", "[simulated]") {
  if (passesAlone({"--gpus", "1"})) return;
  const Array<float> small(16);
  const Array<float> large(std::size_t{16} << 30);
  CHECK(std::isnan(small.read()[15]));
  const auto stream = makeStream();
  bool poisoned = false;
  queue(stream.get(), [&] { poisoned = std::isnan(large.data()[(std::size_t{16} << 30) - 1]); });
  check(cudaStreamSynchronize(nullptr));
  CHECK_FALSE(poisoned);
  check(cudaStreamSynchronize(stream.get()));
  CHECK(poisoned);
}

TEST_CASE("reads together, and strided writes that interleave, are no race", "[simulated]") {
  if (passesAlone({"--gpus", "1"})) return;
  const Array source(std::vector{1, 2, 3, 4});
  const Array<int> target(8);
  const auto first = makeStream();
  const auto second = makeStream();
  check(cudaMemcpy2DAsync(target.data(), 16, source.data(), 8, 8, 2, cudaMemcpyDefault, first.get()));
  check(cudaMemcpy2DAsync(target.data() + 2, 16, source.data(), 8, 8, 2, cudaMemcpyDefault, second.get()));
  check(cudaDeviceSynchronize());
  CHECK(target.read() == std::vector{1, 2, 1, 2, 3, 4, 3, 4});
}

TEST_CASE("a read that nothing orders after a write is reported", "[simulated]") {
  if (isReported("race: it reads GPU 0's memory")) return;
  const Array<int> data(8);
  const auto stream = makeStream();
  cudaMemset2DAsync(data.data() + 1, 16, 0, 4, 2, stream.get());
  data.read();
}

TEST_CASE("a race within a captured graph is reported", "[simulated]") {
  if (isReported("race: it writes")) return;
  const Array<int> data(8);
  const auto first = makeStream();
  const auto second = makeStream();
  cudaEvent_t fork = nullptr;
  cudaEventCreate(&fork);
  cudaStreamBeginCapture(first.get(), cudaStreamCaptureModeRelaxed);
  cudaEventRecord(fork, first.get());
  cudaStreamWaitEvent(second.get(), fork);
  for (const auto& stream : {first, second}) cudaMemsetAsync(data.data(), 0, 4, stream.get());
}

TEST_CASE("freeing what another GPU has yet to read is reported", "[simulated]") {
  if (isReported("is freed while a queued cudaMemcpyAsync still uses it")) return;
  void* source = nullptr;
  cudaMalloc(&source, 4);
  cudaSetDevice(1);
  const Array<int> target(1);
  cudaMemcpyAsync(target.data(), source, 4, cudaMemcpyDefault);
  cudaFree(source);
}

TEST_CASE("a handle on the wrong device is reported", "[simulated]") {
  if (isReported("a cublas handle of GPU 0 is used on the wrong device")) return;
  cublasHandle_t handle = makeBlas();
  cudaSetDevice(1);
  cublasSscal(handle, 1, &twice, Array<float>(1).data(), 1);
}

TEST_CASE("a stream on the wrong device is reported", "[simulated]") {
  if (isReported("a stream of GPU 0 is used on the wrong device")) return;
  const auto stream = makeStream();
  cudaSetDevice(1);
  cublasHandle_t handle = makeBlas();
  cublasSetStream(handle, stream.get());
  cublasSscal(handle, 1, &twice, Array<float>(1).data(), 1);
}

TEST_CASE("an event on the wrong device is reported", "[simulated]") {
  if (isReported("an event of GPU 0 is used on the wrong device")) return;
  cudaEvent_t event = nullptr;
  cudaEventCreate(&event);
  cudaSetDevice(1);
  cudaEventRecord(event);
}

TEST_CASE("a pointer on the wrong device is reported", "[simulated]") {
  if (isReported("memory of GPU 0 is used on the wrong device")) return;
  const Array<float> data(1);
  cudaSetDevice(1);
  cublasSscal(makeBlas(), 1, &twice, data.data(), 1);
}

TEST_CASE("a use after free is reported", "[simulated]") {
  if (isReported("is used after it was freed")) return;
  int* freed = Array<int>(1).data();
  cudaMemset(freed, 0, 4);
}

TEST_CASE("the use of a destroyed stream is reported", "[simulated]") {
  if (isReported("was destroyed or never created")) return;
  cudaStream_t destroyed = makeStream().get();
  cudaStreamSynchronize(destroyed);
}

TEST_CASE("a copy past the end of an allocation is reported", "[simulated]") {
  if (isReported("8 bytes at offset 0 run past the end of an allocation of 4")) return;
  const double value = 0;
  cudaMemcpy(Array<int>(1).data(), &value, 8, cudaMemcpyHostToDevice);
}

TEST_CASE("a CUDA call from a host function is reported", "[simulated]") {
  if (isReported("a host function may not call CUDA")) return;
  queue(nullptr, [] { cudaDeviceSynchronize(); });
  cudaDeviceSynchronize();
}

TEST_CASE("a function that is not simulated is refused by name", "[simulated]") {
  if (isReported("cudaFreeArray is not simulated")) return;
  cudaFreeArray(nullptr);
}

TEST_CASE("a report that repeats is printed once, with a count", "[simulated]") {
  if (const auto outcome = rerun({"--gpus", "1"})) {
    CHECK_THAT(outcome->output, ContainsSubstring("[1] occurred 3 times") && !ContainsSubstring("[2]"));
    CHECK(outcome->output.find("past the end") == outcome->output.rfind("past the end"));
    return;
  }
  for (int i = 0; i < 3; ++i) cudaMemset(Array<int>(1).data(), 0, 8);
}

TEST_CASE("the library's tests with kernels pass, and only their deliberate bad access is reported",
          "[simulated][unsanitized]") {
  for (const auto& [gpus, slices] : {std::pair{"h100,a100,t4", "off"}, {"1", "16,8,8"}}) {
    const Outcome outcome = runProgram(
        {built("lib/cli/gpuctx"), "simulate", "--gpus", gpus, "--", built("test/sim/kernels-shared")},
        {std::string("GPUCTX_SLICES=") + slices});
    if (outcome.output.contains("cannot run")) SKIP("that program needs nvcc");
    CHECK_THAT(outcome.output, ContainsSubstring("[1] kernel store") && !ContainsSubstring("[2]") &&
                                   !ContainsSubstring("FAILED"));
    CHECK(outcome.status == 70);
  }
}

TEST_CASE("a program with a static runtime is refused", "[simulated]") {
  const Outcome outcome =
      runProgram({built("lib/cli/gpuctx"), "simulate", "--", built("test/kernels-legacy")});
  if (outcome.output.contains("cannot run")) SKIP("that program needs nvcc");
  CHECK_THAT(outcome.output, ContainsSubstring("static CUDA runtime"));
  CHECK(outcome.status == 69);
}

// The C interface to splits and runs.

#include "c/status.hpp"
#include "context/context_state.hpp"

using namespace gpuctx;
using namespace gpuctx::detail;

namespace {

/// Adapts a C function to the C++ Body concept.
struct CBody {
  gpuctxBody function;
  void* data;

  void operator()(Device& device, Range range) const {
    const std::uint64_t failures = failureCount();
    const int code = function(device.id(), range.begin, range.end, data);
    if (code == 0) return;
    // The last error is per thread, and a body usually runs on a worker, so copy it into the exception.
    const std::string cause = failureCount() == failures ? "" : fmt::format(", after: {}", gpuctxLastError());
    throw BodyFailure(fmt::format("GPU {}: the body for items [{}, {}) returned {}{}", device.id(),
                                  range.begin, range.end, code, cause),
                      code, device.id());
  }

  /// `peek` and `take` read the last error of the caller's CUDA runtime. See Note [Whose last error].
  BodyRef toBodyRef(gpuctxErrorReader peek, gpuctxErrorReader take) const {
    required(function, "body");
    BodyRef body(*this);
    if (peek && take) {
      body.peekAtLastError = reinterpret_cast<cudaError_t (*)()>(peek);
      body.takeLastError = reinterpret_cast<cudaError_t (*)()>(take);
    }
    return body;
  }
};

SplitOptions toSplitOptions(const gpuctxSplitOptions* given, Index n) {
  SplitOptions options;
  if (!given) return options;
  const std::size_t devices = toSize(given->deviceCount, "deviceCount");
  if ((given->weights || given->capacities) && devices == 0)
    throwInvalid("weights or capacities are given, but deviceCount is 0");
  if (given->weights) options.weights.assign(given->weights, given->weights + devices);
  if (given->capacities) options.capacities.assign(given->capacities, given->capacities + devices);
  if (given->costs) options.costs = {given->costs, toSize(n, "n")};
  if (given->granularity != 0) options.granularity = given->granularity;
  options.score = toScore(given->score);
  options.bytesPerItem = given->bytesPerItem;
  return options;
}

}  // namespace

gpuctxStatus gpuctxSplit(int64_t n, const gpuctxSplitOptions* options, gpuctxShare* shares, int maxCount,
                         int* count) {
  return statusOf([&] {
    required(shares, "shares");
    required(count, "count");
    const Split split = GpuContext::instance().split(n, toSplitOptions(options, n));
    requireMaxCount(split.size(), maxCount);
    std::ranges::transform(split, shares, [](const Share& share) {
      return gpuctxShare{share.device, share.range.begin, share.range.end};
    });
    *count = static_cast<int>(split.size());
  });
}

gpuctxStatus gpuctxRunIn(gpuctxErrorReader peek, gpuctxErrorReader take, const gpuctxShare* shares, int count,
                         gpuctxBody body, void* data) {
  return statusOf([&] {
    std::vector<Share> split;
    for (const gpuctxShare& share : std::span(&required(shares, "shares"), toSize(count, "count")))
      split.push_back({share.device, {share.begin, share.end}});
    ContextState::instance().run(Split(std::move(split)), CBody{body, data}.toBodyRef(peek, take), nullptr);
  });
}

gpuctxStatus gpuctxParallelForIn(gpuctxErrorReader peek, gpuctxErrorReader take, int64_t n,
                                 const gpuctxLoopOptions* options, gpuctxBody body, void* data) {
  return statusOf([&] {
    LoopOptions loop;
    if (options && options->granularity != 0) loop.granularity = options->granularity;
    if (options && options->maxChunk != 0) loop.maxChunk = options->maxChunk;
    if (options) loop.score = toScore(options->score);
    ContextState::instance().parallelFor(n, loop, CBody{body, data}.toBodyRef(peek, take));
  });
}

#undef gpuctxRun
#undef gpuctxParallelFor

gpuctxStatus gpuctxRun(const gpuctxShare* shares, int count, gpuctxBody body, void* data) {
  return gpuctxRunIn(nullptr, nullptr, shares, count, body, data);
}

gpuctxStatus gpuctxParallelFor(int64_t n, const gpuctxLoopOptions* options, gpuctxBody body, void* data) {
  return gpuctxParallelForIn(nullptr, nullptr, n, options, body, data);
}

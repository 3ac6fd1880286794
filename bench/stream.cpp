#include <algorithm>

#include "support/harness.hpp"
#include "support/kernels.hpp"

using namespace gpuctx;
using namespace gpuctx::bench;

namespace {

constexpr Index largest = Index{1} << 30;

void stream(std::span<const float> x, std::span<float> y) {
  streamThrough(std::ssize(x), std::tuple{input(x), output(y)},
                [](Device& device, Range chunk, const float* in, float* out) {
                  launchLight(chunk.size(), in, out, device.stream());
                });
}

void compare(Bench& bench, const std::string& what, std::span<const float> x, std::span<float> y,
             const char* peerName, const Action& peer) {
  const auto samples = timeInTurns(x.size() > 1 << 26   ? 3
                                   : x.size() > 1 << 20 ? 15
                                                        : 201,
                                   {peer, [&] { stream(x, y); }});
  std::ranges::fill(y, 0);
  stream(x, y);
  verify(std::ranges::equal(y, x, {}, {}, [](float value) { return 2 * value + 1; }), what);
  const auto rate = [&](const Sample& seconds) {
    return static_cast<double>(x.size_bytes()) / seconds.median() / 1e9;
  };
  bench.add({what + ", " + bytesText(x.size_bytes()), "ms", samples[1] * 1e3, peerName, samples[0] * 1e3,
             fmt::format("{:.1f} against {:.1f} GB/s each way", rate(samples[1]), rate(samples[0]))});
}

void measure(Bench& bench) {
  Device& device = bench.devices({}).fastest();
  device.makeCurrent();
  const DeviceBuffer<float> in(device, largest);
  const DeviceBuffer<float> out(device, largest);
  const auto x = randomValues<float>(largest);
  std::vector<float> y(largest);
  for (const Index n : {Index{300'001}, Index{5'000'000}, Index{50'000'000}, largest}) {
    compare(bench, "pageable", std::span(x).first(n), std::span(y).first(n), "copy, run, copy", [&] {
      check(cudaMemcpy(in.data(), x.data(), n * sizeof(float), cudaMemcpyHostToDevice));
      launchLight(n, in.data(), out.data(), nullptr);
      check(cudaMemcpy(y.data(), out.data(), n * sizeof(float), cudaMemcpyDeviceToHost));
    });
  }

  const PinnedBuffer<float> pinnedX(largest);
  const PinnedBuffer<float> pinnedY(largest);
  copyBytes(pinnedX.data(), x.data(), pinnedX.bytes());
  Lease second = device.lease();
  for (const Index n : {Index{5'000'000}, largest}) {
    compare(bench, "pinned", {pinnedX.data(), pinnedX.data() + n}, {pinnedY.data(), pinnedY.data() + n},
            "the link, both ways at once", [&] {
              check(cudaMemcpyAsync(in.data(), pinnedX.data(), n * sizeof(float), cudaMemcpyHostToDevice,
                                    device.stream()));
              check(cudaMemcpyAsync(pinnedY.data(), out.data(), n * sizeof(float), cudaMemcpyDeviceToHost,
                                    second.stream()));
              device.synchronize();
            });
  }
}

}  // namespace

int main(int argc, char** argv) {
  return Bench::main(argc, argv, "How fast does a host array pass through a light kernel and back?", measure);
}

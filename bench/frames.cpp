#include <gpuctx/linalg.hpp>

#include <cublas_v2.h>
#include <fmt/ostream.h>
#include <algorithm>

#include "support/harness.hpp"

using namespace gpuctx;
using namespace gpuctx::bench;

namespace {

constexpr int frames = 10'000;
constexpr float gain = -0.4F;
constexpr float leak = 0.5F;

/// Equal blocks of columns, whose terms are added on the first device. On one device: copy, multiply, copy.
class ByHand {
 public:
  ByHand(int rows, int columns, const std::vector<float>& a) : rows_(rows) {
    GpuContext& gpus = GpuContext::instance();
    for (const auto [id, range] :
         gpus.split(columns, {.weights = std::vector(gpus.activeGPUs().size(), 1.0)})) {
      Device& device = gpus.device(id);
      const DeviceGuard guard(device);
      blocks_.push_back({range,
                         {device, std::span(a).subspan(range.begin * rows, range.size() * rows)},
                         {device, range.size()},
                         {device, std::vector<float>(rows)}});
      check(cudaEventCreateWithFlags(&blocks_.back().done, cudaEventDisableTiming));
      blocks_.front().a.device().openPeer(device);
    }
  }
  ByHand(const ByHand&) = delete;
  ByHand& operator=(const ByHand&) = delete;
  ~ByHand() {
    for (const Block& block : blocks_) cudaEventDestroy(block.done);
  }

  /// The last y stays on the GPU.
  void frame(const float* x, float* y) const {
    const Block& first = blocks_.front();
    const float zero = 0;
    const float one = 1;
    for (const Block& block : blocks_) {
      Device& device = block.a.device();
      const DeviceGuard guard(device);
      check(cudaMemcpyAsync(block.x.data(), x + block.columns.begin, block.x.bytes(), cudaMemcpyHostToDevice,
                            device.stream()));
      check(cublasSgemv_64(device.cublas(), CUBLAS_OP_N, rows_, block.columns.size(), &gain, block.a.data(),
                           rows_, block.x.data(), 1, &block == &first ? &leak : &zero, block.y.data(), 1));
      if (&block != &first) check(cudaEventRecord(block.done, device.stream()));
    }
    Device& device = first.a.device();
    const DeviceGuard guard(device);
    for (const Block& block : std::span(blocks_).subspan(1)) {
      check(cudaStreamWaitEvent(device.stream(), block.done));
      check(cublasSaxpy(device.cublas(), rows_, &one, block.y.data(), 1, first.y.data(), 1));
    }
    check(cudaMemcpyAsync(y, first.y.data(), first.y.bytes(), cudaMemcpyDeviceToHost, device.stream()));
    check(cudaStreamSynchronize(device.stream()));
  }

 private:
  struct Block {
    Range columns;
    DeviceBuffer<float> a, x, y;
    cudaEvent_t done = nullptr;
  };
  int rows_;
  std::vector<Block> blocks_;
};

void compare(Bench& bench, GpuContext& gpus, int rows, int columns) {
  const auto a = randomValues<float>(Index{rows} * columns, 1);
  const PinnedBuffer<float> x(columns);
  std::ranges::copy(randomValues<float>(columns, 2), x.begin());
  const PinnedBuffer<float> y(rows);
  const PinnedBuffer<float> expected(rows);
  const auto timeByHand = [&] {
    const ByHand byHand(rows, columns, a);
    return timeInTurns(frames / 10, {[&] { byHand.frame(x.data(), expected.data()); }})[0] * 1e6;
  };

  std::optional<DenseMatrix<float>> matrix;
  const double setUp = secondsOf([&] { matrix.emplace(rows, columns, a.data(), rows); });
  DenseMatrix<float>& made = matrix.value();  // NOLINT(bugprone-unchecked-optional-access)
  Sample ours = timeInTurns(frames, {[&] { made.multiply(gain, x, leak, y); }})[0] * 1e6;
  std::ranges::sort(ours.values);
  const std::vector<int> active = gpus.activeGPUs();
  const std::string name = fmt::format("{} x {}", rows, columns);
  bench.add({name, "us", ours, active.size() > 1 ? "equal column blocks" : "copy, cublasSgemv, copy",
             timeByHand(),
             fmt::format("99.9% within {:.1f}, at most {:.1f}; made in {:.2f} s; {}",
                         ours.values[frames - frames / 1000 - 1], ours.values.back(), setUp,
                         fmt::streamed(made.layout()))});
  verify(std::ranges::equal(y, expected, [](float u, float v) { return std::abs(u - v) < 1e-3; }),
         "the command vector");
  if (active.size() == 1) return;
  gpus.setActiveGPUs({gpus.fastest().id()});
  bench.add({name, "us", ours, "the best single device, by hand", timeByHand()});
  gpus.setActiveGPUs(active);
}

void measure(Bench& bench) {
  GpuContext& gpus = bench.devices({64, 32, 16, 8});
  for (const auto& [rows, columns] :
       {std::pair{4802, 19078}, {1024, 2400}, {1089, 6827}, {100'003, 37}, {37, 100'003}})
    compare(bench, gpus, rows, columns);
}

}  // namespace

int main(int argc, char** argv) {
  return Bench::main(
      argc, argv, "How long does a frame of a control loop take, from host vector to host vector?", measure);
}

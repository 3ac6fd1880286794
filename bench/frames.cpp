#include <gpuctx/linalg.hpp>

#include <cublas_v2.h>
#include <fmt/ostream.h>
#include <algorithm>
#include <limits>

#include "support/graph.hpp"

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
  DenseMatrix<float>& created = matrix.value();  // NOLINT(bugprone-unchecked-optional-access)
  const Sample ours = timeInTurns(frames, {[&] { created.multiply(gain, x, leak, y); }})[0] * 1e6;
  const std::vector<int> active = gpus.activeGPUs();
  const std::string name = fmt::format("{} x {}", rows, columns);
  bench.add({name, "us", ours, active.size() > 1 ? "equal column blocks" : "copy, cublasSgemv, copy",
             timeByHand(),
             fmt::format("99.9% within {:.1f}, at most {:.1f}; created in {:.2f} s; {}", ours.quantile(0.999),
                         ours.quantile(1), setUp, fmt::streamed(created.layout()))});
  verify(std::ranges::equal(y, expected, [](float u, float v) { return std::abs(u - v) < 1e-3; }), "y");
  if (active.size() == 1) return;
  gpus.setActiveGPUs({gpus.fastest().id()});
  bench.add({name, "us", ours, "the best single device, by hand", timeByHand()});
  gpus.setActiveGPUs(active);
}

/// One device's block of the matrix, with a handle and a workspace for capturing its product.
class CapturedBlock {
 public:
  CapturedBlock(Device& device, Range rows, Range columns, const float* a, Index lda)
      : rows_(rows),
        columns_(columns),
        a_(device, rows.size() * columns.size()),
        x_(device, columns.size()),
        workspace_(device, Index{4} << 20) {
    const DeviceGuard guard(device);
    const std::size_t columnBytes = rows.size() * sizeof(float);
    copyRows(a_.data(), columnBytes, a + rows.begin + columns.begin * lda, lda * sizeof(float), columnBytes,
             columns.size());
    check(cublasCreate(&handle_));
    check(cublasSetStream(handle_, device.stream()));
    check(cublasSetSmCountTarget(handle_, device.properties().multiProcessorCount));
    check(cublasSetWorkspace(handle_, workspace_.data(), workspace_.bytes()));
  }
  CapturedBlock(const CapturedBlock&) = delete;
  CapturedBlock& operator=(const CapturedBlock&) = delete;
  ~CapturedBlock() { cublasDestroy(handle_); }

  /// x and y are the whole vectors, in pinned memory. The GEMV writes straight to y.
  void enqueue(const float* x, float beta, float* y) const {
    check(cudaMemcpyAsync(x_.data(), x + columns_.begin, x_.bytes(), cudaMemcpyHostToDevice,
                          x_.device().stream()));
    check(cublasSgemv_64(handle_, CUBLAS_OP_N, rows_.size(), columns_.size(), &gain, a_.data(), rows_.size(),
                         x_.data(), 1, &beta, y + rows_.begin, 1));
  }

 private:
  Range rows_, columns_;
  DeviceBuffer<float> a_, x_;
  DeviceBuffer<char> workspace_;
  cublasHandle_t handle_ = nullptr;
};

/// A control loop's matrix and its pinned vectors.
struct Problem {
  Problem(Index rowCount, Index columnCount)
      : rows(rowCount), columns(columnCount), a(randomValues<float>(rows * columns, 1)), x(columns), y(rows) {
    std::ranges::copy(randomValues<float>(columns, 2), x.begin());
    // The y that repeated frames converge to.
    limit.resize(rows);
    for (Index j = 0; j < columns; ++j) {
      for (Index i = 0; i < rows; ++i) limit[i] += double{gain} / (1 - leak) * a[i + j * rows] * x[j];
    }
  }

  /// Splits over all devices, in proportion to their speed.
  Split split(Cut cut) const {
    return GpuContext::instance().split(cut == Cut::rows ? rows : columns, {.granularity = 8});
  }

  Sample time(int count, const Action& frame) const {
    std::ranges::fill(y, 0);
    const Sample sample = timeInTurns(count, {frame})[0] * 1e6;
    verify(std::ranges::equal(y, limit, [](double u, double v) { return std::abs(u - v) < 1e-2; }), "y");
    return sample;
  }

  Index rows, columns;
  std::vector<float> a;
  PinnedBuffer<float> x, y;
  std::vector<double> limit;
};

/// Times one graph over all devices. Blocks of rows update y in place. Blocks of columns each write a term to
/// pinned memory, and the host adds the terms.
Sample timeByGraph(GpuContext& gpus, const Problem& problem, Cut cut) {
  const Index rows = problem.rows;
  const bool byRows = cut == Cut::rows;
  const Split split = problem.split(cut);
  const PerDevice<CapturedBlock> blocks([&](Device& device) {
    const Range range = split.rangeOf(device.id());
    return CapturedBlock(device, byRows ? range : Range{0, rows}, byRows ? Range{0, problem.columns} : range,
                         problem.a.data(), rows);
  });
  const PinnedBuffer<float> terms(rows * std::ssize(split));
  const Action enqueue = [&] {
    float* term = terms.data();
    gpus.enqueue(split, [&](Device& device, Range) {
      blocks[device].enqueue(problem.x.data(), byRows ? leak : 0, byRows ? problem.y.data() : term);
      term += rows;
    });
  };
  enqueue();  // creates the blocks, which a capture cannot do
  gpus.synchronize();
  Device& first = gpus.device(split[0].device);
  const DeviceGuard guard(first);
  const Graph graph(first.stream(), enqueue);
  return problem.time(frames / 10, [&] {
    graph.launchAndWait();
    if (byRows) return;
    float* const y = problem.y.data();
    for (Index i = 0; i < rows; ++i) y[i] *= leak;
    for (const float* term = terms.begin(); term != terms.end(); term += rows)
      std::transform(y, y + rows, term, y, std::plus());
  });
}

/// The search for a layout may leave slow devices out. This times the best layout that uses all of them.
void compareOnAllDevices(Bench& bench, GpuContext& gpus, const Problem& problem) {
  const auto time = [&](const DenseLayout& layout, int count) {
    DenseMatrix<float> matrix(problem.rows, problem.columns, problem.a.data(), problem.rows, layout);
    return problem.time(count, [&] { matrix.multiply(gain, problem.x, leak, problem.y); });
  };
  DenseLayout best;
  double shortest = std::numeric_limits<double>::infinity();
  for (const Cut cut : {Cut::rows, Cut::columns}) {
    for (const bool transposed : {false, true}) {
      for (const bool graph : {false, true}) {
        const DenseLayout layout{cut, problem.split(cut), transposed, graph};
        if (const double median = time(layout, 100).median(); median < shortest) {
          shortest = median;
          best = layout;
        }
      }
    }
  }
  verify(!std::ranges::any_of(best.split, &Range::empty, &Share::range), "a device has no block");
  const Sample ours = time(best, frames);
  const Sample byRows = timeByGraph(gpus, problem, Cut::rows);
  const Sample byColumns = timeByGraph(gpus, problem, Cut::columns);
  const bool rowsWin = byRows.median() < byColumns.median();
  bench.add({fmt::format("{} x {}, on all devices", problem.rows, problem.columns), "us", ours,
             rowsWin ? "one graph, blocks of rows" : "one graph, blocks of columns",
             rowsWin ? byRows : byColumns,
             fmt::format("99.9% within {:.1f}; {}", ours.quantile(0.999), fmt::streamed(best))});
}

void measure(Bench& bench) {
  GpuContext& gpus = bench.devices({64, 32, 16, 8});
  for (const auto& [rows, columns] :
       {std::pair{4802, 19078}, {1024, 2400}, {1089, 6827}, {100'003, 37}, {37, 100'003}})
    compare(bench, gpus, rows, columns);
  compareOnAllDevices(bench, gpus, {4802, 19078});
  compareOnAllDevices(bench, gpus, {1024, 2400});
}

}  // namespace

int main(int argc, char** argv) {
  return Bench::main(
      argc, argv, "How long does a frame of a control loop take, from host vector to host vector?", measure);
}

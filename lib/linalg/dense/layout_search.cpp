#include "linalg/dense/layout_search.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>

#include "core/floating_point_scope.hpp"
#include "core/tuning.hpp"
#include "linalg/dense/dense_blocks.hpp"
#include "memory/device_memory.hpp"

namespace gpuctx::detail {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr Seconds maxSearchTime(1);
constexpr Seconds roughTiming(0.001);
constexpr Seconds preciseTiming(0.01);
constexpr std::size_t finalists = 3;
constexpr int rebalanceRounds = 3;

struct Candidate {
  DenseLayout layout;
  double seconds = std::numeric_limits<double>::infinity();

  double cost() const {
    return seconds * (1 + tuning::denseMinGainPerDevice * static_cast<double>(layout.split.size()));
  }
};

class LayoutSearch {
 public:
  LayoutSearch(const DeviceScope& scope, const Devices& devices, const Blas& blas, Index rows, Index columns)
      : scope_(scope), blas_(blas), rows_(rows), columns_(columns), devices_(fastestFirst(devices)) {
    scope.start(true);
    const DeviceGuard guard(*devices_.front());
    x_ = PinnedBuffer<std::byte>(static_cast<Index>(columns * blas.bytes));
    y_ = PinnedBuffer<std::byte>(static_cast<Index>(rows * blas.bytes));
    for (Device* device : devices_) availableBytes_.push_back(plannableBytes(*device));
  }

  DenseLayout run() {
    std::vector<Candidate> candidates = survey();
    // If none fits, return the one on all devices, whose allocation then reports how much memory is missing.
    if (std::ranges::all_of(candidates, [](const Candidate& each) { return std::isinf(each.seconds); }))
      return candidates.front().layout;
    std::ranges::sort(candidates, {}, &Candidate::cost);
    candidates.resize(std::min(finalists, candidates.size()));
    for (Candidate& candidate : candidates) refine(candidate);
    return std::ranges::min(candidates, {}, &Candidate::cost).layout;
  }

 private:
  bool isOutOfTime() const { return Clock::now() > deadline_; }

  /// Splits over the fastest devices, one per weight, and within each device's memory if that is possible.
  Split splitFor(Cut cut, std::vector<double> weights) const {
    const Index size = cut == Cut::rows ? rows_ : columns_;
    const std::size_t itemBytes = (cut == Cut::rows ? columns_ : rows_) * blas_.bytes;
    SplitOptions options{std::move(weights), size >= 64 * std::ssize(devices_) ? 8 : 1};
    Index total = 0;
    for (std::size_t i = 0; i < options.weights.size(); ++i) {
      const Index capacity = options.capacities.emplace_back(availableBytes_[i] / itemBytes /
                                                             options.granularity * options.granularity);
      total += options.weights[i] > 0 ? capacity : 0;
    }
    if (total < size) options.capacities.clear();
    std::vector<Share> shares;
    for (const Range& range : divide(size, options)) shares.push_back({devices_[shares.size()]->id(), range});
    return Split(std::move(shares));
  }

  /// Times several products and takes the median, which is infinite if the layout does not fit. `shares`
  /// receives each device's time.
  Candidate measure(const DenseLayout& layout, Seconds duration, std::vector<double>* shares = nullptr) {
    try {
      DenseBlocks blocks(blas_, rows_, columns_, layout);
      const auto time = [&] {
        const Clock::time_point start = Clock::now();
        blocks.multiply(scope_, 1, MemoryRef::pinned(x_.data()), 0, MemoryRef::pinned(y_.data()));
        return Seconds(Clock::now() - start).count();
      };
      std::vector times{time()};  // the first product loads the kernels
      // The time limit starts here, so that it excludes creating the first handle.
      if (deadline_ == Clock::time_point::max())
        deadline_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(maxSearchTime);
      const auto end = Clock::now() + duration;
      do {
        times.push_back(time());
      } while ((times.size() < 5 || Clock::now() < end) && !isOutOfTime());
      if (shares) *shares = blocks.secondsByShare(scope_);
      std::ranges::sort(times);
      return {layout, times[(times.size() - 1) / 2]};
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::outOfMemory) throw;
      return {layout};
    }
  }

  /// Times each candidate roughly. Those that suit a large matrix come first, since its search may run out of
  /// time.
  std::vector<Candidate> survey() {
    std::vector<Candidate> candidates;
    double best = std::numeric_limits<double>::infinity();
    for (std::size_t count = devices_.size(); count > 0; count = count > 4 ? count * 3 / 4 : count - 1) {
      std::vector<double> weights;
      for (const Device* device : std::span(devices_).first(count))
        weights.push_back(device->score(Score::bandwidth));
      for (int variant = 0;
           variant < (count > 1 ? 8 : 4) && static_cast<double>(count) * tuning::denseSecondsPerDevice < best;
           ++variant) {
        const Cut cut = variant < 4 ? Cut::rows : Cut::columns;
        candidates.push_back(
            measure({cut, splitFor(cut, weights), variant % 2 == 0, variant % 4 < 2}, roughTiming));
        best = std::min(best, candidates.back().seconds);
        if (isOutOfTime()) return candidates;
      }
    }
    return candidates;
  }

  /// Times a candidate precisely, and adjusts its split so that the devices finish together.
  void refine(Candidate& candidate) {
    DenseLayout layout = candidate.layout;
    for (int round = 0; round <= (layout.split.size() > 1 ? rebalanceRounds : 0) && !isOutOfTime(); ++round) {
      std::vector<double> seconds;
      const Candidate measured = measure(layout, preciseTiming, &seconds);
      if (round == 0 || measured.seconds < candidate.seconds) candidate = measured;
      if (seconds.empty()) return;
      std::vector<double> weights;
      for (const Share& share : layout.split)
        weights.push_back(static_cast<double>(share.range.size()) / std::max(1e-9, seconds[weights.size()]));
      layout.split = splitFor(layout.cut, weights);
    }
  }

  const DeviceScope& scope_;
  const Blas& blas_;
  const Index rows_;
  const Index columns_;
  PinnedBuffer<std::byte> x_, y_;
  Devices devices_;
  std::vector<std::size_t> availableBytes_;
  Clock::time_point deadline_ = Clock::time_point::max();
};

}  // namespace

DenseLayout searchLayout(const DeviceScope& scope, const Devices& devices, const Blas& blas, Index rows,
                         Index columns) {
  const FloatingPointScope noTraps;
  return LayoutSearch(scope, devices, blas, rows, columns).run();
}

}  // namespace gpuctx::detail

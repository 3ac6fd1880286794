// The search for a dense matrix's layout. cuBLAS's speed jumps with the shape, launches cost as much as a
// small product, and slices share one memory, so no score can tell which is best: each candidate is built,
// and timed.

#include <gpuctx/context.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>

#include "context/context_state.hpp"
#include "core/floating_point_scope.hpp"
#include "data/pool.hpp"
#include "linalg/dense/dense_blocks.hpp"

namespace gpuctx::detail {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr Seconds longestSearch(1);
constexpr Seconds roughTiming(0.001);
constexpr Seconds carefulTiming(0.01);
constexpr std::size_t finalists = 3;
constexpr int reweighings = 3;
/// The least that launching on a device and waiting for it takes.
constexpr double secondsPerDevice = 2e-6;
/// Every device is a source of jitter, so one more must gain at least this part.
constexpr double gainPerDevice = 0.002;

struct Candidate {
  DenseLayout layout;
  double seconds = std::numeric_limits<double>::infinity();

  double cost() const { return seconds * (1 + gainPerDevice * static_cast<double>(layout.split.size())); }
};

class Search {
 public:
  Search(const Arithmetic& arithmetic, Index rows, Index columns)
      : arithmetic_(arithmetic), rows_(rows), columns_(columns) {
    ContextState& context = ContextState::instance();
    const std::vector<Part> parts = context.activeParts({});
    context.runner.start(parts, true);
    for (const Part& part : parts) devices_.push_back(part.device);
    devices_ = fastestFirst(std::move(devices_));
    const DeviceGuard guard(*devices_.front());
    x_ = PinnedBuffer<std::byte>(static_cast<Index>(columns * arithmetic.bytes));
    y_ = PinnedBuffer<std::byte>(static_cast<Index>(rows * arithmetic.bytes));
    for (Device* device : devices_) room_.push_back(roomOn(*device));
  }

  DenseLayout run() {
    std::vector<Candidate> candidates = survey();
    // If none fits, the one on all devices tells by how much it does not.
    if (std::ranges::all_of(candidates, [](const Candidate& each) { return std::isinf(each.seconds); }))
      return candidates.front().layout;
    std::ranges::sort(candidates, {}, &Candidate::cost);
    candidates.resize(std::min(finalists, candidates.size()));
    for (Candidate& candidate : candidates) refine(candidate);
    return std::ranges::min(candidates, {}, &Candidate::cost).layout;
  }

 private:
  bool isOver() const { return Clock::now() > deadline_; }

  /// The fastest devices, one for each weight, each within its memory if that is possible.
  Split cutUp(Cut cut, std::vector<double> weights) const {
    const Index size = cut == Cut::rows ? rows_ : columns_;
    const std::size_t itemBytes = (cut == Cut::rows ? columns_ : rows_) * arithmetic_.bytes;
    SplitOptions options{std::move(weights), size >= 64 * std::ssize(devices_) ? 8 : 1};
    Index total = 0;
    for (std::size_t i = 0; i < options.weights.size(); ++i) {
      const Index most =
          options.capacities.emplace_back(room_[i] / itemBytes / options.granularity * options.granularity);
      total += options.weights[i] > 0 ? most : 0;
    }
    if (total < size) options.capacities.clear();
    std::vector<Share> shares;
    for (const Range& range : divide(size, options)) shares.push_back({devices_[shares.size()]->id(), range});
    return Split(std::move(shares));
  }

  /// The median of at least a few products; infinite if the layout does not fit. `shares` gets each device's
  /// time.
  Candidate measure(const DenseLayout& layout, Seconds duration, std::vector<double>* shares = nullptr) {
    try {
      DenseBlocks blocks(arithmetic_, rows_, columns_, layout);
      const auto time = [&] {
        const Clock::time_point start = Clock::now();
        blocks.multiply(1, {x_.data(), {Memory::pinned}}, 0, {y_.data(), {Memory::pinned}});
        return Seconds(Clock::now() - start).count();
      };
      std::vector times{time()};  // it loads the kernels
      // Starting the first handle is no part of the search.
      if (deadline_ == Clock::time_point::max())
        deadline_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(longestSearch);
      const auto end = Clock::now() + duration;
      do {
        times.push_back(time());
      } while ((times.size() < 5 || Clock::now() < end) && !isOver());
      if (shares) *shares = blocks.secondsByShare();
      std::ranges::sort(times);
      return {layout, times[(times.size() - 1) / 2]};
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::outOfMemory) throw;
      return {layout};
    }
  }

  /// Begins with what is best for a large matrix, since for that the time may run out.
  std::vector<Candidate> survey() {
    std::vector<Candidate> candidates;
    double best = std::numeric_limits<double>::infinity();
    for (std::size_t count = devices_.size(); count > 0; count = count > 4 ? count * 3 / 4 : count - 1) {
      std::vector<double> weights;
      for (const Device* device : std::span(devices_).first(count))
        weights.push_back(device->score(Score::bandwidth));
      for (int variant = 0;
           variant < (count > 1 ? 8 : 4) && static_cast<double>(count) * secondsPerDevice < best; ++variant) {
        const Cut cut = variant < 4 ? Cut::rows : Cut::columns;
        candidates.push_back(
            measure({cut, cutUp(cut, weights), variant % 2 == 0, variant % 4 < 2}, roughTiming));
        best = std::min(best, candidates.back().seconds);
        if (isOver()) return candidates;
      }
    }
    return candidates;
  }

  /// Times it again, with care, and moves its cuts toward where the devices finish together.
  void refine(Candidate& candidate) {
    DenseLayout layout = candidate.layout;
    for (int round = 0; round <= (layout.split.size() > 1 ? reweighings : 0) && !isOver(); ++round) {
      std::vector<double> seconds;
      const Candidate tried = measure(layout, carefulTiming, &seconds);
      if (round == 0 || tried.seconds < candidate.seconds) candidate = tried;
      if (seconds.empty()) return;
      std::vector<double> weights;
      for (const Share& share : layout.split)
        weights.push_back(static_cast<double>(share.range.size()) / std::max(1e-9, seconds[weights.size()]));
      layout.split = cutUp(layout.cut, weights);
    }
  }

  const Arithmetic& arithmetic_;
  const Index rows_;
  const Index columns_;
  PinnedBuffer<std::byte> x_, y_;
  std::vector<Device*> devices_;
  std::vector<std::size_t> room_;
  Clock::time_point deadline_ = Clock::time_point::max();
};

}  // namespace

DenseLayout searchLayout(const Arithmetic& arithmetic, Index rows, Index columns) {
  const FloatingPointScope noTraps;
  return Search(arithmetic, rows, columns).run();
}

}  // namespace gpuctx::detail

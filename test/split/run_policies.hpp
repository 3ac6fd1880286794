#pragma once

// Runs the policies on a made-up node, as the library runs them on devices.

#include <deque>
#include <limits>

#include "made_up_node.hpp"
#include "split/balance_model.hpp"
#include "split/chunk_scheduler.hpp"

namespace gpuctx::test {

struct LoopResult {
  double seconds = 0;
  std::vector<Range> chunks = {};  ///< in the order assigned
  std::vector<Index> items;        ///< per device
};

/// `onTick(now)` may change the node.
inline LoopResult runLoop(detail::ChunkScheduler scheduler, MadeUpNode& node,
                          const std::function<void(double)>& onTick = {}) {
  struct Running {
    double end;
    double seconds;
  };
  const std::size_t count = node.speeds.size();
  std::vector<std::deque<Running>> queues(count);
  LoopResult result{.items = std::vector<Index>(count)};
  const auto ask = [&](std::size_t d) {
    for (Range chunk = scheduler.next(d); !chunk.empty(); chunk = scheduler.next(d)) {
      const double seconds = node.seconds(d, chunk);
      queues[d].push_back({(queues[d].empty() ? result.seconds : queues[d].back().end) + seconds, seconds});
      result.chunks.push_back(chunk);
      result.items[d] += chunk.size();
    }
  };
  for (;;) {
    for (std::size_t d = 0; d < count; ++d) {
      if (queues[d].empty()) ask(d);
    }
    const auto first = std::ranges::min_element(queues, {}, [](const auto& queue) {
      return queue.empty() ? std::numeric_limits<double>::infinity() : queue.front().end;
    });
    if (first->empty()) return result;
    const auto d = static_cast<std::size_t>(first - queues.begin());
    result.seconds = first->front().end;
    scheduler.finished(d, first->front().seconds);
    first->pop_front();
    if (onTick) onTick(result.seconds);
    ask(d);
  }
}

struct Step {
  double efficiency;  ///< of the run, without its noise
  double moved;       ///< the part of the items that changed owner after it
};

/// One run and one rebalance.
inline Step step(detail::BalanceModel& model, MadeUpNode& node) {
  const std::vector<Range> before = model.ranges();
  std::vector<double> seconds(before.size());
  double finish = 0;
  for (std::size_t d = 0; d < before.size(); ++d) {
    seconds[d] = node.seconds(d, before[d]);
    finish = std::max(finish, node.exactSeconds(d, before[d]));
  }
  model.observe(seconds);
  model.rebalance();
  Index kept = 0;
  for (std::size_t d = 0; d < before.size(); ++d) {
    const Range after = model.ranges()[d];
    kept += std::max<Index>(0, std::min(after.end, before[d].end) - std::max(after.begin, before[d].begin));
  }
  return {node.ideal() / finish, 1 - static_cast<double>(kept) / static_cast<double>(node.n)};
}

}  // namespace gpuctx::test

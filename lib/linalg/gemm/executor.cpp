// A step goes to its stream once the steps that it waits for have gone to theirs. See Note [One thread
// drives].

#include "linalg/gemm/executor.hpp"

#include <gpuctx/buffer.hpp>

#include <algorithm>
#include <deque>

#include "data/lane.hpp"
#include "device/device_state.hpp"
#include "linalg/blas.hpp"

namespace gpuctx::detail {
namespace {

using gemm_plan::Step;
using gemm_plan::Track;
using gemm_plan::View;

/// One device's memory and streams.
struct Station {
  Station(const DeviceMemory& room, std::array<std::size_t, 2> bytes)
      : device(room.device()),
        handles(device),
        memory(room),
        queues(queuesOf(device)),
        up(device, Direction::up, queue(Track::load).stream, bytes[0]),
        down(device, Direction::down, queue(Track::store).stream, bytes[1]) {
    const Point allocated(queue(Track::compute));
    for (const Track track : {Track::load, Track::pull}) allocated.holdBack(queue(track));
  }

  static std::array<Queue, 4> queuesOf(Device& device) {
    const Staging& staging = Staging::of(device);
    return {staging.up.queue(), staging.across.queue(), Queue::mainOf(device), staging.down.queue()};
  }
  Queue queue(Track track) const { return queues[static_cast<std::size_t>(track)]; }
  Location location() const { return memoryOf(device); }

  Device& device;
  const HandleScope handles;
  const DeviceMemory& memory;
  const std::array<Queue, 4> queues;
  Lane up;
  Lane down;
  /// By track: the steps that have not begun, last first.
  std::array<std::vector<std::size_t>, 4> waiting;
};

class Run {
 public:
  Run(const GemmArguments& arguments, const std::array<Location, 3>& locations,
      const gemm_plan::Schedule& schedule, std::span<const DeviceMemory> memory)
      : arguments_(arguments),
        arithmetic_(Arithmetic::of(arguments.type)),
        locations_(locations),
        steps_(schedule.steps),
        states_(steps_.size()) {
    std::vector<std::array<std::size_t, 2>> bytes(memory.size());
    for (const Step& step : steps_) {
      if (step.track == Track::load || step.track == Track::store)
        bytes[step.worker][step.track == Track::store] +=
            step.rows.size() * step.columns.size() * arithmetic_.bytes;
      for (const std::size_t earlier : step.after) ++states_[earlier].followers;
    }
    for (std::size_t i = 0; i < memory.size(); ++i) {
      const DeviceGuard guard(memory[i].device());
      stations_.emplace_back(memory[i], bytes[i]);
    }
    for (std::size_t i = steps_.size(); i-- > 0;)
      stations_[steps_[i].worker].waiting[static_cast<std::size_t>(steps_[i].track)].push_back(i);
  }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  ~Run() {
    if (isComplete_) return;
    for (const Station& station : stations_) {
      for (const Queue& queue : station.queues) ignoringErrors([&] { waitFor(queue); });
    }
  }

  void toTheEnd() {
    const auto isHome = [](const Station& station) { return station.down.isFlushed(); };
    while (issued_ < steps_.size() || !std::ranges::all_of(stations_, isHome)) {
      bool advanced = false;
      for (Station& station : stations_) advanced = advance(station) || advanced;
      if (!advanced) stations_.front().up.idle();
    }
    // Every other step leads to a store. One into pageable memory is known to be complete.
    for (const Station& station : stations_) {
      if (locations_[2].kind != Memory::pageable) waitFor(station.queue(Track::store));
    }
    isComplete_ = true;
  }

 private:
  struct State {
    bool isIssued = false;
    std::size_t followers = 0;
    std::unique_ptr<Point> end;  ///< until its last follower has been held back
  };

  bool advance(Station& station) {
    const DeviceGuard guard(station.device);
    bool began = false;
    const auto isIssued = [&](std::size_t step) { return states_[step].isIssued; };
    for (std::vector<std::size_t>& track : station.waiting) {
      for (; !track.empty() && std::ranges::all_of(steps_[track.back()].after, isIssued); track.pop_back()) {
        begin(track.back());
        began = true;
      }
    }
    const bool uploaded = station.up.advance();
    return station.down.advance() || uploaded || began;
  }

  void begin(std::size_t index) {
    const Step& step = steps_[index];
    Station& station = stations_[step.worker];
    if (step.track == Track::load || step.track == Track::store) {
      Lane& lane = step.track == Track::load ? station.up : station.down;
      if (!step.after.empty()) lane.then([this, index] { holdBack(index); });
      lane.push(hostTransfer(step, station));
      return lane.then([this, index] { markIssued(index); });
    }
    holdBack(index);
    step.track == Track::pull ? pull(step, station) : compute(step, station);
    markIssued(index);
  }

  Queue queueOf(std::size_t index) const {
    return stations_[steps_[index].worker].queue(steps_[index].track);
  }

  void holdBack(std::size_t index) {
    for (const std::size_t earlier : steps_[index].after) {
      State& state = states_[earlier];
      state.end->holdBack(queueOf(index));
      if (--state.followers == 0) state.end.reset();
    }
  }

  void markIssued(std::size_t index) {
    if (states_[index].followers > 0) states_[index].end = std::make_unique<Point>(queueOf(index));
    states_[index].isIssued = true;
    ++issued_;
  }

  std::byte* at(const Station& station, View view) const {
    return station.memory.data() + view.offset * arithmetic_.bytes;
  }

  Block block(const Step& step, void* to, Index toLd, const void* from, Index fromLd) const {
    const std::size_t each = arithmetic_.bytes;
    return Block::of(to, toLd * each, from, fromLd * each, step.rows.size() * each, step.columns.size());
  }

  Transfer hostTransfer(const Step& step, const Station& station) const {
    const auto matrix = static_cast<std::size_t>(step.matrix);
    const Index ld = std::array{arguments_.lda, arguments_.ldb, arguments_.ldc}[matrix];
    const std::size_t offset = (step.rows.begin + step.columns.begin * ld) * arithmetic_.bytes;
    if (step.track == Track::store) {
      return {block(step, static_cast<std::byte*>(arguments_.c) + offset, ld, at(station, step.view),
                    step.view.ld),
              locations_[matrix], station.location()};
    }
    const void* host = std::array<const void*, 3>{arguments_.a, arguments_.b, arguments_.c}[matrix];
    return {
        block(step, at(station, step.view), step.view.ld, static_cast<const std::byte*>(host) + offset, ld),
        station.location(), locations_[matrix]};
  }

  void pull(const Step& step, const Station& station) const {
    const Station& source = stations_[step.source];
    queueTransfer({block(step, at(station, step.view), step.view.ld, at(source, step.first), step.first.ld),
                   station.location(), source.location()},
                  station.device, station.queue(Track::pull));
  }

  void compute(const Step& step, const Station& station) const {
    const Arithmetic::Value factor = arithmetic_.encode(
        std::array<Number, 3>{0, 1, arguments_.beta}[static_cast<std::size_t>(step.factor)]);
    std::byte* c = at(station, step.view);
    if (step.depth == 0) {
      return arithmetic_.geam(station.device.cublas(), step.rows.size(), step.columns.size(),
                              arithmetic_.encode(1), {c, step.view.ld}, factor,
                              {at(station, step.first), step.first.ld}, c, step.view.ld);
    }
    arithmetic_.gemm(station.device.cublas(), step.rows.size(), step.columns.size(), step.depth,
                     arithmetic_.encode(arguments_.alpha),
                     {at(station, step.first), step.first.ld, arguments_.transA},
                     {at(station, step.second), step.second.ld, arguments_.transB}, factor, c, step.view.ld);
  }

  const GemmArguments& arguments_;
  const Arithmetic& arithmetic_;
  const std::array<Location, 3>& locations_;
  const std::vector<Step>& steps_;
  std::vector<State> states_;
  std::deque<Station> stations_;
  std::size_t issued_ = 0;
  bool isComplete_ = false;
};

}  // namespace

void runGemm(const GemmArguments& arguments, const std::array<Location, 3>& locations,
             const gemm_plan::Schedule& schedule, std::span<const DeviceMemory> memory) {
  Run(arguments, locations, schedule, memory).toTheEnd();
}

}  // namespace gpuctx::detail

#include "data/exchange.hpp"

#include <gpuctx/context.hpp>

#include <cublas_v2.h>
#include <algorithm>
#include <map>
#include <set>

#include "context/context_state.hpp"
#include "data/staging.hpp"
#include "data/transfer.hpp"
#include "device/device_state.hpp"

namespace gpuctx::detail {
namespace {

/// Less has been copied before the workers could wake.
constexpr std::size_t leastThreadedBytes = std::size_t{512} << 10;

/// With the target's device current.
void copy(const Move& move, void* target, Queue queue) {
  const Transfer transfer{Block::line(target, move.source, move.bytes),
                          {Memory::device, &DeviceState::of(*move.to).gpu},
                          {Memory::device, &DeviceState::of(*move.from).gpu}};
  queueTransfer(transfer, *move.to, queue);
}

template <class Real, class Axpy>
void add(Axpy axpy, const Move& move, const void* terms) {
  const Real one = 1;
  check(axpy(move.to->cublas(), static_cast<Index>(move.bytes / sizeof(Real)), &one,
             static_cast<const Real*>(terms), 1, static_cast<Real*>(move.target), 1),
        "adding arrays");
}

void carryOut(const Move& move, Queue queue) {
  const DeviceGuard guard(*move.to);
  if (move.realBytes == 0) return copy(move, move.target, queue);
  const bool direct = move.to->openPeer(*move.from).direct();
  const DeviceMemory landed(*move.to, nullptr, direct ? 0 : static_cast<Index>(move.bytes), 1);
  if (!direct) copy(move, landed.data(), queue);
  const void* terms = direct ? move.source : landed.data();
  DeviceState::of(*move.to).restoreDefaults();
  move.realBytes == sizeof(float) ? add<float>(cublasSaxpy_64, move, terms)
                                  : add<double>(cublasDaxpy_64, move, terms);
}

}  // namespace

void queueMoves(std::span<const Move> moves, const std::function<void()>& meanwhile) {
  // The main stream of `second` has a stake in what arrives at `first`.
  std::set<std::pair<Device*, Device*>> pairs;
  for (const Move& move : moves) {
    if (move.bytes == 0) continue;
    move.to->openPeer(*move.from);
    if (move.to != move.from) pairs.emplace(move.to, move.from);
    if (meanwhile) pairs.emplace(move.to, move.to);
  }
  const auto inlet = [&](Device* to) {
    return meanwhile ? Staging::of(*to).across.queue() : Queue::mainOf(*to);
  };
  // All are marked before any is held back, so that no device waits for another's moves.
  std::map<Device*, Point> ready;
  for (const auto& [to, other] : pairs) ready.try_emplace(other, Queue::mainOf(*other));
  if (meanwhile) meanwhile();
  for (const auto& [to, other] : pairs) ready.at(other).holdBack(inlet(to));
  try {
    for (const Move& move : moves) {
      if (move.bytes > 0) carryOut(move, inlet(move.to));
    }
    std::map<Device*, Point> done;
    for (const auto& [to, other] : pairs) done.try_emplace(to, inlet(to));
    for (const auto& [to, other] : pairs) done.at(to).holdBack(Queue::mainOf(*other));
  } catch (const Error&) {
    for (const auto& pair : pairs) ignoringErrors([&] { waitFor(inlet(pair.first)); });
    throw;
  }
}

void collectively(const char* call, std::span<Device* const> devices, const std::function<void()>& action) {
  ContextState& context = ContextState::instance();
  const auto turn = context.takeTurn(call);
  std::vector<Part> parts;
  for (Device* device : std::set(devices.begin(), devices.end())) parts.push_back({device, {}});
  std::ranges::sort(parts, {}, [](const Part& part) { return part.device->id(); });
  context.runner.inOrder(parts, action);
}

std::vector<Device*> holdersOf(const Split& split) {
  std::vector<Device*> devices;
  for (const Share& share : split) {
    Device& device = GpuContext::instance().device(share.device);
    if (!share.range.empty()) devices.push_back(&device);
  }
  return devices;
}

void fillWithZeros(const DeviceMemory& memory) {
  if (memory.bytes() == 0) return;
  const DeviceGuard guard(memory.device());
  check(cudaMemsetAsync(memory.data(), 0, memory.bytes(), memory.device().stream()), "clearing an array");
}

void runErrands(std::span<const Errand> errands, std::span<Device* const> devices, const Location& other) {
  for (Device* device : devices) device->synchronize();
  if (other.gpu) std::ranges::for_each(other.gpu->devices, &Device::synchronize);
  std::vector<Part> parts;
  std::size_t bytes = 0;
  for (const Errand& errand : errands) {
    bytes += errand.bytes;
    if (errand.bytes > 0 && std::ranges::count(parts, errand.device, &Part::device) == 0)
      parts.push_back({errand.device, {}});
  }
  if (parts.size() == 1 || bytes < leastThreadedBytes) {
    for (const Errand& errand : errands) copyBytes(errand.to, errand.from, errand.bytes);
    return;
  }
  const auto body = [&](Device& device, Range /*range*/) {
    for (const Errand& errand : errands) {
      if (errand.device == &device) copyBytes(errand.to, errand.from, errand.bytes);
    }
  };
  ContextState::instance().runner.run(parts, BodyRef(body), nullptr);
}

}  // namespace gpuctx::detail

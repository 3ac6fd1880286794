#include "context.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "memory.hpp"
#include "scheduler.hpp"

namespace gpuctx::sim {
namespace {

constexpr std::size_t contextBytes = std::size_t{527} << 20;
constexpr std::size_t maxPeers = 8;

/// The primary contexts come first, by ordinal.
std::deque<Context>& contexts() {
  static auto& all = *[] {
    auto* primaries = new std::deque<Context>(gpus().size());
    for (int ordinal = 0; Context& context : *primaries) context.ordinal = ordinal++;
    return primaries;
  }();
  return all;
}

}  // namespace

void Context::start() {
  if (id != 0) return;
  limits.clear();
  require(!gpu().has("busy") && !gpu().has("prohibited"), cudaErrorDevicesUnavailable);
  require(!gpu().has("fail", "context"), cudaErrorMemoryAllocation);
  reserveMemory(contextBytes);
  static unsigned long long lastId = 0;
  id = ++lastId;
  defaultStream = Stream::create(*this, true);
}

void Context::destroy() {
  if (id == 0) return;
  require(greenContexts == 0, cudaErrorNotPermitted);
  wait(pendingIn(*this));
  freeAllIn(*this);
  for (Context& other : contexts()) other.peers.erase(this);
  peers.clear();
  defaultStream.reset();
  perThreadStreams.clear();
  id = usedBytes = 0;
}

void Context::reserveMemory(std::size_t bytes) {
  require(bytes <= freeBytes(ordinal), cudaErrorMemoryAllocation);
  usedBytes += bytes;
}

void Context::enablePeer(const Context& peer) {
  require(peer.ordinal != ordinal, cudaErrorInvalidDevice);
  require(canAccessPeer(ordinal, peer.ordinal), cudaErrorPeerAccessUnsupported);
  require(!peers.contains(&peer), cudaErrorPeerAccessAlreadyEnabled);
  const auto hasRoom = [](const Context& self, const Context& other) {
    return std::cmp_less(std::ranges::count_if(contexts(),
                                               [&](const Context& third) {
                                                 return &third != &other && (self.peers.contains(&third) ||
                                                                             third.peers.contains(&self));
                                               }),
                         maxPeers);
  };
  require(hasRoom(*this, peer) && hasRoom(peer, *this), cudaErrorTooManyPeers);
  peers.insert(&peer);
}

void Context::disablePeer(const Context& peer) {
  require(peers.erase(&peer) > 0, cudaErrorPeerAccessNotEnabled);
}

void ContextObject::requireAlive(const char* kind) const {
  if (alive()) return;
  reportAndFail(fmt::format("the {} no longer exists, because GPU {} was reset", kind, context->ordinal),
                cudaErrorContextIsDestroyed);
}

std::vector<Context*>& contextStack() {
  // Not destroyed with the thread: the main thread's static destructors may still call CUDA.
  static auto& stacks = *new std::deque<std::vector<Context*>>;
  thread_local std::vector<Context*>* stack = &stacks.emplace_back();
  return *stack;
}

void setCurrent(Context* context) {
  if (!contextStack().empty()) contextStack().pop_back();
  if (context) contextStack().push_back(context);
}

const Gpu& gpuAt(int ordinal) {
  require(ordinal >= 0 && ordinal < std::ssize(gpus()), cudaErrorInvalidDevice);
  require(!gpus()[ordinal].has("fail", callName()),
          std::string_view(callName()) == "cudaHostAlloc" ? cudaErrorMemoryAllocation : cudaErrorUnknown);
  return gpus()[ordinal];
}

Context& primaryContext(int ordinal) {
  gpuAt(ordinal);
  return contexts()[ordinal];
}

Context& newContext(int ordinal) {
  gpuAt(ordinal);
  Context& context = contexts().emplace_back();
  context.ordinal = ordinal;
  context.start();
  return context;
}

Context& runtimeContext(int ordinal) {
  Context& context = primaryContext(ordinal);
  context.start();
  context.retainedByRuntime = true;
  return context;
}

Context& currentContext() {
  if (contextStack().empty()) setCurrent(&runtimeContext(0));
  Context& context = *contextStack().back();
  if (&context == &primaryContext(context.ordinal)) runtimeContext(context.ordinal);
  require(context.id != 0, cudaErrorContextIsDestroyed);
  require(context.fatal == cudaSuccess, context.fatal);
  return context;
}

std::size_t freeBytes(int ordinal) {
  std::size_t bytes = gpus()[ordinal].totalBytes();
  for (const Context& context : contexts()) bytes -= context.ordinal == ordinal ? context.usedBytes : 0;
  for (const auto& [handle, pool] : pools().live)
    bytes -= pool->ordinal == ordinal ? pool->reservedBytes() : 0;
  return bytes;
}

bool canAccessPeer(int from, int to) {
  return !gpuAt(from).has("no-p2p") && !gpuAt(to).has("no-p2p") && from != to;
}

}  // namespace gpuctx::sim

#pragma once

#include <sys/types.h>
#include <memory>
#include <set>
#include <vector>

#include "machine.hpp"
#include "registry.hpp"

namespace gpuctx::sim {

struct Stream;

/// Never freed, so that a pointer to a destroyed context can still be checked.
struct Context {
  int ordinal = 0;
  unsigned long long id = 0;  ///< 0 while it is destroyed; start() assigns a new one
  int retained = 0;
  bool retainedByRuntime = false;
  int greenContexts = 0;
  cudaError_t fatal = cudaSuccess;
  std::size_t usedBytes = 0;
  std::set<const Context*> peers;  ///< the contexts whose memory it may access
  unsigned flags = CU_CTX_MAP_HOST;
  std::map<cudaLimit, std::size_t> limits;                    ///< those that the program has set
  std::shared_ptr<Stream> defaultStream;                      ///< the legacy one
  std::map<pid_t, std::shared_ptr<Stream>> perThreadStreams;  ///< by thread

  const Gpu& gpu() const { return gpus()[ordinal]; }
  void start();
  /// Destroys it and every object that was created in it.
  void destroy();
  /// Subtracts from the GPU's free memory, or fails with cudaErrorMemoryAllocation.
  void reserveMemory(std::size_t bytes);
  void enablePeer(const Context& peer);
  void disablePeer(const Context& peer);
};

/// The base of objects that become invalid when their context is destroyed or reset.
struct ContextObject {
  Context* context = nullptr;
  unsigned long long contextId = 0;

  ContextObject() = default;
  explicit ContextObject(Context& owner) : context(&owner), contextId(owner.id) {}
  bool alive() const { return context->id == contextId; }
  /// Reports an error if its context was destroyed.
  void requireAlive(const char* kind) const;
};

/// This thread's contexts; the last is current. Empty: none is.
std::vector<Context*>& contextStack();
void setCurrent(Context* context);

const Gpu& gpuAt(int ordinal);
Context& primaryContext(int ordinal);
Context& newContext(int ordinal);
/// The primary context, started and retained as the runtime does on first use.
Context& runtimeContext(int ordinal);
/// The current context; a thread without one gets that of GPU 0.
Context& currentContext();
std::size_t freeBytes(int ordinal);
bool canAccessPeer(int from, int to);

}  // namespace gpuctx::sim

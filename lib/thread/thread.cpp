#include "thread/thread.hpp"

#include <gpuctx/error.hpp>

#include <fmt/format.h>
#include <sys/resource.h>
#include <algorithm>
#include <system_error>

namespace gpuctx::detail {
namespace {

/// Where the stack has no limit. It is only address space until it is used.
constexpr std::size_t ampleStackBytes = std::size_t{1} << 30;
constexpr std::size_t usualStackBytes = std::size_t{8} << 20;
/// The C library takes thread-local variables out of a thread's stack.
constexpr std::size_t extraBytes = std::size_t{1} << 20;

}  // namespace

Thread::Thread(std::function<void()> work) : work_(std::move(work)) {
  rlimit limit{};
  getrlimit(RLIMIT_STACK, &limit);
  const bool isUnlimited = limit.rlim_cur == RLIM_INFINITY;
  std::size_t bytes = isUnlimited ? ampleStackBytes : limit.rlim_cur;
  // The system may be unable to promise a huge stack, as under `ulimit -v`.
  const std::size_t leastBytes = isUnlimited ? usualStackBytes : std::min(bytes, ampleStackBytes);
  const auto start = [](void* self) -> void* { return static_cast<Thread*>(self)->work_(), nullptr; };
  int status = 0;
  do {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, bytes + extraBytes);
    status = pthread_create(&thread_, &attributes, start, this);
    pthread_attr_destroy(&attributes);
  } while (status != 0 && (bytes /= 2) >= leastBytes);
  if (status != 0) {
    throw Error(Error::Kind::hostResources,
                fmt::format("starting a thread failed: {}", std::generic_category().message(status)));
  }
}

}  // namespace gpuctx::detail

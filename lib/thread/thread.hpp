#pragma once

#include <pthread.h>
#include <functional>

namespace gpuctx::detail {

/// A thread for the user's code: its stack is as large as the main thread's may grow. std::thread cannot
/// choose a size, and gets 2 MiB where the stack has no limit. The destructor joins it.
class Thread {
 public:
  explicit Thread(std::function<void()> work);
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  ~Thread() { pthread_join(thread_, nullptr); }

 private:
  std::function<void()> work_;
  pthread_t thread_{};
};

}  // namespace gpuctx::detail

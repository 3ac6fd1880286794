#pragma once

#include <deque>
#include <functional>

#include "copy/host_copy.hpp"
#include "copy/route.hpp"
#include "copy/staging.hpp"
#include "thread/host_thread_pool.hpp"

// Note [One thread drives]
// A pageable copy is cut into pieces that pass through a ring of pinned stages. The crew only moves bytes
// between those and the user's memory, several threads to a piece. The
// lane's own thread makes every CUDA call and never blocks, so it can drive an upload and a download at once.

namespace gpuctx::detail {

enum class Direction { up, down };

/// Transfers one way between the host and a GPU, on their way into one stream in order. It serves one thread,
/// with the device current.
class Lane {
 public:
  /// `bytes` is about how many it will carry in all.
  Lane(Device& device, Direction direction, cudaStream_t stream, std::size_t bytes);
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  /// If work is left, waits for what has begun and drops the rest.
  ~Lane();

  void push(const Transfer& transfer);
  /// Calls `action` once all before it is on the stream.
  void then(std::function<void()> action);

  /// Names all that has been pushed so far.
  std::size_t ticket() const { return retired_ + steps_.size(); }
  /// Whether all of that is on the stream, and its pageable memory has been read or written.
  bool hasPassed(std::size_t ticket) const;
  bool isFlushed() const { return hasPassed(ticket()); }

  /// Does what can be done without waiting; false if that was nothing.
  bool advance();
  /// For a thread whose lanes did not advance: helps the crew, or gives way.
  void idle() const;
  /// Returns once all has passed.
  void flush();

 private:
  enum class Kind { action, plain, staged };
  struct Step {
    Kind kind;
    Block block = {};

    std::function<void()> action = {};
    Stage* stage = nullptr;
    std::unique_ptr<TaskGroup> chore = {};
  };

  Step& at(std::size_t position) { return steps_[position - retired_]; }
  /// Each step goes through these four in turn; false if it cannot yet.
  bool prepare(Step& step);
  bool issue(Step& step);
  bool arrive(Step& step);
  bool retire(Step& step);
  void post(Step& step, const Block& block);

  Staging& staging_;
  HostThreadPool& crew_;
  const Queue queue_;
  const bool up_;
  const bool readsAtOnce_;
  const std::size_t mostStages_;
  const std::size_t pieceBytes_;
  const std::size_t expectedBytes_;
  std::size_t postedBytes_ = 0;
  std::vector<Stage*> held_;
  std::vector<Stage*> spare_;

  std::deque<Step> steps_;
  std::size_t prepared_ = 0;
  std::size_t issued_ = 0;
  std::size_t arrived_ = 0;
  std::size_t retired_ = 0;
};

}  // namespace gpuctx::detail

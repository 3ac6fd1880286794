#include "data/lane.hpp"

#include <algorithm>
#include <bit>

#include "context/context_state.hpp"
#include "core/bytes.hpp"
#include "data/tuning.hpp"

namespace gpuctx::detail {

// Note [Stages and caches]
// The link is slow to reach bytes in a core's own cache, and fast to reach them in the shared one or in memory. So a
// ring is longer than the cores' caches together, and what will not be pushed out of those is written past them.

Lane::Lane(Device& device, Direction direction, cudaStream_t stream, std::size_t bytes)
    : staging_(Staging::of(device)),
      crew_(ContextState::instance().runner.crew),
      queue_{device.cudaContext(), stream},
      up_(direction == Direction::up),
      mostStages_(std::min(up_ ? tuning.upRing : tuning.downRing, divideUp<std::size_t>(staging_.most(), 2))),
      pieceBytes_(std::clamp(std::bit_ceil(bytes / tuning.parts), tuning.leastPiece, tuning.piece)),
      cache_(cacheFor(bytes)) {
  // Only many threads can afford to fill stages through the cache, and only they outrun the other way.
  if (up_) cache_ = bytes > 2 * mostStages_ * pieceBytes_ && crew_.size() >= 7 ? Cache::keep : Cache::bypass;
  if (!up_ && tuning.downMode >= 0) cache_ = Cache(tuning.downMode);
  if (up_ && tuning.upMode >= 0) cache_ = Cache(tuning.upMode);
}

Lane::~Lane() {
  for (const Step& step : steps_) {
    if (step.chore) crew_.finish(*step.chore);
  }
  if (!hasPassed(ticket())) forget(cudaStreamSynchronize(queue_.stream));
  for (Stage* stage : held_) staging_.give(*stage);
}

void Lane::push(const Transfer& transfer) {
  const Block& block = transfer.block;
  if (!transfer.isPageableUpload() && !transfer.isPageableDownload()) return steps_.push_back({Kind::plain, block});
  for (std::size_t i = 0; i < block.pieceCount(pieceBytes_); ++i) steps_.push_back({Kind::staged, block.piece(i, pieceBytes_)});
}

void Lane::then(std::function<void()> action) { steps_.push_back({.kind = Kind::action, .action = std::move(action)}); }

bool Lane::hasPassed(std::size_t ticket) const { return (up_ ? issued_ : retired_) >= ticket; }

void Lane::post(Step& step, const Block& block) {
  step.chore.reset(new Chore(copyChore(block, cache_)));  // NOLINT(modernize-make-unique): it cannot move
  crew_.post(*step.chore);
}

bool Lane::prepare(Step& step) {
  if (step.kind != Kind::staged) return true;
  if (spare_.empty() && held_.size() < mostStages_) {
    if (Stage* stage = staging_.take()) spare_.push_back(held_.emplace_back(stage));
  }
  if (held_.empty()) step.kind = Kind::plain;  // other threads have them all, and CUDA has stages of its own
  if (spare_.empty()) return held_.empty();
  step.stage = spare_.back();
  spare_.pop_back();
  if (up_) post(step, step.block.into(step.stage->data()));
  return true;
}

bool Lane::issue(Step& step) {
  if (step.kind == Kind::action) return step.action(), true;
  if (step.kind == Kind::plain) return queuePlain(step.block, queue_), true;
  if (up_ && !step.chore->done()) return false;
  queuePlain(up_ ? step.block.outOf(step.stage->data()) : step.block.into(step.stage->data()), queue_);
  step.stage->lendTo(queue_.stream);
  return true;
}

bool Lane::arrive(Step& step) {
  if (step.stage && !step.stage->isBack()) return false;
  if (step.stage && !up_) post(step, step.block.outOf(step.stage->data()));
  return true;
}

bool Lane::retire(Step& step) {
  if (step.chore && !step.chore->done()) return false;
  if (step.stage) spare_.push_back(step.stage);
  return true;
}

bool Lane::advance() {
  const auto progress = [&] { return prepared_ + issued_ + arrived_ + retired_; };
  const std::size_t before = progress();
  while (arrived_ < issued_ && arrive(at(arrived_))) ++arrived_;
  for (; retired_ < arrived_ && retire(steps_.front()); ++retired_) steps_.pop_front();
  while (prepared_ < ticket() && prepare(at(prepared_))) ++prepared_;
  while (issued_ < prepared_ && issue(at(issued_))) ++issued_;
  return progress() != before;
}

void Lane::idle() const {
  if (!crew_.help()) std::this_thread::yield();
}

void Lane::flush() {
  while (!hasPassed(ticket())) {
    if (!advance()) idle();
  }
}

}  // namespace gpuctx::detail

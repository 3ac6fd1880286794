#include "copy/copy_queue.hpp"

#include <algorithm>
#include <bit>

#include "context/context_state.hpp"
#include "core/bytes.hpp"

namespace gpuctx::detail {

// Note [Stages and caches]
// The link is half as fast on bytes that lie in a core's own cache as on those in the shared cache or in
// memory. In the middle of a long transfer, later pieces push a stage out of the cores before the link comes
// to it, since the ring is larger than their caches together. Nothing does that for the first and last
// pieces, so those keep the stage out of the cores by themselves, which costs the threads more.

namespace {

constexpr std::size_t upStages = 10;
constexpr std::size_t downStages = 16;
constexpr std::size_t edgeBytes = std::size_t{32} << 20;
/// With fewer, the threads and not the link are the limit.
constexpr std::size_t helpersToFillTheLink = 7;
/// Even a short transfer has several pieces, so that the link and the threads work side by side.
constexpr std::size_t leastPieces = 8;
constexpr std::size_t leastPieceBytes = std::size_t{256} << 10;
/// CUDA sends so short an upload along with its commands, and waits for nothing.
constexpr std::size_t mostInlineBytes = std::size_t{32} << 10;

}  // namespace

Lane::Lane(Device& device, Direction direction, cudaStream_t stream, std::size_t bytes)
    : staging_(Staging::of(device)),
      crew_(ContextState::instance().runner.hostThreads),
      queue_{device.cudaContext(), stream},
      up_(direction == Direction::up),
      readsAtOnce_(readsPageableAtOnce(device)),
      mostStages_(std::min(up_ ? upStages : downStages, divideUp<std::size_t>(staging_.most(), 2))),
      pieceBytes_(std::clamp(std::bit_ceil(bytes / leastPieces), leastPieceBytes, Staging::stageBytes)),
      expectedBytes_(bytes) {
  held_.reserve(mostStages_);  // so that a stage that is taken is always given back
}

Lane::~Lane() {
  for (const Step& step : steps_) {
    if (step.chore) crew_.finish(*step.chore);
  }
  if (!isFlushed()) ignoringErrors([&] { waitFor(queue_); });
  for (Stage* stage : held_) staging_.give(*stage);
}

void Lane::push(const Transfer& transfer) {
  const Block& block = transfer.block;
  if (block.bytes() == 0) return;
  if (transfer.isPiecewise()) {
    for (const Transfer& piece : transfer.pieces()) push(piece);
    return;
  }
  const bool isInline = readsAtOnce_ && block.rows == 1 && block.width <= mostInlineBytes;
  if ((!transfer.isPageableUpload() || isInline) && !transfer.isPageableDownload())
    return steps_.push_back({Kind::plain, block});
  for (std::size_t i = 0; i < block.pieceCount(pieceBytes_); ++i)
    steps_.push_back({Kind::staged, block.piece(i, pieceBytes_)});
}

void Lane::then(std::function<void()> action) {
  steps_.push_back({.kind = Kind::action, .action = std::move(action)});
}

bool Lane::hasPassed(std::size_t ticket) const { return (up_ ? issued_ : retired_) >= ticket; }

void Lane::post(Step& step, const Block& block) {
  const bool linkLimits = expectedBytes_ > leastPieceBytes && crew_.size() >= helpersToFillTheLink;
  const bool isLate = postedBytes_ + edgeBytes >= expectedBytes_ && postedBytes_ < expectedBytes_ + edgeBytes;
  const bool isEarly = postedBytes_ < edgeBytes / 2;
  postedBytes_ += block.bytes();
  Cached cached = Cached::source;
  if (linkLimits && up_ && !isEarly && !isLate) cached = Cached::both;
  if (linkLimits && !up_ && isLate) cached = Cached::neither;
  step.chore.reset(new TaskGroup(copyChore(block, cached)));  // NOLINT(modernize-make-unique): it cannot move
  try {
    crew_.post(*step.chore);
  } catch (...) {
    step.chore.reset();  // nobody would ever finish it
    throw;
  }
}

bool Lane::prepare(Step& step) {
  if (step.kind != Kind::staged) return true;
  if (spare_.empty() && held_.size() < mostStages_) {
    if (Stage* stage = staging_.take()) spare_.push_back(held_.emplace_back(stage));
  }
  if (spare_.empty()) return held_.empty();
  step.stage = spare_.back();
  spare_.pop_back();
  if (up_) post(step, step.block.into(step.stage->data()));
  return true;
}

bool Lane::issue(Step& step) {
  if (step.kind == Kind::action) return step.action(), true;
  if (step.kind == Kind::plain) return queuePlain(step.block, queue_), true;
  // Other threads have all the stages, and CUDA has some of its own.
  if (!step.stage) return queuePlain(step.block, queue_), waitFor(queue_), true;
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
  while (!isFlushed()) {
    if (!advance()) idle();
  }
}

}  // namespace gpuctx::detail

#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "cuda/side_stream.hpp"

namespace gpuctx::detail {

/// Pinned memory that a copy passes through. Its device is current when it is made and destroyed.
class Stage {
 public:
  explicit Stage(std::size_t bytes);
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage();

  std::byte* data() const { return data_; }
  /// It is in use until what is on the stream now has run.
  void lendTo(cudaStream_t stream);
  bool isBack();

 private:
  Event event_;
  std::byte* data_ = nullptr;
  bool lent_ = false;
};

/// A device's stages for pageable memory, and its streams for copies that run beside its work.
class Staging {
 public:
  static constexpr std::size_t stageBytes = std::size_t{4} << 20;

  explicit Staging(Device& device);
  static Staging& of(Device& device);
  /// The pinned memory that it holds for a device.
  static std::size_t bytesHeld(Device& device);

  std::size_t most() const { return most_; }
  /// With the device current. Null if all are in use and there may be no more.
  Stage* take();
  /// It may still be lent to a stream.
  void give(Stage& stage) noexcept;

 private:
  std::size_t most_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Stage>> stages_;
  std::vector<Stage*> idle_;

 public:
  // Last, so that their work has ended before the stages do.
  const SideStream up;
  const SideStream down;
  const SideStream across;  ///< from other devices
};

}  // namespace gpuctx::detail

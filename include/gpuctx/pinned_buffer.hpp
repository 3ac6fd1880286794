#pragma once

#include <gpuctx/copy.hpp>
#include <gpuctx/detail/device_memory.hpp>

#include <memory>

namespace gpuctx {

/// Host memory, filled with zeros, that every GPU can copy at the speed of its link and use in kernels.
/// Making one starts the current device, or else the first active one. Its end waits for all GPUs that are in
/// use.
template <Element T>
class PinnedBuffer {
 public:
  PinnedBuffer() = default;
  explicit PinnedBuffer(Index size) : memory_(detail::allocatePinned(size, sizeof(T))), size_(size) {}
  PinnedBuffer(PinnedBuffer&&) noexcept = default;
  PinnedBuffer& operator=(PinnedBuffer&&) noexcept = default;
  ~PinnedBuffer() = default;

  T* data() const { return static_cast<T*>(memory_.get()); }
  Index size() const { return memory_ ? size_ : 0; }
  std::size_t bytes() const { return size() * sizeof(T); }
  bool empty() const { return size() == 0; }
  T* begin() const { return data(); }
  T* end() const { return data() + size(); }
  T& operator[](Index i) const { return data()[i]; }

 private:
  std::shared_ptr<void> memory_;
  Index size_ = 0;
};

}  // namespace gpuctx

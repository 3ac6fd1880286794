#pragma once

#include <gpuctx/copy.hpp>
#include <gpuctx/detail/device_memory.hpp>

#include <memory>

namespace gpuctx {

/// An owning, move-only array in pinned host memory. Every GPU can copy it at the full speed of its link, and
/// can access it from kernels.
///
/// The destructor blocks until all started GPUs are idle, so reuse a buffer rather than allocate one per
/// step.
template <Element T>
class PinnedBuffer {
 public:
  /// Constructs an empty buffer without calling CUDA.
  PinnedBuffer() = default;
  /// Allocates `size` elements and fills them with zeros. Starts the current device, or the first active
  /// device if none is current.
  explicit PinnedBuffer(Index size) : memory_(detail::allocatePinned(size, sizeof(T))), size_(size) {}
  /// Takes over the other buffer's memory and leaves it empty. Pointers stay valid.
  PinnedBuffer(PinnedBuffer&&) noexcept = default;
  /// Frees this buffer's memory as the destructor does, and takes over that of the other.
  PinnedBuffer& operator=(PinnedBuffer&&) noexcept = default;
  /// Waits for all started GPUs, then frees the memory. CUDA forbids this during stream capture.
  ~PinnedBuffer() = default;

  /// Returns a pointer that is valid both on the host and in kernels.
  T* data() const { return static_cast<T*>(memory_.get()); }
  /// Returns the number of elements.
  Index size() const { return memory_ ? size_ : 0; }
  /// Returns `size() * sizeof(T)`.
  std::size_t bytes() const { return size() * sizeof(T); }
  /// Returns true if there are no elements, as after a move.
  bool empty() const { return size() == 0; }
  /// Returns a pointer to the first element. Host access does not wait for GPU work on the buffer.
  T* begin() const { return data(); }
  /// Returns a pointer past the last element.
  T* end() const { return data() + size(); }
  /// Returns element `i` without checking the index or waiting for GPU work.
  T& operator[](Index i) const { return data()[i]; }

 private:
  std::shared_ptr<void> memory_;
  Index size_ = 0;
};

}  // namespace gpuctx

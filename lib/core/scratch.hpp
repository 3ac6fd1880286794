#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>

namespace gpuctx::detail {

/// An array with an entry per device, left uninitialised. For a usual node it stays off the heap.
template <class T>
  requires std::is_trivially_copyable_v<T>
class Scratch : public std::span<T> {
 public:
  explicit Scratch(std::size_t size) {
    if (size > small) heap_ = std::make_unique_for_overwrite<T[]>(size);  // NOLINT(modernize-avoid-c-arrays)
    std::span<T>::operator=({size > small ? heap_.get() : reinterpret_cast<T*>(stack_.data()), size});
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

 private:
  static constexpr std::size_t small = 16;
  /// Bytes, since an array of T would run its default initialisers.
  alignas(T) std::array<std::byte, small * sizeof(T)> stack_;
  std::unique_ptr<T[]> heap_;  // NOLINT(modernize-avoid-c-arrays)
};

}  // namespace gpuctx::detail

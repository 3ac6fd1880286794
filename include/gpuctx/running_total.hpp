#pragma once

#include <gpuctx/detail/keep_alive.hpp>
#include <gpuctx/range.hpp>

#include <concepts>
#include <cstddef>
#include <iterator>
#include <type_traits>

namespace gpuctx {

/// Item costs as prefix sums, for `SplitOptions::runningCosts`: a view of n + 1 integers in host memory,
/// where item i costs `totals[i + 1] - totals[i]`.
///
/// A CSR row-pointer array can be passed as it is, and the first entry does not have to be 0. A split reads
/// only a few entries and copies none.
class RunningTotal {
 public:
  /// No totals, which means that all items cost the same.
  RunningTotal() = default;

  /// Views `size` integers, which must outlive the view. `size` is the number of items plus one.
  template <std::integral T>
  RunningTotal(const T* totals, std::size_t size) : totals_(totals), size_(size), read_(&read<T>) {}

  /// Views a vector, an array or a span, which must outlive the view. A temporary container is moved in
  /// instead, and is kept until the last copy of the view is destroyed.
  template <class Totals>
    requires requires(const Totals& totals) {
      requires std::integral<std::decay_t<decltype(*std::data(totals))>>;
    }
  RunningTotal(Totals&& given) {
    const auto& totals = detail::keepAlive(std::forward<Totals>(given), owner_);
    totals_ = std::data(totals);
    size_ = std::size(totals);
    read_ = &read<std::decay_t<decltype(*std::data(totals))>>;
  }

  /// Returns the number of totals, which is the number of items plus one.
  std::size_t size() const { return size_; }
  /// Returns true if no totals were given.
  bool empty() const { return size_ == 0; }
  /// Returns the total cost of a range of items, or 0 if the totals decrease over it. The range is not
  /// checked.
  double cost(Range range) const { return read_(totals_, range); }

 private:
  template <class T>
  static double read(const void* totals, Range range) {
    const T first = static_cast<const T*>(totals)[range.begin];
    const T last = static_cast<const T*>(totals)[range.end];
    // Subtract as unsigned values, because the difference of two signed values may overflow.
    return last > first
               ? static_cast<double>(static_cast<std::uint64_t>(last) - static_cast<std::uint64_t>(first))
               : 0.0;
  }

  const void* totals_ = nullptr;
  std::size_t size_ = 0;
  double (*read_)(const void*, Range) = nullptr;
  std::shared_ptr<const void> owner_;
};

}  // namespace gpuctx

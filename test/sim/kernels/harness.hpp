#pragma once

#include <cuda_runtime.h>
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <type_traits>
#include <vector>

namespace conformance {

/// Each file of kernels has one of these.
void checkIntegers();
void checkFloats();
void checkMathLibrary();
void checkThreads();
void checkLibraries();

/// Ends the program unless the status is a success.
void require(cudaError_t status, int line = __builtin_LINE(), const char* file = __builtin_FILE());

/// Prints a line with the digest of `actual`, and counts a failure unless it equals `expected`. `inputs` are
/// three words for each result, or none.
void compareBits(const std::string& name, const std::vector<std::uint64_t>& actual,
                 const std::vector<std::uint64_t>& expected, const std::vector<std::uint64_t>& inputs = {});
/// The same for results that may differ between GPUs. Each error must be at most `limit`.
void compareErrors(const std::string& name, const std::vector<std::uint64_t>& actual,
                   const std::vector<double>& errors, double limit, const std::vector<std::uint64_t>& inputs);

/// The bits of each value. All NaNs count as one, because IEEE 754 does not fix their bits.
template <class T>
std::vector<std::uint64_t> bitsOf(const std::vector<T>& values) {
  std::vector<std::uint64_t> bits(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::memcpy(&bits[i], &values[i], sizeof(T));
    if constexpr (std::is_floating_point_v<T>) {
      if (__builtin_isnan(values[i])) bits[i] = ~std::uint64_t{0};
    }
  }
  return bits;
}

template <class T>
void expectEqual(const std::string& name, const std::vector<T>& actual, const std::vector<T>& expected) {
  compareBits(name, bitsOf(actual), bitsOf(expected));
}

/// `value(i)` for each i below `count`.
template <class Function>
auto tabulate(int count, Function value) {
  std::vector<decltype(value(0))> values(count);
  for (int i = 0; i < count; ++i) values[i] = value(i);
  return values;
}

/// Device memory that starts as a copy of a vector.
template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(const std::vector<T>& values) : size_(values.size()) {
    require(cudaMalloc(&data_, size_ * sizeof(T)));
    require(cudaMemcpy(data_, values.data(), size_ * sizeof(T), cudaMemcpyHostToDevice));
  }
  explicit DeviceArray(std::size_t size) : DeviceArray(std::vector<T>(size)) {}
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data_); }

  T* data() const { return data_; }
  std::vector<T> read() const {
    std::vector<T> values(size_);
    require(cudaGetLastError());
    require(cudaMemcpy(values.data(), data_, size_ * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  T* data_ = nullptr;
  std::size_t size_;
};

}  // namespace conformance

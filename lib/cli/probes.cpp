#include "cli/probes.hpp"

#include <gpuctx/gpuctx.hpp>
#include <gpuctx/linalg.hpp>

#include <cublas_v2.h>
#include <bit>
#include <chrono>
#include <numeric>
#include <random>

#include "cli/commands.hpp"
#include "core/errors.hpp"

namespace gpuctx::cli {
namespace {

using detail::throwInvalid;

/// Returns `amount` per second for the fastest of several calls of `work`, after one call to warm up.
double measureRate(double amount, Device& device, const std::function<void()>& work) {
  using Clock = std::chrono::steady_clock;
  const DeviceGuard guard(device);
  work();
  device.synchronize();
  double best = 0;
  const auto end = Clock::now() + std::chrono::milliseconds(100);
  for (int i = 0; !isSimulated() && (i < 2 || Clock::now() < end); ++i) {
    const auto start = Clock::now();
    work();
    device.synchronize();
    best = std::max(best, amount / std::chrono::duration<double>(Clock::now() - start).count());
  }
  return best;
}

/// Returns values so small that a sum of 4096 products of them is exact in float.
template <class T>
std::vector<T> smallIntegers(Index count, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(static_cast<int>(random() >> 24) - 64);
  return values;
}

template <class T>
std::vector<double> multiply(const std::vector<T>& matrix, const std::vector<double>& x) {
  std::vector<double> y(x.size());
  for (std::size_t j = 0; j < x.size(); ++j) {
    for (std::size_t i = 0; i < x.size(); ++i) y[i] += matrix[i + j * x.size()] * x[j];
  }
  return y;
}

template <class T>
double probeGemm(Device& device, const auto gemm) {
  const int n = isSimulated() ? 64 : 4096;
  const auto a = smallIntegers<T>(Index{n} * n, 1);
  const auto b = smallIntegers<T>(Index{n} * n, 2);
  const DeviceBuffer left(device, a);
  const DeviceBuffer right(device, b);
  const DeviceBuffer<T> product(device, std::ssize(a));
  const T one = 1;
  const T zero = 0;
  const double rate = measureRate(2.0 * n * n * n, device, [&] {
    check(gemm(device.cublas(), CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, left.data(), n, right.data(), n,
               &zero, product.data(), n),
          "running a GEMM with the cuBLAS handle");
  });
  // Comparing C x with A (B x) tests every element of C, and is much cheaper than computing A B on the host.
  std::vector<double> x(n);
  std::ranges::iota(x, 1);
  if (multiply(product.toVector(), x) != multiply(a, multiply(b, x))) throwInvalid("the product is wrong");
  return rate;
}

/// A test pattern in pinned memory. Its words vary with their position and with a random seed.
class Pattern {
 public:
  /// The device must be current. On a real GPU the pattern is far larger than any cache.
  Pattern() : host_(isSimulated() ? Index{1} << 14 : Index{1} << 26) {
    for (Index i = 0; i < size(); ++i) host_[i] = wordAt(i);
  }

  Index size() const { return host_.size(); }
  std::size_t bytes() const { return host_.bytes(); }
  float* data() const { return host_.data(); }
  DeviceBuffer<float> uploadTo(Device& device) const { return {device, std::span<const float>(host_)}; }

  void verify(const DeviceBuffer<float>& copy) const {
    std::ranges::fill(host_, 0.0F);
    copy.copyTo(host_);
    for (Index i = 0; i < size(); ++i) {
      if (host_[i] != wordAt(i))
        throwInvalid("the test pattern was corrupted, first at byte {}", i * sizeof(float));
    }
  }

 private:
  /// The value is never zero, infinite or NaN.
  float wordAt(Index i) const {
    const std::uint32_t bits = (static_cast<std::uint32_t>(i) + seed_) * 0x9e3779b9;
    return std::bit_cast<float>((bits & ~0x60000000U) | 0x20000000U << (bits >> 30 & 1));
  }

  PinnedBuffer<float> host_;
  std::uint32_t seed_ = std::random_device()();
};

}  // namespace

double probeStart(Device& device) {
  device.warmUp();
  return 0;
}

double probeDense(Device& device, Score precision) {
  return precision == Score::fp32 ? probeGemm<float>(device, cublasSgemm)
                                  : probeGemm<double>(device, cublasDgemm);
}

double probeSparse(Device& device) {
  constexpr int n = 10'000;
  constexpr int perRow = 5;
  const auto values = smallIntegers<double>(Index{n} * perRow, 3);
  const auto x = smallIntegers<double>(n, 4);
  std::vector<int> starts{0};
  std::vector<int> columns;
  std::vector<double> expected(n);
  for (int row = 0; row < n; ++row) {
    for (int k = 0; k < perRow; ++k) {
      const int column = row / perRow + k * (n / perRow);
      expected[row] += values[columns.size()] * x[column];
      columns.push_back(column);
    }
    starts.push_back(static_cast<int>(columns.size()));
  }
  GpuContext::instance().setActiveGPUs({device.id()});
  SparseMatrix<double> matrix(n, n, starts, columns, values);
  SpreadArray<double> given(matrix.columnSplit());
  SpreadArray<double> product(matrix.rowSplit());
  given.scatter(x);
  matrix.multiply(1, given, 0, product);
  if (product.toVector() != expected) throwInvalid("the product is wrong");
  return 0;
}

double probeMemory(Device& device) {
  const DeviceGuard guard(device);
  const Pattern pattern;
  const DeviceBuffer<float> source = pattern.uploadTo(device);
  const DeviceBuffer<float> target(device, pattern.size());
  // A kernel copies, so that a slice uses only its own SMs. Several copies hide the cost of synchronizing.
  constexpr int copies = 5;
  const double rate = measureRate(2.0 * copies * static_cast<double>(pattern.bytes()), device, [&] {
    for (int i = 0; i < copies; ++i) {
      check(cublasScopy_64(device.cublas(), pattern.size(), (i % 2 ? target : source).data(), 1,
                           (i % 2 ? source : target).data(), 1),
            "copying within device memory");
    }
  });
  pattern.verify(target);
  return rate;
}

double probeHostLink(Device& device, bool toDevice) {
  const DeviceGuard guard(device);
  const Pattern pattern;
  const DeviceBuffer<float> copy = pattern.uploadTo(device);
  const double rate = measureRate(static_cast<double>(pattern.bytes()), device, [&] {
    copyBytes(toDevice ? copy.data() : pattern.data(), toDevice ? pattern.data() : copy.data(),
              pattern.bytes());
  });
  pattern.verify(copy);
  return rate;
}

double probePeerLink(Device& from, Device& to) {
  if (const PeerLink link = from.openPeer(to); link.corrupts) throwInvalid("{}", link.reason);
  const DeviceGuard guard(from);
  const Pattern pattern;
  const DeviceBuffer<float> source = pattern.uploadTo(from);
  const DeviceBuffer<float> target(to, pattern.size());
  const double rate = measureRate(static_cast<double>(pattern.bytes()), from,
                                  [&] { copyBytes(target.data(), source.data(), pattern.bytes()); });
  pattern.verify(target);
  return rate;
}

}  // namespace gpuctx::cli

#include <gpuctx/linalg.hpp>

#include <cublasXt.h>
#include <algorithm>
#include <limits>

#include "support/harness.hpp"

using namespace gpuctx;
using namespace gpuctx::bench;

namespace {

struct Case {
  Index m, n, k;
  bool pinned = false;
  char transA = 'N', transB = 'N';
  double beta = 0;
  std::size_t budgetBytes = 0;
};

/// The arguments of a product in host memory.
template <class T>
struct Product : Case {
  const T *a, *b;
  T* c;
  Index lda = transA == 'N' ? m : k;
  Index ldb = transB == 'N' ? k : n;

  /// Calls the float or the double variant of a cuBLAS function.
  void call(auto forFloat, auto forDouble, auto handle, const T* left, const T* right, T* result) const {
    const auto op = [](char letter) { return letter == 'N' ? CUBLAS_OP_N : CUBLAS_OP_T; };
    const T one = 1;
    const auto factor = static_cast<T>(beta);
    check(std::get<sizeof(T) / 8>(std::pair(forFloat, forDouble))(
        handle, op(transA), op(transB), m, n, k, &one, left, lda, right, ldb, &factor, result, m));
  }
  void byXt(cublasXtHandle_t xt) const { call(cublasXtSgemm, cublasXtDgemm, xt, a, b, c); }
  void byGpuctx() const {
    gemm(transA, transB, m, n, k, 1, a, lda, b, ldb, static_cast<T>(beta), c, m, {budgetBytes});
  }

  /// Compares elements all over C with sums computed on the host.
  void verifyGpuctx() const {
    const Index step = m * n / 97 + 1;
    for (Index at = m * n - 1; at >= 0; at -= step) c[at] = 3;
    byGpuctx();
    for (Index at = m * n - 1; at >= 0; at -= step) {
      long double sum = 3 * beta;
      for (Index l = 0, i = at % m, j = at / m; l < k; ++l)
        sum += static_cast<long double>(a[transA == 'N' ? i + l * lda : l + i * lda]) *
               b[transB == 'N' ? l + j * ldb : j + l * ldb];
      verify(std::abs(sum - c[at]) <= 4.0L * (k + 4) * std::numeric_limits<T>::epsilon(), "an element of C");
    }
  }
};

/// Sets the handle to its fastest tile size and pinning mode, and returns a description of them.
template <class T>
std::string tune(cublasXtHandle_t xt, const Product<T>& product) {
  const auto set = [&](int tile, bool pins) {
    check(cublasXtSetBlockDim(xt, tile));
    check(cublasXtSetPinningMemMode(xt, pins ? CUBLASXT_PINNING_ENABLED : CUBLASXT_PINNING_DISABLED));
  };
  std::tuple best(std::numeric_limits<double>::infinity(), 0, false);
  const Index side = std::min<Index>(16384, std::max({product.m, product.n, product.k}));
  for (const bool pins : {false, true}) {
    // Try smaller and smaller tiles, until they get slower.
    double shortest = std::numeric_limits<double>::infinity();
    for (int tile = static_cast<int>(std::bit_ceil<std::size_t>(side));
         tile >= 64 && !(pins && product.pinned); tile /= 2) {
      set(tile, pins);
      const double seconds = timeInTurns(1, {[&] { product.byXt(xt); }})[0].median();
      best = std::min(best, {seconds, tile, pins});
      shortest = std::min(shortest, seconds);
      if (seconds > 1.1 * shortest) break;
    }
  }
  const auto [seconds, tile, pins] = best;
  set(tile, pins);
  return fmt::format("cuBLASXt, tile {}{}", tile, pins ? ", pinning" : "");
}

template <class T>
void compare(Bench& bench, Device& device, cublasXtHandle_t xt, const Case& shape) {
  const auto [m, n, k, pinned, transA, transB, beta, budgetBytes] = shape;
  std::vector<T> pageable = randomValues<T>(m * k + k * n + m * n);
  const PinnedBuffer<T> pinnedCopy(pinned ? std::ssize(pageable) : 0);
  copyBytes(pinnedCopy.data(), pageable.data(), pinnedCopy.bytes());
  T* first = pinned ? pinnedCopy.data() : pageable.data();
  const Product<T> product{shape, first, first + m * k, first + m * k + k * n};

  const DeviceBuffer<T> a(device, m * k);
  const DeviceBuffer<T> b(device, k * n);
  const DeviceBuffer<T> c(device, m * n);
  const Action plain = [&] {
    check(cudaMemcpyAsync(a.data(), product.a, a.bytes(), cudaMemcpyHostToDevice, device.stream()));
    check(cudaMemcpyAsync(b.data(), product.b, b.bytes(), cudaMemcpyHostToDevice, device.stream()));
    if (shape.beta != 0)
      check(cudaMemcpyAsync(c.data(), product.c, c.bytes(), cudaMemcpyHostToDevice, device.stream()));
    product.call(cublasSgemm_64, cublasDgemm_64, device.cublas(), a.data(), b.data(), c.data());
    check(cudaMemcpyAsync(product.c, c.data(), c.bytes(), cudaMemcpyDeviceToHost, device.stream()));
    check(cudaStreamSynchronize(device.stream()));
  };
  const std::string xtName = tune(xt, product);
  const int repeats = static_cast<int>(std::clamp<Index>(100'000'000 / std::ssize(pageable), 3, 101));
  // The three do not alternate, since cuBLASXt leaves the caches and the driver cold for the next call.
  const auto time = [&](const Action& action) { return timeInTurns(repeats, {action})[0] * 1e3; };
  const Sample byXt = time([&] { product.byXt(xt); });
  const Sample byPlain = time(plain);
  const Sample ours = time([&] { product.byGpuctx(); });
  product.verifyGpuctx();
  const Sample resident = time([&] {
    product.call(cublasSgemm_64, cublasDgemm_64, device.cublas(), a.data(), b.data(), c.data());
    check(cudaStreamSynchronize(device.stream()));
  });
  const bool xtWins = byXt.median() < byPlain.median();
  bench.add({fmt::format("{} {}{} {} x {} x {}{}{}{}", sizeof(T) == 4 ? "float" : "double", transA, transB, m,
                         n, k, pinned ? ", pinned" : "", beta != 0 ? ", beta" : "",
                         budgetBytes > 0 ? ", in " + bytesText(budgetBytes) : ""),
             "ms", ours, xtWins ? xtName : "copy, multiply, copy", xtWins ? byXt : byPlain,
             fmt::format("{:.3g} ms with the matrices already on one device", resident.median())});
}

void measure(Bench& bench) {
  GpuContext& gpus = bench.devices({});
  Device& device = gpus.fastest();
  device.makeCurrent();
  std::vector<int> ordinals;
  for (const Device& active : gpus.activeDevices()) {
    if (!std::ranges::contains(ordinals, active.ordinal())) ordinals.push_back(active.ordinal());
  }
  cublasXtHandle_t xt = nullptr;
  check(cublasXtCreate(&xt));
  check(cublasXtDeviceSelect(xt, static_cast<int>(ordinals.size()), ordinals.data()));
  const std::string& only = bench.option("--only");
  if (only != "large") {
    for (const bool pinned : {false, true}) {
      for (const Index n : {300, 500, 1024, 2047}) compare<double>(bench, device, xt, {n, n, n, pinned});
      for (const Case& shape : {Case{3001, 2999, 3003, pinned, 'T', 'T', 0.5},
                                {500'000, 64, 64, pinned},
                                {64, 500'000, 64, pinned, 'T'},
                                {5000, 5000, 16, pinned, 'N', 'N', 0.5},
                                {256, 256, 200'000, pinned},
                                {7, 5, 3'000'000, pinned},
                                {3'000'000, 3, 3, pinned, 'T'}}) {
        compare<double>(bench, device, xt, shape);
      }
    }
  }
  if (only != "small") {
    compare<float>(bench, device, xt, {8192, 8192, 8192});
    for (const Index n : {4096, 8192, 16384}) compare<double>(bench, device, xt, {n, n, n});
    for (const Index n : {8192, 16384}) compare<double>(bench, device, xt, {n, n, n, true});
    compare<double>(bench, device, xt,
                    {.m = 8192, .n = 8192, .k = 8192, .budgetBytes = std::size_t{256} << 20});
  }
  check(cublasXtDestroy(xt));
}

}  // namespace

int main(int argc, char** argv) {
  return Bench::main(argc, argv, "How fast is a product of matrices in host memory?", measure,
                     {{"--only", "small or large: half of the cases"}});
}

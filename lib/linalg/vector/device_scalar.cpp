#include <gpuctx/check.hpp>

#include <algorithm>
#include <mutex>

#include "copy/copy_batch.hpp"
#include "device/device_state.hpp"
#include "linalg/scoped_handles.hpp"
#include "linalg/vector/cell.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {
namespace {

constexpr Index cellBytes = sizeof(Number);

Cell filledCell(Device& device, const Blas::Value& value) {
  Cell cell = std::make_shared<DeviceMemory>(device, nullptr, cellBytes, 1);
  copyBytesAsync(cell->data(), value, cellBytes, device.stream());
  return cell;
}

/// The cells that no scalar uses. A scalar may outlive this list.
struct FreeCells {
  std::mutex mutex;
  std::vector<DeviceMemory> cells;
};

/// What one device keeps for scalars.
struct CellPool {
  explicit CellPool(Device& device)
      : floatOne(filledCell(device, Blas::of(CUDA_R_32F).encode(1))),
        doubleOne(filledCell(device, Blas::of(CUDA_R_64F).encode(1))),
        terms(device, nullptr, std::ssize(DeviceState::of(device).gpu.node.devices), sizeof(double)) {}
  static CellPool& of(Device& device) { return DeviceState::of(device).objects.get<CellPool>(); }

  const Cell floatOne, doubleOne;  ///< 1 as a real or a complex number
  const DeviceMemory terms;
  const std::shared_ptr<FreeCells> free = std::make_shared<FreeCells>();
};

/// The cell that a number's factor multiplies.
Cell baseOn(Device& device, const Blas& blas, const LazyNumber& number) {
  if (number.cells.empty())
    return blas.real().type == CUDA_R_32F ? CellPool::of(device).floatOne : CellPool::of(device).doubleOne;
  const auto found =
      std::ranges::find(number.cells, &device, [](const Cell& cell) { return &cell->device(); });
  if (found != number.cells.end()) return *found;
  Cell copy = allocateCell(device);  // the number was computed on other devices
  CopyBatch batch;
  batch.copy({memoryOf(copy), memoryOf(number.cells.front()), blas.bytes});
  batch.enqueue();
  return copy;
}

/// Computes a + b into a new cell.
Cell sumOn(Device& device, const Blas& blas, const LazyNumber& a, const LazyNumber& b) {
  Cell sum = allocateCell(device);
  blas.geam(ScopedHandles(device), 1, 1, blas.encode(a.factor), {baseOn(device, blas, a)->data(), 1},
            blas.encode(b.factor), {baseOn(device, blas, b)->data(), 1}, sum->data(), 1);
  return sum;
}

/// Returns a number with one cell from `compute` for each device that holds `a`, or else `b`.
LazyNumber computeOnDevicesOf(const LazyNumber& a, const LazyNumber& b, Number factor,
                              const std::function<Cell(Device&)>& compute) {
  LazyNumber result{factor};
  // The default streams never use cells, so they need no ordering.
  const DeviceScope scope("arithmetic on a DeviceScalar", devicesOf(a, devicesOf(b)));
  for (const Cell& cell : (a.cells.empty() ? b : a).cells) result.cells.push_back(compute(cell->device()));
  return result;
}

}  // namespace

Devices devicesOf(const LazyNumber& number, Devices devices) {
  for (const Cell& cell : number.cells) devices.push_back(&cell->device());
  return devices;
}

Cell allocateCell(Device& device) {
  const std::shared_ptr<FreeCells>& pool = CellPool::of(device).free;
  auto memory = std::make_unique<DeviceMemory>();
  if (const std::lock_guard lock(pool->mutex); !pool->cells.empty()) {
    *memory = std::move(pool->cells.back());
    pool->cells.pop_back();
  }
  if (memory->bytes() == 0) *memory = {device, nullptr, cellBytes, 1};
  return std::shared_ptr<DeviceMemory>(
      memory.release(), [weakPool = std::weak_ptr(pool)](DeviceMemory* released) {
        const std::unique_ptr<DeviceMemory> owner(released);
        if (const auto livePool = weakPool.lock(); livePool && cudaIsAvailable()) {
          const std::lock_guard lock(livePool->mutex);
          ignoringErrors([&] { livePool->cells.push_back(std::move(*owner)); });
        }
      });
}

std::byte* normTermsOn(Device& device) { return CellPool::of(device).terms.data(); }

Cell valueOn(Device& device, const Blas& blas, const LazyNumber& number) {
  return number.factor == 1.0 ? baseOn(device, blas, number) : sumOn(device, blas, number, {});
}

Number LazyNumber::value(cudaDataType type) const {
  if (cells.empty()) return factor;
  const Blas& blas = Blas::of(type);
  Blas::Value onHost;
  const DeviceGuard guard(cells.front()->device());
  copyBytesAsync(onHost.bytes.data(), cells.front()->data(), blas.bytes, cells.front()->device().stream());
  const Number number = blas.decode(onHost);
  return factor.imag() == 0 ? factor.real() * number : factor * number;
}

LazyNumber LazyNumber::with(cudaDataType type, char operation, const LazyNumber& other) const {
  const Blas& blas = Blas::of(type);
  if (operation == '+') {
    if (cells.empty() && other.cells.empty()) return {factor + other.factor};
    return computeOnDevicesOf(*this, other, 1,
                              [&](Device& device) { return sumOn(device, blas, *this, other); });
  }
  const bool isReal = factor.imag() == 0 && other.factor.imag() == 0;  // so that an infinity stays one
  const Number factors = operation == '*'
                             ? (isReal ? factor.real() * other.factor.real() : factor * other.factor)
                             : (isReal ? factor.real() / other.factor.real() : factor / other.factor);
  if (other.cells.empty()) return {factors, cells};
  if (cells.empty() && operation == '*') return {factors, other.cells};
  return computeOnDevicesOf(*this, other, factors, [&](Device& device) {
    Cell result = allocateCell(device);
    const Cell first = baseOn(device, blas, *this);
    const Cell second = baseOn(device, blas, other);
    const ScopedHandles handles(device, true);
    if (operation == '*')
      return blas.multiplyElements(handles, 1, first->data(), second->data(), result->data()), result;
    blas.copy(handles, 1, first->data(), result->data());
    blas.divide(handles, result->data(), second->data());
    return result;
  });
}

LazyNumber LazyNumber::widened(cudaDataType realType) const {
  const Blas& real = Blas::of(realType);
  return computeOnDevicesOf(*this, {}, factor, [&](Device& device) {
    Cell result = allocateCell(device);
    const ScopedHandles handles(device);
    check(cudaMemsetAsync(result->data(), 0, cellBytes, device.stream()), "clearing a scalar");
    real.copy(handles, 1, baseOn(device, real, *this)->data(), result->data());
    return result;
  });
}

}  // namespace gpuctx::detail

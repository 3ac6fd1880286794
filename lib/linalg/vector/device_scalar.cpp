#include <gpuctx/check.hpp>
#include <gpuctx/context.hpp>
#include <gpuctx/per_device.hpp>

#include <algorithm>
#include <mutex>

#include "data/collective.hpp"
#include "data/exchange.hpp"
#include "device/process.hpp"
#include "device/status.hpp"
#include "linalg/vector/cell.hpp"

namespace gpuctx::detail {
namespace {

constexpr Index cellBytes = sizeof(Number);

Cell filledCell(Device& device, const Arithmetic::Value& value) {
  Cell cell = std::make_shared<DeviceMemory>(device, nullptr, cellBytes, 1);
  copyBytesAsync(cell->data(), value, cellBytes, device.stream());
  return cell;
}

/// A scalar may outlive it.
struct Cells {
  explicit Cells(Device& device)
      : floatOne(filledCell(device, Arithmetic::of(CUDA_R_32F).encode(1))),
        doubleOne(filledCell(device, Arithmetic::of(CUDA_R_64F).encode(1))),
        terms(device, nullptr, GpuContext::instance().deviceCount(), sizeof(double)) {}

  static const std::shared_ptr<Cells>& of(Device& device) {
    static const auto& all =
        *new PerDevice<std::shared_ptr<Cells>>([](Device& owner) { return std::make_shared<Cells>(owner); });
    return all[device];
  }

  const Cell floatOne, doubleOne;  ///< real or complex
  const DeviceMemory terms;
  std::mutex mutex;
  std::vector<DeviceMemory> spare;
};

/// The cell that a number's factor multiplies.
Cell baseOn(Device& device, const Arithmetic& arithmetic, const LazyNumber& number) {
  if (number.cells.empty())
    return arithmetic.real().type == CUDA_R_32F ? Cells::of(device)->floatOne : Cells::of(device)->doubleOne;
  const auto found =
      std::ranges::find(number.cells, &device, [](const Cell& cell) { return &cell->device(); });
  if (found != number.cells.end()) return *found;
  Cell copy = newCell(device);  // it came from arrays that have no items here
  const DeviceMemory& source = *number.cells.front();
  queueMoves(std::array{Move{&device, copy->data(), &source.device(), source.data(), arithmetic.bytes}});
  return copy;
}

/// a + b, in a new cell.
Cell sumOn(Device& device, const Arithmetic& arithmetic, const LazyNumber& a, const LazyNumber& b) {
  Cell sum = newCell(device);
  arithmetic.geam(Handles(device), 1, 1, arithmetic.encode(a.factor),
                  {baseOn(device, arithmetic, a)->data(), 1}, arithmetic.encode(b.factor),
                  {baseOn(device, arithmetic, b)->data(), 1}, sum->data(), 1);
  return sum;
}

/// A number with a cell from `make` on each of another's devices.
LazyNumber onDevicesOf(const LazyNumber& model, Number factor, const std::function<Cell(Device&)>& make) {
  LazyNumber result{factor};
  // Cells are no concern of the default stream, so this needs the turn but no ordering.
  collectively("arithmetic on a DeviceScalar", {}, [&] {
    for (const Cell& cell : model.cells) result.cells.push_back(make(cell->device()));
  });
  return result;
}

}  // namespace

Cell newCell(Device& device) {
  const std::shared_ptr<Cells>& cells = Cells::of(device);
  auto memory = std::make_unique<DeviceMemory>();
  if (const std::lock_guard lock(cells->mutex); !cells->spare.empty()) {
    *memory = std::move(cells->spare.back());
    cells->spare.pop_back();
  }
  if (memory->bytes() == 0) *memory = {device, nullptr, cellBytes, 1};
  return std::shared_ptr<DeviceMemory>(memory.release(), [home = std::weak_ptr(cells)](DeviceMemory* ending) {
    const std::unique_ptr<DeviceMemory> owner(ending);
    if (const auto alive = home.lock(); alive && cudaIsAvailable()) {
      const std::lock_guard lock(alive->mutex);
      ignoringErrors([&] { alive->spare.push_back(std::move(*owner)); });
    }
  });
}

std::byte* roomForTerms(Device& device) { return Cells::of(device)->terms.data(); }

Cell valueOn(Device& device, const Arithmetic& arithmetic, const LazyNumber& number) {
  return number.factor == 1.0 ? baseOn(device, arithmetic, number) : sumOn(device, arithmetic, number, {});
}

Number LazyNumber::value(cudaDataType type) const {
  if (cells.empty()) return factor;
  const Arithmetic& arithmetic = Arithmetic::of(type);
  Arithmetic::Value held;
  const DeviceGuard guard(cells.front()->device());
  copyBytesAsync(held.bytes.data(), cells.front()->data(), arithmetic.bytes,
                 cells.front()->device().stream());
  const Number number = arithmetic.decode(held);
  return factor.imag() == 0 ? factor.real() * number : factor * number;
}

LazyNumber LazyNumber::with(cudaDataType type, char operation, const LazyNumber& other) const {
  const Arithmetic& arithmetic = Arithmetic::of(type);
  if (operation == '+') {
    if (cells.empty() && other.cells.empty()) return {factor + other.factor};
    return onDevicesOf(cells.empty() ? other : *this, 1,
                       [&](Device& device) { return sumOn(device, arithmetic, *this, other); });
  }
  const bool isReal = factor.imag() == 0 && other.factor.imag() == 0;  // so that an infinity stays one
  const Number factors = operation == '*'
                             ? (isReal ? factor.real() * other.factor.real() : factor * other.factor)
                             : (isReal ? factor.real() / other.factor.real() : factor / other.factor);
  if (other.cells.empty()) return {factors, cells};
  if (cells.empty() && operation == '*') return {factors, other.cells};
  return onDevicesOf(cells.empty() ? other : *this, factors, [&](Device& device) {
    Cell result = newCell(device);
    const Cell first = baseOn(device, arithmetic, *this);
    const Cell second = baseOn(device, arithmetic, other);
    const Handles handles(device, true);
    if (operation == '*')
      return arithmetic.multiplyElements(handles, 1, first->data(), second->data(), result->data()), result;
    arithmetic.copy(handles, 1, first->data(), result->data());
    arithmetic.divide(handles, result->data(), second->data());
    return result;
  });
}

LazyNumber LazyNumber::widened(cudaDataType realType) const {
  const Arithmetic& real = Arithmetic::of(realType);
  return onDevicesOf(*this, factor, [&](Device& device) {
    Cell result = newCell(device);
    const Handles handles(device);
    check(cudaMemsetAsync(result->data(), 0, cellBytes, device.stream()), "clearing a scalar");
    real.copy(handles, 1, baseOn(device, real, *this)->data(), result->data());
    return result;
  });
}

}  // namespace gpuctx::detail

#include <gpuctx/vector_math.hpp>

#include <fmt/ostream.h>
#include <utility>

#include "core/errors.hpp"
#include "data/collective.hpp"
#include "data/exchange.hpp"
#include "linalg/resident_matrix.hpp"
#include "linalg/vector/cell.hpp"

namespace gpuctx::detail {
namespace {

void requireAlike(const char* name, const SpreadBytes& array, const SpreadBytes& x) {
  if (array.split() != x.split())
    throwInvalid("{} is on another split than x: {} against {}", name, fmt::streamed(array.split()),
                 fmt::streamed(x.split()));
  if (array.options().perItem != x.options().perItem)
    throwInvalid("{} has {} elements per item, but x has {}", name, array.options().perItem,
                 x.options().perItem);
}

Index sizeOn(const Device& device, const SpreadBytes& array) {
  return array.split().rangeOf(device.id()).size() * array.options().perItem;
}
std::byte* on(const Device& device, const SpreadBytes& array) {
  return array.part(device, array.split().rangeOf(device.id()));
}

/// Each device computes a term, `reduce` brings those together in the first one's cell, and all get that.
LazyNumber reduction(const char* call, const SpreadBytes& x, std::size_t bytes,
                     const std::function<void(Device&, void*)>& term,
                     const std::function<void(std::vector<Move>&)>& reduce) {
  const std::vector<Device*> devices = holdersOf(x.split());
  LazyNumber result{devices.empty() ? 0.0 : 1.0};
  collectively(call, devices, [&] {
    std::vector<Move> moves;
    for (Device* device : devices) {
      std::byte* cell = result.cells.emplace_back(newCell(*device))->data();
      term(*device, cell);
      moves.push_back({devices.front(), result.cells.front()->data(), device, cell, bytes});
    }
    if (devices.size() < 2) return;
    reduce(moves);
    moves.clear();
    for (const Cell& cell : std::span(result.cells).subspan(1))
      moves.push_back({&cell->device(), cell->data(), devices.front(), result.cells.front()->data(), bytes});
    queueMoves(moves);
  });
  return result;
}

bool isPlain(const LazyNumber& number, double value) {
  return number.cells.empty() && number.factor == value;
}

}  // namespace

LazyNumber dot(cudaDataType type, const SpreadBytes& x, const SpreadBytes& y) {
  requireAlike("y", y, x);
  const Arithmetic& arithmetic = Arithmetic::of(type);
  const auto term = [&](Device& device, void* cell) {
    arithmetic.dot(Handles(device, true), sizeOn(device, x), on(device, x), on(device, y), cell);
  };
  return reduction("dot", x, arithmetic.bytes, term, [&](std::vector<Move>& moves) {
    for (Move& move : moves) move.realBytes = arithmetic.real().bytes;
    queueMoves(std::span(moves).subspan(1));
  });
}

LazyNumber norm(cudaDataType type, const SpreadBytes& x) {
  const Arithmetic& arithmetic = Arithmetic::of(type);
  const Arithmetic& real = arithmetic.real();
  const auto term = [&](Device& device, void* cell) {
    arithmetic.nrm2(Handles(device, true), sizeOn(device, x), on(device, x), cell);
  };
  return reduction("norm", x, real.bytes, term, [&](std::vector<Move>& moves) {
    Device& first = *moves.front().to;
    void* result = moves.front().target;
    std::byte* terms = roomForTerms(first);
    for (std::size_t i = 0; Move& move : moves) move.target = terms + i++ * real.bytes;
    queueMoves(moves);
    real.nrm2(Handles(first, true), std::ssize(moves), terms, result);
  });
}

void axpby(cudaDataType type, const LazyNumber& a, const SpreadBytes& x, const LazyNumber& b,
           SpreadBytes& y) {
  requireAlike("y", y, x);
  const Arithmetic& arithmetic = Arithmetic::of(type);
  const std::vector<Device*> devices = holdersOf(x.split());
  const bool onDevices = !a.cells.empty() || !b.cells.empty();
  collectively("axpby", devices, [&] {
    const std::array plain{arithmetic.encode(a.factor), arithmetic.encode(b.factor)};
    for (Device& device : DeviceList(devices)) {
      const Index n = sizeOn(device, x);
      if (isPlain(a, 0) && b.cells.empty()) {
        scale(device, type, n, b.factor, on(device, y));
        continue;
      }
      const auto cells = onDevices
                             ? std::array{valueOn(device, arithmetic, a), valueOn(device, arithmetic, b)}
                             : std::array<Cell, 2>();
      const auto factor = [&](std::size_t which) -> const void* {
        return onDevices ? cells[which]->data() : plain[which].bytes.data();
      };
      const Handles handles(device, onDevices);
      if (isPlain(b, 1)) {
        arithmetic.axpy(handles, n, factor(0), on(device, x), on(device, y));
        continue;
      }
      // geam is slow on one long column, so most of a long vector goes as a matrix.
      constexpr Index rows = 1024;
      const Index columns = n < 128 * rows ? 0 : n / rows;
      const auto add = [&](Index first, Index height, Index width) {
        const std::size_t offset = first * arithmetic.bytes;
        arithmetic.geam(handles, height, width, factor(0), {on(device, x) + offset, height}, factor(1),
                        {on(device, y) + offset, height}, on(device, y) + offset, height);
      };
      if (columns > 0) add(0, rows, columns);
      if (n > rows * columns) add(rows * columns, n - rows * columns, 1);
    }
  });
}

void multiplyElements(cudaDataType type, const SpreadBytes& x, const SpreadBytes& y, SpreadBytes& z) {
  requireAlike("y", y, x);
  requireAlike("z", z, x);
  const bool swapped = &z == &y;
  const std::vector<Device*> devices = holdersOf(x.split());
  collectively("multiplyElements", devices, [&] {
    for (Device* device : devices) {
      Arithmetic::of(type).multiplyElements(Handles(*device), sizeOn(*device, x),
                                            on(*device, swapped ? y : x), on(*device, swapped ? x : y),
                                            on(*device, z));
    }
  });
}

}  // namespace gpuctx::detail

#include "linalg/dense/dense_blocks.hpp"

#include <algorithm>
#include <cstring>

#include "context/context_state.hpp"
#include "core/bytes.hpp"
#include "core/ranges.hpp"
#include "data/transfer.hpp"

namespace gpuctx::detail {
namespace {

/// A block that is kept row by row arrives in pieces of this size.
constexpr Index transposingBytes = Index{16} << 20;

/// An x up to this size is copied in less time than any shortcut takes.
constexpr std::size_t mostSmallBytes = std::size_t{16} << 10;

/// A longer y takes the host more time to finish than a graph saves.
constexpr std::size_t mostCombinedBytes = std::size_t{64} << 10;

/// Does each block's action on a thread of its own, and waits.
RunReport runOnEach(std::span<const DenseBlocks::Block> blocks,
                    const std::function<void(const DenseBlocks::Block&)>& action) {
  std::vector<Part> parts;
  for (const DenseBlocks::Block& block : blocks) parts.push_back({block.device, block.rows});
  const auto body = [&](Device& device, Range /*rows*/) {
    action(*std::ranges::find(blocks, &device, &DenseBlocks::Block::device));
  };
  RunReport report;
  ContextState::instance().runner.run(parts, BodyRef(body), &report);
  return report;
}

}  // namespace

DenseBlocks::DenseBlocks(const Arithmetic& arithmetic, Index rows, Index columns, const DenseLayout& layout)
    : arithmetic_(arithmetic),
      rows_(rows),
      columns_(columns),
      layout_(layout),
      graphs_([this](Device& device) { return capture(device, pinned_.get()); }),
      firstXGraphs_([this](Device& device) { return capture(device, firstX_.value_or(nullptr)); }) {
  const bool byRows = layout.cut == Cut::rows;
  const std::size_t each = arithmetic.bytes;
  const auto aligned = [&](Index count) { return divideUp(count * each, partAlignment) * partAlignment; };
  for (const auto [id, range] : layout.split) {
    Device& device = GpuContext::instance().device(id);
    if (range.empty()) continue;
    devices_.push_back(&device);
    Block& block = blocks_.emplace_back(
        Block{&device, byRows ? range : Range{0, rows}, byRows ? Range{0, columns} : range});
    const Index length = (layout.transposed ? block.columns : block.rows).size();
    const auto ld = length * each < 8 * partAlignment ? length : static_cast<Index>(aligned(length) / each);
    block.values = {device, nullptr, (layout.transposed ? block.rows : block.columns).size(), ld * each};
    block.ld = ld;
    block.op = layout.transposed ? 'T' : 'N';
    block.x = {device, nullptr, block.columns.size(), each};
    block.y = {device, nullptr, block.rows.size(), each};
  }
  terms_.resize(byRows ? 1 : blocks_.size());
  const DeviceGuard guard(*blocks_.front().device);
  pinned_ = allocatePinned(static_cast<Index>(aligned(columns) + terms_.size() * aligned(rows)), 1);
  for (std::size_t i = 0; i < blocks_.size(); ++i) {
    const std::size_t term = byRows ? 0 : i;
    std::byte* first = static_cast<std::byte*>(pinned_.get()) + aligned(columns) + term * aligned(rows);
    terms_[term] = first;
    blocks_[i].result = first + blocks_[i].rows.begin * each;
  }
}

void DenseBlocks::write(Range rows, Range columns, const void* a, Index lda) const {
  const std::size_t each = arithmetic_.bytes;
  std::vector<DeviceMemory> landings;  // first, so that none is missing when others have written
  for (const Block& block : blocks_) {
    block.device->synchronize();  // its queued work may be writing the source
    const auto columnBytes = static_cast<Index>(block.rows.size() * each);
    const Index width = std::clamp<Index>(transposingBytes / columnBytes, 1, block.columns.size());
    landings.emplace_back(*block.device, nullptr, layout_.transposed ? width : 0, columnBytes);
  }
  runOnEach(blocks_, [&](const Block& block) {
    const Range down = common(rows, block.rows);
    const Range across = common(columns, block.columns);
    if (down.empty() || across.empty()) return;
    const auto send = [&](void* to, Index ld, Range part) {
      copyRows(to, ld * each,
               static_cast<const std::byte*>(a) +
                   (down.begin - rows.begin + (part.begin - columns.begin) * lda) * each,
               lda * each, down.size() * each, part.size());
    };
    const Index ld = block.ld;
    const auto place = [&](Index column) {
      const Index i = down.begin - block.rows.begin;
      const Index j = column - block.columns.begin;
      return block.values.data() + (layout_.transposed ? j + i * ld : i + j * ld) * each;
    };
    if (!layout_.transposed) return send(place(across.begin), ld, across);
    const DeviceMemory& landed = landings[&block - blocks_.data()];
    const auto width = static_cast<Index>(landed.bytes() / (down.size() * each));
    for (Range part{across.begin, across.begin}; part.end < across.end;) {
      part = {part.end, std::min(across.end, part.end + width)};
      send(landed.data(), down.size(), part);
      arithmetic_.geam(block.device->cublas(), part.size(), down.size(), arithmetic_.encode(1),
                       {landed.data(), down.size(), 'T'}, arithmetic_.encode(0), {place(part.begin), ld},
                       place(part.begin), ld);
    }
  });
}

void DenseBlocks::queueProduct(const Block& block, const void* x, const Target& target, cublasHandle_t handle,
                               cudaStream_t stream) const {
  const std::byte* part = static_cast<const std::byte*>(x) + block.columns.begin * arithmetic_.bytes;
  // A kernel hands over to the next one sooner than a copy engine does, but takes longer to start.
  if (blocks_.size() == 1 && block.x.bytes() <= mostSmallBytes) {
    queuePlain(detail::Block::line(block.x.data(), part, block.x.bytes()),
               {block.device->cudaContext(), stream});
  } else {
    arithmetic_.copy(handle, block.columns.size(), part, block.x.data());
  }
  arithmetic_.gemv(handle, block.rows.size(), block.columns.size(), arithmetic_.encode(target.alpha),
                   block.matrix(), block.x.data(), arithmetic_.encode(target.beta), target.y);
}

Graph DenseBlocks::capture(Device& device, const void* x) const {
  const Block& block = *std::ranges::find(blocks_, &device, &Block::device);
  return {device, [&](cublasHandle_t handle, cudaStream_t stream) {
            queueProduct(block, x, {block.result}, handle, stream);
          }};
}

void DenseBlocks::launch(const Block& block, const void* x) const {
  Device& device = *block.device;
  if (!layout_.graph) return queueProduct(block, x, {block.result}, Handles(device), device.stream());
  const DeviceGuard guard(device);
  const Graph& staged = graphs_[device];  // made in any case, so that no later product has to
  (x == pinned_.get() ? staged : firstXGraphs_[device]).launch();
}

/// Whether the GPUs can use a vector where it lies.
bool DenseBlocks::isMapped(HostVector vector) const {
  const auto takesHostAddress = [](const Block& block) {
    return block.device->properties().canUseHostPointerForRegisteredMem != 0;
  };
  if (!vector.location.isWhollyPinned() ||
      reinterpret_cast<std::uintptr_t>(vector.data) % arithmetic_.bytes != 0 ||
      !std::ranges::all_of(blocks_, takesHostAddress))
    return false;
  const DeviceGuard guard(*blocks_.front().device);
  void* mapped = nullptr;
  clearLastError(cudaHostGetDevicePointer(&mapped, vector.data, 0));
  return mapped == vector.data;
}

/// Whether the GPUs are to read x where it lies, and not in a copy.
bool DenseBlocks::readsInPlace(HostVector x, bool byGraph) {
  const bool possible = columns_ * arithmetic_.bytes > mostSmallBytes && isMapped(x);
  if (!firstX_) firstX_ = possible ? x.data : nullptr;
  return possible && (!byGraph || firstX_ == x.data);
}

void DenseBlocks::multiply(Number alpha, HostVector x, Number beta, HostVector y) {
  const std::size_t each = arithmetic_.bytes;
  const std::size_t xBytes = columns_ * each;
  const bool yInPlace = terms_.size() == 1 && rows_ * each > mostCombinedBytes &&
                        !overlap({x.data, xBytes}, {y.data, rows_ * each}) && isMapped(y);
  const bool xInPlace = readsInPlace(x, layout_.graph && !yInPlace);
  waitForHostVectors(devices_);
  const MainQueues queues(devices_);
  leavingNothingQueued(queues, [&] {
    const void* source = xInPlace ? x.data : std::memcpy(pinned_.get(), x.data, xBytes);
    for (const Block& block : blocks_) {
      if (!yInPlace) {
        launch(block, source);
        continue;
      }
      const Handles handles(*block.device);
      if (layout_.graph) graphs_[*block.device];  // so that no later product has to make it
      const Target part{static_cast<std::byte*>(y.data) + block.rows.begin * each, alpha, beta};
      queueProduct(block, source, part, handles, block.device->stream());
    }
    queues.wait();
  });
  if (!yInPlace) arithmetic_.combine(rows_, alpha, terms_, beta, y.data);
}

std::vector<double> DenseBlocks::secondsByShare() const {
  const RunReport report = runOnEach(blocks_, [&](const Block& block) { launch(block, pinned_.get()); });
  std::vector<double> seconds;
  for (const Share& share : layout_.split) {
    const auto line = std::ranges::find(report.devices, share.device, &DeviceReport::device);
    seconds.push_back(line == report.devices.end() ? 0 : line->busySeconds);
  }
  return seconds;
}

}  // namespace gpuctx::detail

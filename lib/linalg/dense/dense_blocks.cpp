#include "linalg/dense/dense_blocks.hpp"

#include <algorithm>
#include <cstring>

#include "array/devices_of.hpp"
#include "copy/route.hpp"
#include "core/bytes.hpp"
#include "core/ranges.hpp"
#include "core/tuning.hpp"
#include "device/default_stream.hpp"
#include "linalg/scoped_handles.hpp"
#include "run/run_bodies.hpp"

namespace gpuctx::detail {
namespace {

/// A transposed block is uploaded through a device buffer of this size.
constexpr Index transposeBufferBytes = Index{16} << 20;

/// Runs the action for each block on its device's worker thread, and waits.
RunReport runOnEach(const DeviceScope& scope, std::span<const DenseBlocks::Block> blocks,
                    const std::function<void(const DenseBlocks::Block&)>& action) {
  std::vector<Part> parts;
  for (const DenseBlocks::Block& block : blocks) parts.push_back({block.device, block.rows});
  const auto body = [&](Device& device, Range /*rows*/) {
    action(*std::ranges::find(blocks, &device, &DenseBlocks::Block::device));
  };
  RunReport report;
  runBodies(scope, parts, BodyRef(body), &report);
  return report;
}

}  // namespace

DenseBlocks::DenseBlocks(const Blas& blas, Index rows, Index columns, const DenseLayout& layout)
    : blas_(blas),
      rows_(rows),
      columns_(columns),
      layout_(layout),
      devices_(devicesOf(layout.split)),
      graphs_([this](Device& device) { return capture(device, pinned_.get()); }),
      firstXGraphs_([this](Device& device) { return capture(device, firstXAddress_.value_or(nullptr)); }) {
  const bool byRows = layout.cut == Cut::rows;
  const std::size_t elementBytes = blas.bytes;
  const auto aligned = [&](Index count) {
    return divideUp(count * elementBytes, partAlignment) * partAlignment;
  };
  for (Device& device : DeviceList(devices_)) {
    const Range range = layout.split.rangeOf(device.id());
    Block& block = blocks_.emplace_back(
        Block{&device, byRows ? range : Range{0, rows}, byRows ? Range{0, columns} : range});
    const Index length = (layout.transposed ? block.columns : block.rows).size();
    const auto ld = length * elementBytes < 8 * partAlignment
                        ? length
                        : static_cast<Index>(aligned(length) / elementBytes);
    block.values = {device, nullptr, (layout.transposed ? block.rows : block.columns).size(),
                    ld * elementBytes};
    block.ld = ld;
    block.op = layout.transposed ? 'T' : 'N';
    block.x = {device, nullptr, block.columns.size(), elementBytes};
    block.y = {device, nullptr, block.rows.size(), elementBytes};
  }
  terms_.resize(byRows ? 1 : blocks_.size());
  const DeviceGuard guard(*blocks_.front().device);
  pinned_ = allocatePinned(static_cast<Index>(aligned(columns) + terms_.size() * aligned(rows)), 1);
  for (std::size_t i = 0; i < blocks_.size(); ++i) {
    const std::size_t term = byRows ? 0 : i;
    std::byte* first = static_cast<std::byte*>(pinned_.get()) + aligned(columns) + term * aligned(rows);
    terms_[term] = first;
    blocks_[i].result = first + blocks_[i].rows.begin * elementBytes;
  }
}

void DenseBlocks::write(const DeviceScope& scope, Range rows, Range columns, const MatrixArgument& a) const {
  const std::size_t elementBytes = blas_.bytes;
  std::vector<DeviceMemory> buffers;  // allocated first, so that a failure leaves the matrix unchanged
  for (const Block& block : blocks_) {
    block.device->synchronize();  // its queued work may be writing the source
    const auto columnBytes = static_cast<Index>(block.rows.size() * elementBytes);
    const Index width = std::clamp<Index>(transposeBufferBytes / columnBytes, 1, block.columns.size());
    buffers.emplace_back(*block.device, nullptr, layout_.transposed ? width : 0, columnBytes);
  }
  runOnEach(scope, blocks_, [&](const Block& block) {
    const Range myRows = common(rows, block.rows);
    const Range myColumns = common(columns, block.columns);
    if (myRows.empty() || myColumns.empty()) return;
    const auto upload = [&](void* to, Index ld, Range part) {
      copyRows(to, ld * elementBytes, a.at(myRows.begin - rows.begin, part.begin - columns.begin),
               a.ld * elementBytes, myRows.size() * elementBytes, part.size());
    };
    const Index ld = block.ld;
    const auto address = [&](Index column) {
      const Index i = myRows.begin - block.rows.begin;
      const Index j = column - block.columns.begin;
      return block.values.data() + (layout_.transposed ? j + i * ld : i + j * ld) * elementBytes;
    };
    if (!layout_.transposed) return upload(address(myColumns.begin), ld, myColumns);
    const DeviceMemory& buffer = buffers[&block - blocks_.data()];
    const auto width = static_cast<Index>(buffer.bytes() / (myRows.size() * elementBytes));
    for (Range part{myColumns.begin, myColumns.begin}; part.end < myColumns.end;) {
      part = {part.end, std::min(myColumns.end, part.end + width)};
      upload(buffer.data(), myRows.size(), part);
      blas_.geam(block.device->cublas(), part.size(), myRows.size(), blas_.encode(1),
                 {buffer.data(), myRows.size(), 'T'}, blas_.encode(0), {address(part.begin), ld},
                 address(part.begin), ld);
    }
  });
}

void DenseBlocks::queueProduct(const Block& block, const void* x, const Output& output, cublasHandle_t handle,
                               cudaStream_t stream) const {
  const std::byte* part = static_cast<const std::byte*>(x) + block.columns.begin * blas_.bytes;
  // The GEMV starts sooner after a copy kernel than after a copy engine, but a kernel is slower to launch.
  if (blocks_.size() == 1 && block.x.bytes() <= tuning::denseMaxSmallXBytes) {
    enqueueCudaCopy(
        {MemoryRef::ownedBy(*block.device, block.x.data()), MemoryRef::pinned(part), block.x.bytes()},
        {block.device->cudaContext(), stream});
  } else {
    blas_.copy(handle, block.columns.size(), part, block.x.data());
  }
  blas_.gemv(handle, block.rows.size(), block.columns.size(), blas_.encode(output.alpha), block.matrix(),
             block.x.data(), blas_.encode(output.beta), output.y);
}

Graph DenseBlocks::capture(Device& device, const void* x) const {
  const Block& block = *std::ranges::find(blocks_, &device, &Block::device);
  return {device, [&](cublasHandle_t handle, cudaStream_t stream) {
            queueProduct(block, x, {block.result}, handle, stream);
          }};
}

void DenseBlocks::launch(const Block& block, const void* x) const {
  Device& device = *block.device;
  if (!layout_.graph) return queueProduct(block, x, {block.result}, ScopedHandles(device), device.stream());
  const DeviceGuard guard(device);
  const Graph& copiedXGraph = graphs_[device];  // always captured, so that no later product allocates
  (x == pinned_.get() ? copiedXGraph : firstXGraphs_[device]).launch();
}

/// Whether all the GPUs can access a host vector at its host address.
bool DenseBlocks::isMapped(const MemoryRef& vector) const {
  const auto takesHostAddress = [](const Block& block) {
    return block.device->properties().canUseHostPointerForRegisteredMem != 0;
  };
  if (!vector.isWhollyPinned() || reinterpret_cast<std::uintptr_t>(vector.data) % blas_.bytes != 0 ||
      !std::ranges::all_of(blocks_, takesHostAddress))
    return false;
  const DeviceGuard guard(*blocks_.front().device);
  void* mapped = nullptr;
  clearLastError(cudaHostGetDevicePointer(&mapped, vector.data, 0));
  return mapped == vector.data;
}

/// Whether the GPUs should read x in place, not from a copy.
bool DenseBlocks::readsInPlace(const MemoryRef& x, bool byGraph) {
  const bool possible = columns_ * blas_.bytes > tuning::denseMaxSmallXBytes && isMapped(x);
  if (!firstXAddress_) firstXAddress_ = possible ? x.data : nullptr;
  return possible && (!byGraph || firstXAddress_ == x.data);
}

void DenseBlocks::multiply(const DeviceScope& scope, Number alpha, const MemoryRef& x, Number beta,
                           const MemoryRef& y) {
  const std::size_t elementBytes = blas_.bytes;
  const std::size_t xBytes = columns_ * elementBytes;
  const bool yInPlace = terms_.size() == 1 && rows_ * elementBytes > tuning::denseMaxHostScaledYBytes &&
                        !Footprint{x.data, xBytes}.overlaps({y.data, rows_ * elementBytes}) && isMapped(y);
  const bool xInPlace = readsInPlace(x, layout_.graph && !yInPlace);
  synchronizeMainAndDefaultStreams(devices_, scope.devices());
  const std::vector<StreamRef> streams = mainStreamsOf(devices_);
  synchronizeOnError(streams, [&] {
    const void* source = xInPlace ? x.data : std::memcpy(pinned_.get(), x.data, xBytes);
    for (const Block& block : blocks_) {
      if (!yInPlace) {
        launch(block, source);
        continue;
      }
      const ScopedHandles handles(*block.device);
      if (layout_.graph) graphs_[*block.device];  // captured now, so that no later product allocates
      const Output part{y.data + block.rows.begin * elementBytes, alpha, beta};
      queueProduct(block, source, part, handles, block.device->stream());
    }
    std::ranges::for_each(streams, &StreamRef::synchronize);
  });
  if (!yInPlace) blas_.combine(rows_, alpha, terms_, beta, y.data);
}

std::vector<double> DenseBlocks::secondsByShare(const DeviceScope& scope) const {
  const RunReport report =
      runOnEach(scope, blocks_, [&](const Block& block) { launch(block, pinned_.get()); });
  std::vector<double> seconds;
  for (const Share& share : layout_.split) {
    const auto entry = std::ranges::find(report.devices, share.device, &DeviceReport::device);
    seconds.push_back(entry == report.devices.end() ? 0 : entry->busySeconds);
  }
  return seconds;
}

}  // namespace gpuctx::detail

// The copy engine on a Node of the test's own, with no GpuContext.

#include <gpuctx/buffer.hpp>

#include <numeric>
#include <random>

#include "copy/copy_batch.hpp"
#include "copy/copy_queue.hpp"
#include "copy/copy_via_host.hpp"
#include "copy/footprint.hpp"
#include "copy/host_copy.hpp"
#include "copy/route.hpp"
#include "support/errors.hpp"

namespace gpuctx::detail {
namespace {

using Bytes = std::vector<unsigned char>;

class OwnNode {
 public:
  OwnNode() {
    if (node_.gpus.size() < 2) SKIP("needs 2 GPUs");
  }
  OwnNode(const OwnNode&) = delete;
  OwnNode& operator=(const OwnNode&) = delete;
  ~OwnNode() {
    for (Device* device : node_.devices) ignoringErrors([&] { device->release(); });
  }

  Device& device(int id) { return *node_.devices[id]; }
  StagingPool& stagingPool() { return node_.gpus.front()->stagingPool; }

 private:
  HostCpus cpus_;
  HostThreadPool threads_{cpus_};
  Node node_{cpus_, threads_, {}};
};

Bytes randomBytes(std::size_t count) {
  Bytes bytes(count);
  std::ranges::generate(bytes, std::minstd_rand(count));
  return bytes;
}

MemoryRef pageable(const void* address, std::size_t pitch = 0) { return MemoryRef().at(address, pitch); }
MemoryRef inBuffer(const DeviceMemory& memory) { return MemoryRef::ownedBy(memory.device(), memory.data()); }

/// Copies by the best route, on the main stream.
void enqueueOn(Device& device, const Copy& copy) { enqueueCopy(copy, device, StreamRef::mainOf(device)); }

}  // namespace

TEST_CASE("the pieces of a Copy cover each byte once, and none of the gaps") {
  std::minstd_rand random(1);
  for (int trial = 0; trial < 500; ++trial) {
    const std::size_t width = random() % 40;
    const std::size_t rows = random() % 8;
    const std::size_t pitch = width + random() % 3;
    const std::size_t maxBytes = 1 + random() % 100;
    const Bytes source = randomBytes(width * rows);
    Bytes expected(pitch * rows);
    for (std::size_t i = 0; i < source.size(); ++i) expected[i / width * pitch + i % width] = source[i];

    Bytes target(pitch * rows);
    const Copy copy(pageable(target.data(), pitch), pageable(source.data()), width, rows);
    std::size_t bytes = 0;
    for (std::size_t i = 0; i < copy.pieceCount(maxBytes); ++i) {
      const Copy piece = copy.piece(i, maxBytes);
      REQUIRE(piece.bytes() <= maxBytes);
      bytes += piece.bytes();
      copyOnHost(piece);
    }
    REQUIRE(bytes == source.size());
    REQUIRE(target == expected);
  }
}

TEST_CASE("two Footprints overlap exactly if they share a byte") {
  std::minstd_rand random(2);
  const std::array<char, 100> memory{};
  for (int trial = 0; trial < 2000; ++trial) {
    std::array<int, 100> users{};
    const auto next = [&] {
      const std::size_t first = random() % 30;
      const std::size_t width = 1 + random() % 4;
      const Footprint footprint{&memory[first], width, 1 + random() % 5, width + random() % 8};
      for (std::size_t i = 0; i < width * footprint.rows; ++i)
        ++users[first + i / width * footprint.pitch + i % width];
      return footprint;
    };
    const Footprint a = next();
    const Footprint b = next();
    REQUIRE(a.overlaps(b) == std::ranges::contains(users, 2));
  }
}

TEST_CASE_METHOD(OwnNode, "a StagingPool reuses its buffers, and keeps some for copies between GPUs") {
  const DeviceGuard guard(device(0));
  std::vector<StagingPool::Handle> held;
  while (auto buffer = stagingPool().tryAcquire()) held.push_back(std::move(buffer));
  CHECK(held.size() == StagingPool::maxBuffers - StagingPool::reservedBuffers);
  const std::byte* reserved = stagingPool().reserved(StagingPool::reservedBuffers - 1).data;
  CHECK(std::ranges::none_of(held, [&](const auto& buffer) { return buffer->data == reserved; }));
  CHECK(stagingPool().allocatedBytes() == std::size_t{256} << 20);

  held.clear();
  held.push_back(stagingPool().tryAcquire());
  CHECK(stagingPool().allocatedBytes() == std::size_t{256} << 20);
  stagingPool().trim();
  CHECK(stagingPool().allocatedBytes() == StagingPool::bufferBytes);
}

TEST_CASE_METHOD(OwnNode, "a CopyQueue keeps its order, with or without staging buffers") {
  const Bytes values = randomBytes(3'000'001);
  const DeviceMemory memory(device(0), nullptr, std::ssize(values), 1);
  std::vector<StagingPool::Handle> taken;
  SECTION("with") {}
  SECTION("without") {
    while (auto buffer = stagingPool().tryAcquire()) taken.push_back(std::move(buffer));
  }
  const StreamRef stream = StreamRef::mainOf(device(0));
  CopyQueue uploads(device(0), Direction::upload, stream, values.size());
  CopyQueue downloads(device(0), Direction::download, stream, values.size());
  Bytes result(values.size());
  uploads.push({inBuffer(memory), pageable(values.data()), values.size()});
  uploads.then([&] { downloads.push({pageable(result.data()), inBuffer(memory), values.size()}); });
  CHECK_FALSE(uploads.isFlushed());
  CopyQueue::flush(std::array{&uploads, &downloads});
  CHECK(std::ranges::equal(result, values));
}

TEST_CASE_METHOD(OwnNode, "a copy through the host reuses its buffers in stream order") {
  const Bytes values = randomBytes(2 * StagingPool::reservedBuffers * StagingPool::bufferBytes + 3);
  const DeviceMemory source(device(0), nullptr, std::ssize(values), 1);
  const DeviceMemory target(device(1), nullptr, std::ssize(values), 1);
  enqueueOn(device(0), {inBuffer(source), pageable(values.data()), values.size()});
  stagingPool().trim();
  device(1).orderAfter(device(0));
  for (const std::size_t bytes : {values.size() / 2, values.size()})
    enqueueCopyViaHost({inBuffer(target), inBuffer(source), bytes}, StreamRef::mainOf(device(1)));
  CHECK(stagingPool().allocatedBytes() == StagingPool::reservedBuffers * StagingPool::bufferBytes);
  Bytes result(values.size());
  enqueueOn(device(1), {pageable(result.data()), inBuffer(target), values.size()});
  CHECK(std::ranges::equal(result, values));
}

TEST_CASE_METHOD(OwnNode, "a CopyBatch uploads, adds across devices and downloads") {
  std::vector<double> values(1000);
  std::ranges::iota(values, 0);
  const std::size_t bytes = values.size() * sizeof(double);
  const DeviceMemory first(device(0), nullptr, std::ssize(values), sizeof(double));
  const DeviceMemory second(device(1), nullptr, std::ssize(values), sizeof(double));
  const DeviceScope scope("the test", {&device(1), &device(0), &device(1)});
  CHECK(scope.devices() == Devices{&device(0), &device(1)});

  CopyBatch uploads;
  for (const DeviceMemory* memory : {&first, &second})
    uploads.copy({inBuffer(*memory), pageable(values.data()), bytes});
  uploads.enqueue();
  CopyBatch sums;
  for (int i = 0; i < 2; ++i) sums.accumulate({inBuffer(first), inBuffer(second), bytes}, sizeof(double));
  sums.enqueue();
  std::vector<double> result(values.size());
  CopyBatch download;
  download.copy({pageable(result.data()), inBuffer(first), bytes});
  download.run(scope);
  for (double& value : values) value *= 3;
  CHECK(result == values);
}

}  // namespace gpuctx::detail

#include <deque>

#include "support/harness.hpp"

using namespace gpuctx;
using namespace gpuctx::bench;

namespace {

void measure(Bench& bench) {
  Device& device = bench.devices({}).fastest();
  device.makeCurrent();
  for (const Index bytes : {Index{8}, Index{64} << 20, Index{2} << 30}) {
    const Sample ours = timeEach(1000, [&] { keep(DeviceBuffer<char>(device, bytes).data()); });
    const Sample peer = timeEach(20, [&] {
      void* memory = nullptr;
      check(cudaMalloc(&memory, bytes));
      check(cudaFree(memory));
    });
    bench.add({"device, " + bytesText(bytes), "us", ours * 1e6, "cudaMalloc", peer * 1e6});
  }
  for (const Index bytes : {Index{4} << 10, Index{256} << 20}) {
    const auto samples = timeInTurns(5, {[&] { keep(PinnedBuffer<char>(bytes).data()); },
                                         [&] {
                                           void* memory = nullptr;
                                           check(cudaMallocHost(&memory, bytes));
                                           check(cudaFreeHost(memory));
                                         }});
    bench.add({"pinned, " + bytesText(bytes), "us", samples[0] * 1e6, "cudaMallocHost", samples[1] * 1e6});
  }
  // The time per buffer should not depend on how many are allocated.
  for (const int count : {100, 100'000}) {
    const Action allocateAll = [&] {
      std::deque<DeviceBuffer<char>> buffers;
      for (int i = 0; i < count; ++i) buffers.emplace_back(device, 1000 + i % 777);
    };
    bench.add({fmt::format("device, one of {} live buffers", count), "us",
               timeInTurns(3, {allocateAll})[0] * (1e6 / count)});
  }
}

}  // namespace

int main(int argc, char** argv) {
  return Bench::main(argc, argv, "What does it cost to allocate and free a buffer?", measure);
}

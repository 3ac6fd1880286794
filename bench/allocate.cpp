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
}

}  // namespace

int main(int argc, char** argv) {
  return Bench::main(argc, argv, "What does it cost to make and end a buffer?", measure);
}

#include <filesystem>
#include <fstream>

#include "support/harness.hpp"
#include "support/spawn.hpp"

using namespace gpuctx;
using namespace gpuctx::bench;

namespace {

using test::Words;

void runQuietly(const Words& words) { verify(test::spawn(words).status == 0, "the run of " + words[0]); }

void measure(Bench& bench) {
  bench.devices({});
  const std::filesystem::path folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const std::string command = folder / "../lib/cli/gpuctx";
  const auto compare = [&](const char* what, const Action& ours, const char* peerName, const Words& peer) {
    const auto times = timeInTurns(3, {ours, [&] { runQuietly(peer); }});
    bench.add({what, "ms", times[0] * 1e3, peerName, times[1] * 1e3});
  };
  const Words list{folder / "list-gpus"};
  compare("info", [&] { runQuietly({command, "info"}); }, "a program that lists the GPUs", list);
  compare(
      "split 1e18", [&] { runQuietly({command, "split", "1e18"}); }, "a program that lists the GPUs", list);

  const std::string source = folder / "timed.cu";
  const std::string ptx = folder / "timed.ptx";
  std::ofstream(source) << "__global__ void twice(float* x) { x[threadIdx.x] *= 2; }\n";
  const Words ours{command, "ptx", source, "--arch", "80"};
  const Words nvcc{"nvcc", "-ptx", "-arch=compute_80", source, "-o", folder / "by-nvcc.ptx"};
  compare("ptx", [&] { std::filesystem::remove(ptx), runQuietly(ours); }, "nvcc -ptx", nvcc);
  compare("ptx, up to date", [&] { runQuietly(ours); }, "nvcc -ptx", nvcc);
}

}  // namespace

int main(int argc, char** argv) {
  return Bench::main(argc, argv, "How long does the command take?", measure);
}

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <filesystem>
#include <fstream>

#include "support/harness.hpp"

using namespace gpuctx;
using namespace gpuctx::bench;

namespace {

using Words = std::vector<std::string>;

void runQuietly(Words words) {
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  int status = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (status == 0) waitpid(child, &status, 0);
  verify(status == 0, "the run of " + words[0]);
}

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

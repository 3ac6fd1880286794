// Runs the same kernels on a GPU or on the simulator, and checks each against a reference that the host
// computes. usage: kernel-conformance [--dump]
//
// It prints a line for each check. Those that start with "exact" must be the same on every GPU, digest
// included. Those that start with "bounded" only have to be within NVIDIA's stated error. --dump also prints
// every result.

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "harness.hpp"

namespace conformance {
namespace {

using Words = std::vector<std::uint64_t>;

constexpr int maxShownMismatches = 4;
bool dumps = false;
int checks = 0;
int failures = 0;

void printResult(const std::string& name, std::size_t i, const Words& actual, const Words& inputs) {
  std::printf("  %s [%zu]", name.c_str(), i);
  if (!inputs.empty()) {
    const std::size_t n = actual.size();
    std::printf(" of %" PRIx64 " %" PRIx64 " %" PRIx64, inputs[i], inputs[n + i], inputs[2 * n + i]);
  }
  std::printf(" = %" PRIx64, actual[i]);
}

void conclude(const char* kind, const std::string& name, const Words& actual, const Words& inputs,
              int wrong) {
  std::uint64_t digest = 0xcbf29ce484222325;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    digest = (digest ^ actual[i] ^ digest >> 32) * 0x100000001b3;
    if (!dumps) continue;
    printResult(name, i, actual, inputs);
    std::puts("");
  }
  std::printf("%-7s %016" PRIx64 " %s %s\n", kind, digest, wrong ? "FAILED" : "passed", name.c_str());
  ++checks;
  failures += wrong > 0;
}

}  // namespace

void require(cudaError_t status, int line, const char* file) {
  if (status == cudaSuccess) return;
  std::printf("%s:%d: %s\n", file, line, cudaGetErrorName(status));
  std::exit(1);
}

void compareBits(const std::string& name, const Words& actual, const Words& expected, const Words& inputs) {
  int wrong = actual.size() != expected.size();
  for (std::size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
    if (actual[i] == expected[i] || ++wrong > maxShownMismatches) continue;
    printResult(name, i, actual, inputs);
    std::printf(", but should be %" PRIx64 "\n", expected[i]);
  }
  conclude("exact", name, actual, inputs, wrong);
}

void compareErrors(const std::string& name, const Words& actual, const std::vector<double>& errors,
                   double limit, const Words& inputs) {
  int wrong = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (errors[i] <= limit || ++wrong > maxShownMismatches) continue;
    printResult(name, i, actual, inputs);
    std::printf(", an error of %g, but the limit is %g\n", errors[i], limit);
  }
  conclude("bounded", name, actual, inputs, wrong);
}

}  // namespace conformance

int main(int argc, char** argv) {
  using namespace conformance;
  dumps = argc == 2 && std::string_view(argv[1]) == "--dump";
  if (argc > 1 && !dumps) {
    std::fputs("usage: kernel-conformance [--dump]\n", stderr);
    return 2;
  }
  int major = 0;
  if (cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0) != cudaSuccess || major < 8) {
    std::puts("skipped: this needs a GPU of compute capability 8.0 or later");
    return 77;
  }
  checkIntegers();
  checkFloats();
  checkMathLibrary();
  checkThreads();
  checkLibraries();
  std::printf("%d of %d checks failed\n", failures, checks);
  return failures > 0;
}

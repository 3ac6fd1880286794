#include "report.hpp"

#include <fmt/format.h>
#include <link.h>
#include <unistd.h>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace gpuctx::sim {
namespace {

constexpr int reportedStatus = 70;
constexpr int unsupportedStatus = 69;
std::atomic<bool> reported = false;

[[noreturn]] void exitNow(int status) {
  std::fflush(nullptr);
  _exit(status);
}

/// Looks in the executable, which comes first, for two strings that only a copy of the runtime has together.
int findStaticRuntime(dl_phdr_info* program, std::size_t /*size*/, void* found) {
  constexpr std::string_view mark = "cudaErrorStreamCaptureWrongThread";
  constexpr std::string_view driver = "libcuda.so.1";
  for (std::size_t i = 0; i < program->dlpi_phnum; ++i) {
    const auto& segment = program->dlpi_phdr[i];
    if (segment.p_type != PT_LOAD || (segment.p_flags & (PF_R | PF_W)) != PF_R) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto* bytes = reinterpret_cast<const char*>(program->dlpi_addr + segment.p_vaddr);
    if (memmem(bytes, segment.p_filesz, mark.data(), mark.size()) &&
        memmem(bytes, segment.p_filesz, driver.data(), driver.size())) {
      *static_cast<bool*>(found) = true;
    }
  }
  return 1;
}

[[gnu::constructor]] void initializeProcess() {
  bool isStatic = false;
  dl_iterate_phdr(findStaticRuntime, &isStatic);
  if (isStatic) {
    reportAndExit(fmt::format(
        "{} has a static CUDA runtime, whose calls cannot be simulated; link it with -cudart shared",
        program_invocation_name));
  }
  on_exit(
      [](int status, void* /*unused*/) {
        if (status == 0 && reported) exitNow(reportedStatus);
      },
      nullptr);
}

}  // namespace

void report(std::string_view message) {
  reported = true;
  fmt::print(stderr, "gpuctx simulator: {}\n", message);
}

void reportAndExit(std::string_view message) {
  report(message);
  exitNow(unsupportedStatus);
}

}  // namespace gpuctx::sim

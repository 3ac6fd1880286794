#include "report.hpp"

#include <fmt/format.h>
#include <link.h>
#include <unistd.h>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>

#include "scheduler.hpp"

namespace gpuctx::sim {
namespace {

constexpr int reportedStatus = 70;
constexpr int unsupportedStatus = 69;

struct Report {
  std::size_t number;
  long occurrences;
};

/// By key. The state lock guards it.
std::map<std::string, Report>& reports() {
  static auto& all = *new std::map<std::string, Report>;
  return all;
}

std::string withoutAddresses(std::string text) {
  for (std::size_t at = 0; (at = text.find("0x", at)) != std::string::npos;)
    text.erase(at, text.find_first_not_of("0123456789abcdef", at + 2) - at);
  return text;
}

void printCounts() {
  std::map<std::size_t, long> counts;
  for (const auto& [key, entry] : reports()) counts[entry.number] = entry.occurrences;
  for (const auto& [number, count] : counts)
    fmt::print(stderr, "gpuctx simulator: [{}] occurred {} {}\n", number, count,
               count == 1 ? "time" : "times");
}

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
        std::unique_lock lock(stateLock(), std::defer_lock);
        if (!isForkedChild()) {
          lock.lock();
          finishKernelsAtExit();
        }
        printCounts();
        if (status == 0 && !reports().empty()) exitNow(reportedStatus);
      },
      nullptr);
}

}  // namespace

void report(std::string_view message, std::string_view key, long occurrences) {
  const auto [entry, isNew] = reports().try_emplace(
      key.empty() ? withoutAddresses(std::string(message)) : std::string(key), reports().size() + 1, 0);
  entry->second.occurrences += occurrences;
  if (isNew) fmt::print(stderr, "gpuctx simulator: [{}] {}\n", entry->second.number, message);
}

void reportAndExit(std::string_view message) {
  printCounts();
  fmt::print(stderr, "gpuctx simulator: {}\n", message);
  exitNow(unsupportedStatus);
}

}  // namespace gpuctx::sim

#include "machine.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <optional>
#include <sstream>

#include "report.hpp"

namespace gpuctx::sim {
namespace {

constexpr int maxGpus = 64;

constexpr auto models = std::to_array<Model>({
    {"p100", "Tesla P100-SXM2-16GB", 6, 0, 56, 1480, 715, 4096, 16, 2, 2048, 64},
    {"gtx1080", "GeForce GTX 1080", 6, 1, 20, 1733, 5005, 256, 8, 32, 2048, 96},
    {"v100", "Tesla V100-SXM2-32GB", 7, 0, 80, 1530, 877, 4096, 32, 2, 2048, 96},
    {"t4", "Tesla T4", 7, 5, 40, 1590, 5001, 256, 16, 32, 1024, 64},
    {"a100", "NVIDIA A100-SXM4-80GB", 8, 0, 108, 1410, 1593, 5120, 80, 2, 2048, 164},
    {"rtx3090", "NVIDIA GeForce RTX 3090", 8, 6, 82, 1695, 9751, 384, 24, 64, 1536, 100},
    {"a10", "NVIDIA A10", 8, 6, 72, 1695, 6251, 384, 24, 64, 1536, 100},
    {"a40", "NVIDIA A40", 8, 6, 84, 1740, 7251, 384, 48, 64, 1536, 100},
    {"l4", "NVIDIA L4", 8, 9, 58, 2040, 6251, 192, 24, 64, 1536, 100},
    {"l40s", "NVIDIA L40S", 8, 9, 142, 2520, 9001, 384, 48, 64, 1536, 100},
    {"rtx4090", "NVIDIA GeForce RTX 4090", 8, 9, 128, 2520, 10501, 384, 24, 64, 1536, 100},
    {"h100", "NVIDIA H100 80GB HBM3", 9, 0, 132, 1980, 2619, 5120, 80, 2, 2048, 228},
    {"h200", "NVIDIA H200", 9, 0, 132, 1980, 3201, 6016, 141, 2, 2048, 228},
    {"gh200", "NVIDIA GH200 480GB", 9, 0, 132, 1980, 2619, 6144, 96, 2, 2048, 228},
    {"b200", "NVIDIA B200", 10, 0, 148, 1965, 3996, 7680, 180, 2, 2048, 228},
    {"rtx5090", "NVIDIA GeForce RTX 5090", 12, 0, 170, 2407, 14001, 512, 32, 64, 1536, 100},
    {"future", "Unknown future GPU", 42, 0, 200, 2000, 4000, 8192, 256, 4, 2048, 256},
});

constexpr auto gpuFaults = std::to_array<std::string_view>(
    {"busy", "exclusive", "prohibited", "no-p2p", "corrupt-p2p", "corrupt-pool", "zero-clock", "bad-access",
     "no-pools", "no-host-address", "lazy-pageable", "hasty-free", "mps"});

struct Fault {
  std::string kind;
  int number;
  std::string call;
};

std::vector<std::string> fields(std::string_view text, char separator) {
  std::vector<std::string> result;
  std::istringstream in{std::string(text)};
  for (std::string field; std::getline(in >> std::ws, field, separator);) {
    result.push_back(field.erase(field.find_last_not_of(" \t\r\n") + 1));
  }
  return result;
}

std::string toLower(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

std::optional<int> number(std::string_view text) {
  int value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc{} && end == text.end() && value >= 0 ? std::optional(value) : std::nullopt;
}

struct Machine {
  std::vector<Gpu> installed;
  std::vector<Gpu> visible;
  std::vector<Fault> faults;
  bool invalidList = false;
  long calls = 0;
  const char* failedCall = nullptr;

  Machine() {
    const char* list = std::getenv("GPUCTX_SIM_GPUS");
    install(list ? list : "1");
    if (const char* shown = std::getenv("CUDA_VISIBLE_DEVICES")) {
      show(shown);
    } else {
      visible = installed;
    }
    if (const char* set = std::getenv("GPUCTX_SIM_FAULTS")) setFaults(set);
  }

  void install(std::string_view list) {
    std::vector<std::string> keys = fields(list, ',');
    if (const auto count = keys.size() == 1 ? number(keys[0]) : std::nullopt) {
      keys.assign(std::min(*count, maxGpus + 1), "h100");
    }
    if (keys.size() > maxGpus)
      reportAndExit(fmt::format("--gpus {} is more than the limit of {} GPUs", list, maxGpus));
    for (const std::string& key : keys) {
      const auto* model = std::ranges::find(models, toLower(key), &Model::key);
      if (model == models.end()) {
        std::vector<std::string_view> known(models.size());
        std::ranges::transform(models, known.begin(), &Model::key);
        reportAndExit(
            fmt::format("--gpus has '{}', but takes a count or a list of {}", key, fmt::join(known, ", ")));
      }
      installed.push_back({model, static_cast<int>(installed.size())});
    }
  }

  /// As CUDA does, stops at the first entry that names no GPU.
  void show(std::string_view list) {
    for (const std::string& entry : fields(list, ',')) {
      const auto gpu = std::ranges::find_if(installed, [&](const Gpu& candidate) {
        return entry.starts_with("GPU-") ? candidate.uuid().starts_with(entry)
                                         : number(entry) == candidate.slot;
      });
      if (gpu == installed.end()) return;
      invalidList = invalidList || std::ranges::contains(visible, gpu->slot, &Gpu::slot);
      visible.push_back(*gpu);
    }
  }

  void setFaults(std::string_view list) {
    faults.clear();
    calls = 0;
    failedCall = nullptr;
    for (const std::string& entry : fields(list, ',')) {
      std::vector<std::string> parts = fields(entry, ':');
      const std::size_t given = parts.size();
      if (given == 0) continue;
      parts.resize(3);
      const Fault fault{toLower(parts[0]), number(parts[1]).value_or(-1), parts[2]};
      const bool onGpu = (given == 2 && std::ranges::contains(gpuFaults, fault.kind)) ||
                         (given == 3 && fault.kind == "fail");
      const bool global = (given == 1 && (fault.kind == "no-driver" || fault.kind == "no-p2p")) ||
                          (given == 2 && fault.kind == "fail-call" && fault.number > 0);
      if (!global && (!onGpu || fault.number < 0)) {
        reportAndExit(
            fmt::format("--fault has '{}', but takes {}:GPU, fail:GPU:CALL, fail-call:N or no-driver", entry,
                        fmt::join(gpuFaults, ":GPU, ")));
      }
      if (onGpu && fault.number >= std::ssize(installed)) {
        reportAndExit(fmt::format("--fault {} names GPU {}, but there are only {}", entry, fault.number,
                                  installed.size()));
      }
      if (fault.kind == "fail" && fault.call != "context" && !dlsym(RTLD_DEFAULT, fault.call.c_str()) &&
          !dlsym(RTLD_DEFAULT, (fault.call + "_v2").c_str())) {
        reportAndExit(fmt::format("--fault {} names '{}', but CUDA has no such call", entry, fault.call));
      }
      faults.push_back(fault);
    }
  }

  bool has(std::string_view kind, long number, std::string_view call = {}) const {
    return std::ranges::any_of(faults, [&](const Fault& fault) {
      return fault.kind == kind && (fault.number == number || fault.number < 0) && fault.call == call;
    });
  }
};

Machine& machine() {
  static auto& instance = *new Machine;
  return instance;
}

/// A mistake in the options should stop the program before it starts, even one that never calls CUDA.
[[gnu::constructor]] void readOptions() { machine(); }

}  // namespace

std::string Gpu::uuid() const {
  return fmt::format("GPU-{:02x}51d0c7-5e1f-4a6b-9c3d-00000000c0de", 0xa0 + slot);
}

bool Gpu::has(std::string_view kind, std::string_view call) const { return machine().has(kind, slot, call); }

const std::vector<Gpu>& gpus() { return machine().visible; }
bool visibleListIsInvalid() { return machine().invalidList; }
bool driverIsMissing() { return machine().has("no-driver", 0); }
bool callShouldFail(const char* name) {
  const bool fails = machine().has("fail-call", ++machine().calls);
  if (fails) machine().failedCall = name;
  return fails;
}

const char* failedCall() { return machine().failedCall; }
void setFaults(std::string_view list) { machine().setFaults(list); }

}  // namespace gpuctx::sim

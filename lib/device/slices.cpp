#include "device/slices.hpp"

#include <gpuctx/check.hpp>

#include <numeric>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace gpuctx::detail {

std::vector<int> parseSlices(std::string_view list) {
  if (meansOff(list)) return {};
  std::vector<int> counts;
  for (const std::string& entry : listEntries(list)) {
    const auto count = wholeNumber(entry);
    if (!count)
      throwInvalid("GPUCTX_SLICES has '{}', but takes counts of SMs separated by commas, such as 64,32,16,8",
                   entry);
    counts.push_back(*count);
  }
  return counts;
}

std::vector<SmGroups> cutSlices(const PhysicalGpu& gpu, std::span<const int> smCounts) {
  const int total = gpu.properties.multiProcessorCount;
  Index wanted = 0;
  int common = 0;
  for (const int count : smCounts) {
    if (count < 1) throwInvalid("a slice of {} SMs requested, but a slice needs at least 1", count);
    wanted += count;
    common = std::gcd(common, count);
  }
  if (wanted > total)
    throwInvalid("slices with {} SMs in all requested, but GPU {} has only {}", wanted, gpu.ordinal, total);

  // Slices are disjoint only if they come from one split into equal groups. Which sizes of group leave few
  // SMs over depends on the chip, so try each that divides all the counts.
  CUdevResource whole{};
  check(driver.deviceGetDevResource(gpu.handle, &whole, CU_DEV_RESOURCE_TYPE_SM), "reading the SMs of a GPU");
  std::vector<SmGroups> best;
  Index bestGranted = 0;
  SmGroups groups;
  for (int size = common; size >= 1 && bestGranted != wanted; --size) {
    if (common % size != 0) continue;
    auto count = static_cast<unsigned>(total);
    groups.assign(count, {});
    check(driver.devSmResourceSplitByCount(groups.data(), &count, &whole, nullptr, 0, size),
          "cutting a GPU into slices");
    groups.resize(count);
    std::vector<SmGroups> slices;
    Index granted = 0;
    auto next = groups.begin();
    for (const int sms : smCounts) {
      SmGroups slice;
      while (smCount(slice) < sms && next != groups.end()) slice.push_back(*next++);
      if (smCount(slice) < sms) break;
      granted += smCount(slices.emplace_back(std::move(slice)));
    }
    if (slices.size() < smCounts.size() || (!best.empty() && granted >= bestGranted)) continue;
    best = std::move(slices);
    bestGranted = granted;
  }
  if (best.empty()) {
    throwInvalid("slices of {} SMs requested, but GPU {} cuts into only {} groups of {}",
                 fmt::join(smCounts, ","), gpu.ordinal, groups.size(),
                 groups.empty() ? 0 : groups[0].sm.smCount);
  }
  return best;
}

int smCount(const SmGroups& groups) {
  return groups.empty() ? 0 : static_cast<int>(groups.size() * groups[0].sm.smCount);
}

CUgreenCtx createGreenContext(const PhysicalGpu& gpu, SmGroups groups) {
  CUdevResourceDesc description = nullptr;
  CUgreenCtx green = nullptr;
  check(driver.devResourceGenerateDesc(&description, groups.data(), groups.size()), "describing its SMs");
  check(driver.greenCtxCreate(&green, description, gpu.handle, CU_GREEN_CTX_DEFAULT_STREAM),
        "creating a green context");
  return green;
}

}  // namespace gpuctx::detail

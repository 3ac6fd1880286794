// Validates gemm's arguments and chooses how to run it: directly if it is small, or else by a plan that fits
// the devices' memory.

#include <gpuctx/gemm.hpp>

#include <algorithm>
#include <cctype>
#include <cstdint>

#include "context/device_weights.hpp"
#include "context/selection.hpp"
#include "copy/route.hpp"
#include "core/floating_point_scope.hpp"
#include "core/tuning.hpp"
#include "linalg/blas.hpp"
#include "linalg/gemm/executor.hpp"
#include "linalg/matrix_argument.hpp"
#include "linalg/scoped_handles.hpp"
#include "memory/device_memory.hpp"

namespace gpuctx::detail {
namespace {

constexpr std::size_t minBudgetBytes = std::size_t{64} << 10;

char checkedOperation(char given, const char* name) {
  const auto upper = static_cast<char>(std::toupper(static_cast<unsigned char>(given)));
  if (upper == 'N' || upper == 'T' || upper == 'C') return upper;
  const int code = static_cast<unsigned char>(given);
  throwInvalid("{} is {}, but must be N, T or C", name,
               std::isgraph(code) ? fmt::format("'{}'", given) : fmt::format("character {}", code));
}

double flopRate(const Device& device, bool isDouble) {
  // FP64 tensor cores double the rate of a GEMM.
  const bool hasFp64TensorCores =
      device.computeCapability() == Version{8, 0} || device.computeCapability() == Version{9, 0};
  return isDouble ? device.score(Score::fp64) * (hasFp64TensorCores ? 2 : 1) : device.computePerf();
}

/// Assumes the PCIe generation that was current when the GPU came out.
double linkRate(const Device& device) {
  const int major = device.computeCapability().major;
  return major >= 9   ? tuning::pcie5BytesPerSecond
         : major == 8 ? tuning::pcie4BytesPerSecond
                      : tuning::pcie3BytesPerSecond;
}

std::vector<gemm_plan::GridDevice> gridDevicesOf(const DeviceWeights& active, const Blas& blas,
                                                 const GemmOptions& options) {
  const bool isDouble = blas.real().type == CUDA_R_64F;
  const std::size_t heaviest = std::ranges::max_element(active.weights) - active.weights.begin();
  std::vector<gemm_plan::GridDevice> gridDevices;
  for (std::size_t i = 0; i < active.devices.size(); ++i) {
    if (active.weights[i] == 0) continue;
    Device& device = *active.devices[i];
    const std::size_t budget = std::min(options.budgetBytes > 0 ? options.budgetBytes : SIZE_MAX,
                                        device.properties().totalGlobalMem);
    const double rate = options.weights.empty() ? flopRate(device, isDouble)
                                                : flopRate(*active.devices[heaviest], isDouble) *
                                                      (active.weights[i] / active.weights[heaviest]);
    gridDevices.push_back({i, rate, linkRate(device), static_cast<Index>(budget / blas.bytes)});
  }
  return gridDevices;
}

/// Copies, multiplies and copies back on one device's main stream, for a GEMM that is too small to be worth
/// planning. Returns false, with nothing written, if the device is out of memory.
bool runSmallGemm(const GemmArguments& arguments, const MatrixArgument& a, const MatrixArgument& b,
                  const MatrixArgument& c, Device& device) {
  const Blas& blas = Blas::of(arguments.type);
  const auto alignedSize = [](const MatrixArgument& matrix) {
    return divideUp<Index>(matrix.rows * matrix.columns, 64) * 64;
  };
  DeviceMemory memory;
  const auto allocate = [&] {
    device.cublas();
    memory = {device, nullptr, alignedSize(a) + alignedSize(b) + alignedSize(c), blas.bytes};
  };
  if (!hasMemoryFor(allocate)) return false;
  std::byte* const deviceA = memory.data();
  std::byte* const deviceB = deviceA + alignedSize(a) * blas.bytes;
  std::byte* const deviceC = deviceB + alignedSize(b) * blas.bytes;
  const ScopedHandles handles(device);
  const StreamRef main = StreamRef::mainOf(device);
  const auto copy = [&](Direction direction, const MatrixArgument& matrix, void* onDevice) {
    enqueueCopy(matrix.copy(direction, {0, matrix.rows}, {0, matrix.columns}, device, onDevice, matrix.rows),
                device, main);
  };
  synchronizeOnError(std::array{main}, [&] {
    copy(Direction::upload, a, deviceA);
    copy(Direction::upload, b, deviceB);
    if (arguments.beta != 0.0) copy(Direction::upload, c, deviceC);
    blas.gemm(handles, arguments.m, arguments.n, arguments.k, blas.encode(arguments.alpha),
              {deviceA, a.rows, arguments.transA}, {deviceB, b.rows, arguments.transB},
              blas.encode(arguments.beta), deviceC, c.rows);
    copy(Direction::download, c, deviceC);
    main.synchronize();
  });
  return true;
}

struct AllocatedPlan {
  gemm_plan::Schedule schedule;
  std::vector<DeviceMemory> memory;
};

AllocatedPlan planAndAllocate(const gemm_plan::Problem& problem, const DeviceWeights& active,
                              const std::vector<gemm_plan::GridDevice>& gridDevices, bool usesAll) {
  const FloatingPointScope noTraps;
  const gemm_plan::Grid grid = gemm_plan::Grid::choose(problem, gridDevices, usesAll);
  const auto deviceOf = [&](std::size_t index) -> Device& {
    return *active.devices[grid.devices[index].position];
  };
  gemm_plan::Links links;
  for (const auto& link : grid.usefulLinks()) {
    // If there is no memory to test a link, the GEMM does without it.
    hasMemoryFor([&] {
      if (deviceOf(link.first).openPeer(deviceOf(link.second)).direct()) links.insert(link);
    });
  }
  AllocatedPlan allocated{schedule(problem, grid, links), {}};
  for (std::size_t i = 0; i < grid.devices.size(); ++i) {
    deviceOf(i).cublas();
    allocated.memory.emplace_back(deviceOf(i), nullptr, allocated.schedule.memory[i], problem.elementBytes);
  }
  return allocated;
}

/// Without `queriesMemory`, it assumes that the plan fits, and queries the free memory only if allocation
/// fails. Free memory may be fragmented, or be allocated by others meanwhile, so after that a GPU that runs
/// out has its budget halved until the plan fits.
AllocatedPlan planWithinMemory(ContextState& context, const gemm_plan::Problem& problem,
                               const DeviceWeights& active, std::vector<gemm_plan::GridDevice> gridDevices,
                               bool usesAll, bool queriesMemory) {
  const Index minBudget = static_cast<Index>(minBudgetBytes) / problem.elementBytes;
  for (gemm_plan::GridDevice& gridDevice : gridDevices) {
    if (!queriesMemory) break;
    Device& device = *active.devices[gridDevice.position];
    device.cublas();  // the handle needs memory too
    gridDevice.budget =
        std::min(gridDevice.budget,
                 std::max(minBudget, static_cast<Index>(plannableBytes(device)) / problem.elementBytes));
  }
  std::exception_ptr outOfMemory;
  for (bool hasShrunk = true; hasShrunk;) {
    try {
      return planAndAllocate(problem, active, gridDevices, usesAll);
    } catch (const Error& error) {
      if (outOfMemory && error.kind() == Error::Kind::badArgument) break;  // too many pieces
      if (error.kind() != Error::Kind::outOfMemory || error.gpu() < 0) throw;
      if (!queriesMemory)
        return planWithinMemory(context, problem, active, std::move(gridDevices), usesAll, true);
      if (!outOfMemory) outOfMemory = std::current_exception();
      hasShrunk = false;
      const int fullGpu = deviceById(context.node(), error.gpu()).ordinal();
      for (gemm_plan::GridDevice& gridDevice : gridDevices) {
        if (active.devices[gridDevice.position]->ordinal() != fullGpu) continue;
        hasShrunk = hasShrunk || gridDevice.budget > minBudget;
        gridDevice.budget = std::max(minBudget, gridDevice.budget / 2);
      }
    }
  }
  std::rethrow_exception(outOfMemory);
}

}  // namespace

void gemm(const GemmArguments& given, const GemmOptions& options) {
  GemmArguments arguments = given;
  const bool transposesA = (arguments.transA = checkedOperation(given.transA, "transA")) != 'N';
  const bool transposesB = (arguments.transB = checkedOperation(given.transB, "transB")) != 'N';
  const Index m = given.m;
  const Index n = given.n;
  const Index k = given.k;
  requireNotNegative(m, "m");
  requireNotNegative(n, "n");
  requireNotNegative(k, "k");
  const Blas& blas = Blas::of(given.type);
  MatrixArgument a{"A", "lda", given.a, transposesA ? k : m, transposesA ? m : k, given.lda, blas.bytes};
  MatrixArgument b{"B", "ldb", given.b, transposesB ? n : k, transposesB ? k : n, given.ldb, blas.bytes};
  MatrixArgument c{"C", "ldc", given.c, m, n, given.ldc, blas.bytes};
  for (const MatrixArgument* matrix : {&a, &b, &c}) matrix->validateShape();
  if (options.budgetBytes > 0 && options.budgetBytes < minBudgetBytes)
    throwInvalid("budgetBytes is {}, but must be at least {}", options.budgetBytes, minBudgetBytes);

  ContextState& context = ContextState::instance();
  const Devices selected = context.selected();
  const DeviceScope scope("gemm", selected);
  const bool multiplies = k > 0 && given.alpha != 0.0;
  if (m == 0 || n == 0 || (!multiplies && given.beta == 1.0)) return;
  c.memory = MemoryRef::locateOnHost(context.node(), c.data, c.bytes(), c.name);
  if (!multiplies) {
    scope.synchronize();  // queued work may still be using C
    for (Index j = 0; j < n; ++j) blas.combine(m, 0, {}, given.beta, c.at(0, j));
    return;
  }
  for (MatrixArgument* matrix : {&a, &b}) {
    matrix->memory = MemoryRef::locateOnHost(context.node(), matrix->data, matrix->bytes(), matrix->name);
    if (matrix->footprint().overlaps(c.footprint())) throwInvalid("C shares memory with {}", matrix->name);
  }

  const DeviceWeights active(context, selected, 0, {.weights = options.weights});
  double bytes = 0;
  for (const MatrixArgument* matrix : {&a, &b, &c})
    bytes += static_cast<double>(matrix->rows * matrix->columns * blas.bytes);
  std::vector<gemm_plan::GridDevice> gridDevices = gridDevicesOf(active, blas, options);
  const bool anyPageable = a.memory.mayBePageable() || b.memory.mayBePageable() || c.memory.mayBePageable();
  const gemm_plan::GridDevice& fastest =
      *std::ranges::max_element(gridDevices, {}, &gemm_plan::GridDevice::flopRate);
  const bool isSmall =
      bytes <= (anyPageable ? tuning::gemmMaxSmallPageableBytes : tuning::gemmMaxSmallPinnedBytes) &&
      (options.weights.empty() || gridDevices.size() == 1) &&
      2 * bytes <= static_cast<double>(fastest.budget * blas.bytes);
  scope.synchronize();  // queued work may still be using a matrix
  if (isSmall && runSmallGemm(arguments, a, b, c, *active.devices[fastest.position])) return;

  const bool isComplex = &blas.real() != &blas;
  const gemm_plan::Problem problem{{m, n, k},
                                   transposesA,
                                   transposesB,
                                   given.beta != 0.0,
                                   static_cast<Index>(blas.bytes),
                                   isComplex ? 8.0 : 2.0};
  const AllocatedPlan allocated =
      planWithinMemory(context, problem, active, std::move(gridDevices), !options.weights.empty(),
                       bytes > tuning::gemmMinBytesToQueryMemory);
  runGemm(arguments, {a, b, c}, allocated.schedule, allocated.memory);
}

}  // namespace gpuctx::detail

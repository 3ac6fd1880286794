// gemm's arguments, and what its plan needs to know of the devices.

#include <gpuctx/context.hpp>
#include <gpuctx/gemm.hpp>

#include <algorithm>
#include <cctype>
#include <cstdint>

#include "context/plan.hpp"
#include "core/floating_point_scope.hpp"
#include "data/pool.hpp"
#include "device/default_stream.hpp"
#include "linalg/blas.hpp"
#include "linalg/gemm/executor.hpp"
#include "linalg/matrix_argument.hpp"

namespace gpuctx::detail {
namespace {

constexpr std::size_t leastBudgetBytes = std::size_t{64} << 10;
/// For a smaller product, asking what is free would cost more than it could save.
constexpr double leastBytesToAsk = 64 << 20;

/// Up to these sizes, overlap gains less than its calls cost.
constexpr double mostSmallPinnedBytes = 6 << 20;
constexpr double mostSmallPageableBytes = 1 << 20;

char checkedOperation(char given, const char* name) {
  const auto upper = static_cast<char>(std::toupper(static_cast<unsigned char>(given)));
  if (upper == 'N' || upper == 'T' || upper == 'C') return upper;
  const int code = static_cast<unsigned char>(given);
  throwInvalid("{} is {}, but must be N, T or C", name,
               std::isgraph(code) ? fmt::format("'{}'", given) : fmt::format("character {}", code));
}

double flopRate(const Device& device, bool isDouble) {
  // These two also have FP64 tensor cores, which double the rate of a product.
  const bool tensor =
      device.computeCapability() == Version{8, 0} || device.computeCapability() == Version{9, 0};
  return isDouble ? device.score(Score::fp64) * (tensor ? 2 : 1) : device.computePerf();
}

/// That of the PCIe generation which came with the GPU's.
double linkRate(const Device& device) {
  const int major = device.computeCapability().major;
  return major >= 9 ? 50e9 : major == 8 ? 25e9 : 12e9;
}

std::vector<gemm_plan::Worker> workersOf(const Plan& plan, const Arithmetic& arithmetic,
                                         const GemmOptions& options) {
  const bool isDouble = arithmetic.real().type == CUDA_R_64F;
  const std::size_t heaviest = std::ranges::max_element(plan.weights) - plan.weights.begin();
  std::vector<gemm_plan::Worker> workers;
  for (std::size_t i = 0; i < plan.devices.size(); ++i) {
    if (plan.weights[i] == 0) continue;
    Device& device = *plan.devices[i];
    const std::size_t budget = std::min(options.budgetBytes > 0 ? options.budgetBytes : SIZE_MAX,
                                        device.properties().totalGlobalMem);
    const double rate = options.weights.empty() ? flopRate(device, isDouble)
                                                : flopRate(*plan.devices[heaviest], isDouble) *
                                                      (plan.weights[i] / plan.weights[heaviest]);
    workers.push_back({i, rate, linkRate(device), static_cast<Index>(budget / arithmetic.bytes)});
  }
  return workers;
}

struct Prepared {
  gemm_plan::Schedule schedule;
  std::vector<DeviceMemory> memory;
};

Prepared planAndAllocate(const gemm_plan::Problem& problem, const Plan& plan,
                         const std::vector<gemm_plan::Worker>& workers, bool usesAll) {
  const FloatingPointScope noTraps;
  const gemm_plan::Grid grid = chooseGrid(problem, workers, usesAll);
  const auto deviceOf = [&](std::size_t worker) -> Device& {
    return *plan.devices[grid.workers[worker].position];
  };
  const auto isLinked = [&](std::size_t to, std::size_t from) {
    return hasMemoryFor([&] { deviceOf(to).openPeer(deviceOf(from)); }) &&
           deviceOf(to).peer(deviceOf(from)).direct();
  };
  Prepared prepared{schedule(problem, grid, isLinked), {}};
  for (std::size_t i = 0; i < grid.workers.size(); ++i) {
    deviceOf(i).cublas();
    prepared.memory.emplace_back(deviceOf(i), nullptr, prepared.schedule.memory[i], problem.elementBytes);
  }
  return prepared;
}

/// Unless it `asks` what is free, it hopes that the plan fits, and asks only if that fails. Even then the
/// memory may lie in small gaps, or be taken meanwhile, so a GPU that runs out gets half the budget until it
/// fits.
Prepared prepare(const gemm_plan::Problem& problem, const Plan& plan, std::vector<gemm_plan::Worker> workers,
                 bool usesAll, bool asks) {
  const Index leastBudget = static_cast<Index>(leastBudgetBytes) / problem.elementBytes;
  for (gemm_plan::Worker& worker : asks ? std::span(workers) : std::span<gemm_plan::Worker>()) {
    Device& device = *plan.devices[worker.position];
    device.cublas();  // it takes memory too
    worker.budget = std::min(
        worker.budget, std::max(leastBudget, static_cast<Index>(roomOn(device)) / problem.elementBytes));
  }
  std::exception_ptr outOfMemory;
  for (bool isSmaller = true; isSmaller;) {
    try {
      return planAndAllocate(problem, plan, workers, usesAll);
    } catch (const Error& error) {
      if (outOfMemory && error.kind() == Error::Kind::badArgument) break;  // the pieces have become too many
      if (error.kind() != Error::Kind::outOfMemory || error.gpu() < 0) throw;
      if (!asks) return prepare(problem, plan, std::move(workers), usesAll, true);
      if (!outOfMemory) outOfMemory = std::current_exception();
      isSmaller = false;
      for (gemm_plan::Worker& worker : workers) {
        if (plan.devices[worker.position]->ordinal() != GpuContext::instance().device(error.gpu()).ordinal())
          continue;
        isSmaller = isSmaller || worker.budget > leastBudget;
        worker.budget = std::max(leastBudget, worker.budget / 2);
      }
    }
  }
  std::rethrow_exception(outOfMemory);
}

Location hostLocation(const GivenMatrix& matrix) {
  return locateOnHost(matrix.data, matrix.bytes(), matrix.name);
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
  const Arithmetic& arithmetic = Arithmetic::of(given.type);
  const GivenMatrix a{"A",       "lda",           given.a, transposesA ? k : m, transposesA ? m : k,
                      given.lda, arithmetic.bytes};
  const GivenMatrix b{"B",       "ldb",           given.b, transposesB ? n : k, transposesB ? k : n,
                      given.ldb, arithmetic.bytes};
  const GivenMatrix c{"C", "ldc", given.c, m, n, given.ldc, arithmetic.bytes};
  for (const GivenMatrix* matrix : {&a, &b, &c}) matrix->validateShape();
  if (options.budgetBytes > 0 && options.budgetBytes < leastBudgetBytes)
    throwInvalid("budgetBytes is {}, but must be at least {}", options.budgetBytes, leastBudgetBytes);

  ContextState& context = ContextState::instance();
  const auto turn = context.takeTurn("gemm");
  const bool multiplies = k > 0 && given.alpha != 0.0;
  if (m == 0 || n == 0 || (!multiplies && given.beta == 1.0)) return;
  const Location whereC = hostLocation(c);
  // Queued work may be using a matrix. CUDA may order a main stream after that by itself.
  const auto waitForAllBut = [&](const Device* ordered) {
    for (Device* device : context.selected()) {
      if (device != ordered || defaultStreamToOrder(*device)) device->synchronize();
    }
  };
  if (!multiplies) {
    waitForAllBut(nullptr);
    for (Index j = 0; j < n; ++j)
      arithmetic.combine(m, 0, {}, given.beta,
                         static_cast<std::byte*>(given.c) + j * given.ldc * arithmetic.bytes);
    return;
  }
  const std::array locations{hostLocation(a), hostLocation(b), whereC};
  for (const GivenMatrix* matrix : {&a, &b}) {
    if (overlap(matrix->footprint(), c.footprint())) throwInvalid("C shares memory with {}", matrix->name);
  }

  const Plan plan(0, {.weights = options.weights});
  double bytes = 0;
  for (const GivenMatrix* matrix : {&a, &b, &c})
    bytes += static_cast<double>(matrix->rows * matrix->columns * arithmetic.bytes);
  std::vector<gemm_plan::Worker> workers = workersOf(plan, arithmetic, options);
  const bool anyPageable = std::ranges::any_of(locations, &Location::mayBePageable);
  const gemm_plan::Worker& fastest = *std::ranges::max_element(workers, {}, &gemm_plan::Worker::flopRate);
  if (bytes <= (anyPageable ? mostSmallPageableBytes : mostSmallPinnedBytes) &&
      (options.weights.empty() || workers.size() == 1) &&
      2 * bytes <= static_cast<double>(fastest.budget * arithmetic.bytes)) {
    Device& device = *plan.devices[fastest.position];
    waitForAllBut(anyPageable ? nullptr : &device);
    if (runSmallGemm(arguments, {a, b, c}, locations, device)) return;
  }

  waitForAllBut(nullptr);
  const bool isComplex = &arithmetic.real() != &arithmetic;
  const gemm_plan::Problem problem{{m, n, k},
                                   transposesA,
                                   transposesB,
                                   given.beta != 0.0,
                                   static_cast<Index>(arithmetic.bytes),
                                   isComplex ? 8.0 : 2.0};
  const Prepared prepared =
      prepare(problem, plan, std::move(workers), !options.weights.empty(), bytes > leastBytesToAsk);
  runGemm(arguments, locations, prepared.schedule, prepared.memory);
}

}  // namespace gpuctx::detail

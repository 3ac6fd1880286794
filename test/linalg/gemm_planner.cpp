// The planner of gemm, with made-up devices and no CUDA.

#include <algorithm>
#include <random>

#include "linalg/gemm/schedule.hpp"
#include "support/errors.hpp"

namespace gpuctx::detail::gemm_plan {
namespace {

constexpr Index plentyOfMemory = Index{1} << 33;

Problem problemOf(Index rows, Index columns, Index depth) {
  return {{rows, columns, depth}, false, false, false, sizeof(double), 2};
}

std::vector<GridDevice> devicesOf(const std::vector<double>& teraflops, Index budget = plentyOfMemory) {
  std::vector<GridDevice> devices;
  devices.reserve(teraflops.size());
  for (const double rate : teraflops) devices.push_back({devices.size(), rate * 1e12, 50e9, budget});
  return devices;
}

Index elementsOn(Stream stream, const Schedule& plan) {
  Index total = 0;
  for (const Step& step : plan.steps)
    total += step.stream == stream ? step.rows.size() * step.columns.size() : 0;
  return total;
}

/// Executes a schedule on symbols instead of numbers, and counts what is wrong with it.
class Interpreter {
 public:
  Interpreter(const Problem& problem, const Schedule& plan)
      : problem_(problem), steps_(plan.steps), downloads_(problem.size[m] * problem.size[n]) {
    for (const Index size : plan.memory) memory_.emplace_back(size);
    std::vector<Clock> latest(4 * memory_.size(), Clock(4 * memory_.size()));
    for (; current_ < steps_.size(); ++current_) {
      Clock& clock = latest[streamOf(current_)];
      for (const std::size_t earlier : steps_[current_].dependencies)
        std::ranges::transform(clock, clocks_.at(earlier), clock.begin(), std::ranges::max);
      clock[streamOf(current_)] = current_ + 1;
      clocks_.push_back(clock);
      execute(steps_[current_]);
    }
    wrongValues += std::ssize(downloads_) - std::ranges::count(downloads_, 1);
  }

  Index wrongValues = 0;  ///< wrong operands, and elements of C that did not get each term exactly once
  Index races = 0;        ///< conflicting accesses to an element that no stream or dependency orders

 private:
  /// For each stream, one more than the last of its steps that is known to be complete.
  using Clock = std::vector<std::size_t>;

  struct Symbol {
    Matrix matrix = Matrix::c;
    Index row = -1, column = -1;
    Range terms = {};  ///< the part of k that an element of C has accumulated
    int oldC = 0;      ///< how many times it contains the old element of C
    int betas = 0;     ///< how many times that was scaled by beta
    bool operator==(const Symbol&) const = default;
  };

  struct Element {
    Symbol symbol;
    std::size_t writer = SIZE_MAX;
    std::vector<std::size_t> readers;
  };

  std::size_t streamOf(std::size_t step) const {
    return 4 * steps_[step].device + static_cast<std::size_t>(steps_[step].stream);
  }

  void requireComplete(std::size_t earlier) {
    races += earlier != SIZE_MAX && clocks_[current_][streamOf(earlier)] <= earlier;
  }

  /// Throws if the element is outside the device's allocation.
  Element& elementAt(std::size_t device, View view, Index i, Index j) {
    Element& element = memory_[device].at(view.offset + i + j * view.ld);
    requireComplete(element.writer);
    return element;
  }

  Symbol read(std::size_t device, View view, Index i, Index j) {
    Element& element = elementAt(device, view, i, j);
    element.readers.push_back(current_);
    return element.symbol;
  }

  Symbol& write(const Step& step, Index i, Index j) {
    Element& element = elementAt(step.device, step.view, i, j);
    for (const std::size_t reader : element.readers) requireComplete(reader);
    element.readers.clear();
    element.writer = current_;
    return element.symbol;
  }

  /// Checks that an operand of a multiplication holds `outer` x some range of k, and returns that range.
  Range readOperand(const Step& step, Matrix matrix, View view, Range outer) {
    const bool kIsDown = problem_.axesOf(matrix)[0] == k;
    const Symbol corner = read(step.device, view, 0, 0);
    const Index first = kIsDown ? corner.row : corner.column;
    const Range depth{first, first + step.depth};
    const Range rows = kIsDown ? depth : outer;
    const Range columns = kIsDown ? outer : depth;
    for (Index j = 0; j < columns.size(); ++j) {
      for (Index i = 0; i < rows.size(); ++i)
        wrongValues += read(step.device, view, i, j) != Symbol{matrix, rows.begin + i, columns.begin + j};
    }
    return depth;
  }

  static Symbol scaled(Symbol symbol, Step::Factor factor) {
    symbol.betas += factor == Step::Factor::beta;
    return symbol;
  }

  /// The planner adds the terms in the order of k, so the two ranges must be adjacent.
  void add(Symbol& sum, const Symbol& term) {
    wrongValues += sum.matrix != term.matrix || sum.row != term.row || sum.column != term.column;
    if (sum.terms.empty()) {
      sum.terms = term.terms;
    } else if (!term.terms.empty()) {
      wrongValues += sum.terms.end != term.terms.begin;
      sum.terms.end = term.terms.end;
    }
    sum.oldC += term.oldC;
    sum.betas += term.betas;
  }

  void execute(const Step& step) {
    Range terms;
    if (step.depth > 0) {
      terms = readOperand(step, Matrix::a, step.a, step.rows);
      wrongValues += readOperand(step, Matrix::b, step.b, step.columns) != terms;
    }
    for (Index j = 0; j < step.columns.size(); ++j) {
      for (Index i = 0; i < step.rows.size(); ++i) executeOnElement(step, i, j, terms);
    }
  }

  void executeOnElement(const Step& step, Index i, Index j, Range terms) {
    const Index row = step.rows.begin + i;
    const Index column = step.columns.begin + j;
    if (step.stream == Stream::upload) {
      write(step, i, j) = {step.matrix, row, column, {}, step.matrix == Matrix::c};
    } else if (step.stream == Stream::peerCopy) {
      write(step, i, j) = read(step.sourceDevice, step.source, i, j);
    } else if (step.stream == Stream::download) {
      const Symbol expected{Matrix::c, row, column, {0, problem_.size[k]}, problem_.readsC, problem_.readsC};
      wrongValues += read(step.device, step.view, i, j) != expected;
      ++downloads_.at(row + column * problem_.size[m]);
    } else if (step.isAddition()) {
      const Symbol term = read(step.device, step.addend, i, j);
      wrongValues += step.factor == Step::Factor::beta && !term.terms.empty();
      add(write(step, i, j), scaled(term, step.factor));
    } else {
      Symbol& sum = write(step, i, j);
      wrongValues += step.factor == Step::Factor::beta && !sum.terms.empty();
      sum = step.factor == Step::Factor::zero ? Symbol{Matrix::c, row, column} : scaled(sum, step.factor);
      add(sum, {Matrix::c, row, column, terms});
    }
  }

  const Problem& problem_;
  const std::vector<Step>& steps_;
  std::size_t current_ = 0;
  std::vector<Clock> clocks_;
  std::vector<std::vector<Element>> memory_;
  std::vector<int> downloads_;
};

void checkPlan(const Problem& problem, const Grid& grid, const Links& links) {
  INFO(problem.size[m] << " x " << problem.size[n] << " x " << problem.size[k] << " on "
                       << grid.devices.size());
  const Schedule plan = schedule(problem, grid, links);
  const Interpreter result(problem, plan);
  CHECK(result.wrongValues == 0);
  CHECK(result.races == 0);
  for (std::size_t i = 0; i < grid.devices.size(); ++i) CHECK(plan.memory[i] <= grid.devices[i].budget);
  CHECK(std::ranges::all_of(plan.steps, [&](const Step& step) {
    return step.stream != Stream::peerCopy || grid.isLayered ||
           links.contains({step.device, step.sourceDevice});
  }));
}

}  // namespace

TEST_CASE(
    "a GEMM plan computes each element of C once over all of k, within its budgets and without a race") {
  std::minstd_rand random(1);
  const auto upTo = [&](Index count) { return 1 + static_cast<Index>(random() % count); };
  for (int round = 0; round < 60; ++round) {
    const auto side = [&] { return upTo(upTo(4) == 1 ? 4 : 120); };
    const Problem problem{{side(), side(), side()}, upTo(2) == 1, upTo(2) == 1, upTo(2) == 1, 16, 8};
    std::vector<GridDevice> devices = devicesOf(std::vector<double>(upTo(6), 1));
    for (GridDevice& device : devices) {
      device.flopRate *= static_cast<double>(upTo(5));
      if (round % 3 != 0) device.budget = 4095 + upTo(8000);
    }
    const Grid grid = Grid::choose(problem, devices, true);
    Links links = grid.usefulLinks();
    if (round % 2 == 0) std::erase_if(links, [&](const auto& /*link*/) { return upTo(3) == 1; });
    checkPlan(problem, grid, links);
  }
}

TEST_CASE("a deep GEMM is split into layers of k, whose sums are added in order") {
  Problem problem = problemOf(9, 11, 20'000);
  problem.readsC = true;
  const Grid grid = Grid::choose(problem, devicesOf({3, 2, 1}, 8192), true);
  CHECK(grid.isLayered);
  CHECK(grid.usefulLinks().empty());
  checkPlan(problem, grid, {});
}

TEST_CASE("a GEMM that fits is computed in slabs and then in panels") {
  Problem problem = problemOf(130, 260, 900);
  problem.readsC = true;
  problem.elementBytes = 1024;  // so that tiles with few elements are large enough to be worth a copy
  const Grid grid = Grid::choose(problem, devicesOf({0.01}), false);
  const Schedule plan = schedule(problem, grid, {});
  const auto panels = std::ranges::count(plan.steps, Stream::download, &Step::stream);
  CHECK(panels > 1);
  CHECK(std::ranges::count_if(plan.steps, [](const Step& step) { return step.depth > 0; }) > panels + 1);
  checkPlan(problem, grid, {});
}

TEST_CASE("a GEMM plan does not reuse a buffer before its last reader") {
  const Problem problem = problemOf(100, 100, 100);
  Schedule plan = schedule(problem, Grid::choose(problem, devicesOf({1}, 4096), false), {});
  CHECK(elementsOn(Stream::upload, plan) > 2 * plan.memory[0]);
  CHECK(Interpreter(problem, plan).races == 0);
  // An upload waits only for the readers of the memory that it overwrites.
  for (Step& step : plan.steps) {
    if (step.stream == Stream::upload) step.dependencies.clear();
  }
  CHECK(Interpreter(problem, plan).races > 0);
}

TEST_CASE("a GEMM far larger than the devices' memory keeps to their budgets") {
  const Problem problem = problemOf(100'001, 70'000, 50'000);
  std::vector<GridDevice> devices = devicesOf({60, 20, 20, 8}, Index{1} << 28);
  devices[2].budget /= 3;
  const Grid grid = Grid::choose(problem, devices, true);
  const Schedule plan = schedule(problem, grid, grid.usefulLinks());
  REQUIRE(grid.devices.size() == 4);
  for (std::size_t i = 0; i < 4; ++i) CHECK(plan.memory[i] <= devices[grid.devices[i].position].budget);
  CHECK(elementsOn(Stream::download, plan) == problem.size[m] * problem.size[n]);
}

TEST_CASE("a device three times as fast gets three times as much of a GEMM") {
  const Grid grid = Grid::choose(problemOf(16'384, 16'384, 16'384), devicesOf({10, 30}), false);
  REQUIRE(grid.devices.size() == 2);
  const auto volume = [](const GridDevice& device) {
    return device.box[m].size() * device.box[n].size() * device.box[k].size();
  };
  CHECK(grid.devices[0].position == 1);
  CHECK(volume(grid.devices[0]) == 3 * volume(grid.devices[1]));
}

TEST_CASE("a small GEMM uses only the fastest device, unless all are asked for") {
  const Problem problem = problemOf(200, 200, 200);
  const Grid grid = Grid::choose(problem, devicesOf({10, 30, 20}), false);
  REQUIRE(grid.devices.size() == 1);
  CHECK(grid.devices[0].position == 1);
  CHECK(Grid::choose(problem, devicesOf({10, 30, 20}), true).devices.size() == 3);
}

TEST_CASE("a device with almost no memory is left out of a GEMM") {
  std::vector<GridDevice> devices = devicesOf({30, 30, 30});
  devices[0].budget = 8192;
  const Grid grid = Grid::choose(problemOf(16'384, 16'384, 16'384), devices, false);
  CHECK(grid.devices.size() == 2);
  CHECK(std::ranges::count(grid.devices, 0U, &GridDevice::position) == 0);
}

TEST_CASE("with peer links, a GEMM uploads each element once") {
  constexpr Index side = 8192;
  const Problem problem = problemOf(side, side, side);
  const Grid grid = Grid::choose(problem, devicesOf({30, 30, 30, 30}), true);
  CHECK(grid.usefulLinks().size() == 8);  // both ways along the sides of a 2 x 2 grid
  CHECK(elementsOn(Stream::upload, schedule(problem, grid, grid.usefulLinks())) == 2 * side * side);
  const Schedule unlinked = schedule(problem, grid, {});
  CHECK(elementsOn(Stream::upload, unlinked) == 4 * side * side);
  CHECK(elementsOn(Stream::peerCopy, unlinked) == 0);
}

TEST_CASE("the GEMM planner rejects a budget that needs too many pieces") {
  const Problem problem = problemOf(4096, 4096, 4096);
  CHECK_REJECTED("budgetBytes", schedule(problem, Grid::choose(problem, devicesOf({1}, 8192), false), {}));
}

}  // namespace gpuctx::detail::gemm_plan

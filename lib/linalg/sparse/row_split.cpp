#include "linalg/sparse/row_split.hpp"

#include <gpuctx/context.hpp>

#include <algorithm>

#include "context/context_state.hpp"
#include "linalg/resident_matrix.hpp"
#include "linalg/tuning.hpp"

namespace gpuctx::detail {
namespace {

/// Returns the memory bandwidths of the fastest devices, and 0 for the rest. One thread queues the calls for
/// all devices, so another device helps only while the SpMV takes longer than queueing it.
std::vector<double> weightsFor(double productBytes) {
  const Devices& devices = ContextState::instance().ready(ContextState::instance().selected());
  std::vector<double> weights(devices.size());
  double total = 0;
  for (double count = 1; Device* device : fastestFirst(devices)) {
    if (productBytes < total * count++ * tuning::spmvSecondsPerDevice) break;
    total += weights[std::ranges::find(devices, device) - devices.begin()] = device->score(Score::bandwidth);
  }
  return weights;
}

}  // namespace

/// Measured in the bytes that an SpMV reads and writes, a row costs as much as 1.5 entries.
Split splitRows(const CsrArgument& matrix, const SparseOptions& options) {
  std::vector<Index> costs(matrix.rows + 1);
  for (Index row = 0; row <= matrix.rows; ++row) costs[row] = 2 * matrix.start(row) + 3 * row;
  const double bytes =
      static_cast<double>(costs.back()) / 2 * static_cast<double>(matrix.values.elementBytes + 4);
  return GpuContext::instance().split(
      matrix.rows,
      {.weights = options.weights.empty() ? weightsFor(bytes) : options.weights, .runningCosts = costs});
}

}  // namespace gpuctx::detail

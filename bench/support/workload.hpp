#pragma once

#include <memory>

#include "support/harness.hpp"
#include "support/kernels.hpp"

namespace gpuctx::bench {

/// How cost varies along the items.
struct Shape {
  std::string name;
  std::function<double(double)> density;  ///< on [0, 1)
};

Shape uniform();
/// Uniform, rising, falling and spiky: no 1% of the items holds over 5% of the cost.
std::vector<Shape> usualShapes();
/// Shapes whose cost is concentrated in a small part of the items.
std::vector<Shape> extremeShapes();

/// A compute-bound job whose result can be checked. It is a Body, and any device can run any of its items.
class Workload {
 public:
  /// Sized so that the active devices at their peak would take about `seconds`.
  Workload(const Shape& shape, Index items, double seconds);
  static Workload mandelbrot();

  void operator()(Device& device, Range range) const;
  /// Runs the job once by calling `way`, and throws unless each item was done exactly once.
  void verify(const Action& way) const;
  /// The time on the fastest active device alone, multiplied by that device's fraction of the total speed.
  Sample ideal() const;

  std::string name;
  Index n;
  Score score = Score::fp32;
  std::vector<double> costs;

 private:
  struct OnDevice {
    DeviceBuffer<int> steps;
    DeviceBuffer<Count> counts;
  };
  Workload(std::string label, Index items, std::vector<int> steps);
  std::vector<double> countsAfter(const Action& way) const;
  void runAlone() const;

  PerDevice<OnDevice> data_;
};

/// The usual shapes and the Mandelbrot image, then coarser items and extreme shapes. Each takes about 100 ms.
void forEachWorkload(const std::function<void(const Workload&)>& action);

}  // namespace gpuctx::bench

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
/// Cliffs and peaks at that bound or beyond it.
std::vector<Shape> harshShapes();

/// A job bound by arithmetic that any device can do any part of, and whose result can be checked. It is a
/// Body.
class Workload {
 public:
  /// Sized so that the active devices at their peak would take about `seconds`.
  Workload(const Shape& shape, Index items, double seconds);
  static Workload mandelbrot();

  void operator()(Device& device, Range range) const;
  /// Does the job in this way once, and throws unless each item was done exactly once.
  void verify(const Action& way) const;
  /// The time alone on the fastest active device, times its part of their speed.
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

/// The usual shapes and the Mandelbrot image, then coarser items and harsher shapes; about 100 ms each.
void forEachWorkload(const std::function<void(const Workload&)>& action);

}  // namespace gpuctx::bench

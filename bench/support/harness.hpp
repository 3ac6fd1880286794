#pragma once

#include <gpuctx/gpuctx.hpp>

#include <fmt/format.h>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace gpuctx::bench {

/// Repeated measurements of one thing.
struct Sample {
  std::vector<double> values = {};

  double quantile(double fraction) const;
  double median() const { return quantile(0.5); }
  /// The interquartile range, divided by the median.
  double spread() const;
  Sample operator*(double factor) const;
};

using Action = std::function<void()>;

double secondsOf(const Action& action);

/// Seconds per call for each action, after one call to warm up. The actions alternate, so that a drift in
/// clock speed affects all alike.
std::vector<Sample> timeInTurns(int repeats, const std::vector<Action>& actions);

/// Seconds per call of something too short to time alone.
template <class Call>
Sample timeEach(long calls, const Call& call) {
  return timeInTurns(9, {[&] {
                       for (long i = 0; i < calls; ++i) call();
                     }})[0] *
         (1.0 / static_cast<double>(calls));
}

/// Keeps the compiler from dropping a result.
inline void keep(const auto& value) { asm volatile("" : : "r,m"(value) : "memory"); }

/// Numbers in [-1, 1), the same on every run.
template <class T>
std::vector<T> randomValues(Index count, unsigned seed = 1) {
  std::vector<T> values(count);
  for (std::uint64_t state = seed; T& value : values) {
    state = state * 6364136223846793005 + 1442695040888963407;
    value = static_cast<T>(static_cast<std::int32_t>(state >> 32)) / static_cast<T>(1U << 31);
  }
  return values;
}

/// Formats a size, such as "8 B" or "64 KiB".
std::string bytesText(std::size_t bytes);

/// Throws unless a result is right.
void verify(bool right, const std::string& what);

struct Row {
  std::string what;
  std::string unit;
  Sample ours;
  std::string peerName = {};
  Sample peer = {};
  std::string note = {};
};

class Bench {
 public:
  /// Returns the context, warmed up. A single GPU is divided into these slices, unless GPUCTX_SLICES is set
  /// (even if it is empty).
  GpuContext& devices(std::vector<int> slices);
  /// Prints a row. Its ratio is the peer's time over ours.
  void add(Row row);
  /// The value of one of the benchmark's own options; empty if it was not given.
  const std::string& option(const std::string& name) const { return values_.at(name); }
  /// A description of the devices.
  const std::string& machine() const { return machine_; }

  /// A benchmark's `main`. `options` maps the names of its own options to their help.
  static int main(int argc, char** argv, const std::string& question, const std::function<void(Bench&)>& body,
                  const std::map<std::string, std::string>& options = {});

 private:
  void writeJson(const std::string& path, const std::string& question) const;

  std::map<std::string, std::string> values_;
  std::string machine_;
  std::vector<Row> rows_;
};

}  // namespace gpuctx::bench

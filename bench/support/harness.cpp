#include "support/harness.hpp"

#include <fmt/ranges.h>
#include <CLI/CLI.hpp>
#include <algorithm>
#include <bit>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>

namespace gpuctx::bench {
namespace {

std::string cell(const Sample& sample, const std::string& unit) {
  return sample.values.empty()
             ? ""
             : fmt::format("{:.4g} {} ±{:.0f}%", sample.median(), unit, 50 * sample.spread());
}

bool hasRatio(const Row& row) { return !row.peer.values.empty() && row.ours.median() > 0; }

}  // namespace

double Sample::quantile(double fraction) const {
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  const double position = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   position - static_cast<double>(below));
}

double Sample::spread() const { return median() > 0 ? (quantile(0.75) - quantile(0.25)) / median() : 0; }

Sample Sample::operator*(double factor) const {
  Sample scaled = *this;
  for (double& value : scaled.values) value *= factor;
  return scaled;
}

double secondsOf(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::vector<Sample> timeInTurns(int repeats, const std::vector<Action>& actions) {
  std::vector<Sample> samples(actions.size());
  for (const Action& action : actions) action();
  for (int repeat = 0; repeat < repeats; ++repeat) {
    for (std::size_t i = 0; i < actions.size(); ++i) samples[i].values.push_back(secondsOf(actions[i]));
  }
  return samples;
}

std::string bytesText(std::size_t bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB"};
  const std::size_t unit = std::min<std::size_t>(3, (std::bit_width(bytes | 1) - 1) / 10);
  return fmt::format("{:.4g} {}", std::ldexp(bytes, -10 * static_cast<int>(unit)), units[unit]);
}

void verify(bool right, const std::string& what) {
  if (!right) throw Error("wrong result: " + what);
}

GpuContext& Bench::devices(std::vector<int> slices) {
  GpuContext& gpus = GpuContext::instance();
  int count = 0;
  if (!std::getenv("GPUCTX_SLICES") && cudaGetDeviceCount(&count) == cudaSuccess && count == 1) {
    int sms = 0;
    check(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
    while (std::reduce(slices.begin(), slices.end()) > sms) {
      for (int& slice : slices) slice /= 2;
    }
    gpus.setSlices(slices);
  }
  gpus.warmUp();

  std::vector<std::string> parts;
  for (const Device& device : gpus.activeDevices()) {
    parts.push_back(device.isSlice() ? std::to_string(device.properties().multiProcessorCount)
                                     : std::string(device.name()));
  }
  const Device& first = *gpus.activeDevices().begin();
  machine_ = first.isSlice()
                 ? fmt::format("{}, in slices of {} SMs", first.properties().name, fmt::join(parts, ","))
                 : fmt::to_string(fmt::join(parts, ", "));
  fmt::print("On {}\n", machine_);
  return gpus;
}

void Bench::add(Row row) {
  constexpr auto format = "{:<52} {:>17} {:>17} {:>8}  {}\n";
  if (rows_.empty()) fmt::print(format, "", "ours", "peer", "ratio", "the peer; notes");
  fmt::print(format, row.what, cell(row.ours, row.unit), cell(row.peer, row.unit),
             hasRatio(row) ? fmt::format("{:.3f}", row.peer.median() / row.ours.median()) : "",
             row.peerName + (row.peerName.empty() || row.note.empty() ? "" : "; ") + row.note);
  std::fflush(stdout);
  rows_.push_back(std::move(row));
}

void Bench::writeJson(const std::string& path, const std::string& question) const {
  using Json = nlohmann::ordered_json;
  const auto describe = [](const Sample& sample) {
    return sample.values.empty()
               ? Json()
               : Json{{"median", sample.median()}, {"spread", sample.spread()}, {"values", sample.values}};
  };
  Json rows = Json::array();
  for (const Row& row : rows_) {
    rows.push_back({{"what", row.what},
                    {"unit", row.unit},
                    {"ours", describe(row.ours)},
                    {"peerName", row.peerName},
                    {"peer", describe(row.peer)},
                    {"ratio", hasRatio(row) ? Json(row.peer.median() / row.ours.median()) : Json()},
                    {"note", row.note}});
  }
  std::ofstream out(path);
  out << Json{{"question", question}, {"machine", machine_}, {"rows", rows}}.dump(2) << '\n';
  if (!out.flush()) throw Error("cannot write " + path);
}

int Bench::main(int argc, char** argv, const std::string& question, const std::function<void(Bench&)>& body,
                const std::map<std::string, std::string>& options) {
  Bench bench;
  const std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe");
  std::string json = self.string() + ".json";
  CLI::App app(question);
  app.add_option("--json", json, "Where to write the results")->capture_default_str();
  for (const auto& [name, help] : options) app.add_option(name, bench.values_[name], help);
  CLI11_PARSE(app, argc, argv);
  try {
    if (std::getenv("GPUCTX_SIM_GPUS")) throw Error("the simulator does not model speed");
    fmt::print("\n{}: {}\n", self.filename().string(), question);
    body(bench);
    bench.writeJson(json, question);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}: {}\n", self.filename().string(), error.what());
    return 1;
  }
  return 0;
}

}  // namespace gpuctx::bench

#include <gpuctx/progress_bar.hpp>

#include <fmt/format.h>
#include <unistd.h>
#include <algorithm>
#include <chrono>

#include "core/errors.hpp"

namespace gpuctx {
namespace {

class ProgressBar {
 public:
  ProgressBar(std::string label, std::FILE* out)
      : label_(label.empty() ? "" : std::move(label) + " "), out_(out), terminal_(isatty(fileno(out)) != 0) {}

  void operator()(Index done, Index n) {
    const auto now = std::chrono::steady_clock::now();
    const double part =
        n > 0 ? std::clamp(static_cast<double>(done) / static_cast<double>(n), 0.0, 1.0) : 1.0;
    if (done <= done_) {  // a new loop
      began_ = now;
      firstPart_ = part;
      shown_ = terminal_ ? -1 : 0;
    }
    done_ = done;
    const int percent = done >= n ? 100 : std::min(99, static_cast<int>(100 * part));
    const int step = terminal_ ? percent : percent / 10;
    if (step <= shown_) return;
    shown_ = step;

    const double seconds = std::chrono::duration<double>(now - began_).count();
    std::string time = fmt::format("{:.1f} s", seconds);
    if (done < n)
      time =
          part > firstPart_ ? fmt::format("{:.0f} s left", seconds * (1 - part) / (part - firstPart_)) : "";
    const std::string bar(static_cast<std::size_t>(percent * width / 100), '#');
    const std::string line = fmt::format("{}[{:<{}}] {:>3}% {}", label_, bar, width, percent, time);
    std::fputs((terminal_ ? "\r" + line + "\033[K" + (done >= n ? "\n" : "") : line + "\n").c_str(), out_);
    std::fflush(out_);
  }

 private:
  static constexpr int width = 30;

  std::string label_;
  std::FILE* out_;
  bool terminal_;
  std::chrono::steady_clock::time_point began_;
  double firstPart_ = 0;
  Index done_ = std::numeric_limits<Index>::max();
  int shown_ = 0;
};

}  // namespace

std::function<void(Index, Index)> progressBar(std::string label, std::FILE* out) {
  if (!out) detail::throwInvalid("a progress bar needs a file to write to, but was given a null one");
  return ProgressBar(std::move(label), out);
}

}  // namespace gpuctx

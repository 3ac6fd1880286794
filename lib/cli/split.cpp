#include <gpuctx/context.hpp>

#include <charconv>
#include <regex>

#include "cli/commands.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace gpuctx::cli {
namespace {

using detail::throwInvalid;

/// Parses forms such as 1000000, 1_000_000, 1,000,000, 1e6 and 2.5e9 exactly.
Index parseCount(const std::string& text, const char* what) {
  static const std::regex form(R"(\s*\+?(\d{1,3}(?:[_,' ]\d{3})+|\d+)(?:(?:\.(\d+))?[eE]\+?(\d{1,2}))?\s*)");
  std::smatch parts;
  if (text.size() <= 64 && std::regex_match(text, parts, form)) {
    std::string digits = parts.str(1) + parts.str(2);
    std::erase_if(digits, [](char c) { return c < '0' || c > '9'; });
    auto zeros = (parts[3].matched ? std::stoi(parts[3]) : 0) - parts.length(2);
    for (; zeros < 0 && digits.ends_with('0'); ++zeros) digits.pop_back();
    digits.append(std::max<std::ptrdiff_t>(zeros, 0), '0');
    Index value = 0;
    if (zeros >= 0 && std::from_chars(digits.data(), digits.data() + digits.size(), value).ec == std::errc{})
      return value;
  }
  throwInvalid("{} is '{}', but must be a whole number from 0 to {}", what, text,
               std::numeric_limits<Index>::max());
}

std::vector<double> parseWeights(const std::string& list) {
  std::vector<double> weights;
  for (const std::string& entry : detail::listEntries(list)) {
    const char* last = entry.data() + entry.size();
    const auto [end, error] = std::from_chars(entry.data(), last, weights.emplace_back());
    if (error != std::errc{} || end != last)
      throwInvalid("--weights has '{}', but takes numbers separated by commas", entry);
  }
  return weights;
}

}  // namespace

void split(const SplitRequest& request) {
  const Index n = parseCount(request.items, "N");
  const SplitOptions options{.weights = parseWeights(request.weights),
                             .granularity = parseCount(request.granularity, "--granularity"),
                             .score = request.score};
  std::vector<Share> shares;
  if (request.weights.empty()) {
    const Split split = GpuContext::instance().split(n, options);
    shares.assign(split.begin(), split.end());
  } else {
    for (const Range range : divide(n, options)) shares.push_back({static_cast<int>(shares.size()), range});
  }
  const auto width = std::max<std::size_t>(5, fmt::formatted_size("{}", n));
  fmt::print("GPU  {1:>{0}}  {2:>{0}}  {3:>{0}}   Share\n", width, "Begin", "End", "Items");
  for (const auto [device, range] : shares) {
    fmt::print("{1:>3}  {2:>{0}}  {3:>{0}}  {4:>{0}}  {5:>5.1f}%\n", width, device, range.begin, range.end,
               range.size(),
               n > 0 ? 100.0 * static_cast<double>(range.size()) / static_cast<double>(n) : 0.0);
  }
}

}  // namespace gpuctx::cli

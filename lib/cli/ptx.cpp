#include <regex>

#include "cli/commands.hpp"
#include "core/errors.hpp"

namespace gpuctx::cli {
namespace {

/// Accepts forms such as 90, 9.0, sm_90 and compute_90a.
void parseArchitecture(const std::string& text, jit::PtxOptions& options) {
  static const std::regex form(R"(\s*(?:(?:sm|compute)_?)?(\d{1,2})\.?(\d)(a?)\s*)", std::regex::icase);
  std::smatch parts;
  if (text.size() > 64 || !std::regex_match(text, parts, form))
    detail::throwInvalid("--arch is '{}', but takes a compute capability such as 9.0, 90 or sm_90", text);
  options.architecture = {std::stoi(parts[1]), std::stoi(parts[2])};
  options.compile.architectureSpecific = parts.length(3) > 0;
}

}  // namespace

void ptx(PtxRequest request) {
  jit::PtxOptions& options = request.options;
  for (const std::string& macro : request.macros) options.compile.flags.push_back("-D" + macro);
  if (request.architecture) parseArchitecture(*request.architecture, options);
  const jit::PtxFile file = jit::updatePtx(request.source, options);
  fmt::print("{}: {}\n", file.path.string(), file.written ? "written" : "up to date");
}

}  // namespace gpuctx::cli

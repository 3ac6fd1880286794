#include <gpuctx/ptx.hpp>

#include <regex>

#include "cli/commands.hpp"
#include "core/errors.hpp"

namespace gpuctx::cli {
namespace {

/// From 90, 9.0, sm_90 or compute_90a.
void readArchitecture(const std::string& typed, jit::PtxOptions& options) {
  static const std::regex form(R"(\s*(?:(?:sm|compute)_?)?(\d{1,2})\.?(\d)(a?)\s*)", std::regex::icase);
  std::smatch parts;
  if (typed.size() > 64 || !std::regex_match(typed, parts, form))
    detail::throwInvalid("--arch is '{}', but takes a compute capability such as 9.0, 90 or sm_90", typed);
  options.architecture = {std::stoi(parts[1]), std::stoi(parts[2])};
  options.compile.architectureSpecific = parts.length(3) > 0;
}

}  // namespace

void ptx(const PtxRequest& request) {
  jit::PtxOptions options{
      .output = request.output,
      .compile = {.includeFolders = {request.includeFolders.begin(), request.includeFolders.end()},
                  .flags = request.flags,
                  .instantiate = request.instantiate}};
  for (const std::string& macro : request.macros) options.compile.flags.push_back("-D" + macro);
  if (request.architecture) readArchitecture(*request.architecture, options);
  const jit::PtxFile file = jit::updatePtx(request.source, options);
  fmt::print("{}: {}\n", file.path.string(), file.written ? "written" : "up to date");
}

}  // namespace gpuctx::cli

#include <gpuctx/ptx.hpp>

#include <limits>

#include "core/reject.hpp"
#include "jit/compiler.hpp"

namespace gpuctx::jit {
namespace {

namespace fs = std::filesystem;

Version defaultArchitecture() {
  const std::set<Version> active = detail::activeArchitectures();
  return active.empty() ? detail::knownArchitectures().front() : *active.begin();
}

/// The first line of the file tells what it was made from, and whether the rest is still whole.
std::string stampOf(const std::string& fingerprint, std::string_view ptx) {
  return fmt::format("// gpuctx {} {}\n", fingerprint, detail::digestOf(ptx));
}

bool isUpToDate(const fs::path& path, const std::string& fingerprint) try {
  const std::string text = detail::readFile(path, std::numeric_limits<int>::max());
  return text.starts_with(stampOf(fingerprint, std::string_view(text).substr(text.find('\n') + 1)));
} catch (const Error&) {
  return false;
}

}  // namespace

PtxFile updatePtx(const fs::path& source, const PtxOptions& options) {
  const detail::Source read(source, options.compile);
  const fs::path path = options.output.empty() ? fs::path(source).replace_extension(".ptx") : options.output;
  std::error_code absent;
  for (const detail::Source::File& file : read.files()) {
    if (fs::equivalent(file.path, path, absent))
      detail::reject("the output '{}' would replace its own source", path.string());
  }
  if (fs::exists(path, absent) && !fs::is_regular_file(path, absent))
    detail::reject("the output '{}' is not a regular file", path.string());

  const detail::Compilation job{read, options.architecture ? *options.architecture : defaultArchitecture(),
                                options.compile.instantiate, true};
  const std::string fingerprint = detail::fingerprint(job);
  if (read.isWhole() && isUpToDate(path, fingerprint)) return {path, false};
  const std::string ptx = detail::compile(job).ptx;
  // A link keeps pointing at the file.
  const fs::path file = fs::canonical(path, absent);
  detail::replaceFile(absent ? path : file, stampOf(fingerprint, ptx) + ptx);
  return {path, true};
}

}  // namespace gpuctx::jit

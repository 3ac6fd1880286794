#include "jit/compiler.hpp"

#include <gpuctx/check.hpp>
#include <gpuctx/context.hpp>

#include <dlfcn.h>
#include <nvrtc.h>
#include <algorithm>
#include <cstdlib>
#include <memory>

#include "core/errors.hpp"
#include "jit/header_shim.hpp"
#include "jit/prelude.hpp"

namespace gpuctx::detail {
namespace {

constexpr const char* preludeName = "gpuctx-prelude.h";

struct Toolkit {
  /// Identifies NVRTC, the prelude and the header shims in cache keys.
  std::string hash;
  std::vector<Version> architectures;
  std::vector<fs::path> includeFolders;
  std::vector<std::string> flags;
};

/// Finds a toolkit that has libcu++. An NVRTC from a Python package may have no headers beside it.
fs::path toolkitFolder(const fs::path& nvrtc) {
  fs::path besideNvrtc = nvrtc.parent_path() / "..";
  for (const char* root : std::initializer_list<const char*>{besideNvrtc.c_str(), std::getenv("CUDA_PATH"),
                                                             std::getenv("CUDA_HOME"), "/usr/local/cuda"}) {
    for (const char* marker : {"include/cuda/std", "include/cccl"}) {
      if (std::error_code error; root && fs::exists(fs::path(root) / marker, error)) return root;
    }
  }
  return besideNvrtc;
}

Toolkit findToolkit() {
  Toolkit toolkit;
  Version version;
  check(nvrtcVersion(&version.major, &version.minor), "reading NVRTC's version");
  Dl_info library{};
  dladdr(nvrtcGetErrorString(NVRTC_SUCCESS), &library);
  std::error_code error;
  const fs::path file = fs::canonical(library.dli_fname, error);
  // Only the file name has NVRTC's patch level.
  std::string identity = fmt::format("{}.{} {} {}\n{}", version.major, version.minor, file.string(),
                                     fs::file_size(file, error), fullPreludeText());
  for (const HeaderShim& header : headerShims()) identity += header.name + '\n' + header.text;
  toolkit.hash = hashOf(identity);

  int count = 0;
  check(nvrtcGetNumSupportedArchs(&count), "listing NVRTC's architectures");
  std::vector<int> numbers(count);
  check(nvrtcGetSupportedArchs(numbers.data()), "listing NVRTC's architectures");
  for (const int number : numbers) toolkit.architectures.push_back({number / 10, number % 10});

  const fs::path root = toolkitFolder(file);
  for (const char* relative : {"include", "include/cccl"}) {
    const fs::path folder = fs::canonical(root / relative, error);
    if (error) continue;
    toolkit.includeFolders.push_back(folder);
    toolkit.flags.push_back("-I" + folder.string());
  }
  // NVRTC's own cache would initialize the CUDA driver.
  if (version >= Version{12, 9}) toolkit.flags.emplace_back("--no-cache");
  return toolkit;
}

/// It is never destroyed, so that static destructors can still compile.
const Toolkit& toolkit() {
  static const Toolkit& found = *new Toolkit(findToolkit());
  return found;
}

/// Returns the newest architecture that NVRTC supports and whose code runs on `wanted`.
Version targetFor(Version wanted) {
  const std::vector<Version>& supported = toolkit().architectures;
  const auto after = std::ranges::upper_bound(supported, wanted);
  if (after != supported.begin()) return after[-1];
  throwInvalid("this NVRTC compiles for compute capability {}.{} and later, but {}.{} is needed",
               supported[0].major, supported[0].minor, wanted.major, wanted.minor);
}

bool producesCubin(const CompileJob& job) {
  return !job.ptxOnly && targetFor(job.architecture) == job.architecture;
}

std::vector<std::string> flagsFor(const CompileJob& job, const Prelude& prelude) {
  const jit::CompileOptions& options = job.source.options();
  const Version target = targetFor(job.architecture);
  std::vector<std::string> flags{fmt::format("-arch={}_{}{}{}", producesCubin(job) ? "sm" : "compute",
                                             target.major, target.minor,
                                             options.architectureSpecific && target.major >= 9 ? "a" : "")};
  // See Note [Headers from memory].
  if (!job.source.hasAllHeaders()) {
    for (const fs::path& folder : options.includeFolders) flags.push_back("-I" + folder.string());
  }
  flags.insert(flags.end(), toolkit().flags.begin(), toolkit().flags.end());
  if (!prelude.text.empty()) flags.push_back(fmt::format("--pre-include={}", preludeName));
  if (prelude.defaultDevice) flags.emplace_back("-default-device");
  flags.insert(flags.end(), options.flags.begin(), options.flags.end());
  return flags;
}

using Program =
    std::unique_ptr<_nvrtcProgram, decltype([](nvrtcProgram program) { nvrtcDestroyProgram(&program); })>;

Program createProgram(const Source& source, const Prelude& prelude) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  const auto add = [&](const char* name, const std::string& text) {
    names.push_back(name);
    texts.push_back(text.c_str());
  };
  for (const Source::File& file : source.files()) add(file.name.c_str(), file.text);
  for (const HeaderShim& header : headerShims()) add(header.name.c_str(), header.text);
  add(preludeName, prelude.text);
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, texts[0], names[0], static_cast<int>(names.size()) - 1, &texts[1],
                           &names[1]),
        "creating an NVRTC program");
  return Program(program);
}

std::string readOutput(const Program& program, nvrtcResult (*sizeOf)(nvrtcProgram, std::size_t*),
                       nvrtcResult (*read)(nvrtcProgram, char*), bool isText) {
  std::size_t size = 0;
  check(sizeOf(program.get(), &size), "reading NVRTC's output");
  std::string bytes(size, '\0');
  if (size > 0) check(read(program.get(), bytes.data()), "reading NVRTC's output");
  if (isText) bytes.resize(std::min(size, bytes.find('\0')));
  return bytes;
}

struct Attempt {
  Program program;
  nvrtcResult status;
  std::string log;
};

Attempt compileOnce(const CompileJob& job, const Prelude& prelude) {
  Program program = createProgram(job.source, prelude);
  for (const std::string& name : job.instantiate)
    check(nvrtcAddNameExpression(program.get(), name.c_str()),
          fmt::format("requesting '{}' from NVRTC", name));
  const std::vector<std::string> flags = flagsFor(job, prelude);
  std::vector<const char*> arguments(flags.size());
  std::ranges::transform(flags, arguments.begin(), [](const std::string& flag) { return flag.c_str(); });
  const nvrtcResult status =
      nvrtcCompileProgram(program.get(), static_cast<int>(arguments.size()), arguments.data());
  std::string log = readOutput(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog, true);
  return {std::move(program), status, std::move(log)};
}

/// See Note [The prelude]. The loop terminates because the prelude can only grow.
Attempt compileWithPrelude(const CompileJob& job) {
  std::string logs;
  for (Prelude prelude;;) {
    Attempt attempt = compileOnce(job, prelude);
    if (attempt.status != NVRTC_ERROR_COMPILATION) return attempt;
    Prelude next = preludeFor(logs += attempt.log);
    if (next == prelude) return attempt;
    prelude = std::move(next);
  }
}

}  // namespace

CompiledCode compile(const CompileJob& job) {
  const auto [program, status, log] = compileWithPrelude(job);
  if (status != NVRTC_SUCCESS) {
    const char* advice = mentionsHostCode(log)
                             ? "\nThe source has host code, such as a <<<...>>> launch or a call to the CUDA "
                               "runtime, and NVRTC compiles device code only. Move the host code to another "
                               "file, or put it under #ifndef __CUDACC_RTC__."
                             : "";
    throw Error(
        status == NVRTC_ERROR_OUT_OF_MEMORY ? Error::Kind::hostResources : Error::Kind::badArgument,
        fmt::format("compiling {} with {} failed: {}{}\n{}", job.source.name(), flagsFor(job, {})[0],
                    nvrtcGetErrorString(status), advice, log.substr(0, log.find_last_not_of('\n') + 1)),
        Error::Library::nvrtc, status);
  }
  CompiledCode result;
  result.log = log;
  result.ptx = readOutput(program, nvrtcGetPTXSize, nvrtcGetPTX, true);
  if (result.ptx.empty()) throwInvalid("compiling {} produced no PTX; check its flags", job.source.name());
  if (producesCubin(job)) result.cubin = readOutput(program, nvrtcGetCUBINSize, nvrtcGetCUBIN, false);
  for (const std::string& name : job.instantiate) {
    const char* symbol = nullptr;
    check(nvrtcGetLoweredName(program.get(), name.c_str(), &symbol), fmt::format("finding '{}'", name));
    result.symbols.emplace_back(symbol);
  }
  return result;
}

std::string cacheKey(const CompileJob& job) {
  std::string all;
  const auto add = [&](std::string_view part) { all.append(part).push_back('\0'); };
  add(toolkit().hash);
  std::ranges::for_each(flagsFor(job, {}), add);
  std::ranges::for_each(job.instantiate, add);
  for (const Source::File& file : job.source.files()) {
    add(file.name);
    add(file.text);
  }
  return hashOf(all);
}

Version oldestArchitecture() { return toolkit().architectures.front(); }

std::set<Version> activeArchitectures() {
  std::set<Version> found;
  for (const Device& device : GpuContext::instance().activeDevices()) {
    if (device.computeCapability() >= oldestArchitecture()) found.insert(device.computeCapability());
  }
  return found;
}

bool isToolkitIncludeFolder(const fs::path& folder) {
  return std::ranges::any_of(toolkit().includeFolders, [&](const fs::path& candidate) {
    std::error_code error;
    return fs::equivalent(candidate, folder, error);
  });
}

}  // namespace gpuctx::detail

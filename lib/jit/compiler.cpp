#include "jit/compiler.hpp"

#include <gpuctx/check.hpp>
#include <gpuctx/context.hpp>

#include <dlfcn.h>
#include <nvrtc.h>
#include <algorithm>
#include <cstdlib>
#include <memory>

#include "core/errors.hpp"
#include "jit/prelude.hpp"
#include "jit/stand_ins.hpp"

namespace gpuctx::detail {
namespace {

constexpr const char* preludeName = "gpuctx-prelude.h";

struct Toolkit {
  /// NVRTC's own version leaves out the patch level, which its file's name has.
  std::string identity;
  std::vector<fs::path> includeFolders;
  std::vector<std::string> flags;
};

/// The NVRTC that a Python package brings may have no headers beside it.
fs::path toolkitFolder(const fs::path& nvrtc) {
  fs::path own = nvrtc.parent_path() / "..";
  for (const char* root : std::initializer_list<const char*>{own.c_str(), std::getenv("CUDA_PATH"),
                                                             std::getenv("CUDA_HOME"), "/usr/local/cuda"}) {
    for (const char* sign : {"include/cuda/std", "include/cccl"}) {
      if (std::error_code error; root && fs::exists(fs::path(root) / sign, error)) return root;
    }
  }
  return own;
}

const Toolkit& toolkit() {
  static const Toolkit& found = *[] {
    Version version;
    check(nvrtcVersion(&version.major, &version.minor), "reading NVRTC's version");
    Dl_info library{};
    dladdr(nvrtcGetErrorString(NVRTC_SUCCESS), &library);
    std::error_code error;
    const fs::path file = fs::canonical(library.dli_fname, error);
    auto* made = new Toolkit{
        fmt::format("{}.{} {} {}", version.major, version.minor, file.string(), fs::file_size(file, error)),
        {},
        {}};
    const fs::path root = toolkitFolder(file);
    for (const char* relative : {"include", "include/cccl"}) {
      const fs::path folder = fs::canonical(root / relative, error);
      if (error) continue;
      made->includeFolders.push_back(folder);
      made->flags.push_back("-I" + folder.string());
    }
    // NVRTC's own cache would start CUDA.
    if (version >= Version{12, 9}) made->flags.emplace_back("--no-cache");
    return made;
  }();
  return found;
}

/// The newest that the compiler knows and that runs on the one asked for.
Version targetFor(Version wanted) {
  const std::vector<Version>& known = knownArchitectures();
  const auto after = std::ranges::upper_bound(known, wanted);
  if (after != known.begin()) return after[-1];
  throwInvalid("this NVRTC compiles for compute capability {}.{} and later, but {}.{} is needed",
               known[0].major, known[0].minor, wanted.major, wanted.minor);
}

bool makesCubin(const Compilation& job) {
  return !job.ptxOnly && targetFor(job.architecture) == job.architecture;
}

std::vector<std::string> flagsFor(const Compilation& job, const Prelude& prelude) {
  const jit::CompileOptions& options = job.source.options();
  const Version target = targetFor(job.architecture);
  std::vector<std::string> flags{fmt::format("-arch={}_{}{}{}", makesCubin(job) ? "sm" : "compute",
                                             target.major, target.minor,
                                             options.architectureSpecific && target.major >= 9 ? "a" : "")};
  // See Note [Headers from memory].
  if (!job.source.isWhole()) {
    for (const fs::path& folder : options.includeFolders) flags.push_back("-I" + folder.string());
  }
  flags.insert(flags.end(), toolkit().flags.begin(), toolkit().flags.end());
  if (!prelude.text.empty()) flags.push_back(fmt::format("--pre-include={}", preludeName));
  if (prelude.defaultDevice) flags.emplace_back("-default-device");
  flags.insert(flags.end(), options.flags.begin(), options.flags.end());
  return flags;
}

using Program =
    std::unique_ptr<_nvrtcProgram, decltype([](nvrtcProgram ending) { nvrtcDestroyProgram(&ending); })>;

Program programFor(const Source& source, const Prelude& prelude) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const Source::File& file : source.files()) {
    names.push_back(file.name.c_str());
    texts.push_back(file.text.c_str());
  }
  for (const StandIn& header : standIns()) {
    names.push_back(header.name.c_str());
    texts.push_back(header.text.c_str());
  }
  names.push_back(preludeName);
  texts.push_back(prelude.text.c_str());
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, texts[0], names[0], static_cast<int>(names.size()) - 1, &texts[1],
                           &names[1]),
        "starting NVRTC");
  return Program(program);
}

std::string output(const Program& program, nvrtcResult (*sizeOf)(nvrtcProgram, std::size_t*),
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

Attempt attempt(const Compilation& job, const Prelude& prelude) {
  Program program = programFor(job.source, prelude);
  for (const std::string& name : job.instantiate)
    check(nvrtcAddNameExpression(program.get(), name.c_str()), fmt::format("asking NVRTC for '{}'", name));
  const std::vector<std::string> flags = flagsFor(job, prelude);
  std::vector<const char*> words(flags.size());
  std::ranges::transform(flags, words.begin(), [](const std::string& flag) { return flag.c_str(); });
  const nvrtcResult status = nvrtcCompileProgram(program.get(), static_cast<int>(words.size()), words.data());
  std::string log = output(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog, true);
  return {std::move(program), status, std::move(log)};
}

/// See Note [The prelude]. It only grows, so this ends.
Attempt lastAttempt(const Compilation& job) {
  std::string logs;
  for (Prelude prelude;;) {
    Attempt made = attempt(job, prelude);
    if (made.status != NVRTC_ERROR_COMPILATION) return made;
    Prelude next = preludeFor(logs += made.log);
    if (next == prelude) return made;
    prelude = std::move(next);
  }
}

}  // namespace

Compiled compile(const Compilation& compilation) {
  const auto [program, status, log] = lastAttempt(compilation);
  if (status != NVRTC_SUCCESS) {
    const char* advice = showsHostCode(log)
                             ? "\nThe source has host code, such as a <<<...>>> launch or a call of CUDA's "
                               "runtime, and NVRTC compiles device code only. Move the host code to another "
                               "file, or put it under #ifndef __CUDACC_RTC__."
                             : "";
    throw Error(status == NVRTC_ERROR_OUT_OF_MEMORY ? Error::Kind::hostResources : Error::Kind::badArgument,
                fmt::format("compiling {} with {} failed: {}{}\n{}", compilation.source.name(),
                            flagsFor(compilation, {})[0], nvrtcGetErrorString(status), advice,
                            log.substr(0, log.find_last_not_of('\n') + 1)),
                Error::Library::nvrtc, status);
  }
  Compiled result;
  result.log = log;
  result.ptx = output(program, nvrtcGetPTXSize, nvrtcGetPTX, true);
  if (result.ptx.empty()) throwInvalid("the flags for {} leave no code to run", compilation.source.name());
  if (makesCubin(compilation)) result.cubin = output(program, nvrtcGetCUBINSize, nvrtcGetCUBIN, false);
  for (const std::string& name : compilation.instantiate) {
    const char* symbol = nullptr;
    check(nvrtcGetLoweredName(program.get(), name.c_str(), &symbol), fmt::format("finding '{}'", name));
    result.symbols.emplace_back(symbol);
  }
  return result;
}

std::string fingerprint(const Compilation& compilation) {
  std::string all;
  const auto add = [&](std::string_view part) { all.append(part).push_back('\0'); };
  add(toolkit().identity);
  std::ranges::for_each(flagsFor(compilation, fullPrelude()), add);
  std::ranges::for_each(compilation.instantiate, add);
  add(fullPrelude().text);
  for (const StandIn& header : standIns()) {
    add(header.name);
    add(header.text);
  }
  for (const Source::File& file : compilation.source.files()) {
    add(file.name);
    add(file.text);
  }
  return digestOf(all);
}

const std::vector<Version>& knownArchitectures() {
  static const std::vector<Version>& known = *[] {
    int count = 0;
    check(nvrtcGetNumSupportedArchs(&count), "listing NVRTC's architectures");
    std::vector<int> numbers(count);
    check(nvrtcGetSupportedArchs(numbers.data()), "listing NVRTC's architectures");
    auto* versions = new std::vector<Version>;
    for (const int number : numbers) versions->push_back({number / 10, number % 10});
    return versions;
  }();
  return known;
}

std::set<Version> activeArchitectures() {
  std::set<Version> found;
  for (const Device& device : GpuContext::instance().activeDevices()) {
    if (device.computeCapability() >= knownArchitectures().front()) found.insert(device.computeCapability());
  }
  return found;
}

bool isCudaFolder(const fs::path& folder) {
  return std::ranges::any_of(toolkit().includeFolders, [&](const fs::path& own) {
    std::error_code error;
    return fs::equivalent(own, folder, error);
  });
}

}  // namespace gpuctx::detail

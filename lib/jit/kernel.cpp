#include <gpuctx/kernel.hpp>

#include <algorithm>

#include "core/errors.hpp"
#include "jit/jit_module.hpp"

namespace gpuctx::jit {
namespace {

using detail::ArgumentType;
using detail::throwInvalid;

std::string describe(ArgumentType type) {
  constexpr std::array pointers{"a pointer", "a pointer to float", "a pointer to double"};
  if (type.use >= ArgumentType::pointer) return pointers.at(type.use - ArgumentType::pointer);
  return fmt::format("{} of {} bytes",
                     type.kind == ArgumentType::floating   ? "a floating-point number"
                     : type.use == ArgumentType::number    ? "an integer"
                     : type.kind == ArgumentType::integral ? "an integer or pointer"
                                                           : "a value",
                     type.bytes);
}

bool usesConflict(ArgumentType::Use a, ArgumentType::Use b) {
  const ArgumentType::Use lessSpecific = std::min(a, b);
  return a != b && lessSpecific != ArgumentType::unknown && lessSpecific != ArgumentType::pointer;
}

void checkArguments(const detail::Symbol& kernel, std::span<const ArgumentType> given, void** values) {
  if (given.size() != kernel.parameters.size()) {
    throwInvalid("{} takes {} arguments, but was given {}", kernel.signature(), kernel.parameters.size(),
                 given.size());
  }
  for (std::size_t i = 0; i < given.size(); ++i) {
    const ArgumentType wanted = kernel.parameters[i];
    // NULL has an integer type, but is a valid pointer argument.
    const bool isNull = given[i].use == ArgumentType::number && given[i].bytes == sizeof(long) &&
                        *static_cast<long*>(values[i]) == 0;
    const bool kindsKnown = wanted.kind != ArgumentType::other && given[i].kind != ArgumentType::other;
    if (wanted.bytes != given[i].bytes || (kindsKnown && wanted.kind != given[i].kind) ||
        (usesConflict(wanted.use, given[i].use) && !isNull)) {
      throwInvalid("argument {} of {} is {}, but must be {}", i + 1, kernel.signature(), describe(given[i]),
                   describe(wanted));
    }
  }
}

}  // namespace

detail::JitModule& Kernel::owner() const {
  if (!module_) throwInvalid("this Kernel was moved from");
  return *module_;
}

void Kernel::launch(Device& device, const Launch* shape, Index n, Arguments arguments) const {
  const DeviceGuard guard(device);
  detail::LoadedModule& loaded = owner().loaded[device];
  detail::LoadedKernel& function = loaded.function(module_->program, *name_);
  checkArguments(*function.symbol, {arguments.types, arguments.count}, arguments.values);
  Launch config = shape ? *shape : Launch{};
  if (!shape) {
    const LaunchSize size = device.launchSize(n, std::min(device.blockSize(), function.maxThreads));
    if (n == 0) return;
    config = {size.blocks, size.threads};
  }
  const double threads = 1.0 * config.threads.x * config.threads.y * config.threads.z;
  if (threads > function.maxThreads) {
    throwInvalid("a block of {} threads requested, but {} allows {} on GPU {}", threads,
                 function.symbol->signature(), function.maxThreads, device.id());
  }
  if (!config.stream) detail::orderAfterPerThreadStream(device);
  loaded.launch(function, config, arguments.values);
  if (!config.stream) detail::orderBeforePerThreadStream(device);
}

int Kernel::maxBlockSize(Device& device) const {
  const DeviceGuard guard(device);
  return owner().loaded[device].function(module_->program, *name_).maxThreads;
}

CUfunction Kernel::function(Device& device) const {
  const DeviceGuard guard(device);
  return owner().loaded[device].function(module_->program, *name_).handle;
}

}  // namespace gpuctx::jit

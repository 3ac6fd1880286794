#include <gpuctx/module.hpp>

#include "core/errors.hpp"
#include "jit/jit_module.hpp"

namespace gpuctx::jit {

using detail::JitModule;
using detail::JitProgram;
using detail::Source;

Module Module::fromFile(const std::filesystem::path& file, const CompileOptions& options) {
  return Module(std::make_shared<JitModule>(Source(file, options)));
}

Module Module::fromSource(std::string_view text, const CompileOptions& options) {
  return Module(std::make_shared<JitModule>(Source(text, options)));
}

JitModule& Module::state() const {
  if (!state_) detail::throwInvalid("this Module was moved from");
  return *state_;
}

Kernel Module::kernel(std::string_view name) const {
  JitModule& module = state();
  std::unique_lock lock(module.mutex);
  if (const auto known = module.kernels.find(name); known != module.kernels.end())
    return {state_, known->second};
  lock.unlock();
  const std::string normalized = detail::normalizeSpaces(name);
  for (const Version architecture : detail::activeArchitectures())
    module.program.kernel(architecture, normalized, JitProgram::Purpose::check);
  lock.lock();
  return {state_, module.kernels.emplace(name, normalized).first->second};
}

std::span<std::byte> Module::variable(Device& device, std::string_view name) const {
  const DeviceGuard guard(device);
  return state().loaded[device].variable(state().program, name);
}

std::string Module::compile(Version architecture) const {
  return state().program.mainImage(architecture, JitProgram::Purpose::check).code.log;
}

BuildCounts Module::builds() const { return state().program.builds(); }

}  // namespace gpuctx::jit

#include "jit/program.hpp"

#include <algorithm>

#include "core/reject.hpp"
#include "jit/cache.hpp"

namespace gpuctx::detail {

Image JitProgram::build(Version architecture, const std::string& lateTemplate) {
  const jit::CompileOptions& options = source_.options();
  const Compilation job{source_, architecture,
                        lateTemplate.empty() ? options.instantiate : std::vector{lateTemplate}};
  const bool caches = options.cacheBytes > 0 && source_.isWhole();
  const std::string key = caches ? fingerprint(job) : "";
  std::optional<Compiled> code = caches ? loadCached(key) : std::nullopt;
  ++(code ? cached_ : compiled_);
  if (!code) {
    code = compile(job);
    if (caches) storeCached(key, *code, options.cacheBytes);
  }
  Symbols symbols(code->ptx);
  if (const Symbol* variable = lateTemplate.empty() ? nullptr : variableInUse(symbols, code->ptx)) {
    reject("'{}' would get its own copy of the variable '{}' of {}; list it in CompileOptions::instantiate",
           lateTemplate, variable->signature(), name());
  }
  return {std::move(*code), std::move(symbols)};
}

const Image& JitProgram::image(Version architecture, const std::string& lateTemplate) {
  std::unique_lock lock(mutex_);
  Slot& slot = slots_[{architecture, lateTemplate}];
  lock.unlock();
  const std::lock_guard once(slot.mutex);
  if (slot.failure) std::rethrow_exception(slot.failure);
  try {
    return slot.image ? *slot.image : slot.image.emplace(build(architecture, lateTemplate));
  } catch (const Error&) {
    slot.failure = std::current_exception();
    throw;
  }
}

std::pair<const Image*, const Symbol*> JitProgram::kernel(Version architecture, const std::string& name) {
  const std::vector<std::string>& listed = source_.options().instantiate;
  const auto entry = std::ranges::find(listed, name, withoutBlanks);
  const bool late = entry == listed.end() && name.ends_with('>');
  const Image& found = image(architecture, late ? name : "");
  const std::string& symbol = late                    ? found.code.symbols[0]
                              : entry != listed.end() ? found.code.symbols[entry - listed.begin()]
                                                      : name;
  return {&found, &findSymbol(found.symbols.kernels, symbol, "kernel", source_.name())};
}

}  // namespace gpuctx::detail

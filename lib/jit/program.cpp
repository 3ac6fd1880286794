#include "jit/program.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "jit/cache.hpp"

namespace gpuctx::detail {

Image JitProgram::build(Version architecture, const Templates& templates) {
  const jit::CompileOptions& options = source_.options();
  const Compilation job{source_, architecture, templates};
  const bool caches = options.cacheBytes > 0 && source_.isWhole();
  const std::string key = caches ? fingerprint(job) : "";
  std::optional<Compiled> code = caches ? loadCached(key) : std::nullopt;
  ++(code ? cached_ : compiled_);
  if (!code) {
    code = compile(job);
    if (caches) storeCached(key, *code, options.cacheBytes);
  }
  Symbols symbols(code->ptx);
  return {std::move(*code), std::move(symbols)};
}

const Image& JitProgram::imageWith(Version architecture, const Templates& templates) {
  std::unique_lock lock(mutex_);
  Slot& slot = slots_[{architecture, templates}];
  lock.unlock();
  const std::lock_guard once(slot.mutex);
  if (slot.failure) std::rethrow_exception(slot.failure);
  try {
    return slot.image ? *slot.image : slot.image.emplace(build(architecture, templates));
  } catch (const Error&) {
    slot.failure = std::current_exception();
    throw;
  }
}

JitProgram::Templates JitProgram::mainTemplates() {
  const std::lock_guard lock(mutex_);
  return mainTemplates_;
}

void JitProgram::addToMain(const std::string& lateTemplate, const Symbol& variable) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::contains(mainTemplates_, lateTemplate)) return;
  if (settled_) {
    throwInvalid(
        "'{}' uses the variable '{}' of {}, but a device already uses that module's variables, and CUDA "
        "cannot add code to a loaded module; ask for the kernel earlier, or list it in "
        "CompileOptions::instantiate",
        lateTemplate, variable.signature(), name());
  }
  mainTemplates_.push_back(lateTemplate);
}

bool JitProgram::settle(const Templates& templates) {
  const std::lock_guard lock(mutex_);
  if (templates != mainTemplates_) return false;
  settled_ = true;
  return true;
}

const Image& JitProgram::mainImage(Version architecture, Purpose purpose) {
  for (;;) {
    const Templates templates = mainTemplates();
    const Image& image = imageWith(architecture, templates);
    if (purpose == Purpose::check || settle(templates)) return image;
  }
}

std::pair<const Image*, const Symbol*> JitProgram::kernel(Version architecture, const std::string& name,
                                                          Purpose purpose) {
  for (;;) {
    const Templates listed = mainTemplates();
    const auto entry = std::ranges::find(listed, name, withoutBlanks);
    const bool late = entry == listed.end() && name.ends_with('>');
    const Image& image = imageWith(architecture, late ? Templates{name} : listed);
    const std::string& symbol = late                    ? image.code.symbols[0]
                                : entry != listed.end() ? image.code.symbols[entry - listed.begin()]
                                                        : name;
    const Symbol& found = findSymbol(image.symbols.kernels, symbol, "kernel", source_.name());
    const Symbol* variable = variableInUse(image.symbols, image.code.ptx, found);
    if (variable && late) {
      addToMain(name, *variable);
    } else if (!variable || purpose == Purpose::check || settle(listed)) {
      return {&image, &found};
    }
  }
}

}  // namespace gpuctx::detail

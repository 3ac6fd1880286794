#include "jit/jit_program.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "jit/cache.hpp"

namespace gpuctx::detail {

Image JitProgram::build(Version architecture, const Templates& templates) {
  const jit::CompileOptions& options = source_.options();
  const CompileJob job{source_, architecture, templates};
  const bool useCache = options.cacheBytes > 0 && source_.hasAllHeaders();
  const std::string key = useCache ? cacheKey(job) : "";
  std::optional<CompiledCode> code = useCache ? loadCached(key) : std::nullopt;
  ++(code ? cached_ : compiled_);
  if (!code) {
    code = compile(job);
    if (useCache) storeCached(key, *code, options.cacheBytes);
  }
  Symbols symbols(code->ptx);
  return {std::move(*code), std::move(symbols)};
}

const Image& JitProgram::imageFor(Version architecture, const Templates& templates) {
  std::unique_lock lock(mutex_);
  LazyImage& lazy = images_[{architecture, templates}];
  lock.unlock();
  const std::lock_guard once(lazy.mutex);
  if (lazy.failure) std::rethrow_exception(lazy.failure);
  try {
    return lazy.image ? *lazy.image : lazy.image.emplace(build(architecture, templates));
  } catch (const Error&) {
    lazy.failure = std::current_exception();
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
  if (mainTemplatesFrozen_) {
    throwInvalid(
        "'{}' uses the variable '{}' of {}, but a device already uses that module's variables, and CUDA "
        "cannot add code to a loaded module; ask for the kernel earlier, or list it in "
        "CompileOptions::instantiate",
        lateTemplate, variable.signature(), name());
  }
  mainTemplates_.push_back(lateTemplate);
}

bool JitProgram::freezeMainTemplates(const Templates& templates) {
  const std::lock_guard lock(mutex_);
  if (templates != mainTemplates_) return false;
  mainTemplatesFrozen_ = true;
  return true;
}

const Image& JitProgram::mainImage(Version architecture, Purpose purpose) {
  for (;;) {
    const Templates templates = mainTemplates();
    const Image& image = imageFor(architecture, templates);
    if (purpose == Purpose::check || freezeMainTemplates(templates)) return image;
  }
}

std::pair<const Image*, const Symbol*> JitProgram::kernel(Version architecture, const std::string& name,
                                                          Purpose purpose) {
  for (;;) {
    const Templates listed = mainTemplates();
    const auto entry = std::ranges::find(listed, name, normalizeSpaces);
    const bool late = entry == listed.end() && name.ends_with('>');
    const Image& image = imageFor(architecture, late ? Templates{name} : listed);
    const std::string& symbol = late                    ? image.code.symbols[0]
                                : entry != listed.end() ? image.code.symbols[entry - listed.begin()]
                                                        : name;
    const Symbol& found = findSymbol(image.symbols.kernels, symbol, "kernel", source_.name());
    const Symbol* variable = findUsedVariable(image.symbols, image.code.ptx, found);
    if (variable && late) {
      addToMain(name, *variable);
    } else if (!variable || purpose == Purpose::check || freezeMainTemplates(listed)) {
      return {&image, &found};
    }
  }
}

}  // namespace gpuctx::detail

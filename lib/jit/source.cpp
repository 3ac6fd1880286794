#include "jit/source.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/errors.hpp"
#include "jit/compiler.hpp"
#include "jit/source_text.hpp"

namespace gpuctx::detail {
namespace {

/// The limit for a source and its headers together.
constexpr std::size_t maxSourceBytes = std::size_t{64} << 20;

/// Makes the folder canonical. A symbolic link to a file is not resolved, because its includes are searched
/// for beside the link.
fs::path fullPath(const fs::path& path) {
  std::error_code error;
  const fs::path folder = fs::canonical(path.has_parent_path() ? path.parent_path() : ".", error);
  return error ? path : folder / path.filename();
}

std::string escapeForInclude(const fs::path& path) {
  std::string name;
  for (const char c : path.native()) {
    const bool special = c == '"' || c == '\\' || c == '%' || static_cast<unsigned char>(c) < ' ';
    name += special ? fmt::format("%{:02X}", static_cast<int>(c)) : std::string(1, c);
  }
  return name;
}

}  // namespace

Source::Source(const fs::path& file, jit::CompileOptions options) : options_(std::move(options)) {
  add(fullPath(file), readFile(file, maxSourceBytes));
  readHeaders();
}

Source::Source(std::string_view text, jit::CompileOptions options) : options_(std::move(options)) {
  add("<source>", std::string(text.substr(0, maxSourceBytes + 1)));
  readHeaders();
}

void Source::add(fs::path path, std::string bytes) {
  std::string name = escapeForInclude(path);
  bytes_ += bytes.size();
  if (bytes_ > maxSourceBytes)
    throwInvalid("with '{}', the source and its headers exceed the limit of {} bytes", name, maxSourceBytes);
  std::string text = normalizeText(std::move(bytes), name);
  const File& file = files_.emplace_back(File{std::move(path), std::move(name), std::move(text)});
  // The source itself is not registered, so if it includes itself, it is added again as a header.
  if (files_.size() > 1) byPath_[file.path] = &file;
}

/// Reads the header if necessary. Returns null if it is in none of the user's folders.
const Source::File* Source::findHeader(std::string name, const fs::path* includer) {
  std::ranges::replace(name, '\\', '/');
  std::vector<fs::path> folders = options_.includeFolders;
  if (includer) folders.insert(folders.begin(), includer->parent_path());
  if (name.starts_with('/')) folders = {"/"};
  for (const fs::path& folder : folders) {
    if (std::error_code error; !fs::is_regular_file(folder / name, error)) continue;
    const fs::path path = fullPath(folder / name);
    if (!byPath_.contains(path)) add(path, readFile(path, maxSourceBytes));
    return byPath_[path];
  }
  return nullptr;
}

void Source::parseFlags() {
  const std::vector<std::string> given = std::exchange(options_.flags, {});
  std::vector<std::string> preincluded;
  for (std::size_t i = 0; i < given.size(); ++i) {
    std::string_view flag = given[i];
    flag.remove_prefix(std::min(flag.size(), flag.find_first_not_of(' ')));
    const auto valueOf =
        [&](std::initializer_list<std::string_view> spellings) -> std::optional<std::string> {
      for (const std::string_view spelling : spellings) {
        if (!flag.starts_with(spelling)) continue;
        const std::size_t begin = flag.find_first_not_of("= ", spelling.size());
        if (begin != flag.npos) return std::string(flag.substr(begin));
        if (++i == given.size()) throwInvalid("the flag {} needs a value", spelling);
        return given[i];
      }
      return std::nullopt;
    };
    if (const auto folder = valueOf({"-I", "--include-path"})) {
      options_.includeFolders.emplace_back(*folder);
    } else if (const auto header = valueOf({"-include", "--pre-include"})) {
      preincluded.push_back(*header);
    } else if (valueOf({"-arch", "--gpu-architecture"})) {
      throwInvalid("the flag '{}' is not allowed, because gpuctx sets the architecture", flag);
    } else if (!flag.empty()) {
      options_.flags.emplace_back(flag);
    }
  }
  for (fs::path& folder : options_.includeFolders) folder = fullPath(folder / "");
  std::erase_if(options_.includeFolders, isToolkitIncludeFolder);
  for (const std::string& name : preincluded) {
    const File* header = findHeader(name, &files_.front().path);
    options_.flags.push_back("--pre-include=" + (header ? header->name : name));
  }
}

void Source::readHeaders() {
  parseFlags();
  for (std::size_t i = 0; i < files_.size(); ++i) {  // NOLINT(modernize-loop-convert): the loop appends
    File& file = files_[i];
    const Includes includes = findIncludes(file.text);
    hasAllHeaders_ = hasAllHeaders_ && !includes.computed;
    std::string text;
    std::size_t copied = 0;
    for (const auto [offset, size] : includes.names) {
      const File* header =
          findHeader(file.text.substr(offset + 1, size - 2), file.text[offset] == '"' ? &file.path : nullptr);
      if (!header) continue;
      text.append(file.text, copied, offset - copied).append('"' + header->name + '"');
      copied = offset + size;
    }
    file.text = text.append(file.text, copied);
  }
}

}  // namespace gpuctx::detail

#include "jit/source.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/errors.hpp"
#include "jit/compiler.hpp"
#include "jit/source_text.hpp"

namespace gpuctx::detail {
namespace {

/// For a source and its headers together.
constexpr std::size_t mostSourceBytes = std::size_t{64} << 20;

/// One spelling for each file. A link keeps its own folder, since that is where its neighbours are looked
/// for.
fs::path fullPath(const fs::path& path) {
  std::error_code error;
  const fs::path folder = fs::canonical(path.has_parent_path() ? path.parent_path() : ".", error);
  return error ? path : folder / path.filename();
}

std::string includableName(const fs::path& path) {
  std::string name;
  for (const char c : path.native()) {
    const bool odd = c == '"' || c == '\\' || c == '%' || static_cast<unsigned char>(c) < ' ';
    name += odd ? fmt::format("%{:02X}", static_cast<int>(c)) : std::string(1, c);
  }
  return name;
}

}  // namespace

Source::Source(const fs::path& file, jit::CompileOptions options) : options_(std::move(options)) {
  add(fullPath(file), readFile(file, mostSourceBytes));
  gather();
}

Source::Source(std::string_view text, jit::CompileOptions options) : options_(std::move(options)) {
  add("<source>", std::string(text.substr(0, mostSourceBytes + 1)));
  gather();
}

void Source::add(fs::path path, std::string bytes) {
  std::string name = includableName(path);
  bytes_ += bytes.size();
  if (bytes_ > mostSourceBytes)
    throwInvalid("with '{}' the source and its headers pass the limit of {} bytes", name, mostSourceBytes);
  std::string text = cleanText(std::move(bytes), name);
  const File& file = files_.emplace_back(File{std::move(path), std::move(name), std::move(text)});
  // A source that includes itself needs to be among the headers too.
  if (files_.size() > 1) byPath_[file.path] = &file;
}

/// Null for a header that is not the user's.
const Source::File* Source::find(std::string name, const fs::path* beside) {
  std::ranges::replace(name, '\\', '/');
  std::vector<fs::path> folders = options_.includeFolders;
  if (beside) folders.insert(folders.begin(), beside->parent_path());
  if (name.starts_with('/')) folders = {"/"};
  for (const fs::path& folder : folders) {
    if (std::error_code error; !fs::is_regular_file(folder / name, error)) continue;
    const fs::path path = fullPath(folder / name);
    if (!byPath_.contains(path)) add(path, readFile(path, mostSourceBytes));
    return byPath_[path];
  }
  return nullptr;
}

void Source::readFlags() {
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
      throwInvalid("the flag '{}' cannot be given, since gpuctx names the architecture", flag);
    } else if (!flag.empty()) {
      options_.flags.emplace_back(flag);
    }
  }
  for (fs::path& folder : options_.includeFolders) folder = fullPath(folder / "");
  std::erase_if(options_.includeFolders, isCudaFolder);
  for (const std::string& name : preincluded) {
    const File* header = find(name, &files_.front().path);
    options_.flags.push_back("--pre-include=" + (header ? header->name : name));
  }
}

void Source::gather() {
  readFlags();
  for (std::size_t i = 0; i < files_.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
    File& file = files_[i];
    const Includes includes = findIncludes(file.text);
    whole_ = whole_ && !includes.computed;
    std::string text;
    std::size_t copied = 0;
    for (const auto [offset, size] : includes.names) {
      const File* header =
          find(file.text.substr(offset + 1, size - 2), file.text[offset] == '"' ? &file.path : nullptr);
      if (!header) continue;
      text.append(file.text, copied, offset - copied).append('"' + header->name + '"');
      copied = offset + size;
    }
    file.text = text.append(file.text, copied);
  }
}

}  // namespace gpuctx::detail

#include "jit/cache.hpp"

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "core/errors.hpp"

namespace gpuctx::detail {
namespace {

using Json = nlohmann::json;

/// The minimum size that an entry counts as. It limits the number of entries, and so the time to list them.
constexpr std::size_t minEntryBytes = std::size_t{64} << 10;

fs::path cacheFolder() {
  for (const auto& [variable, relative] :
       {std::pair{"XDG_CACHE_HOME", "gpuctx"}, {"HOME", ".cache/gpuctx"}}) {
    const char* root = std::getenv(variable);
    if (root && *root == '/') return fs::path(root) / relative / "kernels";
  }
  throwInvalid("there is no folder for the cache");
}

void trim(const fs::path& folder, std::size_t maxBytes) {
  struct Entry {
    fs::file_time_type lastUsed;
    std::size_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    Entry found{entry.last_write_time(error), std::max<std::size_t>(minEntryBytes, entry.file_size(error)),
                entry};
    if (!error) entries.push_back(std::move(found));
  }
  std::ranges::sort(entries, std::greater(), &Entry::lastUsed);
  for (std::size_t total = 0; const Entry& entry : entries) {
    total += entry.bytes;
    if (total > maxBytes) fs::remove(entry.path, error);
  }
}

}  // namespace

std::optional<CompiledCode> loadCached(const std::string& key) try {
  const fs::path path = cacheFolder() / key;
  const std::optional<std::string> content = readIfIntact(path, key);
  if (!content) return std::nullopt;
  const Json entry = Json::from_cbor(*content);
  const auto part = [&](const char* name) {
    const auto& binary = entry.at(name).get_binary();
    return std::string(binary.begin(), binary.end());
  };
  std::error_code readOnly;
  fs::last_write_time(path, fs::file_time_type::clock::now(), readOnly);
  return CompiledCode{part("ptx"), part("cubin"), entry.at("symbols"), part("log")};
} catch (const std::exception&) {
  return std::nullopt;
}

void storeCached(const std::string& key, const CompiledCode& compiled, std::size_t maxBytes) try {
  const auto binary = [](const std::string& bytes) { return Json::binary({bytes.begin(), bytes.end()}); };
  std::string content;
  Json::to_cbor({{"ptx", binary(compiled.ptx)},
                 {"cubin", binary(compiled.cubin)},
                 {"symbols", compiled.symbols},
                 {"log", binary(compiled.log)}},
                content);
  content = addChecksum(key, content);
  if (std::max(content.size(), minEntryBytes) > std::min(maxBytes, maxFileBytes)) return;
  const fs::path folder = cacheFolder();
  // The entries are executed, so no other user may write to the folder.
  if (fs::create_directories(folder)) fs::permissions(folder, fs::perms::owner_all);
  replaceFile(folder / key, content);
  trim(folder, maxBytes);
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
}

}  // namespace gpuctx::detail

#include "jit/cache.hpp"

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "core/errors.hpp"

namespace gpuctx::detail {
namespace {

using Json = nlohmann::json;

/// An entry counts as at least this, which bounds their number and so the time to list them.
constexpr std::size_t leastEntryBytes = std::size_t{64} << 10;
constexpr std::size_t mostEntryBytes = std::size_t{1} << 30;

fs::path cacheFolder() {
  for (const auto& [variable, below] : {std::pair{"XDG_CACHE_HOME", "gpuctx"}, {"HOME", ".cache/gpuctx"}}) {
    const char* root = std::getenv(variable);
    if (root && *root == '/') return fs::path(root) / below / "kernels";
  }
  throwInvalid("there is no folder for the cache");
}

/// An entry is its seal, then CBOR. The seal shows damage, and an entry under a wrong name.
std::string sealOf(const std::string& fingerprint, std::string_view content) {
  return fingerprint + digestOf(content);
}

void trim(const fs::path& folder, std::size_t mostBytes) {
  struct Entry {
    fs::file_time_type used;
    std::size_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code gone;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    Entry found{entry.last_write_time(gone), std::max<std::size_t>(leastEntryBytes, entry.file_size(gone)),
                entry};
    if (!gone) entries.push_back(std::move(found));
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  for (std::size_t total = 0; const Entry& entry : entries) {
    total += entry.bytes;
    if (total > mostBytes) fs::remove(entry.path, gone);
  }
}

}  // namespace

std::optional<Compiled> loadCached(const std::string& fingerprint) try {
  const fs::path path = cacheFolder() / fingerprint;
  const std::string bytes = readFile(path, mostEntryBytes);
  const std::string_view content = std::string_view(bytes).substr(sealOf(fingerprint, {}).size());
  if (!bytes.starts_with(sealOf(fingerprint, content))) return std::nullopt;
  const Json entry = Json::from_cbor(content);
  const auto part = [&](const char* key) {
    const auto& binary = entry.at(key).get_binary();
    return std::string(binary.begin(), binary.end());
  };
  std::error_code readOnly;
  fs::last_write_time(path, fs::file_time_type::clock::now(), readOnly);
  return Compiled{part("ptx"), part("cubin"), entry.at("symbols"), part("log")};
} catch (const std::exception&) {
  return std::nullopt;
}

void storeCached(const std::string& fingerprint, const Compiled& compiled, std::size_t mostBytes) try {
  const auto binary = [](const std::string& bytes) { return Json::binary({bytes.begin(), bytes.end()}); };
  std::string content;
  Json::to_cbor({{"ptx", binary(compiled.ptx)},
                 {"cubin", binary(compiled.cubin)},
                 {"symbols", compiled.symbols},
                 {"log", binary(compiled.log)}},
                content);
  content.insert(0, sealOf(fingerprint, content));
  if (std::max(content.size(), leastEntryBytes) > std::min(mostBytes, mostEntryBytes)) return;
  const fs::path folder = cacheFolder();
  // What is there gets run, so nobody else may write it.
  if (fs::create_directories(folder)) fs::permissions(folder, fs::perms::owner_all);
  replaceFile(folder / fingerprint, content);
  trim(folder, mostBytes);
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
}

}  // namespace gpuctx::detail

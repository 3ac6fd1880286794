#include "jit/files.hpp"

#include <cstdio>
#include <cstring>
#include <fstream>
#include <random>

#include "core/errors.hpp"

namespace gpuctx::detail {

std::string readFile(const fs::path& path, std::size_t maxBytes) {
  std::error_code error;
  const std::size_t size = fs::file_size(path, error);
  if (error == std::errc::not_supported)
    throwInvalid("cannot read '{}': it is not a regular file", path.string());
  if (error) throwInvalid("cannot read '{}': {}", path.string(), error.message());
  if (size > maxBytes) throwInvalid("'{}' has {} bytes, but the limit is {}", path.string(), size, maxBytes);
  std::string bytes(size, '\0');
  std::ifstream in(path, std::ios::binary);
  if (!in) throwInvalid("cannot read '{}': {}", path.string(), std::strerror(errno));
  if (!in.read(bytes.data(), std::ssize(bytes))) throwInvalid("cannot read all of '{}'", path.string());
  return bytes;
}

void replaceFile(const fs::path& path, std::string_view bytes) {
  // The name is random because process ids repeat across nodes that share a file system.
  std::random_device random;
  const fs::path temporary = path.parent_path() / fmt::format(".gpuctx-{:08x}{:08x}", random(), random());
  std::ofstream out(temporary, std::ios::binary);
  out << bytes;
  out.close();
  if (out && std::rename(temporary.c_str(), path.c_str()) == 0) return;
  const int cause = errno;
  std::remove(temporary.c_str());
  throwInvalid("cannot write '{}': {}", path.string(), std::strerror(cause));
}

std::string hashOf(std::string_view bytes) {
  return fmt::format("{:016x}", std::hash<std::string_view>()(bytes));
}

std::string addChecksum(std::string_view key, std::string_view content) {
  return fmt::format("// gpuctx {} {}\n{}", key, hashOf(content), content);
}

std::optional<std::string> readIfIntact(const fs::path& path, std::string_view key) try {
  const std::string bytes = readFile(path);
  std::string content = bytes.substr(bytes.find('\n') + 1);
  if (bytes != addChecksum(key, content)) return std::nullopt;
  return content;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace gpuctx::detail

#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace gpuctx::detail {

namespace fs = std::filesystem;

inline constexpr std::size_t maxFileBytes = std::size_t{2} << 30;

/// Throws an Error unless the path is a readable, regular file of at most `maxBytes`.
std::string readFile(const fs::path& path, std::size_t maxBytes = maxFileBytes);

/// Writes the file atomically. If it throws, the old file is unchanged.
void replaceFile(const fs::path& path, std::string_view bytes);

/// Returns a non-cryptographic hash as 16 hexadecimal digits.
std::string hashOf(std::string_view bytes);

/// Prepends a comment line with the key and the content's hash, as in cache entries and PTX files.
std::string addChecksum(std::string_view key, std::string_view content);
/// Returns the content that was given to `addChecksum`, unless the file is missing, damaged or has another
/// key.
std::optional<std::string> readIfIntact(const fs::path& path, std::string_view key);

}  // namespace gpuctx::detail

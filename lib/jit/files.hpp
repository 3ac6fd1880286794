#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace gpuctx::detail {

namespace fs = std::filesystem;

/// Throws an Error unless the path is a readable, regular file of at most `maxBytes`.
std::string readFile(const fs::path& path, std::size_t maxBytes);

/// Writes the file atomically. If it throws, the old file is unchanged.
void replaceFile(const fs::path& path, std::string_view bytes);

/// Returns a non-cryptographic hash as 16 hexadecimal digits.
std::string hashOf(std::string_view bytes);

}  // namespace gpuctx::detail

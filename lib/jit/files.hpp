#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace gpuctx::detail {

namespace fs = std::filesystem;

/// Rejects anything but a readable, regular file of at most `mostBytes`.
std::string readFile(const fs::path& path, std::size_t mostBytes);

/// Readers see the old file or the new one, never a part. If it throws, the old one stays.
void replaceFile(const fs::path& path, std::string_view bytes);

/// 16 hexadecimal digits that tell texts apart, though not against an adversary.
std::string digestOf(std::string_view bytes);

}  // namespace gpuctx::detail

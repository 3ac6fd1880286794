#pragma once

#include <gpuctx/device.hpp>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace gpuctx::test {

inline constexpr Version hopper{9, 0};

namespace fs = std::filesystem;

/// A temporary folder with special characters in its name. While it exists, it also holds the kernel cache.
class Folder {
 public:
  Folder() {
    std::string name = fs::temp_directory_path() / "gpuctx tést XXXXXX";
    path_ = fs::canonical(mkdtemp(name.data()));
    setenv("XDG_CACHE_HOME", path_.c_str(), 1);
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { fs::remove_all(path_); }

  fs::path operator/(const fs::path& below) const { return path_ / below; }

  fs::path write(const fs::path& name, const std::string& bytes) const {
    fs::create_directories((path_ / name).parent_path());
    std::ofstream(path_ / name, std::ios::binary) << bytes;
    return path_ / name;
  }

  std::string read(const fs::path& name) const {
    return (std::ostringstream() << std::ifstream(path_ / name, std::ios::binary).rdbuf()).str();
  }

  std::vector<fs::path> cacheEntries() const {
    std::error_code absent;
    return {fs::directory_iterator(path_ / "gpuctx/kernels", absent), {}};
  }

 private:
  fs::path path_;
};

}  // namespace gpuctx::test

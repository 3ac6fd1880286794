#pragma once

#include <fmt/format.h>
#include <map>
#include <memory>

#include "call.hpp"

namespace gpuctx::sim {

/// The live objects of one kind, by handle.
template <class Object, class Handle>
class Registry {
 public:
  explicit Registry(const char* kind) : kind_(kind) {}

  Handle add(std::shared_ptr<Object> object) {
    const auto handle = static_cast<Handle>(newHandle());
    live.emplace(handle, std::move(object));
    return handle;
  }

  const std::shared_ptr<Object>& at(const void* handle) const {
    const auto found = live.find(handle);
    if (found == live.end()) {
      reportAndFail(fmt::format("the {} {} was destroyed or never created", kind_, handle),
                    cudaErrorInvalidResourceHandle);
    }
    return found->second;
  }

  void remove(const void* handle) {
    at(handle);
    live.erase(handle);
  }

  std::map<const void*, std::shared_ptr<Object>> live;

 private:
  const char* kind_;
};

}  // namespace gpuctx::sim

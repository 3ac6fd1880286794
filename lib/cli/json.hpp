#pragma once

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace gpuctx::cli {

using Json = nlohmann::ordered_json;

inline Json orNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

inline void print(const Json& all) {
  fmt::print("{}\n", all.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace gpuctx::cli

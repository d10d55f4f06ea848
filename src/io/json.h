#pragma once

#include <cstddef>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

namespace lowbit {

/// Objects keep their keys in file order, which chat templates print. Look-up is linear in the number of keys.
using Json = nlohmann::ordered_json;

inline constexpr size_t kMaxJsonDepth = 128;
/// Keys count too. A tree takes up to 80 bytes for each, however short its text.
inline constexpr size_t kMaxJsonValues = 500'000;

/// Bad JSON, or JSON past those limits, is an Error that names `origin`. A repeated key takes its last value, as in
/// Python. Unlike Json::parse, this takes linear time on objects with many keys.
Json parse_json(std::string_view text, std::string_view origin, size_t most_values = kMaxJsonValues);

/// Null if it is absent, or if `object` is no object.
const Json& member(const Json& object, const char* key);

}  // namespace lowbit

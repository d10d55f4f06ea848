#pragma once

#include <string_view>

#include <nlohmann/json_fwd.hpp>

namespace lowbit {

/// Objects keep their keys in file order, which chat templates print. Look-up is linear in the number of keys.
using Json = nlohmann::ordered_json;

/// Bad or too deeply nested JSON is an Error that names `origin`. A repeated key takes its last value, as in Python.
/// Unlike Json::parse, this takes linear time on objects with many keys.
Json parse_json(std::string_view text, std::string_view origin);

/// Null if it is absent, or if `object` is no object.
const Json& member(const Json& object, const char* key);

}  // namespace lowbit

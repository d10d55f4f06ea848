#pragma once

#include <cstddef>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include "base/error.h"

namespace lowbit {

/// Objects keep their keys in file order, which chat templates print. Look-up is linear in the number of keys.
using Json = nlohmann::ordered_json;

inline constexpr size_t kMaxJsonDepth = 128;
/// Keys count too. A tree takes up to 80 bytes for each, however short its text.
inline constexpr size_t kMaxJsonValues = 500'000;

struct JsonOptions {
  size_t most_values = kMaxJsonValues;
  /// A member of the root whose own members are dropped as they are read, and so do not count.
  std::string_view emptied{};
};

/// What parse_json throws for text that is not JSON, as opposed to JSON that is past a limit.
class JsonSyntaxError : public Error {
 public:
  using Error::Error;
};

/// Its errors name `origin`. A repeated key takes its last value, as in Python. Unlike Json::parse, this takes linear
/// time on objects with many keys.
Json parse_json(std::string_view text, std::string_view origin, const JsonOptions& options = {});

/// Null if it is absent, or if `object` is no object.
const Json& member(const Json& object, const char* key);

}  // namespace lowbit

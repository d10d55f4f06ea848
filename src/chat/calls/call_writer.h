#pragma once

#include <span>
#include <string>

#include <nlohmann/json.hpp>

#include "chat/dialect.h"
#include "io/json.h"
#include "text/jinja/text.h"

namespace lowbit {

/// A call of an earlier turn.
struct PastCall {
  std::string id;
  std::string name;
  /// An object, unless the client sent text that is no JSON.
  Json arguments;
};

/// JSON with a space after each comma and colon, as chat templates write it and models have learned it.
std::string spaced_json(const Json& value);

/// The calls as a model writes them in this form. Names and values are the user's text, so they spell no marker.
jinja::Text write_calls(const CallForm& form, std::span<const PastCall> calls);

}  // namespace lowbit

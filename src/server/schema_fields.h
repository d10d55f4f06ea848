#pragma once

#include <optional>

#include "server/order.h"
#include "text/grammar/grammar.h"

namespace lowbit {

/// A keyword that cannot be enforced is refused if `is_strict`, and otherwise adds a warning.
GrammarBuilder::Rule read_schema(const Field& schema, bool is_strict, GrammarBuilder& builder, Order& order);
/// Nothing for plain text.
std::optional<GrammarBuilder::Rule> read_response_format(const Field& body, GrammarBuilder& builder, Order& order);

}  // namespace lowbit

#pragma once

#include <optional>

#include "server/request.h"
#include "text/grammar/grammar.h"

namespace lowbit {

/// One whose memory counts against the request's account. It must not outlive the request, or see it moved.
GrammarBuilder grammar_builder_for(GenerationRequest& request);
/// A keyword that cannot be enforced is refused if `is_strict`, and otherwise adds a warning.
GrammarBuilder::Rule read_schema(const Field& schema, bool is_strict, GrammarBuilder& builder,
                                 GenerationRequest& request);
/// Nothing for plain text.
std::optional<GrammarBuilder::Rule> read_response_format(const Field& body, GrammarBuilder& builder,
                                                         GenerationRequest& request);

}  // namespace lowbit

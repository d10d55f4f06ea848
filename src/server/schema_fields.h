#pragma once

#include <optional>

#include "server/request.h"
#include "text/grammar/grammar.h"

namespace lowbit {

/// A builder whose memory is charged to the request. The request must outlive it, and must not be moved meanwhile.
GrammarBuilder grammar_builder_for(GenerationRequest& request);
/// A keyword that cannot be enforced is refused if `is_strict`, and otherwise adds a warning.
GrammarBuilder::Rule read_schema(const Field& schema, bool is_strict, GrammarBuilder& builder,
                                 GenerationRequest& request);
/// The grammar rule for "response_format", or nothing for plain text.
std::optional<GrammarBuilder::Rule> read_response_format(const Field& body, GrammarBuilder& builder,
                                                         GenerationRequest& request);

}  // namespace lowbit

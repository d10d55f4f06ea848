#pragma once

#include "text/named_tokens.h"
#include "text/tokenizer/description.h"

// transformers' BertTokenizer and XLMRobertaTokenizer keep only the tokens of a folder, and XLM-RoBERTa's character
// map. They build the other steps from tokenizer_config.json, whose contents are `config` below.
namespace lowbit {

/// Gives a WordPiece tokenizer the steps of BertTokenizer.
void rebuild_as_bert(const Json& config, const NamedTokens& named, TokenizerDescription& description);

/// Rebuilds the steps if AutoTokenizer would take one of the two classes for the folder.
void apply_tokenizer_class(const Checkpoint& folder, const Json& config, const NamedTokens& named,
                           TokenizerDescription& description);

}  // namespace lowbit

#include <utility>

#include "base/error.h"
#include "io/checkpoint.h"
#include "text/tokenizer/description.h"

namespace lowbit {

TokenizerDescription read_folder_tokenizer(const Checkpoint& folder) {
  if (auto text = folder.read_text("tokenizer.json")) return read_json_tokenizer(std::move(*text), folder);
  if (const auto bytes = folder.read_bytes("tokenizer.model")) return read_sentencepiece_tokenizer(*bytes, folder);
  if (const auto text = folder.read_text("vocab.txt")) return read_vocab_txt_tokenizer(*text, folder);
  fail("{} has no tokenizer.json, tokenizer.model or vocab.txt; download one from the model's repository",
       folder.path().string());
}

}  // namespace lowbit

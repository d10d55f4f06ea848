// Writes the logits that the prediction layer drafts from, which no reply shows.
//
//   prediction_logits MODEL OUTPUT PROMPT_LENGTH TOKEN...
//
// The first tokens are prefilled as a prompt, and the others are decoded. For each of those but the last, OUTPUT gets
// the f32 logits of a draft's first token, and then those of its second if the first is the next TOKEN.

#include <cstddef>
#include <exception>
#include <fstream>
#include <iostream>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/generate.h"
#include "engine/speculation/mtp_drafter.h"
#include "io/checkpoint.h"
#include "model/model.h"
#include "text/tokenizer.h"

namespace lowbit {
namespace {

void write_logits(const Checkpoint& checkpoint, std::span<const Token> tokens, size_t prompt_length,
                  std::ostream& output) {
  ThreadPool pool(1);
  Reporter silent;
  const Model model(checkpoint, {.weights = "keep", .activations = "f32"}, pool, silent);
  if (!model.has_prediction_layer()) fail("the model has no prediction layer");
  // The batch is short, so that a prompt takes several.
  Context context(model, pool, {.batch = 16, .kv = "f32", .hidden_states = MtpDrafter::kHiddenStates});
  auto owner = std::make_unique<MtpDrafter>(context);
  MtpDrafter& drafter = *owner;
  std::vector<std::unique_ptr<Drafter>> drafters;
  drafters.push_back(std::move(owner));
  Speculator speculator(std::move(drafters));

  Sequence sequence(context);
  generate(sequence, Tokenizer(checkpoint), tokens.first(prompt_length), {.max_tokens = 1}, {}, &speculator);
  speculator.begin(sequence);
  speculator.prefill_batch();
  const auto write = [&](std::span<const float> logits) {
    output.write(reinterpret_cast<const char*>(logits.data()), static_cast<std::streamsize>(logits.size_bytes()));
  };
  for (size_t position = prompt_length; position + 1 < tokens.size(); ++position) {
    drafter.push(tokens[position]);
    write(drafter.first_logits());
    write(drafter.next_logits(tokens[position + 1]));
    // A rejected draft must leave no hidden state behind.
    const Token rejected = tokens[position + 1] == 0 ? 1 : 0;
    sequence.append_with_draft(tokens[position], {&rejected, 1});
  }
}

}  // namespace
}  // namespace lowbit

int main(int count, char** arguments) try {
  if (count < 5) lowbit::fail("usage: prediction_logits MODEL OUTPUT PROMPT_LENGTH TOKEN...");
  std::vector<lowbit::Token> tokens;
  for (int index = 4; index < count; ++index) tokens.push_back(std::stoi(arguments[index]));
  std::ofstream output(arguments[2], std::ios::binary);
  lowbit::write_logits(lowbit::Checkpoint(arguments[1]), tokens, std::stoul(arguments[3]), output);
  return output.flush() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

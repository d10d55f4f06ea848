#include <algorithm>
#include <sstream>

#include "base/checksum.h"
#include "base/decimal.h"
#include "base/error.h"
#include "base/percent_encoding.h"
#include "base/wildcards.h"
#include "engine/saved_state/state_file.h"
#include "fuzz/harness.h"
#include "fuzz/targets.h"
#include "io/checkpoint.h"
#include "io/npy.h"
#include "io/text_file.h"
#include "model/model.h"
#include "ops/tuning_options.h"

namespace lowbit::fuzz {
namespace {

const Model& model_of_states() {
  static Reporter silent;
  static const Model model(Checkpoint(LOWBIT_TEST_DATA "/packed/v1-folder.lowbit"), {}, one_thread(), silent);
  return model;
}

}  // namespace

/// A stranger can compute the checksum and the fingerprint, so neither stands in the way here.
void state(std::string_view input) {
  const auto sections = sections_of(input, 2);
  std::string bytes(sections[1]);
  const uint64_t sum = Checksum().add(std::as_bytes(std::span(bytes))).value();
  bytes.append(reinterpret_cast<const char*>(&sum), sizeof sum);
  const StateFile file(scratch().write("state", bytes), model_of_states());

  // The format comes from the caller and not from the file.
  if (std::ranges::any_of(sections[0], [](char c) { return c < ' '; })) return;
  Context context(model_of_states(), one_thread(), {.kv = std::string(sections[0])});
  if (file.cached_tokens() > context.max_length()) return;
  Sequence sequence(context);
  file.restore(sequence);
  const Token more[] = {1, 2};
  touch(std::as_bytes(sequence.append(more, Sequence::Logits::last)));
  if (sequence.truncate(file.cached_tokens() / 2) > 0) sequence.append(std::span(more, 1), Sequence::Logits::last);
  sequence.save(touch);
}

/// A pattern for --tensor, and a text that is a tensor's name, a number, a URL's path, a value of --tuning
/// and a file of lines in turn.
void option(std::string_view input) {
  const auto sections = sections_of(input, 2);
  std::string_view text = sections[1];
  const bool matches = matches_wildcards(sections[0], text);
  require(!matches || matches_wildcards('*' + std::string(sections[0]), text), "a star may stand for nothing");
  require(percent_decoded(text).size() <= text.size(), "decoding never lengthens");
  require(!take_number(text) || text.size() < sections[1].size(), "a number has digits");
  // A refusal quotes the caller's own setting as it is.
  if (std::ranges::all_of(sections[1], [](unsigned char c) { return c >= ' '; }))
    refusable([&] { TuningOptions::named(sections[1]); });
  std::istringstream file{std::string(sections[1])};
  read_lines(file, "the input", [](std::span<const std::string_view> lines, uint64_t) {
    for (const std::string_view line : lines) require(line.find('\n') == std::string_view::npos, "a line has no end");
  });
}

void npy(std::string_view input) {
  const NpyReader reader(scratch().write("array.npy", input));
  std::vector<float> values(reader.size());
  reader.read(0, values);
}

}  // namespace lowbit::fuzz

#include "text/jinja/template.h"

#include <string>

#include "text/jinja/builtins.h"
#include "text/jinja/characters.h"
#include "text/jinja/parser.h"
#include "text/jinja/renderer.h"

namespace lowbit::jinja {
namespace {

constexpr size_t kMaxSourceBytes = size_t{1} << 20;
constexpr size_t kMaxMessageBytes = 400;

struct Allowance {
  size_t steps = 10'000'000;
  size_t bytes = size_t{64} << 20;
  size_t output_bytes = size_t{1} << 20;

  void grow_for(const Dict& dict) {
    for (const auto& [key, value] : dict.entries()) {
      grow_for(key);
      grow_for(value);
    }
  }

  void grow_for(const Value& value) {
    const size_t text_bytes = value.is(Kind::string) ? value.text().size() : 0;
    steps += 5'000 + 32 * text_bytes;
    bytes += 1024 + 64 * text_bytes;
    output_bytes += 1024 + 16 * text_bytes;
    if (value.is(Kind::dict)) grow_for(value.dict());
    if (!value.is(Kind::list)) return;
    for (const Value& item : value.list().items) grow_for(item);
  }
};

/// Messages quote the template, which must not flood or drive a terminal.
std::string one_line(std::string_view message) {
  std::string line;
  for (size_t at = 0; at < message.size();) {
    if (line.size() >= kMaxMessageBytes) return line + "...";
    const Character next = character_at(message, at);
    line += is_printable(next.code) ? to_utf8(next.code) : " ";
    at = next.end;
  }
  return line;
}

}  // namespace

Template::Template(std::string_view source) {
  if (source.size() > kMaxSourceBytes) {
    fail("the chat template is larger than {} MB; use a copy of the model with a smaller one", kMaxSourceBytes >> 20);
  }
  int line = 1;
  try {
    program_ = std::make_shared<const Program>(parse(source, line));
  } catch (const Error& error) {
    fail("cannot read the chat template at line {}: {}; correct or replace the template", line, one_line(error.what()));
  }
}

bool Template::reads(std::string_view variable) const {
  return program_->inputs.contains(variable);
}

Text Template::render(const Dict& variables) const {
  Allowance allowance;
  // Only the messages and tools, which are lists, raise the limits. The strings come from the untrusted model.
  for (const auto& [name, value] : variables.entries()) {
    if (value.is(Kind::list)) allowance.grow_for(value);
  }
  const Budget budget(allowance.steps, allowance.bytes);
  int line = 1;
  try {
    Text text = jinja::render(program_->body, variables, line);
    if (text.size() > allowance.output_bytes) fail("it writes more than {} bytes", allowance.output_bytes);
    return text;
  } catch (const Refusal& refusal) {
    fail("the chat template refuses these messages: {}", one_line(refusal.what()));
  } catch (const Error& error) {
    fail_on(error.code(), "", "the chat template fails on these messages at line {}: {}", line, one_line(error.what()));
  }
}

}  // namespace lowbit::jinja

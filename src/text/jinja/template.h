#pragma once

#include <memory>
#include <string_view>

#include "text/jinja/value.h"

namespace lowbit::jinja {

struct Program;

/// A Jinja template, in the environment that transformers sets up for chat. Immutable and thread-safe.
class Template {
 public:
  explicit Template(std::string_view source);

  /// Whether the template may read this variable before it assigns to it.
  bool reads(std::string_view variable) const;

  /// Time, memory and output are bounded by a fixed allowance plus a multiple of the size of the list variables.
  Text render(const Dict& variables) const;

 private:
  std::shared_ptr<const Program> program_;
};

}  // namespace lowbit::jinja

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/checkpoint.h"
#include "io/hub/gguf_names.h"
#include "io/hub/listing.h"
#include "io/hub/name.h"

namespace lowbit::hub {

/// The files of a repository that a model needs.
struct Plan {
  /// Configs, the tokenizer, templates and the index of shards.
  std::vector<std::string> small_files{};
  std::vector<std::string> weights{};
  /// The GGUF file to open; empty for the folder.
  std::string entry{};
  /// A notice about the choice among several files; empty if there was no choice.
  std::string notice{};
  /// What only pictures need: the processor's settings, or an mmproj file. A snapshot without them still serves.
  std::vector<std::string> picture_files{};
};

/// Chooses among `files`; `read` gives the text of one. A repository without weights that we can read is an Error.
Plan plan_model(const Files& files, const Name& name, Parts parts,
                const std::function<std::string(const std::string& path)>& read);

}  // namespace lowbit::hub

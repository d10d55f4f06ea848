#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/hub/listing.h"
#include "io/hub/name.h"

namespace lowbit::hub {

/// One model among the GGUF files of a repository, as far as its name tells.
struct GgufModel {
  enum class Types {
    known,    ///< A standard mix of types that we have.
    unknown,  ///< No tag, or its publisher's own mix: only the header tells.
    lacking,
  };

  /// Every part of a split file, in order, whether or not the repository has them all.
  std::vector<std::string> parts;
  /// "Q4_K_M"; empty if the name has none.
  std::string tag;
  Types types = Types::unknown;
};

/// The tag that is taken when a name has no selector.
inline constexpr std::string_view kDefaultTag = "Q4_K_M";

/// The best default comes first. Vision projectors and importance matrices are not models.
std::vector<GgufModel> gguf_models(const Files& files);

/// Those of `gguf_models` whose parts are all among the files.
std::vector<GgufModel> whole_gguf_models(const Files& files);

/// The shortest selector of one of `models`: its tag if no other has that, and else its file.
const std::string& selector_among(const std::vector<GgufModel>& models, const GgufModel& model);

/// By folder or file name, else by tag, else by any whole words of the name. Null if none matches.
const GgufModel* select_gguf(const std::vector<GgufModel>& models, std::string_view selector);

/// Like `select_gguf`, but no match, or a missing part, is an Error.
const GgufModel& choose_gguf(const std::vector<GgufModel>& models, const Files& files, const Name& name);

/// Refuses the model at `path` for holding `type`, and names one of `models` that works.
[[noreturn]] void refuse_type(const std::vector<GgufModel>& models, const std::string& path, std::string_view type,
                              const Name& name);

}  // namespace lowbit::hub

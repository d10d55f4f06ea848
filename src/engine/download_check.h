#pragma once

#include "io/locate.h"

namespace lowbit {

/// What a command does with a model, and so what the model must have.
enum class ModelUse {
  read_tensors,  ///< The architecture need not be supported.
  tokenize,
  load,  ///< Needs the decoder but no tokenizer.
  run,
};

/// Returns a check that runs before a download: all of the loader's validation that needs no weights.
DownloadCheck download_check(ModelUse use);

}  // namespace lowbit

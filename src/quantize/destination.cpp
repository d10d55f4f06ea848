#include "quantize/destination.h"

#include <random>

#include "base/error.h"
#include "engine/packed/convert.h"
#include "engine/packed/pack.h"
#include "quantize/decoded_folder.h"

namespace lowbit {

namespace fs = std::filesystem;

Destination::Destination(const fs::path& path, const Checkpoint& checkpoint, const ModelPlan& plan, const Recipe& recipe)
    : checkpoint_(checkpoint), path_(path) {
  protect_source(checkpoint, path);
  if (is_gguf()) check_gguf(plan, recipe);
  if (is_packed() || is_gguf()) {
    const AtomicFile writable(path);
  } else {
    check_fits_folder(checkpoint, plan);
    path_ = fs::weakly_canonical(fs::absolute(path));
    if (!path_.has_filename()) path_ = path_.parent_path();
    check_free_folder();
  }
  scratch_ = path_.parent_path() / fmt::format("lowbit-{:08x}.partial", std::random_device()());
  std::error_code error;
  fs::create_directory(scratch_, error);
  if (error == std::errc::no_such_file_or_directory) {
    fail("cannot write {}: its folder does not exist; create it first", path.native());
  }
  if (error) fail("cannot write {}: {}", path.native(), error.message());
}

Destination::~Destination() {
  std::error_code ignored;
  fs::remove_all(scratch_, ignored);
}

void Destination::check_gguf(const ModelPlan& plan, const Recipe& recipe) const {
  if (recipe.methods.svdquant) {
    fail("GGUF has no place for the low-rank branch of svdquant; write a .lowbit file, or use another method");
  }
  if (recipe.records_scales) fail("GGUF has no place for the scales of nvfp4-calibrated; write a .lowbit file");
  check_fits_gguf(checkpoint_, plan);
}

void Destination::check_free_folder() const {
  if (!fs::exists(path_) || (fs::is_directory(path_) && fs::is_empty(path_))) return;
  fail("{} exists already, and a folder of weights replaces nothing; remove it, or name a new folder, a .lowbit or a "
       ".gguf file", path_.native());
}

size_t Destination::write(const ModelPlan& plan, ThreadPool& pool, Reporter& reporter) const {
  const fs::path packed_path = is_packed() ? path_ : scratch_ / "model.lowbit";
  const size_t packed_bytes = pack_model(checkpoint_, plan, target_named(""), packed_path, pool, reporter);
  if (is_packed()) return packed_bytes;

  const Checkpoint packed(packed_path);
  if (is_gguf()) {
    AtomicFile file(path_);
    convert_to_gguf(packed, file, pool, reporter);
    file.commit();
    return fs::file_size(path_);
  }
  const fs::path folder = scratch_ / "folder";
  fs::create_directory(folder);
  const size_t bytes = write_decoded_folder(packed, folder, pool, reporter);
  check_free_folder();
  fs::rename(folder, path_);
  return bytes;
}

}  // namespace lowbit

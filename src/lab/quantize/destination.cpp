#include "lab/quantize/destination.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/names.h"
#include "base/partial_output.h"
#include "convert/convert.h"
#include "convert/pack.h"
#include "io/tower_source.h"
#include "lab/quantize/decoded_folder.h"
#include "model/towers/tower_design.h"

namespace lowbit {

namespace fs = std::filesystem;

Destination::Destination(const fs::path& path, const Checkpoint& checkpoint, const ModelPlan& plan,
                         const Recipe& recipe)
    : checkpoint_(checkpoint),
      target_(target_named(recipe.target.empty() ? std::string(isa_named(recipe.formats.isa).name) : recipe.target)),
      preset_(find_preset(recipe.formats.weights)),
      tower_options_(recipe.formats),
      path_(path) {
  protect_source(checkpoint, path);
  kind_ = kind_of(path);
  if (!recipe.target.empty() && kind_ != Kind::packed) {
    fail("only a packed file has a target; leave out --target, or name an output that ends in .lowbit");
  }
  if (kind_ == Kind::gguf) check_gguf(plan, recipe);
  if (is_folder()) {
    check_fits_folder(checkpoint, plan);
    path_ = fs::weakly_canonical(fs::absolute(path));
    if (!path_.has_filename()) path_ = path_.parent_path();
    remove_abandoned_partials(path_);
    check_free_folder();
  } else {
    const AtomicFile writable(path);
  }
  workplace_ = fs::is_directory(path_) ? path_ : fs::absolute(path_).parent_path();
  const PartialOutput trial(PartialOutput::Kind::folder, workplace_, path);
}

Destination::Kind Destination::kind_of(const fs::path& path) {
  const std::string ending = lower_case(path.extension().string());
  if (ending == ".lowbit") return Kind::packed;
  if (ending == ".gguf") return Kind::gguf;
  if (ending == ".bin" || ending == ".ggml") {
    fail("quantize writes no {} file; name a .lowbit or a .gguf file, or a folder for the decoded weights", ending);
  }
  return Kind::folder;
}

void Destination::check_gguf(const ModelPlan& plan, const Recipe& recipe) const {
  if (recipe.methods.svdquant) {
    fail("GGUF has no place for the low-rank branch of svdquant; write a .lowbit file, or use another method");
  }
  if (recipe.records_scales) fail("GGUF has no place for the scales of nvfp4-calibrated; write a .lowbit file");
  check_fits_gguf(checkpoint_, plan);
}

void Destination::check_free_folder(const fs::path& ours) const {
  if (!fs::exists(path_)) return;
  const auto is_ours = [&](const fs::directory_entry& entry) { return entry.path() == ours; };
  if (fs::is_directory(path_) && std::all_of(fs::directory_iterator(path_), fs::directory_iterator(), is_ours)) return;
  fail(
      "{} exists already, and a folder of weights replaces nothing; remove it, or name a new folder, a .lowbit or a "
      ".gguf file",
      path_.string());
}

/// A folder that exists is filled rather than replaced: it may be someone's working directory, or a mount point.
void Destination::move_into_place(PartialOutput& folder) const {
  check_free_folder(folder.path());
  if (!fs::exists(path_)) return folder.rename_to(path_);
  const std::vector<fs::path> files(fs::directory_iterator(folder.path()), fs::directory_iterator{});
  for (const fs::path& file : files) fs::rename(file, path_ / file.filename());
}

size_t Destination::size_of(const ModelPlan& plan, ThreadPool& pool) const {
  return is_gguf() ? most_gguf_bytes(checkpoint_, plan) : packed_size(checkpoint_, plan, target_, tower_options_, pool);
}

size_t Destination::size_of(const SourceRows& rows, const Format& format) const {
  return is_gguf() ? rows.count * format.bytes_for(rows.inputs())
                   : target_layout(target_, *format.encoding).bytes(rows.count, rows.inputs());
}

size_t Destination::write(const ModelPlan& plan, const ComputeContext& compute, Reporter& reporter) const {
  if (kind_ == Kind::packed)
    return pack_model(checkpoint_, plan, target_, path_, compute.pool, reporter, &tower_options_);
  if (has_tower_family(plan.spec.family) && checkpoint_.tower_source().has_tower())
    reporter.notice("the output takes no pictures by itself, since only a .lowbit file holds a vision tower");

  PartialOutput scratch(PartialOutput::Kind::folder, workplace_, path_);
  const fs::path packed_path = scratch.path() / "model.lowbit";
  pack_model(checkpoint_, plan, target_, packed_path, compute.pool, reporter);
  const Checkpoint packed(packed_path);
  // It lives on as a mapping.
  fs::remove(packed_path);
  if (kind_ == Kind::gguf) {
    AtomicFile file(path_);
    convert_to_gguf(packed, file, compute.pool, reporter, preset_);
    file.commit();
    return fs::file_size(path_);
  }
  const size_t bytes = write_decoded_folder(packed, scratch.path(), compute, reporter);
  move_into_place(scratch);
  return bytes;
}

}  // namespace lowbit

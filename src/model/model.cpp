#include "model/model.h"

#include "base/float_mode.h"
#include "model/load/load_adapter.h"
#include "model/load/loader.h"
#include "model/load/read_spec.h"
#include "model/load/tile_probe.h"
#include "model/load/weight_room.h"

namespace lowbit {

Model::Model(const Checkpoint& checkpoint, const LoadOptions& options, ThreadPool& pool, Reporter& reporter)
    : tuning_(TuningOptions::named(options.tuning)), isa_(&choose_isa(checkpoint, options, pool, reporter)) {
  tuning_.fixes_isa = names_an_isa(options.isa);
  const StandardFloatMode mode;
  checkpoint.verify_weights(reporter);
  const ModelSettings settings = read_settings(checkpoint);
  // The loader reserves addresses as it goes, so under a limit on those it would fail before it knew the total.
  if (const std::optional<MemoryRoom> room = address_room()) {
    Loader rehearsal(checkpoint, settings, options, *isa_, pool);
    ModelPlan plan{settings, {}, {}};
    Reporter silent;
    rehearsal.plan(plan, silent);
    require_room_for_weights(room, checkpoint, rehearsal.reports());
  }
  Loader loader(checkpoint, settings, options, *isa_, pool);
  stack_ = loader.load([&]() -> const Encoding& { return quickest_ternary_encoding(checkpoint, options, *isa_, pool); },
                       reporter);
  checkpoint.expect_unchanged();
  spec_ = settings.spec;
  spec_.vocabulary = stack_->embedding.outputs;
  tensors_ = loader.reports();
  if (options.adapters.size() > kMostAdapters) fail("a model takes at most {} adapters", kMostAdapters);
  for (const AdapterFile& file : options.adapters)
    adapters_.push_back(load_adapter(file, checkpoint, settings.family, *this));
}

Model::~Model() = default;

bool Model::has_prediction_layer() const {
  return stack_->prediction_layer != nullptr;
}

size_t Model::weight_bytes() const {
  size_t bytes = 0;
  for (const TensorReport& tensor : tensors_) bytes += tensor.bytes;
  for (const Adapter& adapter : adapters_) {
    for (const Buffer& tiles : adapter.tiles) bytes += tiles.size();
  }
  return bytes;
}

}  // namespace lowbit

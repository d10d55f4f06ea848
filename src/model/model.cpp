#include "model/model.h"

#include <mutex>

#include "base/float_mode.h"
#include "io/tower_source.h"
#include "model/load/load_adapter.h"
#include "model/load/loader.h"
#include "model/load/read_spec.h"
#include "model/load/tile_probe.h"
#include "model/load/weight_room.h"
#include "model/towers/tower.h"

namespace lowbit {

struct Model::LazyTower {
  LazyTower(const Checkpoint& checkpoint, LoadOptions given)
      : source(checkpoint.tower_source()), options(std::move(given)) {}

  const TowerSource source;
  const LoadOptions options;
  std::mutex mutex;
  std::optional<Tower> loaded;
};

Model::Model(const Checkpoint& checkpoint, const LoadOptions& options, ThreadPool& pool, Reporter& reporter)
    : tuning_(TuningOptions::named(options.tuning)), isa_(&choose_isa(checkpoint, options, pool, reporter)) {
  tuning_.fixes_isa = names_an_isa(options.isa);
  const StandardFloatMode mode;
  checkpoint.verify_weights(reporter);
  const ModelSettings settings = read_settings(checkpoint);
  // The loader reserves addresses as it goes, so under a limit on those it would fail before it knew the total.
  if (const std::optional<os::MemoryRoom> room = os::address_room()) {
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
  for (const AdapterOption& file : options.adapters)
    adapters_.push_back(load_adapter(file, checkpoint, settings.family, *this));
  tower_ = std::make_unique<LazyTower>(checkpoint, options);
}

Model::~Model() = default;

const Tower& Model::tower(ThreadPool& pool) const {
  const std::scoped_lock lock(tower_->mutex);
  if (tower_->loaded) return *tower_->loaded;
  const std::optional<Checkpoint> checkpoint = tower_->source.open(Parts::everything);
  if (!checkpoint) tower_->source.fail_absent();
  return tower_->loaded.emplace(*checkpoint, spec_, tower_->options, *isa_, pool);
}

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

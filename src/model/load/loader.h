#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/load/format_policy.h"
#include "model/load/plan.h"
#include "model/load/read_spec.h"
#include "model/load/rotations.h"
#include "model/load/tensor_source.h"
#include "model/load/ternary_policy.h"
#include "model/load/tile_store.h"
#include "model/model.h"
#include "model/stack.h"
#include "model/tensor_name.h"

namespace lowbit {

class TowerEnds;
struct TowerDesign;

/// Finds the tensors that a model's blocks request through their Binder, and quantizes and packs each matrix.
/// Everything is checked before anything is packed.
class Loader {
 public:
  Loader(const Checkpoint& checkpoint, const ModelSettings& settings, const LoadOptions& options, const Isa& isa,
         ThreadPool& pool);

  /// `choose_ternary` gives the encoding of ternary weights, if there are any and the options name no kernel for them.
  std::unique_ptr<Stack> load(std::function<const Encoding&()> choose_ternary, Reporter& reporter);
  /// A dry run of `load`: fills in the plan, and packs nothing.
  void plan(ModelPlan& plan, Reporter& reporter);
  /// For a vision tower, these take the place of `load`. With a plan, the first is a dry run, and ends the work.
  std::unique_ptr<const TowerEnds> bind_tower(const TowerDesign& design, ModelPlan* plan);
  std::unique_ptr<Stack> fill_tower();
  const std::vector<TensorReport>& reports() const { return reports_; }

  // ---- For the Binder ----

  const Config& config() const { return config_; }
  void start_layer(size_t layer);
  bool has(const TensorName& name) const;
  bool has_parameter(const TensorName& name) const;
  size_t parameter_size(const TensorName& name) const;
  void pass_over(const TensorName& name);
  void read_parameter(const ParameterName& name, Parameter& parameter);
  void read_norm(const TensorName& name, size_t size, Norm& norm, bool is_layer_norm = false);
  /// Fills `into.linears`.
  void read_matrices(std::span<const MatrixName> matrices, size_t inputs, std::optional<ExpertIndex> expert,
                     Projections& into);
  /// The calibrated KV cache ranges stored beside the K and V projections, which must be among the matrices read last.
  CacheRanges read_cache_ranges(const Linear& keys, const Linear& values);

 private:
  /// A tensor's full name in each container, without its suffix (such as "weight").
  struct Stem {
    std::string hugging_face;
    std::string gguf;
  };

  using Rotation = std::shared_ptr<const InputRotation>;

  void build_stack(Reporter& reporter);
  void read_embedding_and_head();
  void read_layer_embeddings();
  void read_pooler(Binder& binder);
  /// Reads the prediction layer if there is one and it is wanted, and else passes over its tensors.
  void read_prediction_layer();
  /// `block` is the prefix of its names in GGUF.
  void bind_prediction_layer(const std::string& block, bool has_ollama_names);
  /// For the matrix that is about to be added to `into`.
  void read_clamps(const Stem& stem, Projections& into);
  void report_floats(const Tensor& tensor);
  Stem stem_of(const TensorName& name, std::optional<ExpertIndex> expert = {}) const;
  /// The tensor's name in this checkpoint.
  std::string full_name(const Stem& stem, std::string_view suffix) const;
  FormatPolicy::Names names_of(const Stem& stem) const;
  /// Records in the plan, if there is one, the GGUF name of each tensor with this stem.
  void add_names_to_plan(const Stem& stem);

  std::optional<SourceRows> find_bias(const Stem& stem, const MatrixName& matrix, const SourceRows& rows,
                                      std::vector<size_t> shape);
  std::vector<float> read_bias(const std::optional<SourceRows>& rows, float scale) const;
  std::shared_ptr<const LowRankBranch> low_rank_branch(const Stem& stem, const SourceRows& rows, size_t tensor_rows);
  float output_scale(const Stem& stem);
  /// The positive calibration scalar stored beside a matrix under this suffix, if any.
  std::optional<float> calibrated(const Stem& stem, std::string_view suffix);
  /// Matrices that share an input come in turn, and get one object if their scales are equal.
  ChannelScales channel_scales(const Stem& stem, size_t inputs);
  Linear linear(const Stem& stem, const SourceRows& rows, Epilogue after, FormatPolicy::Role role,
                const FormatPolicy::Names& names, const Rotation& rotation = nullptr, size_t moved_head = 0);
  void report(const std::string& name, std::string source, const Linear& linear);
  /// Allocates the low-precision copy of the output head for screening, and returns its tiles, still unfilled.
  std::byte* place_coarse_head(const Format& format);

  const Checkpoint& checkpoint_;
  const Family& family_;
  const Config& config_;
  const ModelSpec& spec_;
  const Isa& isa_;
  ThreadPool& pool_;
  const bool gguf_;
  const bool tied_head_;
  const bool omits_prediction_layer_;
  TensorSource source_;
  Rotations rotations_;
  ChannelScales last_channel_scales_;
  FormatPolicy policy_;
  TernaryPolicy ternary_;
  Stem prefix_;
  FormatPolicy::Role layer_role_ = FormatPolicy::Role::layer;  ///< Of the matrices that blocks ask for.
  /// Whether this layer of a GGUF file has a tensor for each expert, under the name that it has in a folder.
  bool has_unstacked_experts_ = false;
  std::unique_ptr<Stack> stack_ = std::make_unique<Stack>();
  TileStore tiles_{checkpoint_};
  std::map<const Linear*, Stem> last_stems_;
  /// Matrices that are stacked in one tensor share the V of their low-rank branch.
  std::map<const Tensor*, Linear> branch_inputs_;
  std::set<const Tensor*> parameters_;
  ModelPlan* plan_ = nullptr;
  std::vector<TensorReport> reports_;
};

}  // namespace lowbit

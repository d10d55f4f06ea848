#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/family.h"
#include "model/load/format_policy.h"
#include "model/load/plan.h"
#include "model/load/read_spec.h"
#include "model/load/tensor_source.h"
#include "model/load/ternary_policy.h"
#include "model/load/tile_store.h"
#include "model/model.h"
#include "model/weights.h"

namespace lowbit {

/// Finds a family's tensors in a checkpoint and gives each its place. Everything is checked before anything is packed.
class Loader {
 public:
  Loader(const Checkpoint& checkpoint, const ModelSettings& settings, const LoadOptions& options, const Isa& isa,
         ThreadPool& pool);

  /// `choose_ternary` gives the encoding of ternary weights, if there are any and the options name no kernel for them.
  std::unique_ptr<Weights> load(std::function<const Encoding&()> choose_ternary, Reporter& reporter);
  /// In place of `load`: fills in the plan's matrices and names, and gives the matrices no tiles.
  void plan(ModelPlan& plan, Reporter& reporter);
  const std::vector<TensorReport>& reports() const { return reports_; }

 private:
  struct Projection {
    const TensorName& name;
    size_t outputs;
    Linear& linear;
    bool turned_by_rope = false;
    /// Its name when it is not stacked, under which stacked weights may have their bias too.
    TensorName unstacked{};
  };

  void find_weights(Reporter& reporter);
  std::string full_name(const TensorName& name, std::string_view suffix) const;
  std::string gguf_name(const TensorName& name, std::string_view suffix) const;
  std::string hugging_face_name(const TensorName& name, std::string_view suffix) const;
  FormatPolicy::Names names_of(const TensorName& name) const;
  /// Tells the plan, if there is one, what GGUF calls each of the tensors under a name.
  void add_names_to_plan(const TensorName& name);
  Norm norm(const TensorName& name, size_t size);
  void projections(size_t inputs, std::initializer_list<Projection> list);
  std::optional<SourceRows> find_bias(const Projection& projection, const SourceRows& rows, size_t stacked_rows);
  std::vector<float> read_bias(const std::optional<SourceRows>& rows, float scale) const;
  std::shared_ptr<const LowRankBranch> low_rank_branch(const TensorName& name, const SourceRows& rows,
                                                       size_t stacked_rows);
  float output_scale(const TensorName& name);
  /// A positive number that calibration has left beside a matrix, if any.
  std::optional<float> calibrated(const TensorName& name, std::string_view suffix);
  Linear linear(const TensorName& name, const SourceRows& rows, Epilogue after, FormatPolicy::Role role);
  void report(const std::string& name, std::string source, const Linear& linear);
  /// Makes `coarse_head`, and returns its tiles, which are still to be filled.
  std::byte* place_coarse_head(const Format& format);
  /// The family's names, with the query, key and value projections as the current layer stores them.
  LayerNames layer_names() const;
  LayerWeights layer(size_t index);
  void embedding_and_head();

  const Checkpoint& checkpoint_;
  const Family& family_;
  const ModelSpec& spec_;
  const Isa& isa_;
  ThreadPool& pool_;
  const bool gguf_;
  const bool tied_head_;
  TensorSource source_;
  FormatPolicy policy_;
  TernaryPolicy ternary_;
  std::string hugging_face_prefix_;
  std::string gguf_prefix_;
  std::unique_ptr<Weights> weights_ = std::make_unique<Weights>();
  TileStore tiles_{checkpoint_};
  Linear stacked_v_;  ///< Projections that are stacked in one tensor share the V of their low-rank branch.
  ModelPlan* plan_ = nullptr;
  std::vector<TensorReport> reports_;
};

}  // namespace lowbit

#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/pictures/resize.h"
#include "model/family.h"
#include "ops/matrix.h"

namespace lowbit {

class Checkpoint;
class Step;
struct TowerDesign;

/// A part of a resized picture that goes through the tower alone. Its sizes are in pixels.
struct PictureTile {
  GridSize size;
  size_t left = 0;
  size_t top = 0;
  bool is_overview = false;  ///< Whether it is the whole picture, resized once more to `size`.

  friend bool operator==(const PictureTile&, const PictureTile&) = default;
};

/// What a model's processor does with a picture of some size.
struct PictureLayout {
  std::vector<GridSize> resizes;  ///< One after another.
  std::vector<PictureTile> tiles;
  /// Takes the picture's place in the prompt. It has TowerFamily::row_token once for all the rows of each tile.
  std::string text;

  friend bool operator==(const PictureLayout&, const PictureLayout&) = default;
};

/// What a tower has before and after its blocks. Immutable.
class TowerEnds {
 public:
  virtual ~TowerEnds() = default;

  /// [width, channel, line, column]: the matrix that embeds a patch.
  virtual std::vector<float> patch_weights() const = 0;
  /// [width], or empty.
  virtual std::vector<float> patch_bias() const { return {}; }
  /// Adds the embedding of a place in a grid of patches to `patch`, [width].
  virtual void add_position(const RowKernels& kernels, GridSize grid, size_t line, size_t column,
                            float* patch) const = 0;
  /// `merged` is [rows, merge * merge * width], and may be changed. `vectors` is [rows, the language model's width].
  virtual void project(Step& step, const Matrix& merged, const Matrix& vectors) const = 0;
};

/// A kind of vision tower. Each has a file in towers/ and a row in tower_design.cpp.
struct TowerFamily {
  /// Its name, blocks, final norm, defaults and older keys. The model types are those of the whole config.json, and
  /// the GGUF architecture is an mmproj file's projector type. GGUF's names lack their "v.".
  Family stack;
  /// The families of the language models that it serves.
  std::array<std::string_view, 2> text_families;
  /// What their chat templates write for a picture.
  std::string_view marker;
  std::string_view row_token;
  /// Adjusts what the common settings gave, and sets `merge`.
  void (*refine)(TowerDesign& design);
  PictureLayout (*lay_out)(const TowerDesign& design, GridSize size);
  std::unique_ptr<const TowerEnds> (*bind_ends)(Binder& binder, const TowerDesign& design);
};

/// A tower and its processor, read without touching any weight.
struct TowerDesign {
  /// An unknown tower or an unsupported setting is an Error that names it.
  static TowerDesign read(const Checkpoint& checkpoint);

  /// An Error unless the tower can feed this language model.
  void check_serves(const ModelSpec& text) const;
  size_t patch_values() const { return kColorChannels * patch * patch; }
  /// For `refine`: a RoPE whose first half of pairs follows one axis of the grid, and whose second half the other.
  void set_axial_rope(uint8_t first_axis, uint8_t second_axis);

  const TowerFamily* family;
  /// The processor's settings over the tower's, under the names that a folder gives them.
  Config config;
  ModelSpec spec{};
  size_t patch = 0;  ///< The side of a patch, in pixels.
  size_t merge = 1;  ///< The side, in patches, of the square that becomes one row of the language model.
  size_t text_width = 0;
  ResizeFilter filter = ResizeFilter::bicubic;
  /// [channel][byte]: what the tower reads for each value of a pixel.
  std::array<std::array<float, 256>, kColorChannels> levels{};
};

/// Whether lowbit has a tower for language models of this family.
bool has_tower_family(std::string_view text_family);

}  // namespace lowbit

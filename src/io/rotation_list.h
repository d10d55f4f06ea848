#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace lowbit {

class Checkpoint;
class GgufWriter;

inline constexpr const char* kRotationFile = "hadamard_packing.json";

/// Which of a checkpoint's tensors are stored in a Hadamard basis, as Prism's files state it: in GGUF by the keys
/// "prism.hadamard.*", and in a folder by kRotationFile.
struct RotationList {
  size_t block = 0;  ///< A power of two.
  /// +1 or -1 for each input, by the number of inputs. If it is empty, no sign is flipped.
  std::map<size_t, std::vector<float>> signs{};
  std::set<std::string> matrices{};  ///< Tensors whose input is rotated.
  std::set<std::string> tables{};    ///< Tensors whose rows are restored after a look-up.
  bool has_tied_head = false;        ///< Whether the embedding table is also the output head.
  /// Whether a rotated matrix that reads value heads has them in a folder's order, though the file is GGUF.
  bool keeps_head_order = false;
};

/// Nothing if the checkpoint has no rotation. One that is malformed or of an unknown kind is an Error.
std::optional<RotationList> read_rotation_list(const Checkpoint& checkpoint);

void write_rotation_list(const RotationList& list, GgufWriter& gguf);

}  // namespace lowbit

#include "io/checkpoint.h"

#include <map>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "io/folder_files.h"
#include "io/gguf.h"
#include "io/model_folder.h"
#include "io/packed/packed_file.h"
#include "io/printable.h"
#include "io/repository_name.h"
#include "io/stores/ollama_manifest.h"
#include "io/text_file.h"
#include "io/tower_source.h"

namespace lowbit {
namespace {

namespace fs = std::filesystem;

bool stands_for_its_folder(const fs::path& file) {
  return file.extension() == ".safetensors" || file.filename() == "config.json" ||
         file.filename() == "model.safetensors.index.json";
}

struct Location {
  fs::path path;
  Container container;
};

Location resolve(const fs::path& path, Parts parts) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (status.type() == fs::file_type::not_found) fail("{} does not exist; check the path", path.string());
  if (fs::is_directory(status)) {
    if (const std::optional<fs::path> file = find_gguf_model(path, parts)) return {*file, Container::gguf};
    return {path, Container::hugging_face};
  }
  if (stands_for_its_folder(path)) return {path.has_parent_path() ? path.parent_path() : ".", Container::hugging_face};
  return {path, Container::gguf};
}

}  // namespace

struct Checkpoint::Contents {
  Location location;
  WeightFiles weights;
  std::optional<PackedFile> packed;
  std::map<std::string_view, const Tensor*> tensors_by_name;
  std::optional<TowerSource> tower_source;
  std::optional<OllamaManifest> ollama;

  void open_packed(MappedFile file, Parts parts) {
    packed.emplace(std::move(file), location.path.string());
    location.container = packed->manifest().container;
    weights.gguf_headers = packed->gguf_headers();
    if (parts == Parts::everything) weights.tensors = packed->tensors();
  }

  void index_tensors() {
    for (const Tensor& tensor : weights.tensors) {
      if (tensors_by_name.emplace(tensor.name, &tensor).second) continue;
      fail("{} is damaged: tensor {} appears twice; download it again", location.path.string(), printable(tensor.name));
    }
  }
};

Checkpoint::Checkpoint(const fs::path& path, Parts parts) : contents_(std::make_shared<Contents>()) {
  std::optional<OllamaManifest>& ollama = contents_->ollama;
  if (OllamaManifest::is_at(path)) ollama = OllamaManifest::read(path);
  if (ollama && !ollama->projector.empty()) set_tower_source(TowerSource(ollama->projector));
  const Location& location = contents_->location = resolve(ollama ? ollama->weights : path, parts);
  if (location.container == Container::hugging_face) {
    contents_->weights = open_model_folder(location.path, parts);
  } else if (fs::exists(location.path) && PackedFile::is_packed(MappedFile(location.path).bytes())) {
    contents_->open_packed(MappedFile(location.path), parts);
  } else {
    contents_->weights = open_gguf(location.path, parts);
  }
  contents_->index_tensors();
}

Checkpoint::Checkpoint(int descriptor, uint64_t offset, uint64_t length)
    : Checkpoint(MappedFile(descriptor, offset, length), fmt::format("descriptor {}", descriptor)) {}

Checkpoint::Checkpoint(MappedFile packed, std::string_view name) : contents_(std::make_shared<Contents>()) {
  contents_->location.path = name;
  contents_->open_packed(std::move(packed), Parts::everything);
  contents_->index_tensors();
}

Checkpoint::Checkpoint(std::span<const std::byte> gguf, std::string_view name)
    : Checkpoint(std::span(&gguf, 1), name, Parts::everything) {}

Checkpoint::Checkpoint(std::span<const std::span<const std::byte>> gguf_parts, std::string_view name, Parts parts)
    : contents_(std::make_shared<Contents>()) {
  contents_->location = {name, Container::gguf};
  contents_->weights = view_gguf(gguf_parts, name, parts);
  contents_->index_tensors();
}

Checkpoint::Checkpoint(Checkpoint&&) noexcept = default;
Checkpoint& Checkpoint::operator=(Checkpoint&&) noexcept = default;
Checkpoint::~Checkpoint() = default;

const fs::path& Checkpoint::path() const {
  return contents_->location.path;
}

Container Checkpoint::container() const {
  return contents_->location.container;
}

std::string Checkpoint::source_name() const {
  if (packed() != nullptr) return packed()->manifest().name.value_or(path().stem().string());
  std::error_code ignored;
  fs::path folder = fs::absolute(path(), ignored).lexically_normal();
  if (!folder.has_filename()) folder = folder.parent_path();
  const std::optional<std::string> repository = dashed_repository_of(folder);
  return repository ? repository_with_slash(*repository) : folder.filename().string();
}

const OllamaManifest* Checkpoint::ollama_manifest() const {
  return contents_->ollama ? &*contents_->ollama : nullptr;
}

bool Checkpoint::has_rescaled_channels() const {
  return metadata().contains(kRescaledChannelsKey) ||
         (packed() != nullptr && packed()->manifest().has_rescaled_channels);
}

const Metadata& Checkpoint::metadata() const {
  static const Metadata kNone;
  return gguf_headers().empty() ? kNone : gguf_headers().front().metadata;
}

std::span<const GgufHeader> Checkpoint::gguf_headers() const {
  return contents_->weights.gguf_headers;
}

std::vector<std::string> Checkpoint::file_names() const {
  if (container() == Container::gguf) return {};
  return folder_files([&](const std::string& name) {
    return packed() != nullptr ? packed()->find_file(name) != nullptr : has_model_file(path() / name);
  });
}

std::optional<std::string> Checkpoint::read_bytes(std::string_view file_name) const {
  if (container() == Container::gguf) return std::nullopt;
  if (packed() != nullptr) return packed()->read_file(file_name);
  return read_model_file(path() / file_name);
}

std::optional<std::string> Checkpoint::read_text(std::string_view file_name) const {
  const std::optional<std::string> bytes = read_bytes(file_name);
  if (!bytes) return std::nullopt;
  return decode_text(*bytes, (path() / file_name).string());
}

Json Checkpoint::read_json(std::string_view file_name) const {
  const std::optional<std::string> text = read_text(file_name);
  // Only the tokenizer needs this list, which can be far longer than all else.
  return text ? parse_json(*text, (path() / file_name).string(), {.emptied = "added_tokens_decoder"}) : Json();
}

std::span<const Tensor> Checkpoint::tensors() const {
  return contents_->weights.tensors;
}

const Tensor* Checkpoint::find_tensor(std::string_view name) const {
  const auto found = contents_->tensors_by_name.find(name);
  return found == contents_->tensors_by_name.end() ? nullptr : found->second;
}

const PackedFile* Checkpoint::packed() const {
  return contents_->packed ? &*contents_->packed : nullptr;
}

const StoredTensor* Checkpoint::stored(const Tensor& tensor) const {
  if (packed() == nullptr) return nullptr;
  return &packed()->manifest().tensors[static_cast<size_t>(&tensor - tensors().data())];
}

std::shared_ptr<const MappedFile> Checkpoint::file_of(const Tensor& tensor) const {
  for (const MappedFile& file : contents_->weights.files) {
    const auto offset =
        reinterpret_cast<uintptr_t>(tensor.bytes.data()) - reinterpret_cast<uintptr_t>(file.bytes().data());
    if (offset < file.bytes().size()) return {contents_, &file};
  }
  return nullptr;
}

TowerSource Checkpoint::tower_source() const {
  return contents_->tower_source ? *contents_->tower_source : TowerSource(*this);
}

void Checkpoint::set_tower_source(const TowerSource& source) {
  contents_->tower_source = source;
}

void Checkpoint::release(std::span<const std::byte> bytes) const {
  if (packed() != nullptr) packed()->mapping()->release(bytes);
  for (const MappedFile& file : contents_->weights.files) file.release(bytes);
}

void Checkpoint::verify_weights(Reporter& reporter) const {
  if (packed() != nullptr) packed()->verifier()->verify_if_changed(reporter);
}

void Checkpoint::expect_unchanged() const {
  if (packed() != nullptr) packed()->mapping()->expect_unchanged();
  for (const MappedFile& file : contents_->weights.files) file.expect_unchanged();
}

}  // namespace lowbit

#include "io/checkpoint.h"

#include <map>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "io/gguf.h"
#include "io/model_folder.h"
#include "io/printable.h"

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
  if (status.type() == fs::file_type::not_found) fail("{} does not exist; check the path", path.native());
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
  std::map<std::string_view, const Tensor*> tensors_by_name;
};

Checkpoint::Checkpoint(const fs::path& path, Parts parts) : contents_(std::make_unique<Contents>()) {
  auto& [location, weights, tensors_by_name] = *contents_;
  location = resolve(path, parts);
  weights = container() == Container::gguf ? open_gguf(location.path, parts) : open_model_folder(location.path, parts);
  for (const Tensor& tensor : weights.tensors) {
    if (!tensors_by_name.emplace(tensor.name, &tensor).second) {
      fail("{} is damaged: tensor {} appears twice; download it again", location.path.native(), printable(tensor.name));
    }
  }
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

const Metadata& Checkpoint::metadata() const {
  static const Metadata kNone;
  return gguf_headers().empty() ? kNone : gguf_headers().front().metadata;
}

std::span<const GgufHeader> Checkpoint::gguf_headers() const {
  return contents_->weights.gguf_headers;
}

std::optional<std::string> Checkpoint::read_text(std::string_view file_name) const {
  if (container() == Container::gguf) return std::nullopt;
  return read_model_text(path() / file_name);
}

Json Checkpoint::read_json(std::string_view file_name) const {
  const std::optional<std::string> text = read_text(file_name);
  return text ? parse_json(*text, (path() / file_name).native()) : Json();
}

std::span<const Tensor> Checkpoint::tensors() const {
  return contents_->weights.tensors;
}

const Tensor* Checkpoint::find_tensor(std::string_view name) const {
  const auto found = contents_->tensors_by_name.find(name);
  return found == contents_->tensors_by_name.end() ? nullptr : found->second;
}

void Checkpoint::release(std::span<const std::byte> bytes) const {
  for (const MappedFile& file : contents_->weights.files) file.release(bytes);
}

}  // namespace lowbit

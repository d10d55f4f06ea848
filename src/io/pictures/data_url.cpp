#include "io/pictures/data_url.h"

#include <optional>
#include <span>
#include <utility>

#include "base/base64.h"
#include "io/pictures/decode.h"

namespace lowbit {

bool is_data_url(std::string_view url) {
  const size_t comma = url.find(',');
  return url.starts_with("data:") && comma != std::string_view::npos && url.substr(0, comma).ends_with(";base64");
}

std::string read_data_url(std::string_view url) {
  if (!is_data_url(url))
    throw BadPicture("a picture must be a data URL, as in data:image/png;base64,...; lowbit fetches no address");
  std::optional<std::string> bytes = decode_base64(url.substr(url.find(',') + 1));
  if (!bytes) throw BadPicture("a picture's data is not base64");
  return std::move(*bytes);
}

std::string to_data_url(std::string_view bytes) {
  return std::string(kDataUrlStart) + encode_base64(std::as_bytes(std::span(bytes)));
}

}  // namespace lowbit

#include "io/hub/name.h"

#include "io/printable.h"

namespace lowbit::hub {
namespace {

bool is_identifier(std::string_view text) {
  constexpr size_t kLongest = 96;
  if (text.empty() || text.size() > kLongest || text.front() == '.' || text.front() == '-') return false;
  // Two dashes separate the owner from the name in the cache.
  if (text.find("--") != std::string_view::npos || text.find("..") != std::string_view::npos) return false;
  return upper_case(text).find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.") == std::string_view::npos;
}

}  // namespace

std::optional<Name> parse_name(std::string_view text) {
  const size_t colon = text.find(':');
  const std::string_view repository = text.substr(0, colon);
  const std::string_view selector = colon == std::string_view::npos ? "" : text.substr(colon + 1);
  const size_t slash = repository.find('/');
  if (slash == std::string_view::npos || (colon != std::string_view::npos && selector.empty())) return std::nullopt;
  if (!is_identifier(repository.substr(0, slash)) || !is_identifier(repository.substr(slash + 1))) return std::nullopt;
  return Name{std::string(repository), std::string(selector)};
}

bool looks_like_file(const Name& name) {
  const std::string& text = name.repository;
  return name.selector.empty() && (text.ends_with(".gguf") || text.ends_with(".lowbit") ||
                                   text.ends_with(".safetensors") || text.ends_with(".bin") || text.ends_with(".json"));
}

bool is_safe_path(std::string_view path) {
  constexpr size_t kLongest = 1024;
  if (path.size() > kLongest) return false;
  for (size_t at = 0; at < path.size(); ++at) {
    if (path[at] == '\\' || leading_control(path.substr(at))) return false;
  }
  const std::string framed = "/" + std::string(path) + "/";
  return framed.find("//") == std::string_view::npos && framed.find("/./") == std::string_view::npos &&
         framed.find("/../") == std::string_view::npos;
}

bool is_hash(std::string_view text) {
  return (text.size() == 40 || text.size() == 64) &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string upper_case(std::string_view text) {
  std::string upper(text);
  for (char& c : upper) {
    if (c >= 'a' && c <= 'z') c = static_cast<char>(c - 'a' + 'A');
  }
  return upper;
}

}  // namespace lowbit::hub

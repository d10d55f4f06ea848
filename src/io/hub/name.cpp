#include "io/hub/name.h"

#include <algorithm>

#include "base/names.h"
#include "base/percent_encoding.h"
#include "io/hub/http.h"
#include "io/printable.h"

namespace lowbit::hub {
namespace {

bool is_identifier(std::string_view text) {
  constexpr size_t kLongest = 96;
  if (text.empty() || text.size() > kLongest || text.front() == '.' || text.front() == '-') return false;
  // Windows drops a dot at the end of a folder's name.
  if (text.back() == '.') return false;
  // Two dashes separate the owner from the name in the cache.
  if (text.find("--") != std::string_view::npos || text.find("..") != std::string_view::npos) return false;
  return upper_case(text).find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.") == std::string_view::npos;
}

bool is_printable(std::string_view text) {
  for (size_t at = 0; at < text.size(); ++at) {
    if (leading_control(text.substr(at))) return false;
  }
  return true;
}

/// Removes from `text`, and returns, all before the first `separator` or the end. The separator is dropped.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

/// What follows the hub's host, if the text begins with that.
std::optional<std::string_view> after_host(std::string_view text) {
  for (const std::string_view prefix : {"https://", "http://", "www."}) {
    if (lower_case(text).starts_with(prefix)) text.remove_prefix(prefix.size());
  }
  const std::string host = lower_case(take_until(text, '/'));
  if (host != "hf.co" && host != "huggingface.co") return std::nullopt;
  return text;
}

/// `owner/name[:file or tag]`.
std::optional<Name> parse_plain_name(std::string_view text) {
  const size_t colon = text.find(':');
  const std::string_view repository = text.substr(0, colon);
  const std::string_view selector = colon == std::string_view::npos ? "" : text.substr(colon + 1);
  const size_t slash = repository.find('/');
  if (slash == std::string_view::npos || (colon != std::string_view::npos && selector.empty())) return std::nullopt;
  if (!is_identifier(repository.substr(0, slash)) || !is_identifier(repository.substr(slash + 1))) return std::nullopt;
  return Name{std::string(repository), std::string(selector)};
}

/// As on disk, a file of a Hugging Face folder stands for the folder. So does the model card.
bool stands_for_repository(std::string_view path) {
  return path.find('/') == std::string_view::npos &&
         (path.ends_with(".safetensors") || path.ends_with(".json") || path == "README.md");
}

/// `owner/name/VIEW/REVISION[/PATH]`, percent-encoded. VIEW is "tree" for a folder; the others show a file.
std::optional<Name> parse_view(std::string_view text) {
  const std::string owner(take_until(text, '/'));
  std::optional<Name> name = parse_plain_name(owner + '/' + std::string(take_until(text, '/')));
  const std::string_view view = take_until(text, '/');
  if (!name || (view != "tree" && view != "blob" && view != "resolve" && view != "raw")) return std::nullopt;
  name->revision = percent_decoded(take_until(text, '/'));
  // The slashes of a pull request's ref need not be encoded.
  if (name->revision == "refs" && take_until(text, '/') == "pr") {
    name->revision += "/pr/" + std::string(take_until(text, '/'));
  }
  if (!is_safe_path(name->revision)) return std::nullopt;
  const std::string path = percent_decoded(text);
  if (path.empty() || (view != "tree" && stands_for_repository(path))) return name;
  if (!is_safe_path(path)) return std::nullopt;
  name->selector = view == "tree" ? path + '/' : path;
  return name;
}

/// All of a URL after its host.
std::optional<Name> parse_address(std::string_view text) {
  std::string_view query = take_until(text, '#');
  std::string_view path = take_until(query, '?');
  while (path.ends_with('/')) path.remove_suffix(1);
  std::optional<Name> name = parse_plain_name(path);
  if (!name) name = parse_view(path);
  if (!name) return std::nullopt;
  if (name->selector == "latest") name->selector.clear();  // Ollama's word for the default.
  while (!query.empty()) {
    std::string_view value = take_until(query, '&');
    // The page adds this while it shows one of its files.
    if (take_until(value, '=') != "show_file_info") continue;
    if (const std::string file = percent_decoded(value); !stands_for_repository(file)) name->selector = file;
  }
  return name;
}

}  // namespace

std::optional<Name> parse_name(std::string_view text) {
  const std::optional<std::string_view> address = after_host(text);
  std::optional<Name> name = address ? parse_address(*address) : parse_plain_name(text);
  // Error messages quote the selector, and no valid listing has an unprintable name.
  if (name && !is_printable(name->selector)) return std::nullopt;
  return name;
}

bool looks_like_file(std::string_view text) {
  if (after_host(text) || text.find(':') != std::string_view::npos) return false;
  return text.ends_with(".gguf") || text.ends_with(".lowbit") || text.ends_with(".safetensors") ||
         text.ends_with(".bin") || text.ends_with(".json");
}

bool is_safe_path(std::string_view path) {
  constexpr size_t kLongest = 1024;
  // On Windows, a colon names a drive, and dots and spaces at the end of a name are dropped.
  if (path.size() > kLongest || path.find_first_of("\\:") != std::string_view::npos || !is_printable(path))
    return false;
  const std::string framed = "/" + std::string(path) + "/";
  return framed.find("//") == std::string_view::npos && framed.find("./") == std::string_view::npos &&
         framed.find(" /") == std::string_view::npos;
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

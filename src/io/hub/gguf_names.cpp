#include "io/hub/gguf_names.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "base/error.h"
#include "formats/format.h"
#include "io/shard_name.h"

namespace lowbit::hub {
namespace {

using Types = GgufModel::Types;
constexpr std::string_view kDigits = "0123456789";

/// The standard tags in order of preference: four bits, then more, then ternary, then floats, and fewer bits last.
constexpr auto kStandardTags = std::to_array<std::string_view>(
    {kDefaultTag, "Q4_K",   "Q4_K_S", "Q4_K_L",  "IQ4_NL", "IQ4_XS", "Q4_0",    "Q4_1",   "Q5_K_M", "Q5_K",
     "Q5_K_S",    "Q5_K_L", "Q5_0",   "Q5_1",    "Q6_K",   "Q6_K_L", "Q8_0",    "I2_S",   "TQ2_0",  "PQ2_0",
     "Q2_0",      "TQ1_0",  "PTQ1_0", "Q1_0",    "BF16",   "F16",    "FP16",    "F32",    "FP32",   "Q3_K_L",
     "Q3_K_M",    "Q3_K",   "Q3_K_S", "IQ3_M",   "IQ3_S",  "IQ3_XS", "IQ3_XXS", "Q2_K_L", "Q2_K",   "Q2_K_S",
     "IQ2_M",     "IQ2_S",  "IQ2_XS", "IQ2_XXS", "IQ1_M",  "IQ1_S"});

/// A tag is one of these words, such as Q4 for any digit, and then any of the suffixes, joined by underscores.
constexpr auto kTagHeads = std::to_array<std::string_view>(
    {"Q#", "IQ#", "TQ#", "TL#", "PQ#", "PTQ#", "I#", "F##", "FP##", "BF##", "MXFP#", "NVFP#"});
constexpr auto kTagSuffixes = std::to_array<std::string_view>({"#", "K", "S", "M", "L", "XL", "XS", "XXS", "NL", "R#"});

template <class Range>
size_t index_of(const Range& range, std::string_view text) {
  return static_cast<size_t>(std::find(range.begin(), range.end(), text) - range.begin());
}

template <class Range>
bool has(const Range& range, std::string_view text) {
  return index_of(range, text) < range.size();
}

/// The text with # for each digit.
std::string shape_of(std::string_view text) {
  std::string shape(text);
  std::replace_if(shape.begin(), shape.end(), [](char c) { return kDigits.find(c) != std::string_view::npos; }, '#');
  return shape;
}

/// Runs of letters and digits, in upper case.
std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words(1);
  for (const char c : upper_case(text)) {
    if ((c >= 'A' && c <= 'Z') || kDigits.find(c) != std::string_view::npos) {
      words.back() += c;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  return words;
}

std::string tag_of(const std::vector<std::string>& words) {
  std::string tag;
  for (size_t i = 0; i < words.size(); ++i) {
    if (!has(kTagHeads, shape_of(words[i]))) continue;
    std::string found = words[i];
    while (i + 1 < words.size() && has(kTagSuffixes, shape_of(words[i + 1]))) found += "_" + words[++i];
    if (shape_of(found) != "I#") tag = found;  // "i1" marks the use of an importance matrix; "I2_S" is a type.
  }
  return tag;
}

Types types_of(const std::string& tag, const std::vector<std::string>& words) {
  // "UD" files choose a type for each tensor, whatever their tag says.
  if (has(kStandardTags, tag)) return has(words, "UD") ? Types::unknown : Types::known;
  const auto formats = readable_formats();
  const auto is_tag = [&](const Format* format) { return format->gguf_type && upper_case(format->name) == tag; };
  if (std::any_of(formats.begin(), formats.end(), is_tag)) return Types::known;
  if (tag.starts_with("TL")) return Types::lacking;
  const bool is_own_mix = tag.starts_with('Q') && (tag.find("_K") != std::string_view::npos || tag.ends_with('L'));
  return is_own_mix || tag.find('_') == std::string_view::npos ? Types::unknown : Types::lacking;
}

/// Lower is the better default. A tag that is not standard, such as a bare Q4 or Q4_K_XL, comes after the standard ones
/// of as many bits.
size_t rank_of(const std::string& tag) {
  if (has(kStandardTags, tag)) return 2 * index_of(kStandardTags, tag);
  const std::string bits = tag.ends_with("FP4") ? "Q4_" : tag.substr(0, tag.find('_')) + '_';
  const auto has_as_many = [&](std::string_view standard) { return standard.starts_with(bits); };
  const auto last = std::find_if(kStandardTags.rbegin(), kStandardTags.rend(), has_as_many);
  return last == kStandardTags.rend() ? 2 * kStandardTags.size() : 2 * index_of(kStandardTags, *last) + 1;
}

/// A limit over all the models of a repository, since one short name can claim many parts.
constexpr size_t kMostGgufFiles = 20'000;

std::optional<ShardName> as_part(const std::string& path) {
  constexpr int kMostParts = 1000;
  auto shard = ShardName::parse(path);
  if (!shard || shard->count == 0 || shard->count > kMostParts) return std::nullopt;
  return shard;
}

/// All the parts, given any one of NAME-00001-of-00003.gguf; just the path, given another.
std::vector<std::string> parts_of(const std::string& path) {
  const auto shard = as_part(path);
  if (!shard) return {path};
  std::vector<std::string> parts;
  for (int number = 1; number <= shard->count; ++number) parts.push_back(shard->sibling(number));
  return parts;
}

bool is_model(const std::string& path, const std::vector<std::string>& words, const std::string& tag) {
  // With a tag, "imatrix" only says how the model was made.
  return upper_case(path).ends_with(".GGUF") && !has(words, "MMPROJ") && !(has(words, "IMATRIX") && tag.empty());
}

std::string selectors_of(const std::vector<GgufModel>& models) {
  constexpr size_t kMostNamed = 50;
  std::vector<std::string> seen;
  std::string list;
  for (const GgufModel& model : models) {
    const std::string& selector = model.tag.empty() ? model.parts[0] : model.tag;
    if (model.types == Types::lacking || has(seen, selector)) continue;
    if (seen.size() == kMostNamed) return list + " and more";
    list += (seen.empty() ? "" : ", ") + selector;
    seen.push_back(selector);
  }
  return list;
}

}  // namespace

std::vector<GgufModel> gguf_models(const Files& files) {
  std::map<std::tuple<bool, size_t, Types, size_t, std::string>, GgufModel> ranked;
  std::set<std::string> first_parts;
  size_t part_count = 0;
  for (const std::string& path : files) {
    const auto words = words_of(path);
    const std::string tag = tag_of(words);
    if (!is_model(path, words, tag)) continue;
    const auto shard = as_part(path);
    const std::string first = shard ? shard->sibling(1) : path;
    if (!first_parts.insert(first).second) continue;
    const GgufModel model{parts_of(path), tag, types_of(tag, words)};
    part_count += model.parts.size();
    if (part_count > kMostGgufFiles) {
      fail("the repository names more than the limit of {} GGUF files: use another", kMostGgufFiles);
    }
    ranked.try_emplace({model.types == Types::lacking, rank_of(tag), model.types, first.size(), first}, model);
  }
  std::vector<GgufModel> models;
  models.reserve(ranked.size());
  for (auto& entry : ranked) models.push_back(std::move(entry.second));
  return models;
}

std::vector<GgufModel> whole_gguf_models(const Files& files) {
  std::vector<GgufModel> models = gguf_models(files);
  std::erase_if(models, [&](const GgufModel& model) {
    return !std::ranges::all_of(model.parts, [&](const std::string& part) { return files.contains(part); });
  });
  return models;
}

const std::string& selector_among(const std::vector<GgufModel>& models, const GgufModel& model) {
  const bool has_own_tag = !model.tag.empty() && std::ranges::count(models, model.tag, &GgufModel::tag) == 1;
  return has_own_tag ? model.tag : model.parts[0];
}

const GgufModel* select_gguf(const std::vector<GgufModel>& models, std::string_view selector) {
  const auto first = [&](const auto& matches) -> const GgufModel* {
    const auto found = std::find_if(models.begin(), models.end(), matches);
    return found == models.end() ? nullptr : &*found;
  };
  const std::string upper = upper_case(selector);
  const auto wanted = words_of(selector);
  const auto by_path = [&](const GgufModel& model) { return selector.empty() || has(model.parts, selector); };
  const auto by_file_name = [&](const GgufModel& model) {
    return std::any_of(model.parts.begin(), model.parts.end(),
                       [&](const std::string& part) { return upper_case("/" + part).ends_with("/" + upper); });
  };
  const auto by_tag = [&](const GgufModel& model) { return model.tag == upper; };
  const auto by_words = [&](const GgufModel& model) {
    const auto words = words_of(model.parts[0]);
    return std::search(words.begin(), words.end(), wanted.begin(), wanted.end()) != words.end();
  };

  if (selector.ends_with('/'))
    return first([&](const GgufModel& model) { return model.parts[0].starts_with(selector); });
  if (const GgufModel* model = first(by_path)) return model;
  if (upper.ends_with(".GGUF")) return first(by_file_name);
  // Q4_0 must not settle for Q4_0_4_4, nor Q6_K for Q6_K_L.
  if (const GgufModel* model = first(by_tag); model || has(kStandardTags, upper)) return model;
  return first(by_words);
}

const GgufModel& choose_gguf(const std::vector<GgufModel>& models, const Files& files, const Name& name) {
  if (models.empty())
    fail("{} has no GGUF files for \"{}\" to choose from: name the repository alone", name.repository, name.selector);
  const GgufModel* model = select_gguf(models, name.selector);
  if (!model) {
    const std::string selectors = selectors_of(models);
    fail("{} has no GGUF file that matches \"{}\": choose {}", name.repository, name.selector,
         selectors.empty() ? "another repository" : "from " + selectors);
  }
  for (const std::string& part : model->parts) {
    if (!files.contains(part)) fail("{} is missing the shard {}: choose another file", name.repository, part);
  }
  return *model;
}

void refuse_type(const std::vector<GgufModel>& models, const std::string& path, std::string_view type,
                 const Name& name) {
  const std::string cause = fmt::format("{} holds tensors of type {}, which is not supported", path, type);
  for (const GgufModel& other : models) {
    if (other.types == Types::known && other.parts[0] != path)
      fail("{}: use {}:{}", cause, name.repository, other.parts[0]);
  }
  fail("{}: use a repository that has a {} or Q8_0 file", cause, kDefaultTag);
}

}  // namespace lowbit::hub

#include "fuzz/json_mutator.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <utility>

#include <fmt/format.h>

#include "base/error.h"
#include "fuzz/harness.h"

namespace lowbit::fuzz {
namespace {

constexpr size_t kMostRemembered = 512;

const Json& edge_values() {
  static const Json values = Json::parse(R"([null, true, false, [], {}, "", 0, 1, -1, 2, 3, 31, 32, 255, 256, 4096,
      65536, 2147483647, 2147483648, -2147483649, 4294967295, 4294967296, 9007199254740993, 9223372036854775807,
      -9223372036854775808, 18446744073709551615, 0.5, -0.0, 1e-40, 5e-324, 3e38, 1e39, 1.7e308, -1.7e308,
      "\u0000", "\u001b[2J\n", "\udbff\udfff", "../x"])");
  return values;
}

bool may_be_json(std::string_view section) {
  return section.starts_with('{') || section.starts_with("[{");
}

}  // namespace

JsonMutator::JsonMutator(std::string_view dictionary, MutateBytes mutate_bytes) : mutate_bytes_(mutate_bytes) {
  std::ifstream file{std::string(dictionary)};
  for (std::string line; std::getline(file, line);) {
    if (line.size() > 2) words_.push_back(line.substr(1, line.size() - 2));
  }
}

std::string JsonMutator::mutate(std::string_view input, unsigned seed) {
  random_.seed(seed);
  std::vector<std::string_view> sections = sections_of(input);
  std::vector<std::string_view*> candidates;
  for (std::string_view& section : sections) {
    if (may_be_json(section)) candidates.push_back(&section);
  }
  if (candidates.empty()) return {};
  std::string_view& section = *candidates[below(candidates.size())];
  Json root;
  if (!refusable([&] { root = parse_json(section, "a section"); })) return {};
  change(root);
  const std::string text = root.dump(-1, ' ', false, Json::error_handler_t::replace);
  section = text;
  return fmt::format("{}", fmt::join(sections, kSeparator));
}

/// By a walk from the root, so that a long list gets no more attention than a single setting.
Json& JsonMutator::node_in(Json& root) {
  Json* node = &root;
  while (node->is_structured() && !node->empty() && below(5) != 0) {
    node = &*std::next(node->begin(), static_cast<ptrdiff_t>(below(node->size())));
  }
  return *node;
}

Json JsonMutator::new_value(Json& root) {
  const size_t kind = below(4);
  if (kind == 0) return word();
  if (kind == 1) return node_in(root);
  if (kind == 2) return remembered_[below(remembered_.size())];
  return edge_values()[below(edge_values().size())];
}

Json JsonMutator::neighbour_of(const Json& value) {
  if (value.is_boolean()) return !value.get<bool>();
  if (value.is_number_float()) return std::ldexp(value.get<double>(), static_cast<int>(below(41)) - 20);
  if (value.is_number()) {
    const auto number = value.get<uint64_t>();
    const uint64_t neighbours[] = {number + 1, number - 1, number * 2, number / 2, number << 16, below(300)};
    return neighbours[below(std::size(neighbours))];
  }
  std::string text = value.is_string() ? value.get<std::string>() : word();
  const size_t size = text.size();
  text.resize(size + 16);
  text.resize(mutate_bytes_(reinterpret_cast<uint8_t*>(text.data()), size, text.size()));
  return text;
}

void JsonMutator::change(Json& root) {
  Json part = node_in(root);
  (remembered_.size() < kMostRemembered ? remembered_.emplace_back() : remembered_[below(kMostRemembered)]).swap(part);

  Json value = new_value(root);
  Json& node = node_in(root);
  const size_t kind = below(8);
  if (kind == 0 && &node != &root) {
    node = std::move(value);
  } else if (kind == 1 && &node != &root) {
    node = below(2) == 0 ? Json::array({node}) : Json::object({{word(), node}});
  } else if (!node.is_structured()) {
    node = kind < 5 ? neighbour_of(node) : std::move(value);
  } else if (kind < 4 && !node.empty()) {
    node.erase(std::next(node.begin(), static_cast<ptrdiff_t>(below(node.size()))));
  } else if (node.is_array()) {
    node.push_back(std::move(value));
  } else if (kind == 4 && value.is_object()) {
    node.update(value);
  } else {
    node[word()] = std::move(value);
  }
}

}  // namespace lowbit::fuzz

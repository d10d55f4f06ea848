#include "text/grammar/grammar.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace lowbit {
namespace {

using Rule = GrammarBuilder::Rule;

constexpr size_t kMaxGrammarBytes = size_t{64} << 20;

}  // namespace

ByteSet byte_range(unsigned first, unsigned last) {
  return first > last ? ByteSet() : ~ByteSet() >> (255 - last + first) << first;
}

Rule GrammarBuilder::literal(std::string_view text) {
  return add_text(text, true);
}

Rule GrammarBuilder::ordinary_literal(std::string_view text) {
  return add_text(text, false);
}

Rule GrammarBuilder::ordinary_literals(std::vector<std::string> texts) {
  std::sort(texts.begin(), texts.end());
  texts.erase(std::unique(texts.begin(), texts.end()), texts.end());

  // The texts [begin, end) agree in their first `depth` bytes, and `rule` is to match the rest.
  struct Fork {
    Rule rule;
    size_t begin, end, depth;
  };
  const Rule root = declare();
  std::vector<Fork> forks{{root, 0, texts.size(), 0}};
  while (!forks.empty()) {
    const Fork fork = forks.back();
    forks.pop_back();
    std::vector<Rule> options;
    for (size_t begin = fork.begin, end = 0; begin < fork.end; begin = end) {
      const std::string_view first = std::string_view(texts[begin]).substr(fork.depth);
      end = begin + 1;
      while (!first.empty() && end < fork.end && texts[end][fork.depth] == first[0]) ++end;
      if (end == begin + 1) {
        options.push_back(ordinary_literal(first));
        continue;
      }
      const std::string_view last = std::string_view(texts[end - 1]).substr(fork.depth);
      const size_t common = std::mismatch(first.begin(), first.end(), last.begin(), last.end()).first - first.begin();
      forks.push_back({declare(), begin, end, fork.depth + common});
      options.push_back(sequence({ordinary_literal(first.substr(0, common)), forks.back().rule}));
    }
    define(fork.rule, options);
  }
  return root;
}

Rule GrammarBuilder::byte(const ByteSet& bytes) {
  return add_byte(bytes, false);
}

Rule GrammarBuilder::sequence(const std::vector<Rule>& parts) {
  if (parts.size() == 1) return parts[0];
  const Rule rule = add({.kind = Grammar::Kind::sequence}, parts.size());
  attach(rule, parts);
  return rule;
}

Rule GrammarBuilder::choice(const std::vector<Rule>& options) {
  if (options.size() == 1) return options[0];
  const Rule rule = declare();
  define(rule, options);
  return rule;
}

Rule GrammarBuilder::optional(Rule rule) {
  return repeat(rule, 0, 1);
}

Rule GrammarBuilder::any_number(Rule rule) {
  return repeat(rule, 0, Grammar::kUnbounded);
}

Rule GrammarBuilder::repeat(Rule rule, uint32_t min, uint32_t max) {
  if (min > max) return choice({});
  const Rule repeated = add({.kind = Grammar::Kind::repeat, .min = min, .max = max}, min > 0 ? 1 : 0);
  attach(repeated, {rule});
  return repeated;
}

Rule GrammarBuilder::counted(Rule part, Rule next, uint32_t most_before) {
  const Rule rule = add({.kind = Grammar::Kind::counted, .max = most_before}, 2);
  attach(rule, {part, next});
  return rule;
}

Rule GrammarBuilder::any_order(const std::vector<Member>& members, Rule separator) {
  Grammar::Node node{.kind = Grammar::Kind::any_order};
  std::vector<Rule> required;
  for (const Member& member : members) {
    const uint32_t bit = uint32_t{1} << node.children.size();
    if (member.is_required) required.push_back(member.rule);
    if (member.is_required) node.min |= bit;
    if (member.may_repeat) node.max |= bit;
    node.children.push_back(member.rule.index);
  }
  node.children.push_back(separator.index);
  const Rule rule = add(std::move(node), required.size());
  for (const Rule member : required) wait_for(rule, member);
  return rule;
}

Rule GrammarBuilder::commit() {
  return add({.kind = Grammar::Kind::commit}, 0);
}

Rule GrammarBuilder::declare() {
  return add({.kind = Grammar::Kind::choice}, 1);
}

void GrammarBuilder::define(Rule declared, const std::vector<Rule>& options) {
  attach(declared, options);
}

Rule GrammarBuilder::shared(const std::string& key, const std::function<Rule()>& make) {
  if (const auto known = shared_.find(key); known != shared_.end()) return known->second;
  const Rule rule = make();
  work_.hold(key.size() + sizeof(*shared_.begin()));
  return shared_[key] = rule;
}

Rule GrammarBuilder::whitespace() {
  return repeat(byte(ByteSet().set(' ').set('\t').set('\r').set('\n')), 0, kMaxWhitespace);
}

Rule GrammarBuilder::any_text() {
  return any_number(add_byte(~ByteSet(), true));
}

std::shared_ptr<const Grammar> GrammarBuilder::build(Rule root) && {
  if (!is_satisfiable(root)) fail("no text matches the grammar");
  for (Grammar::Node& node : grammar_.nodes_) {
    const auto matches_nothing = [&](uint32_t child) { return !is_satisfiable({child}); };
    if (node.kind == Grammar::Kind::any_order) {
      std::ranges::replace_if(node.children, matches_nothing, Grammar::kAbsent);
      continue;
    }
    std::erase_if(node.children, matches_nothing);
    if (node.children.empty()) node.max = 0;
  }
  grammar_.root_ = root.index;
  find_byte_classes();
  return std::make_shared<const Grammar>(std::move(grammar_));
}

Rule GrammarBuilder::add(Grammar::Node node, size_t needed_children) {
  size_ += sizeof(node) + sizeof(Need) + node.text.size();
  if (size_ > kMaxGrammarBytes) {
    fail("the grammar is too large: the limit is {} MiB; simplify the schema", kMaxGrammarBytes >> 20);
  }
  work_.hold(2 * (sizeof(node) + sizeof(Need)) + node.text.size());
  grammar_.nodes_.push_back(std::move(node));
  needs_.push_back({.missing = needed_children});
  return {static_cast<uint32_t>(needs_.size() - 1)};
}

Rule GrammarBuilder::add_text(std::string_view text, bool takes_special) {
  if (text.empty()) return sequence({});
  return add({.kind = Grammar::Kind::text, .takes_special = takes_special, .text = std::string(text)}, 0);
}

Rule GrammarBuilder::add_byte(const ByteSet& bytes, bool takes_special) {
  if (bytes.none()) return choice({});
  const auto [entry, is_new] = byte_set_indices_.emplace(bytes, static_cast<uint32_t>(grammar_.byte_sets_.size()));
  if (is_new) grammar_.byte_sets_.push_back(bytes);
  return add({.kind = Grammar::Kind::byte, .takes_special = takes_special, .byte_set = entry->second}, 0);
}

void GrammarBuilder::attach(Rule parent, const std::vector<Rule>& children) {
  size_ += children.size() * 2 * sizeof(uint32_t);
  work_.hold(children.size() * 2 * sizeof(uint32_t));
  for (const Rule child : children) {
    grammar_.nodes_[parent.index].children.push_back(child.index);
    wait_for(parent, child);
  }
}

void GrammarBuilder::wait_for(Rule parent, Rule child) {
  if (is_satisfiable(child)) {
    satisfy_child_of(parent.index);
  } else {
    needs_[child.index].users.push_back(parent.index);
  }
}

void GrammarBuilder::satisfy_child_of(uint32_t parent) {
  std::vector<uint32_t> parents{parent};
  while (!parents.empty()) {
    Need& need = needs_[parents.back()];
    parents.pop_back();
    if (need.missing == 0) continue;
    if (--need.missing > 0) continue;
    parents.insert(parents.end(), need.users.begin(), need.users.end());
    need.users = {};
  }
}

void GrammarBuilder::find_byte_classes() {
  ByteSet in_texts;
  for (const Grammar::Node& node : grammar_.nodes_) {
    for (const char value : node.text) in_texts.set(static_cast<uint8_t>(value));
  }
  ByteSet starts = in_texts | in_texts << 1;
  for (const ByteSet& bytes : grammar_.byte_sets_) starts |= bytes ^ bytes << 1;
  for (size_t value = 1; value < 256; ++value) {
    grammar_.byte_classes_[value] = static_cast<uint8_t>(grammar_.byte_classes_[value - 1] + (starts[value] ? 1 : 0));
  }
}

}  // namespace lowbit

#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "text/grammar/work_limit.h"

namespace lowbit {

using ByteSet = std::bitset<256>;

/// The bytes from `first` to `last`, both included.
ByteSet byte_range(unsigned first, unsigned last);

/// A context-free grammar over bytes. Every node reachable from the root matches some text, so every accepted prefix
/// can be completed. Immutable and thread-safe.
class Grammar {
 public:
  static constexpr uint32_t kUnbounded = std::numeric_limits<uint32_t>::max();

  enum class Kind : uint8_t { text, byte, sequence, choice, repeat, counted, any_order, commit };
  /// Stands for a member of an `any_order` node that no text matches.
  static constexpr uint32_t kAbsent = std::numeric_limits<uint32_t>::max();
  static constexpr size_t kMaxUnorderedMembers = 32;

  struct Node {
    Kind kind;
    bool takes_special = false;  // whether a special token may supply the bytes
    uint32_t byte_set = 0;
    uint32_t min = 0;  // for any_order, a bit for each member that is required
    uint32_t max = 0;  // for any_order, a bit for each member that may repeat
    std::string text{};
    std::vector<uint32_t> children{};  // for any_order, the members and then the separator
  };

  uint32_t root() const { return root_; }
  const Node& node(uint32_t index) const { return nodes_[index]; }
  const ByteSet& byte_set(const Node& node) const { return byte_sets_[node.byte_set]; }

  /// No node distinguishes between bytes of the same class.
  size_t byte_class(uint8_t byte) const { return byte_classes_[byte]; }
  size_t class_count() const { return size_t{byte_classes_.back()} + 1; }

 private:
  friend class GrammarBuilder;

  uint32_t root_ = 0;
  std::vector<Node> nodes_;
  std::vector<ByteSet> byte_sets_;
  std::array<uint8_t, 256> byte_classes_{};
};

/// A grammar that grows too large is an Error.
class GrammarBuilder {
 public:
  struct Rule {
    uint32_t index = 0;
  };

  /// "" matches the empty text. A special token may spell a literal, or part of one.
  Rule literal(std::string_view text);
  /// A literal that no special token may spell.
  Rule ordinary_literal(std::string_view text);
  /// Any one of these ordinary literals, built as a trie so that matching follows one path.
  Rule ordinary_literals(std::vector<std::string> texts);
  /// One byte of an ordinary token.
  Rule byte(const ByteSet& bytes);

  Rule sequence(const std::vector<Rule>& parts);
  /// Without options, no text matches.
  Rule choice(const std::vector<Rule>& options);
  Rule optional(Rule rule);
  Rule any_number(Rule rule);
  /// Counts while matching, so that large bounds cost nothing. `max` may be Grammar::kUnbounded.
  Rule repeat(Rule rule, uint32_t min, uint32_t max);

  /// `part` and then `next`, if no more than `most_before` counted rules led here. The count is handed on to `next`,
  /// and through choices; any other rule starts at 0. The caller picks limits under which `next` can always be
  /// finished.
  Rule counted(Rule part, Rule next, uint32_t most_before);

  struct Member {
    Rule rule;
    bool is_required = false;
    bool may_repeat = false;
  };
  /// Up to Grammar::kMaxUnorderedMembers members, none of them empty, in any order and with a separator between two.
  Rule any_order(const std::vector<Member>& members, Rule separator);
  /// Matches the empty text, and drops every parse that does not pass a commit at the same byte.
  Rule commit();

  /// Declares a rule for recursion, to use now and `define` once later. It must consume a byte before it recurses,
  /// unless the recursion is in tail position.
  Rule declare();
  void define(Rule declared, const std::vector<Rule>& options);

  /// The rule that `make` returned when `key` was first given, so that the schemas of many tools can share their parts.
  Rule shared(const std::string& key, const std::function<Rule()>& make);

  static constexpr uint32_t kMaxWhitespace = 20;
  /// Up to kMaxWhitespace of space, tab, CR and LF.
  Rule whitespace();
  /// Any bytes, perhaps none, from any tokens.
  Rule any_text();

  /// Whether any text matches, by the definitions so far.
  bool is_satisfiable(Rule rule) const { return needs_[rule.index].missing == 0; }

  WorkLimit& work() { return work_; }

  /// Drops the options that no text matches. It is an Error if none matches the root.
  std::shared_ptr<const Grammar> build(Rule root) &&;

 private:
  struct Need {
    size_t missing = 0;             // children not yet known to be satisfiable that this node needs
    std::vector<uint32_t> users{};  // nodes that wait for this one
  };

  Rule add(Grammar::Node node, size_t needed_children);
  Rule add_text(std::string_view text, bool takes_special);
  Rule add_byte(const ByteSet& bytes, bool takes_special);
  void attach(Rule parent, const std::vector<Rule>& children);
  void wait_for(Rule parent, Rule child);
  void satisfy_child_of(uint32_t parent);
  void find_byte_classes();

  Grammar grammar_;
  std::vector<Need> needs_;
  std::unordered_map<ByteSet, uint32_t> byte_set_indices_;
  std::unordered_map<std::string, Rule> shared_;
  size_t size_ = 0;
  WorkLimit work_;
};

}  // namespace lowbit

#include "text/tokenizer/json_file.h"

#include <charconv>
#include <string>
#include <utility>

#include "base/error.h"
#include "io/checkpoint.h"
#include "io/json.h"
#include "io/printable.h"
#include "text/tokenizer/vocabulary.h"

namespace lowbit {
namespace {

using Tree = nlohmann::json;

constexpr size_t kMaxTokenizerDepth = 32;

/// Builds the tree from the parser's events, and diverts those inside the long lists.
class Reader {
 public:
  Reader(TokenizerJson& file, std::string_view origin, std::string_view added_list)
      : file_(file), origin_(origin), added_list_(added_list) {}

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(int64_t value) { return add_number(value); }
  bool number_float(double value, const std::string&) { return add_number(value); }
  bool binary(const Tree::binary_t&) { return add(nullptr); }

  bool number_unsigned(uint64_t value) { return place_ == Place::vocab ? add_token(key_, value) : add_number(value); }

  bool string(const std::string& value) {
    if (place_ == Place::scored_pair && file_.ids.size() == pair_start_) return add_token(value, pair_start_);
    if (place_ != Place::merges && place_ != Place::merge_pair) return add(value);
    if (file_.merges_are_pairs != (place_ == Place::merge_pair)) refuse_list();
    if (file_.merges.size() == kMaxMerges * (file_.merges_are_pairs ? 2 : 1)) refuse_size(kMaxMerges, "merges");
    file_.merges.push_back(value);
    return true;
  }

  bool key(const std::string& name) {
    key_ = name;
    if (place_ != Place::tree) return true;
    if (open_.size() == 1) section_ = name;
    if (is_among_added_tokens()) added_key_ = name;
    return true;
  }

  bool start_object(size_t) { return at_model_key("vocab") ? enter(Place::vocab) : open(Tree::object()); }

  bool start_array(size_t) {
    if (at_model_key("vocab")) return enter(Place::scored_vocab);
    if (place_ == Place::scored_vocab) {
      pair_start_ = file_.ids.size();
      if (file_.scores.size() != pair_start_) refuse_list();
      return enter(Place::scored_pair);
    }
    if (place_ != Place::merges) return at_model_key("merges") ? enter(Place::merges) : open(Tree::array());
    pair_start_ = file_.merges.size();
    if (pair_start_ == 0) file_.merges_are_pairs = true;
    return enter(Place::merge_pair);
  }

  bool end_object() { return close(); }

  bool end_array() {
    if (place_ == Place::scored_pair) {
      if (file_.scores.size() != pair_start_ + 1) refuse_list();
      return enter(Place::scored_vocab);
    }
    if (place_ != Place::merge_pair) return close();
    if (file_.merges.size() != pair_start_ + 2) refuse_list();
    return enter(Place::merges);
  }

  bool parse_error(size_t position, const std::string&, const Tree::exception&) const {
    fail("{} is truncated or is not JSON, at byte {}; download it again", origin_, position);
  }

 private:
  enum class Place { tree, vocab, scored_vocab, scored_pair, merges, merge_pair };

  [[noreturn]] void refuse_list() const {
    fail("{} has a malformed entry in model.{}; download it again", origin_,
         place_ == Place::merges || place_ == Place::merge_pair ? "merges" : "vocab");
  }

  [[noreturn]] void refuse_size(size_t limit, std::string_view what) const {
    fail("{} is too large: the limit is {} {}", origin_, limit, what);
  }

  bool at_model_key(std::string_view name) const {
    return place_ == Place::tree && section_ == "model" && open_.size() == 2 && key_ == name;
  }

  bool is_among_added_tokens() const { return open_.size() == 2 && section_ == added_list_; }

  /// Moves the entry that has just ended out of the tree.
  void take_added_token(Tree& list) {
    if (file_.added_tokens.size() == kMaxTokens) refuse_size(kMaxTokens, "added tokens");
    file_.added_tokens.push_back((list.is_array() ? list.back() : list.at(added_key_)).dump());
    file_.added_keys.push_back(list.is_array() ? "" : added_key_);
    list.clear();
    values_ = values_before_entry_;
  }

  bool enter(Place place) {
    place_ = place;
    return true;
  }

  Tree& next_value() {
    if (place_ != Place::tree) refuse_list();
    if (open_.empty()) return file_.tree;
    values_ += open_.back()->is_array() ? 1 : 2;
    if (values_ > kMaxJsonValues) refuse_size(kMaxJsonValues, "keys and values beside its tokens and merges");
    return open_.back()->is_array() ? open_.back()->emplace_back() : (*open_.back())[key_];
  }

  bool add(Tree value) {
    if (is_among_added_tokens()) fail("{} has a malformed entry in {}; download it again", origin_, added_list_);
    next_value() = std::move(value);
    return true;
  }

  bool add_token(std::string_view spelling, uint64_t id) {
    if (file_.ids.size() == kMaxTokens) refuse_size(kMaxTokens, "tokens");
    file_.spellings.push_back(spelling);
    file_.ids.push_back(id);
    return true;
  }

  template <class Number>
  bool add_number(Number value) {
    if (place_ != Place::scored_pair || file_.scores.size() == file_.ids.size()) return add(value);
    file_.scores.push_back(static_cast<double>(value));
    return true;
  }

  bool open(Tree container) {
    if (open_.size() == kMaxTokenizerDepth)
      fail("{} is nested more than {} deep; download it again", origin_, kMaxTokenizerDepth);
    if (is_among_added_tokens()) values_before_entry_ = values_;
    open_.push_back(&(next_value() = std::move(container)));
    return true;
  }

  bool close() {
    if (place_ != Place::tree) return enter(Place::tree);
    open_.pop_back();
    if (is_among_added_tokens()) take_added_token(*open_.back());
    return true;
  }

  TokenizerJson& file_;
  std::string_view origin_;
  std::string_view added_list_;
  std::vector<Tree*> open_;
  std::string key_;
  Place place_ = Place::tree;
  std::string section_;  ///< The last key of the root.
  std::string added_key_;
  size_t values_before_entry_ = 0;
  size_t pair_start_ = 0;
  size_t values_ = 0;
};

}  // namespace

TokenizerJson::TokenizerJson(std::string_view text, std::string_view origin, std::string_view added_list) {
  Reader reader(*this, origin, added_list);
  Tree::sax_parse(text, &reader);
}

uint64_t TokenizerJson::added_id(size_t row) const {
  const std::string_view key = added_keys[row];
  uint64_t id = 0;
  const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), id);
  if (error != std::errc() || end != key.data() + key.size()) {
    fail("tokenizer_config.json has \"{}\" as a token's id; download it again", printable(key));
  }
  return id;
}

TokenizerJson read_tokenizer_config(const Checkpoint& folder) {
  return {folder.read_text("tokenizer_config.json").value_or("{}"), "tokenizer_config.json", "added_tokens_decoder"};
}

}  // namespace lowbit

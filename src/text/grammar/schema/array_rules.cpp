#include "text/grammar/schema/array_rules.h"

#include <algorithm>
#include <vector>

namespace lowbit {
namespace {

// For `contains`, each position gets a rule for each set of the items that are still wanted.
constexpr size_t kMaxWantedItems = 3;
constexpr size_t kMaxWantedPositions = 256;

uint32_t fewer_by(uint32_t count, size_t taken) {
  return count == Grammar::kUnbounded ? count : count - static_cast<uint32_t>(std::min<size_t>(count, taken));
}

class ArrayCompiler {
 public:
  using Rule = GrammarBuilder::Rule;

  ArrayCompiler(ValueRules& values, const Conjunction& all)
      : values_(values), builder_(values.builder), all_(all), count_(common_count(all, &Schema::item_count)) {
    for (const Schema* schema : all) prefix_ = std::max(prefix_, schema->prefix_items.size());
    const size_t counted = count_.max == Grammar::kUnbounded ? count_.min : count_.max;
    for (const Schema* schema : all) {
      if (!schema->some_item) continue;
      const size_t positions = std::max({prefix_, counted, schema->some_item->first});
      if (wanted_.size() == kMaxWantedItems || positions > kMaxWantedPositions) {
        values.document.report("contains", *schema);
      } else {
        wanted_.push_back(*schema->some_item);
        prefix_ = positions;
      }
    }
    prefix_ = std::min<size_t>(prefix_, count_.max);
  }

  /// Built from the end. `rests` has the rest of the array, by the set of wanted items that it must hold.
  Rule compile() {
    if (count_.min > count_.max) return values_.nothing;
    const Rule close = values_.text("]");
    std::vector<Rule> rests(size_t{1} << wanted_.size(), values_.nothing);
    rests[0] = close;
    if (prefix_ < count_.max) {
      const Rule others =
          builder_.repeat(item(prefix_, 0), fewer_by(count_.min, prefix_), fewer_by(count_.max, prefix_));
      rests[0] = builder_.sequence({others, close});
      for (size_t set = 1; set < rests.size(); ++set) {
        rests[set] = builder_.declare();
        builder_.define(rests[set], ways_on(prefix_, set, rests));
      }
    }
    for (size_t index = prefix_; index-- > 0;) {
      for (size_t set = rests.size(); set-- > 0;) {
        std::vector<Rule> ways = ways_on(index, set, rests);
        if (set == 0 && index >= count_.min) ways.push_back(close);
        rests[set] = builder_.choice(ways);
      }
    }
    return builder_.sequence({values_.text("["), values_.spelling.gap(), rests.back()});
  }

 private:
  /// The item at `index` as each part of `set`, and then the rest.
  std::vector<Rule> ways_on(size_t index, size_t set, const std::vector<Rule>& rests) {
    std::vector<Rule> ways;
    for (size_t part = 0; part <= set; ++part) {
      if ((part & ~set) == 0) ways.push_back(builder_.sequence({item(index, part), rests[set & ~part]}));
    }
    return ways;
  }

  Rule item(size_t index, size_t set) {
    Conjunction content = conjunction_for_item(all_, index, values_.work);
    for (size_t i = 0; i < wanted_.size(); ++i) {
      if ((set >> i & 1) == 0) continue;
      if (index < wanted_[i].first) return values_.nothing;
      conjoin(content, wanted_[i].value, values_.work);
    }
    const Rule rule = values_.value(content);
    const Rule gap = values_.spelling.gap();
    return index == 0 ? builder_.sequence({rule, gap}) : builder_.sequence({values_.spelling.comma(), rule, gap});
  }

  ValueRules& values_;
  GrammarBuilder& builder_;
  const Conjunction& all_;
  Schema::Count count_;
  size_t prefix_ = 1;  // the positions that have rules of their own
  std::vector<Schema::SomeItem> wanted_;
};

}  // namespace

GrammarBuilder::Rule add_json_array(ValueRules& values, const Conjunction& all) {
  return ArrayCompiler(values, all).compile();
}

}  // namespace lowbit

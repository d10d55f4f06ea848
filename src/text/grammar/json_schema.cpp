#include "text/grammar/json_schema.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "text/grammar/conjunction.h"
#include "text/grammar/json_numbers.h"
#include "text/grammar/json_strings.h"
#include "text/grammar/schema.h"

namespace lowbit {
namespace {

using Rule = GrammarBuilder::Rule;

constexpr uint32_t kMaxIndent = 20;
// A length bound multiplies a pattern's states. If there are too many, these lower maxima are tried in turn.
constexpr uint32_t kPatternLengthCaps[] = {4096, 1024, 256, 64};

uint32_t fewer_by(uint32_t count, size_t taken) {
  return count == Grammar::kUnbounded ? count : count - static_cast<uint32_t>(std::min<size_t>(count, taken));
}

/// Makes a rule for each conjunction of schemas that the root leads to. They wait in a queue, so that neither depth nor
/// recursion in the schema uses the stack.
class SchemaCompiler {
 public:
  SchemaCompiler(GrammarBuilder& builder, const Json& schema)
      : builder_(builder), work_(builder.work()), document_(read_schema(schema, work_)), strings_(builder) {
    const Rule line_break = builder.optional(builder.ordinary_literals({"\n", "\r\n"}));
    gap_ = builder.sequence({line_break, builder.repeat(builder.byte(ByteSet().set(' ').set('\t')), 0, kMaxIndent)});
    comma_ = builder.sequence({text(","), gap_});
    colon_ = builder.sequence({gap_, text(":"), gap_});
    nothing_ = builder.choice({});
    string_type_.constrains = true;
    string_type_.types = Schema::kString;
  }

  SchemaRule compile() {
    Conjunction root;
    conjoin(root, &document_.schemas.front(), work_);
    const Rule rule = value(root);
    for (; !queue_.empty(); queue_.pop_front()) builder_.define(queue_.front().second, forms_of(queue_.front().first));
    if (!builder_.is_satisfiable(rule)) fail("no value satisfies the schema at {}", place_of_conflict(root));
    return {rule, {document_.unenforced.begin(), document_.unenforced.end()}};
  }

 private:
  struct Property {
    std::string_view name;
    bool required;
  };

  Rule text(std::string_view bytes) { return builder_.ordinary_literal(bytes); }

  Rule value(const Conjunction& all) {
    work_.spend(4 * all.size());
    const auto [entry, is_new] = rules_.try_emplace(all);
    if (is_new) queue_.emplace_back(all, entry->second = builder_.declare());
    return entry->second;
  }

  std::vector<Rule> forms_of(const Conjunction& all) {
    const unsigned types = common_types(all);
    if (types == 0) return {};
    const auto choice = std::find_if(all.begin(), all.end(), [](const Schema* s) { return !s->options.empty(); });
    if (choice != all.end()) return branches(all, **choice);
    const auto listed = std::find_if(all.begin(), all.end(), [](const Schema* s) { return s->values.has_value(); });
    if (listed != all.end()) return listed_values(all, **listed);

    const unsigned wanted = types == Schema::kAnyType ? implied_types(all) : types;
    std::vector<Rule> forms;
    if ((wanted & Schema::kNull) != 0) forms.push_back(text("null"));
    if ((wanted & Schema::kBoolean) != 0) forms.insert(forms.end(), {text("true"), text("false")});
    if ((wanted & Schema::kInteger) != 0) forms.push_back(number(all, (wanted & Schema::kFraction) == 0));
    if ((wanted & Schema::kString) != 0) forms.push_back(string(all));
    if ((wanted & Schema::kArray) != 0) forms.push_back(array(all));
    if ((wanted & Schema::kObject) != 0) forms.push_back(object(all));
    return forms;
  }

  /// A schema with properties or items but no type is taken to mean an object or an array.
  static unsigned implied_types(const Conjunction& all) {
    unsigned types = 0;
    for (const Schema* schema : all) {
      if (schema->lists_properties) types |= Schema::kObject;
      if (schema->item(0) != nullptr) types |= Schema::kArray;
    }
    return types != 0 ? types : Schema::kAnyType;
  }

  std::vector<Rule> branches(Conjunction others, const Schema& choice) {
    std::erase(others, &choice);
    std::vector<Conjunction> options;
    std::vector<Rule> rules;
    for (const Schema* option : choice.options) {
      conjoin(options.emplace_back(others), option, work_);
      rules.push_back(value(options.back()));
    }
    if (choice.has_exclusive_options && !are_disjoint(options, work_)) document_.report("oneOf", choice);
    return rules;
  }

  std::vector<Rule> listed_values(const Conjunction& all, const Schema& listing) {
    std::vector<Rule> forms;
    std::vector<std::string> scalars;
    for (const auto& [key, json] : *listing.values) {
      if (!satisfies(*json, all, work_)) continue;
      if (json->is_structured()) {
        forms.push_back(constant(*json));
      } else {
        scalars.push_back(json->dump());
      }
    }
    forms.push_back(builder_.ordinary_literals(std::move(scalars)));
    return forms;
  }

  Rule constant(const Json& json) {
    if (!json.is_structured()) return text(json.dump());
    std::vector<Rule> parts{text(json.is_object() ? "{" : "["), gap_};
    for (auto child = json.begin(); child != json.end(); ++child) {
      if (child != json.begin()) parts.push_back(comma_);
      if (json.is_object()) parts.insert(parts.end(), {text(Json(child.key()).dump()), colon_});
      parts.insert(parts.end(), {constant(*child), gap_});
    }
    parts.push_back(text(json.is_object() ? "}" : "]"));
    return builder_.sequence(parts);
  }

  Rule number(const Conjunction& all, bool only_integers) {
    NumberRange range;
    for (const Schema* schema : all) range.narrow(schema->range);
    const auto [entry, is_new] = numbers_.try_emplace({range.low, range.high, only_integers});
    if (is_new) entry->second = add_json_number(builder_, range, only_integers);
    return entry->second;
  }

  Rule string(const Conjunction& all) {
    const Schema::Count length = common_count(all, &Schema::length);
    if (length.min > length.max) return nothing_;
    std::optional<StringAutomaton> strings;
    for (const Schema* schema : all) {
      for (const Schema::Pattern& pattern : schema->patterns) {
        work_.spend(pattern.strings.states.size());
        auto both = strings ? intersection(*strings, pattern.strings, work_) : pattern.strings;
        if (both) {
          strings = std::move(both);
        } else {
          document_.report(pattern.keyword, *schema);
        }
      }
    }
    if (!strings) return strings_.of_length(length.min, length.max);
    if (const std::optional<Rule> rule = patterned_string(*strings, length)) return *rule;
    for (const Schema* schema : all) {
      if (schema->length.min > 0) document_.report("minLength", *schema);
      if (schema->length.max != Grammar::kUnbounded) document_.report("maxLength", *schema);
    }
    return strings_.accepted_by(*strings);
  }

  /// Empty if the lengths cannot be enforced.
  std::optional<Rule> patterned_string(const StringAutomaton& strings, Schema::Count length) {
    if (length.min == 0 && length.max == Grammar::kUnbounded) return strings_.accepted_by(strings);
    std::optional<uint32_t> max;
    for (const uint32_t cap : kPatternLengthCaps) {
      if (length.min > cap) break;
      if (max && *max <= cap) continue;
      if (length.max != Grammar::kUnbounded) max = std::min(length.max, cap);
      if (const auto both = intersection(strings, strings_of_length(length.min, max), work_)) {
        const Rule rule = strings_.accepted_by(*both);
        if (builder_.is_satisfiable(rule) || max.value_or(length.max) == length.max) return rule;
        break;
      }
      if (!max) break;
    }
    return std::nullopt;
  }

  Rule array(const Conjunction& all) {
    const Schema::Count count = common_count(all, &Schema::item_count);
    if (count.min > count.max) return nothing_;
    size_t prefix = 1;
    for (const Schema* schema : all) prefix = std::max(prefix, schema->prefix_items.size());
    prefix = std::min<size_t>(prefix, count.max);

    const auto item = [&](size_t index) {
      const Rule rule = value(conjunction_for_item(all, index, work_));
      return index == 0 ? builder_.sequence({rule, gap_}) : builder_.sequence({comma_, rule, gap_});
    };
    const Rule close = text("]");
    Rule rest = close;
    if (prefix < count.max) {
      const Rule others = builder_.repeat(item(prefix), fewer_by(count.min, prefix), fewer_by(count.max, prefix));
      rest = builder_.sequence({others, close});
    }
    for (size_t i = prefix; i-- > 0;) {
      rest = builder_.sequence({item(i), rest});
      if (i >= count.min) rest = builder_.choice({close, rest});
    }
    return builder_.sequence({text("["), gap_, rest});
  }

  Rule object(const Conjunction& all) {
    Conjunction names;
    for (const Schema* schema : all) conjoin(names, schema->property_names, work_);
    const std::vector<Property> properties = named_properties(all);
    const Schema::Count count = common_count(all, &Schema::property_count);
    const auto required = static_cast<size_t>(
        std::count_if(properties.begin(), properties.end(), [](const Property& p) { return p.required; }));
    if (std::max<size_t>(required, count.min) > count.max) return nothing_;
    for (const Schema* schema : all) {
      if (schema->property_count.min > std::max<size_t>(required, 1)) document_.report("minProperties", *schema);
      if (schema->property_count.max < properties.size()) document_.report("maxProperties", *schema);
    }

    // Built from the end. `some` is one or more of the remaining members, and the brace.
    const Rule close = text("}");
    Rule some = nothing_;
    if (count.max > properties.size()) {
      const Rule other = other_member(all, names, properties, count.min > required);
      const Rule more =
          builder_.repeat(builder_.sequence({comma_, other}), 0, fewer_by(count.max, properties.size() + 1));
      some = builder_.sequence({other, more, close});
    }
    bool may_close = true;
    for (size_t i = properties.size(); i-- > 0;) {
      const Property& property = properties[i];
      const Json name = property.name;
      const Rule key = satisfies(name, names, work_) ? text(name.dump()) : nothing_;
      const Rule content = value(conjunction_for_property(all, property.name, work_));
      const Rule rest = builder_.choice({may_close ? close : nothing_, builder_.sequence({comma_, some})});
      const Rule present = builder_.sequence({key, colon_, content, gap_, rest});
      some = property.required ? present : builder_.choice({present, some});
      may_close = may_close && !property.required;
    }
    return builder_.sequence({text("{"), gap_, may_close && count.min == 0 ? builder_.choice({close, some}) : some});
  }

  /// In the order of `properties`, then of `required`.
  std::vector<Property> named_properties(const Conjunction& all) {
    std::vector<Property> properties;
    std::map<std::string_view, size_t> indices;
    const auto add = [&](std::string_view name, bool required) {
      work_.spend(4 + name.size() / 16);
      const auto [entry, is_new] = indices.try_emplace(name, properties.size());
      if (is_new) properties.push_back({name, false});
      if (required) properties[entry->second].required = true;
    };
    for (const Schema* schema : all) {
      for (const std::string_view name : schema->property_order) add(name, false);
    }
    for (const Schema* schema : all) {
      for (const std::string_view name : schema->required) add(name, true);
    }
    return properties;
  }

  /// A member whose name is not among `named`. If a schema lists properties, others must be explicitly allowed.
  Rule other_member(const Conjunction& all, Conjunction names, const std::vector<Property>& named, bool may_be_needed) {
    Conjunction content;
    bool listed = false;
    bool invited = may_be_needed && named.empty();
    for (const Schema* schema : all) {
      conjoin(content, schema->other_properties, work_);
      listed = listed || schema->lists_properties;
      invited = invited || schema->other_properties != nullptr;
    }
    if ((listed && !invited) || common_types(content) == 0) return nothing_;

    Rule key = nothing_;
    if (named.empty()) {
      names.push_back(&string_type_);
      key = value(names);
    } else if (names.empty()) {
      std::vector<std::string_view> taken(named.size());
      std::transform(named.begin(), named.end(), taken.begin(), [](const Property& p) { return p.name; });
      key = strings_.accepted_by(strings_other_than(taken, work_));
    }
    return builder_.sequence({key, colon_, value(content), gap_});
  }

  /// Locates the cause of an unsatisfiable schema by descending into unsatisfiable required properties and items.
  std::string place_of_conflict(Conjunction all) {
    const auto is_conflict = [&](const Conjunction& part) {
      const auto found = rules_.find(part);
      return found != rules_.end() && !builder_.is_satisfiable(found->second);
    };
    for (std::set<Conjunction> seen; seen.insert(all).second;) {
      std::vector<Conjunction> parts;
      if (common_count(all, &Schema::item_count).min > 0) parts.push_back(conjunction_for_item(all, 0, work_));
      for (const Property& property : named_properties(all)) {
        if (property.required) parts.push_back(conjunction_for_property(all, property.name, work_));
      }
      if (const auto part = std::find_if(parts.begin(), parts.end(), is_conflict); part != parts.end()) all = *part;
    }
    return all.front()->place;
  }

  GrammarBuilder& builder_;
  WorkLimit& work_;
  SchemaDocument document_;
  JsonStrings strings_;
  Schema string_type_;
  Rule gap_, comma_, colon_, nothing_;
  std::map<Conjunction, Rule> rules_;
  std::deque<std::pair<Conjunction, Rule>> queue_;
  std::map<std::tuple<std::optional<Decimal>, std::optional<Decimal>, bool>, Rule> numbers_;
};

}  // namespace

SchemaRule add_json_schema(GrammarBuilder& builder, const Json& schema) {
  return SchemaCompiler(builder, schema).compile();
}

}  // namespace lowbit

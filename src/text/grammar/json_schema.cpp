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
#include "text/grammar/schema.h"
#include "text/grammar/spelling.h"

namespace lowbit {
namespace {

using Rule = GrammarBuilder::Rule;

// A length bound multiplies a pattern's states. If there are too many, these lower maxima are tried in turn.
constexpr uint32_t kPatternLengthCaps[] = {4096, 1024, 256, 64};

uint32_t fewer_by(uint32_t count, size_t taken) {
  return count == Grammar::kUnbounded ? count : count - static_cast<uint32_t>(std::min<size_t>(count, taken));
}

/// Makes a rule for each conjunction of schemas that the root leads to. They wait in a queue, so that neither depth nor
/// recursion in the schema uses the stack.
class SchemaCompiler {
 public:
  SchemaCompiler(GrammarBuilder& builder, const Json& schema, const SchemaOptions& options)
      : builder_(builder),
        work_(builder.work()),
        options_(options),
        document_(read_schema(schema, work_)),
        spelling_(builder, options.notation),
        gap_(spelling_.gap()),
        comma_(spelling_.comma()),
        nothing_(builder.choice({})) {
    if (options.members == nullptr || options.members->string_end.empty()) return;
    bare_strings_.emplace(builder, options.members->before_string, builder.sequence({}),
                          strings_without(options.members->string_end, work_));
  }

  SchemaRule compile() {
    Conjunction root;
    conjoin(root, &document_.schemas.front(), work_);
    const Rule rule = value(root, options_.is_arguments ? Role::arguments : Role::value);
    for (; !queue_.empty(); queue_.pop_front()) {
      const auto& [use, declared] = queue_.front();
      builder_.define(declared, forms_of(use.first, use.second));
    }
    if (!builder_.is_satisfiable(rule)) fail("no value satisfies the schema at {}", place_of_conflict(root));
    return {rule, {document_.unenforced.begin(), document_.unenforced.end()}};
  }

 private:
  /// What a value is in its text, which decides how it is spelled.
  enum class Role {
    value,
    arguments,  ///< The outermost object of a call.
    member,     ///< A value under MemberRules, with what comes between it and its name.
    name,       ///< A name that no schema lists.
    member_name,
  };
  using Use = std::pair<Conjunction, Role>;

  struct Property {
    std::string_view name;
    bool required;
  };

  Rule text(std::string_view bytes) { return builder_.ordinary_literal(bytes); }

  Rule value(const Conjunction& all, Role role = Role::value) {
    work_.spend(4 * all.size());
    const auto [entry, is_new] = rules_.try_emplace({all, role});
    if (is_new) queue_.emplace_back(entry->first, entry->second = builder_.declare());
    return entry->second;
  }

  std::vector<Rule> forms_of(const Conjunction& all, Role role) {
    const bool is_name = role == Role::name || role == Role::member_name;
    const unsigned types = common_types(all) & (is_name                   ? Schema::kString
                                                : role == Role::arguments ? Schema::kObject
                                                                          : Schema::kAnyType);
    if (types == 0) return {};
    const auto choice = std::find_if(all.begin(), all.end(), [](const Schema* s) { return !s->options.empty(); });
    if (choice != all.end()) return branches(all, **choice, role);
    const auto listed = std::find_if(all.begin(), all.end(), [](const Schema* s) { return s->values.has_value(); });
    if (listed != all.end()) return listed_values(all, **listed, role);
    if (is_name) return {string(all, names_in(role))};

    const unsigned wanted = types == Schema::kAnyType ? implied_types(all) : types;
    const bool has_bare_strings = role == Role::member && bare_strings_;
    std::vector<Rule> forms;
    if ((wanted & Schema::kNull) != 0) forms.push_back(spelling_.word(nullptr));
    if ((wanted & Schema::kBoolean) != 0) forms.insert(forms.end(), {spelling_.word(true), spelling_.word(false)});
    if ((wanted & Schema::kInteger) != 0) forms.push_back(number(all, (wanted & Schema::kFraction) == 0));
    if ((wanted & Schema::kString) != 0 && !has_bare_strings) {
      for (JsonStrings& strings : spelling_.strings()) forms.push_back(string(all, strings));
    }
    if ((wanted & Schema::kArray) != 0) forms.push_back(array(all));
    if ((wanted & Schema::kObject) != 0) forms.push_back(object(all, role == Role::arguments));
    if (role != Role::member) return forms;
    return {builder_.sequence({options_.members->before_other, builder_.choice(forms)}),
            (wanted & Schema::kString) != 0 && has_bare_strings ? string(all, *bare_strings_) : nothing_};
  }

  JsonStrings& names_in(Role role) { return role == Role::name ? spelling_.free_names() : spelling_.words(); }

  /// A schema with properties or items but no type is taken to mean an object or an array.
  static unsigned implied_types(const Conjunction& all) {
    unsigned types = 0;
    for (const Schema* schema : all) {
      if (schema->lists_properties) types |= Schema::kObject;
      if (schema->item(0) != nullptr) types |= Schema::kArray;
    }
    return types != 0 ? types : Schema::kAnyType;
  }

  std::vector<Rule> branches(Conjunction others, const Schema& choice, Role role) {
    std::erase(others, &choice);
    std::vector<Conjunction> options;
    std::vector<Rule> rules;
    for (const Schema* option : choice.options) {
      conjoin(options.emplace_back(others), option, work_);
      rules.push_back(value(options.back(), role));
    }
    if (choice.has_exclusive_options && !are_disjoint(options, work_)) document_.report("oneOf", choice);
    return rules;
  }

  std::vector<Rule> listed_values(const Conjunction& all, const Schema& listing, Role role) {
    JsonStrings* bare = role == Role::member && bare_strings_ ? &*bare_strings_ : nullptr;
    if (role == Role::name || role == Role::member_name) bare = &names_in(role);
    std::vector<const Json*> values;
    std::vector<std::string_view> bare_texts;
    for (const auto& [key, json] : *listing.values) {
      if (!satisfies(*json, all, work_) || (role == Role::arguments && !json->is_object())) continue;
      if (bare != nullptr && json->is_string()) {
        bare_texts.emplace_back(json->get_ref<const std::string&>());
      } else {
        values.push_back(json);
      }
    }
    if (role == Role::arguments && options_.members != nullptr) fail("the arguments as a whole cannot be an enum");
    if (role == Role::value || role == Role::arguments) return {spelling_.constants(values)};
    std::vector<Rule> forms;
    if (bare != nullptr) forms.push_back(bare->one_of(bare_texts));
    if (role == Role::member) {
      forms.push_back(builder_.sequence({options_.members->before_other, spelling_.constants(values)}));
    }
    return forms;
  }

  Rule number(const Conjunction& all, bool only_integers) {
    NumberRange range;
    for (const Schema* schema : all) range.narrow(schema->range);
    const auto [entry, is_new] = numbers_.try_emplace({range.low, range.high, only_integers});
    if (is_new) entry->second = add_json_number(builder_, range, only_integers);
    return entry->second;
  }

  Rule string(const Conjunction& all, JsonStrings& spelled) {
    const Schema::Count length = common_count(all, &Schema::length);
    if (length.min > length.max) return nothing_;
    std::optional<StringAutomaton> strings = spelled.spellable();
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
    if (!strings) return spelled.of_length(length.min, length.max);
    if (const std::optional<Rule> rule = patterned_string(*strings, length, spelled)) return *rule;
    for (const Schema* schema : all) {
      if (schema->length.min > 0) document_.report("minLength", *schema);
      if (schema->length.max != Grammar::kUnbounded) document_.report("maxLength", *schema);
    }
    return spelled.accepted_by(*strings);
  }

  /// Empty if the lengths cannot be enforced.
  std::optional<Rule> patterned_string(const StringAutomaton& strings, Schema::Count length, JsonStrings& spelled) {
    if (length.min == 0 && length.max == Grammar::kUnbounded) return spelled.accepted_by(strings);
    std::optional<uint32_t> max;
    for (const uint32_t cap : kPatternLengthCaps) {
      if (length.min > cap) break;
      if (max && *max <= cap) continue;
      if (length.max != Grammar::kUnbounded) max = std::min(length.max, cap);
      if (const auto both = intersection(strings, strings_of_length(length.min, max), work_)) {
        const Rule rule = spelled.accepted_by(*both);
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

  Rule object(const Conjunction& all, bool is_arguments) {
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

    const MemberRules* punctuation = is_arguments ? options_.members : nullptr;
    std::vector<GrammarBuilder::Member> members;
    for (const Property& property : properties) {
      const Rule name = punctuation != nullptr ? text(property.name) : spelling_.name(property.name);
      const Rule rule = member(name, conjunction_for_property(all, property.name, work_), punctuation);
      members.push_back({satisfies(property.name, names, work_) ? rule : nothing_, property.required});
    }
    const bool has_room = count.max > properties.size();
    const Rule other = has_room ? other_member(all, names, properties, count.min > required, punctuation) : nothing_;

    const Rule separator = punctuation != nullptr ? punctuation->separator : comma_;
    const bool is_unordered = is_arguments && members.size() < Grammar::kMaxUnorderedMembers && count.min <= required &&
                              count.max == Grammar::kUnbounded;
    if (is_unordered) members.push_back({.rule = other, .may_repeat = true});
    const Rule body =
        is_unordered ? builder_.any_order(members, separator) : in_order(members, other, separator, count);
    return punctuation != nullptr ? body : builder_.sequence({text("{"), gap_, body, text("}")});
  }

  /// The members as they are listed, and then others.
  Rule in_order(const std::vector<GrammarBuilder::Member>& members, Rule other, Rule separator, Schema::Count count) {
    const Rule end = builder_.sequence({});
    const Rule next_other = builder_.sequence({separator, other});
    // Built from the end. `some` is one or more of the remaining members.
    Rule some = builder_.sequence({other, builder_.repeat(next_other, 0, fewer_by(count.max, members.size() + 1))});
    bool may_end = true;
    for (size_t i = members.size(); i-- > 0;) {
      const Rule rest = builder_.choice({may_end ? end : nothing_, builder_.sequence({separator, some})});
      const Rule present = builder_.sequence({members[i].rule, rest});
      some = members[i].is_required ? present : builder_.choice({present, some});
      may_end = may_end && !members[i].is_required;
    }
    return may_end && count.min == 0 ? builder_.choice({end, some}) : some;
  }

  /// Without `punctuation`, it is spelled as in JSON.
  Rule member(Rule name, const Conjunction& content, const MemberRules* punctuation) {
    if (punctuation == nullptr) return builder_.sequence({name, spelling_.colon(), value(content), gap_});
    return builder_.sequence({punctuation->before_name, name, value(content, Role::member), punctuation->after_value});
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
  Rule other_member(const Conjunction& all, const Conjunction& names, const std::vector<Property>& named,
                    bool may_be_needed, const MemberRules* punctuation) {
    Conjunction content;
    bool listed = false;
    bool invited = may_be_needed && named.empty();
    for (const Schema* schema : all) {
      conjoin(content, schema->other_properties, work_);
      listed = listed || schema->lists_properties;
      invited = invited || schema->other_properties != nullptr;
    }
    if ((listed && !invited) || common_types(content) == 0) return nothing_;

    const Role role = punctuation != nullptr ? Role::member_name : Role::name;
    Rule key = nothing_;
    if (named.empty()) {
      key = value(names, role);
    } else if (names.empty()) {
      std::vector<std::string_view> taken(named.size());
      std::transform(named.begin(), named.end(), taken.begin(), [](const Property& p) { return p.name; });
      JsonStrings& spelled = names_in(role);
      std::optional<StringAutomaton> others = strings_other_than(taken, work_);
      if (spelled.spellable()) others = intersection(*others, *spelled.spellable(), work_);
      if (!others) fail("the schema at {} lists too many names beside others", all.front()->place);
      key = spelled.accepted_by(*others);
    }
    return member(key, content, punctuation);
  }

  /// Locates the cause of an unsatisfiable schema by descending into unsatisfiable required properties and items.
  std::string place_of_conflict(Conjunction all) {
    const auto is_conflict = [&](const Conjunction& part) {
      const auto found = rules_.find({part, Role::value});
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
    return all.empty() ? "#" : all.front()->place;
  }

  GrammarBuilder& builder_;
  WorkLimit& work_;
  const SchemaOptions& options_;
  SchemaDocument document_;
  Spelling spelling_;
  std::optional<JsonStrings> bare_strings_;
  const Rule gap_, comma_, nothing_;
  std::map<Use, Rule> rules_;
  std::deque<std::pair<Use, Rule>> queue_;
  std::map<std::tuple<std::optional<Decimal>, std::optional<Decimal>, bool>, Rule> numbers_;
};

}  // namespace

SchemaRule add_json_schema(GrammarBuilder& builder, const Json& schema, const SchemaOptions& options) {
  return SchemaCompiler(builder, schema, options).compile();
}

}  // namespace lowbit

#include "text/grammar/json_schema.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "text/grammar/schema/array_rules.h"
#include "text/grammar/schema/negation.h"
#include "text/grammar/schema/object_rules.h"
#include "text/grammar/schema/scalar_rules.h"
#include "text/grammar/schema/schema_reader.h"
#include "text/grammar/schema/value_check.h"

namespace lowbit {
namespace {

// Every two branches of a oneOf are compared.
constexpr size_t kMaxExclusiveOptions = 500;

/// Defines a rule for each conjunction of schemas that the root leads to.
class SchemaCompiler {
 public:
  using Rule = GrammarBuilder::Rule;

  SchemaCompiler(GrammarBuilder& builder, const Json& schema, const SchemaOptions& options)
      : builder_(builder),
        work_(builder.work()),
        values_{builder, work_, options, read_schema(schema, work_)},
        negations_(values_.document, options.admits_unlisted, work_) {
    if (options.members == nullptr || options.members->string_end.empty()) return;
    bare_strings_.emplace(builder, options.members->before_string, builder.sequence({}),
                          strings_without(options.members->string_end, work_));
  }

  SchemaRule compile() {
    Conjunction root;
    conjoin(root, &values_.document.schemas.front(), work_);
    const Rule rule = values_.value(root, values_.options.is_arguments ? ValueRole::arguments : ValueRole::value);
    define_queued();
    restore_lost_values();
    if (!builder_.is_satisfiable(rule)) fail("no value satisfies the schema at {}", place_of_conflict(root));
    return {rule, {values_.document.unenforced.begin(), values_.document.unenforced.end()}};
  }

 private:
  static bool is_written_negation(const Schema* schema) { return schema->negated != nullptr && !schema->is_derived; }
  static bool is_name(ValueRole role) { return role == ValueRole::name || role == ValueRole::member_name; }

  void define_queued() {
    for (; !values_.undefined.empty(); values_.undefined.pop_front()) {
      const auto& [use, declared] = values_.undefined.front();
      builder_.define(declared, forms_of(use.first, use.second));
    }
  }

  /// Where negations leave nothing to generate, yet nothing proves that no value is valid, they are reported instead.
  void restore_lost_values() {
    while (!negated_uses_.empty()) {
      const auto [all, role] = std::move(negated_uses_.back());
      negated_uses_.pop_back();
      const Rule rule = values_.value(all, role);
      if (builder_.is_satisfiable(rule) || (!work_.runs_low() && negations_.is_contradictory(all))) continue;
      Conjunction relaxed = all;
      std::erase_if(relaxed, is_written_negation);
      const Rule relaxed_rule = values_.value(relaxed, role);
      const size_t known = negated_uses_.size();
      define_queued();
      if (negated_uses_.size() > known) {
        // The relaxed rule may have lost values too, so those come first.
        negated_uses_.emplace(negated_uses_.begin() + static_cast<ptrdiff_t>(known), all, role);
      } else if (builder_.is_satisfiable(relaxed_rule)) {
        report_negations(all);
        builder_.define(rule, {relaxed_rule});
      }
    }
  }

  void report_negations(const Conjunction& all) {
    for (const Schema* schema : all) {
      if (schema->negated != nullptr) values_.document.report("not", *schema);
    }
  }

  std::vector<Rule> forms_of(const Conjunction& all, ValueRole role) {
    unsigned types = common_types(all);
    if (is_name(role)) types &= Schema::kString;
    if (role == ValueRole::arguments) types &= Schema::kObject;
    if (types == 0) return {};
    const auto choice = std::ranges::find_if(all, [](const Schema* schema) { return !schema->options.empty(); });
    if (choice != all.end()) return branches(all, **choice, role);
    if (std::ranges::any_of(all, is_written_negation)) negated_uses_.emplace_back(all, role);
    if (const Schema* listing = find_listing(all)) return listed_values(all, *listing, role);
    if (std::ranges::any_of(all, &Schema::negated)) return variants(all, role);
    if (role == ValueRole::arguments) return {objects_.object(all, true)};
    return is_name(role) ? strings(all, role) : plain_forms(all, types & implied_types(all), role);
  }

  std::vector<Rule> plain_forms(const Conjunction& all, unsigned types, ValueRole role) {
    const auto takes = [&](unsigned type) { return (types & type) != 0; };
    Spelling& spelling = values_.spelling;
    std::vector<Rule> forms;
    if (takes(Schema::kNull)) forms.push_back(spelling.word(nullptr));
    if (takes(Schema::kBoolean)) forms.insert(forms.end(), {spelling.word(true), spelling.word(false)});
    if (takes(Schema::kNumber)) forms.push_back(scalars_.number(all, types));
    if (takes(Schema::kArray)) forms.push_back(add_json_array(values_, all));
    if (takes(Schema::kObject)) forms.push_back(objects_.object(all, false));
    const Rule string = takes(Schema::kString) ? builder_.choice(strings(all, role)) : values_.nothing;
    return in_role(std::move(forms), string, role);
  }

  /// Under MemberRules, puts before each form what comes after the name.
  std::vector<Rule> in_role(std::vector<Rule> others, Rule string, ValueRole role) {
    const bool is_bare = role == ValueRole::member && bare_strings_;
    if (!is_bare) others.push_back(string);
    if (role != ValueRole::member) return others;
    return {builder_.sequence({values_.options.members->before_other, builder_.choice(others)}),
            is_bare ? string : values_.nothing};
  }

  std::vector<JsonStrings*> spellings_of(ValueRole role) {
    if (role == ValueRole::name) return values_.spelling.free_names();
    if (role == ValueRole::member_name) return {&values_.spelling.words()};
    if (role == ValueRole::member && bare_strings_) return {&*bare_strings_};
    return values_.spelling.strings();
  }

  std::vector<Rule> strings(const Conjunction& all, ValueRole role) {
    std::vector<Rule> forms;
    for (JsonStrings* spelled : spellings_of(role)) forms.push_back(scalars_.string(all, *spelled));
    return forms;
  }

  /// A schema with properties or items but no type is taken to mean an object or an array.
  static unsigned implied_types(const Conjunction& all) {
    unsigned types = 0;
    for (const Schema* schema : all) {
      if (schema->states_type) return Schema::kAnyType;
      if (schema->lists_properties) types |= Schema::kObject;
      if (schema->item(0) != nullptr && !schema->is_derived) types |= Schema::kArray;
    }
    return types != 0 ? types : Schema::kAnyType;
  }

  std::vector<Rule> branches(Conjunction others, const Schema& choice, ValueRole role) {
    std::erase(others, &choice);
    std::vector<Conjunction> options;
    for (const Schema* option : choice.options) {
      work_.spend(others.size());
      conjoin(options.emplace_back(others), option, work_);
    }
    if (choice.has_exclusive_options && !make_exclusive(options, choice)) values_.document.report("oneOf", choice);
    std::vector<Rule> rules;
    rules.reserve(options.size());
    for (const Conjunction& option : options) rules.push_back(values_.value(option, role));
    return rules;
  }

  /// Adds to each option the negations of those that it may overlap. False if that takes too much work.
  bool make_exclusive(std::vector<Conjunction>& options, const Schema& choice) {
    if (options.size() > kMaxExclusiveOptions) return false;
    std::vector<std::pair<size_t, size_t>> overlaps;
    for (size_t i = 0; i < options.size(); ++i) {
      for (size_t j = 0; j < i; ++j) {
        if (are_plainly_disjoint(options[i], options[j], work_)) continue;
        if (work_.runs_low()) return false;
        overlaps.insert(overlaps.end(), {{i, j}, {j, i}});
      }
    }
    for (const auto& [option, other] : overlaps) {
      const Schema*& negation = exclusions_[{&choice, other}];
      if (negation == nullptr)
        negation = &values_.document.add_negation(choice.options[other], "oneOf", choice.place, work_);
      options[option].push_back(negation);
    }
    return true;
  }

  std::vector<Rule> variants(const Conjunction& all, ValueRole role) {
    const auto resolved = negations_.resolve(all);
    if (!resolved) {
      report_negations(all);
      return {values_.value(without_negations(all), role)};
    }
    std::vector<Rule> rules;
    for (const Conjunction& variant : *resolved) rules.push_back(values_.value(variant, role));
    return rules;
  }

  std::vector<Rule> listed_values(const Conjunction& all, const Schema& listing, ValueRole role) {
    if (role == ValueRole::arguments && values_.options.members != nullptr)
      fail("the arguments as a whole cannot be an enum");
    std::vector<const Json*> others;
    std::vector<std::string_view> texts;
    for (const auto& [key, json] : *listing.values) {
      if ((role == ValueRole::arguments && !json->is_object()) || !satisfies(*json, all, Leaning::narrow, work_))
        continue;
      if (json->is_string()) {
        texts.emplace_back(json->get_ref<const std::string&>());
      } else if (!is_name(role)) {
        others.push_back(json);
      }
    }
    std::vector<Rule> spelled_texts;
    for (JsonStrings* spelled : spellings_of(role)) {
      if (!texts.empty()) spelled_texts.push_back(spelled->one_of(texts));
    }
    const Rule constants = others.empty() ? values_.nothing : values_.spelling.constants(others);
    return in_role({constants}, builder_.choice(spelled_texts), role);
  }

  /// Locates the cause of an unsatisfiable schema by descending into unsatisfiable required properties and items.
  std::string place_of_conflict(Conjunction all) {
    const auto is_conflict = [&](const Conjunction& part) {
      return std::ranges::any_of(std::array{ValueRole::value, ValueRole::member}, [&](ValueRole role) {
        const auto found = values_.declared.find({part, role});
        return found != values_.declared.end() && !builder_.is_satisfiable(found->second);
      });
    };
    for (std::set<Conjunction> seen; seen.insert(all).second;) {
      std::vector<Conjunction> parts;
      if (common_count(all, &Schema::item_count).min > 0) parts.push_back(conjunction_for_item(all, 0, work_));
      for (const NamedProperty& property : named_properties(all, work_)) {
        if (property.is_required) parts.push_back(conjunction_for_property(all, property.name, Leaning::narrow, work_));
      }
      const auto part = std::ranges::find_if(
          parts, [&](const Conjunction& one) { return common_types(one) == 0 || is_conflict(one); });
      if (part != parts.end()) all = *part;
    }
    return all.empty() ? "#" : all.front()->place;
  }

  GrammarBuilder& builder_;
  WorkLimit& work_;
  ValueRules values_;
  ScalarRules scalars_{values_};
  ObjectRules objects_{values_};
  NegationResolver negations_;
  std::optional<JsonStrings> bare_strings_;
  /// By a oneOf and the index of an option: the negation of that option.
  std::map<std::pair<const Schema*, size_t>, const Schema*> exclusions_;
  std::vector<ValueRules::Use> negated_uses_;
};

}  // namespace

SchemaRule add_json_schema(GrammarBuilder& builder, const Json& schema, const SchemaOptions& options) {
  return SchemaCompiler(builder, schema, options).compile();
}

}  // namespace lowbit

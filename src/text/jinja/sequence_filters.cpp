#include <algorithm>

#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"
#include "text/jinja/strings.h"

namespace lowbit::jinja {
namespace {

Value generator(Items items) {
  return List{std::move(items), List::Type::generator};
}

bool is_generator(const Value& value) {
  return value.is(Kind::list) && value.list().type == List::Type::generator;
}

/// Jinja's selecting and mapping filters take any false value, none included, as empty.
Items iterate_if_true(const Value& value) {
  return value.is_true() ? iterate(value) : Items();
}

/// Follows a path such as "function.name" or "calls.0". None leads to the item itself.
/// Unless it is none, `fallback` stands in for each step that is undefined.
Value follow(Value item, const Value& path, const Value& fallback = None()) {
  const auto step = [&](const Value& key) {
    const Value next = get_item(item, key);
    return next.is(Kind::undefined) && !fallback.is(Kind::none) ? fallback : next;
  };
  if (path.is(Kind::none)) return item;
  if (!path.is(Kind::string)) return step(path);
  for (const Value& part : split(path.text(), Text("."), -1)) {
    const bool numeric = part.is_true() && part.text().view().find_first_not_of("0123456789") == std::string_view::npos;
    item = step(numeric ? apply_filter("int", part, {}) : part);
  }
  return item;
}

/// Pairs each item with what it is ordered by.
Dict::Entries with_keys(const Items& items, bool case_sensitive, const Value& path) {
  Dict::Entries entries;
  for (const Value& item : items) {
    const Value key = follow(item, path);
    entries.emplace_back(key.is(Kind::string) && !case_sensitive ? change_case(key.text(), Case::lower) : key, item);
  }
  return entries;
}

Dict::Entries take_keys(const Value& sequence, Arguments& arguments) {
  const bool case_sensitive = arguments.take("case_sensitive", false).is_true();
  return with_keys(iterate(sequence), case_sensitive, arguments.take("attribute", None()));
}

Value sorted(Dict::Entries entries, bool descending) {
  sort_by_key(entries, descending);
  Items items;
  for (const auto& entry : entries) items.push_back(entry.second);
  return List{std::move(items)};
}

Value sort(Self self, Arguments& arguments) {
  const bool descending = arguments.take("reverse", false).is_true();
  return sorted(take_keys(self, arguments), descending);
}

Value dictsort(Self self, Arguments& arguments) {
  const bool case_sensitive = arguments.take("case_sensitive", false).is_true();
  const Text by = arguments.take("by", Text("key")).text();
  if (by.view() != "key" && by.view() != "value") fail("'dictsort' cannot sort by '{}'", by.view());
  return sorted(with_keys(pairs_of(self.dict()), case_sensitive, by.view() == "key" ? 0 : 1),
                arguments.take("reverse", false).is_true());
}

template <bool kLargest>
Value extreme(Self self, Arguments& arguments) {
  const Dict::Entries entries = take_keys(self, arguments);
  const auto best = std::min_element(entries.begin(), entries.end(), [](const auto& a, const auto& b) {
    return kLargest ? less(b.first, a.first) : less(a.first, b.first);
  });
  return best == entries.end() ? Value() : best->second;
}

Value unique(Self self, Arguments& arguments) {
  Dict seen;
  Items items;
  for (const auto& [key, item] : take_keys(self, arguments)) {
    if (seen.find(key)) continue;
    seen.set(key, None());
    items.push_back(item);
  }
  return generator(std::move(items));
}

Value keep_if(const Value& sequence, const Value& path, Arguments& arguments, bool wanted) {
  const std::optional<Value> test = arguments.take("test");
  const Arguments rest = arguments.take_rest();
  Items kept;
  for (const Value& item : iterate_if_true(sequence)) {
    const Value subject = follow(item, path);
    if ((test ? apply_test(test->text().view(), subject, rest) : subject.is_true()) == wanted) kept.push_back(item);
  }
  return generator(std::move(kept));
}

Value map(Self self, Arguments& arguments) {
  Items items = iterate_if_true(self);
  if (const std::optional<Value> filter = arguments.take("filter")) {
    // Each `map` named here would be one more level of recursion, which nothing else counts.
    if (filter->text().view() == "map") fail("mapping the filter 'map' is not supported");
    const Arguments rest = arguments.take_rest();
    for (Value& item : items) item = apply_filter(filter->text().view(), item, rest);
    return generator(std::move(items));
  }
  const Value path = arguments.need("attribute");
  const Value fallback = arguments.take("default", None());
  for (Value& item : items) item = follow(item, path, fallback);
  return generator(std::move(items));
}

Value join_filter(Self self, Arguments& arguments) {
  const Text separator = to_text(arguments.take("d", Text()));
  const Value path = arguments.take("attribute", None());
  Items items = iterate(self);
  for (Value& item : items) item = to_text(follow(item, path));
  return join(items, separator);
}

Value sum(Self self, Arguments& arguments) {
  const Value path = arguments.take("attribute", None());
  Value total = arguments.take("start", 0);
  for (const Value& item : iterate(self)) total = add(total, follow(item, path));
  return total;
}

Value first(Self self, Arguments&) {
  if (self.is(Kind::list)) {
    const List& list = self.list();
    if (list.consumed == list.items.size()) return {};
    return list.items[is_generator(self) ? list.consumed++ : 0];
  }
  const Items items = iterate(self);
  return items.empty() ? Value() : items.front();
}

Value last(Self self, Arguments&) {
  if (length(self) == 0) return {};
  return self.is(Kind::list) ? self.list().items.back() : iterate(self).back();
}

Value reverse(Self self, Arguments&) {
  Items items = iterate(self);
  std::reverse(items.begin(), items.end());
  if (self.is(Kind::string)) return join(items, Text());
  return List{std::move(items), is_generator(self) ? List::Type::list : List::Type::generator};
}

constexpr Builtin kSequenceFilters[] = {
    {"length", [](Self v, Arguments&) -> Value { return length(v); }},
    {"count", [](Self v, Arguments&) -> Value { return length(v); }},
    {"list", [](Self v, Arguments&) -> Value { return List{iterate(v)}; }},
    {"items", [](Self v, Arguments&) { return generator(v.is(Kind::undefined) ? Items() : pairs_of(v.dict())); }},
    {"join", join_filter},
    {"map", map},
    {"select", [](Self v, Arguments& a) { return keep_if(v, None(), a, true); }},
    {"reject", [](Self v, Arguments& a) { return keep_if(v, None(), a, false); }},
    {"selectattr", [](Self v, Arguments& a) { return keep_if(v, a.need("attribute"), a, true); }},
    {"rejectattr", [](Self v, Arguments& a) { return keep_if(v, a.need("attribute"), a, false); }},
    {"first", first},
    {"last", last},
    {"reverse", reverse},
    {"sort", sort},
    {"dictsort", dictsort},
    {"unique", unique},
    {"min", extreme<false>},
    {"max", extreme<true>},
    {"sum", sum},
};

}  // namespace

std::span<const Builtin> sequence_filters() {
  return kSequenceFilters;
}

}  // namespace lowbit::jinja

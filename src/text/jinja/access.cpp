#include "text/jinja/access.h"

#include <algorithm>

#include "base/error.h"
#include "text/jinja/builtins.h"
#include "text/jinja/characters.h"
#include "text/jinja/strings.h"

namespace lowbit::jinja {
namespace {

Value loop_attribute(Loop& loop, const Text& attribute) {
  const std::string_view name = attribute.view();
  if (name == "index0") return loop.index;
  if (name == "index") return loop.index + 1;
  if (name == "first") return loop.index == 0;
  if (name == "depth0") return 0;
  if (name == "depth") return 1;
  if (name == "previtem" && loop.index > 0) return loop.fetched[loop.index - 1];
  if (name == "last") return !loop.has_item(loop.index + 1);
  if (name == "length") return loop.length();
  if (name == "revindex") return loop.length() - loop.index;
  if (name == "revindex0") return loop.length() - loop.index - 1;
  if (name == "nextitem" && loop.has_item(loop.index + 1)) return loop.fetched[loop.index + 1];
  return Undefined{attribute};
}

bool can_be_indexed(const Value& value) {
  return value.is(Kind::string) || (value.is(Kind::list) && value.list().is_indexable());
}

/// The offset that lies `count` characters after `offset`.
size_t advance(std::string_view bytes, size_t offset, int64_t count) {
  for (; count > 0; --count) offset = character_at(bytes, offset).end;
  return offset;
}

Text substring(const Text& text, int64_t first, int64_t count) {
  const std::string_view bytes = text.read();
  const size_t begin = advance(bytes, 0, first);
  return text.slice(begin, advance(bytes, begin, count));
}

Value element(const Value& sequence, int64_t index) {
  const auto size = static_cast<int64_t>(length(sequence));
  if (index < 0) index += size;
  if (index < 0 || index >= size) return {};
  if (sequence.is(Kind::string)) return substring(sequence.text(), index, 1);
  return sequence.list().items[static_cast<size_t>(index)];
}

struct Stride {
  int64_t first;
  int64_t count;
  int64_t step;
};

Stride resolve_slice(int64_t size, const Value& start, const Value& stop, const Value& step) {
  const int64_t by = step.is(Kind::none) ? 1 : std::clamp(step.integer(), -size - 1, size + 1);
  if (by == 0) fail("the step of a slice is zero");
  const int64_t lowest = by > 0 ? 0 : -1;
  const int64_t highest = lowest + size;
  const auto bound = [&](const Value& given, int64_t fallback) {
    if (given.is(Kind::none)) return fallback;
    return std::clamp(given.integer() < 0 ? given.integer() + size : given.integer(), lowest, highest);
  };
  const int64_t first = bound(start, by > 0 ? lowest : highest);
  const int64_t end = bound(stop, by > 0 ? highest : lowest);
  return {first, std::max<int64_t>(0, (end - first + by + (by > 0 ? -1 : 1)) / by), by};
}

Items pick(const Items& items, const Stride& stride) {
  Items picked;
  picked.reserve(static_cast<size_t>(stride.count));
  for (int64_t i = 0; i < stride.count; ++i)
    picked.push_back(items[static_cast<size_t>(stride.first + i * stride.step)]);
  return picked;
}

}  // namespace

Value get_attribute(const Value& object, const Text& name) {
  if (object.is(Kind::undefined)) object.reject("an object");
  if (const Builtin* method = find_builtin(methods_of(object), name.view()))
    return Function{method->name, object, method->body};
  if (object.is(Kind::loop)) return loop_attribute(object.loop(), name);
  const Value* entry = nullptr;
  if (object.is(Kind::dict)) entry = object.dict().find(name);
  if (object.is(Kind::name_space)) entry = object.name_space().find(name);
  return entry ? *entry : Undefined{name};
}

Value get_item(const Value& object, const Value& key) {
  if (object.is(Kind::undefined)) object.reject("an object");
  if (can_be_indexed(object) && key.is_integral()) return element(object, key.integer());
  if (object.is(Kind::dict)) {
    if (const Value* entry = object.dict().find(key)) return *entry;
  }
  return key.is(Kind::string) ? get_attribute(object, key.text()) : Value();
}

Value get_slice(const Value& object, const Value& start, const Value& stop, const Value& step) {
  if (!can_be_indexed(object)) object.reject("a list or a string");
  const Stride stride = resolve_slice(static_cast<int64_t>(length(object)), start, stop, step);
  if (object.is(Kind::list)) return List{pick(object.list().items, stride), object.list().type};
  if (stride.step == 1) return substring(object.text(), stride.first, stride.count);
  return join(pick(characters_of(object.text()), stride), Text());
}

size_t length(const Value& value) {
  if (value.is(Kind::undefined)) return 0;
  if (value.is(Kind::string)) return count_characters(value.text().read());
  if (value.is(Kind::dict)) return value.dict().entries().size();
  if (!value.is(Kind::list) || value.list().type == List::Type::generator) value.reject("something with a length");
  return value.list().items.size();
}

Items iterate(const Value& value) {
  if (value.is(Kind::undefined)) return {};
  if (value.is(Kind::string)) return characters_of(value.text());
  if (value.is(Kind::dict)) {
    Items keys;
    for (const auto& entry : value.dict().entries()) keys.push_back(entry.first);
    return keys;
  }
  const List& list = value.list();
  if (list.type != List::Type::generator) return list.items;
  return {list.items.begin() + static_cast<ptrdiff_t>(std::exchange(list.consumed, list.items.size())),
          list.items.end()};
}

Items pairs_of(const Dict& dict) {
  Items pairs;
  for (const auto& [key, value] : dict.entries()) pairs.emplace_back(List{{key, value}, List::Type::tuple});
  return pairs;
}

}  // namespace lowbit::jinja

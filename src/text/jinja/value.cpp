#include "text/jinja/value.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/error.h"

namespace lowbit::jinja {
namespace {

constexpr int kMaxNesting = 256;

std::string_view describe(const Value& value) {
  constexpr std::array kKinds = {"undefined", "none",   "a boolean",   "an integer", "a float",   "a string",
                                 "a list",    "a dict", "a namespace", "a loop",     "a function"};
  constexpr std::array kLists = {"a list", "a tuple", "a range", "a dict view", "a generator"};
  if (value.is(Kind::list)) return kLists.at(static_cast<size_t>(value.list().type));
  return kKinds.at(static_cast<size_t>(value.kind()));
}

bool equal_lists(const List& left, const List& right) {
  return left.type == right.type &&
         std::equal(left.items.begin(), left.items.end(), right.items.begin(), right.items.end(), equal);
}

bool equal_dicts(const Dict& left, const Dict& right) {
  return left.entries().size() == right.entries().size() &&
         std::all_of(left.entries().begin(), left.entries().end(), [&](const auto& entry) {
           const Value* other = right.find(entry.first);
           return other && equal(entry.second, *other);
         });
}

}  // namespace

Value::Value(List list) {
  for (const Value& item : list.items) enclose(item);
  data_ = std::shared_ptr<const List>(share(std::move(list)));
}

Value::Value(Dict dict) {
  for (const auto& [key, value] : dict.entries()) {
    enclose(key);
    enclose(value);
  }
  data_ = std::shared_ptr<const Dict>(share(std::move(dict)));
}

Value::Value(Function function) {
  enclose(function.self);
  data_ = std::shared_ptr<const Function>(share(std::move(function)));
}

Value::Value(std::shared_ptr<Loop> loop, const Value& source) : data_(std::move(loop)) {
  enclose(source);
}

void Value::enclose(const Value& inner) {
  if (inner.nesting_ >= kMaxNesting) fail("a value nests more than {} levels deep", kMaxNesting);
  nesting_ = std::max(nesting_, inner.nesting_ + 1);
}

bool Value::is_true() const {
  switch (kind()) {
    case Kind::undefined:
    case Kind::none:
      return false;
    case Kind::boolean:
    case Kind::integer:
    case Kind::real:
      return number() != 0;
    case Kind::string:
      return !text().empty();
    case Kind::list:
      return list().type == List::Type::generator || !list().items.empty();
    case Kind::dict:
      return !dict().entries().empty();
    default:
      return true;
  }
}

template <class T>
const T& Value::get(std::string_view expected) const {
  const T* held = std::get_if<T>(&data_);
  if (!held) reject(expected);
  return *held;
}

int64_t Value::integer() const {
  return is(Kind::boolean) ? int64_t{std::get<bool>(data_)} : get<int64_t>("an integer");
}

double Value::number() const {
  return is_integral() ? static_cast<double>(integer()) : get<double>("a number");
}

const Text& Value::text() const {
  return get<Text>("a string");
}

const List& Value::list() const {
  return *get<std::shared_ptr<const List>>("a list");
}

const Dict& Value::dict() const {
  return *get<std::shared_ptr<const Dict>>("a dict");
}

Dict& Value::name_space() const {
  return *get<Dict*>("a namespace");
}

Loop& Value::loop() const {
  return *get<std::shared_ptr<Loop>>("a loop");
}

const Function& Value::function() const {
  return *get<std::shared_ptr<const Function>>("a function");
}

void Value::reject(std::string_view expected) const {
  const auto* undefined = std::get_if<Undefined>(&data_);
  if (undefined && !undefined->name.empty()) fail("'{}' is undefined", undefined->name.view());
  fail("expected {}, found {}", expected, describe(*this));
}

size_t Dict::position(const Value& key) const {
  if (key.is(Kind::dict) || (key.is(Kind::list) && key.list().type == List::Type::list)) key.reject("a key");
  size_t index = 0;
  while (index < entries_.size() && !equal(entries_[index].first, key)) ++index;
  return index;
}

const Value* Dict::find(const Value& key) const {
  const size_t index = position(key);
  return index < entries_.size() ? &entries_[index].second : nullptr;
}

void Dict::set(const Value& key, Value value) {
  const size_t index = position(key);
  if (index == entries_.size()) entries_.emplace_back(key, Value());
  entries_[index].second = std::move(value);
}

bool Loop::has_item(size_t position) {
  while (position >= fetched.size()) {
    std::optional<Value> item = fetch ? fetch() : std::nullopt;
    if (!item) return false;
    fetched.push_back(std::move(*item));
  }
  return true;
}

size_t Loop::length() {
  has_item(std::numeric_limits<size_t>::max());
  return fetched.size();
}

bool equal(const Value& left, const Value& right) {
  Budget::spend();
  if (left.is_integral() && right.is_integral()) return left.integer() == right.integer();
  if (left.is_number() && right.is_number()) return left.number() == right.number();
  if (left.kind() != right.kind()) return false;
  switch (left.kind()) {
    case Kind::string:
      return left.text().size() == right.text().size() && left.text().read() == right.text().view();
    case Kind::list:
      return equal_lists(left.list(), right.list());
    case Kind::dict:
      return equal_dicts(left.dict(), right.dict());
    case Kind::name_space:
      return &left.name_space() == &right.name_space();
    case Kind::loop:
      return &left.loop() == &right.loop();
    case Kind::function:
      return &left.function() == &right.function();
    default:
      return true;
  }
}

}  // namespace lowbit::jinja

#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>

#include "text/jinja/budget.h"
#include "text/jinja/text.h"

namespace lowbit::jinja {

class Arguments;
class Dict;
class Value;
struct Function;
struct List;
struct Loop;

using Items = MeteredVector<Value>;

/// Prints as nothing, is false and empty, and fails in any other use.
struct Undefined {
  Text name;
};

struct None {};

/// A Python value. All are immutable but namespaces, which the renderer owns: so values form no cycle, and their
/// nesting is bounded as they are built.
class Value {
 public:
  enum class Kind { undefined, none, boolean, integer, real, string, list, dict, name_space, loop, function };

  Value() = default;
  Value(Undefined undefined) : data_(std::move(undefined)) {}
  Value(None none) : data_(none) {}
  template <std::same_as<bool> Bool>
  Value(Bool boolean) : data_(boolean) {}
  Value(int64_t integer) : data_(integer) {}
  Value(int integer) : data_(int64_t{integer}) {}
  Value(size_t count) : data_(static_cast<int64_t>(count)) {}
  Value(double real) : data_(real) {}
  Value(Text text) : data_(std::move(text)) {}
  Value(List list);
  Value(Dict dict);
  Value(Function function);
  explicit Value(Dict* name_space) : data_(name_space) {}
  Value(std::shared_ptr<Loop> loop, const Value& source);

  Kind kind() const { return static_cast<Kind>(data_.index()); }
  bool is(Kind wanted) const { return kind() == wanted; }
  /// As in Python, booleans are integers, and integers are numbers.
  bool is_integral() const { return is(Kind::boolean) || is(Kind::integer); }
  bool is_number() const { return is_integral() || is(Kind::real); }
  bool is_true() const;

  /// Each fails on a value of another kind.
  int64_t integer() const;
  double number() const;
  const Text& text() const;
  const List& list() const;
  const Dict& dict() const;
  Dict& name_space() const;
  Loop& loop() const;
  const Function& function() const;

  /// Fails, saying that this value is not what was `expected`, such as "a string".
  [[noreturn]] void reject(std::string_view expected) const;

 private:
  template <class T>
  const T& get(std::string_view expected) const;
  void enclose(const Value& inner);

  std::variant<Undefined, None, bool, int64_t, double, Text, std::shared_ptr<const List>, std::shared_ptr<const Dict>,
               Dict*, std::shared_ptr<Loop>, std::shared_ptr<const Function>>
      data_;
  int nesting_ = 0;
};

using Kind = Value::Kind;

/// Any of Python's sequences and iterators. Templates can tell them apart: a generator is true even when empty, has
/// no length, and is used up by reading it.
struct List {
  enum class Type { list, tuple, range, dict_view, generator };

  Items items;
  Type type = Type::list;
  mutable size_t consumed = 0;  ///< The items of a generator that have been read.

  bool is_indexable() const { return type != Type::dict_view && type != Type::generator; }
};

/// Keys stay in the order of insertion.
class Dict {
 public:
  using Entries = MeteredVector<std::pair<Value, Value>>;

  Dict() = default;
  /// The keys must differ.
  explicit Dict(Entries entries) : entries_(std::move(entries)) {}

  const Entries& entries() const { return entries_; }
  const Value* find(const Value& key) const;
  void set(const Value& key, Value value);

 private:
  size_t position(const Value& key) const;

  Entries entries_;
};

/// A macro, a global function, or a method bound to `self`.
struct Function {
  std::string_view name;
  Value self;
  std::function<Value(const Value& self, Arguments& arguments)> body;
};

/// The `loop` variable. Items are fetched only when needed, since a loop's condition may read what its body changes.
struct Loop {
  std::function<std::optional<Value>()> fetch;
  Items fetched{};
  size_t index = 0;

  bool has_item(size_t position);
  size_t length();
};

/// Python's `==`.
bool equal(const Value& left, const Value& right);

}  // namespace lowbit::jinja

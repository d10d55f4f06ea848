#include "io/metadata.h"

#include <limits>

#include "base/error.h"
#include "io/byte_reader.h"
#include "io/gguf_types.h"
#include "io/printable.h"

namespace lowbit {
namespace {

/// Reads one key's value, or in turn the elements of its array, as the kind that a getter asks for.
class ValueReader {
 public:
  ValueReader(std::string_view key, const Metadata::Entry& entry, std::string_view kind)
      : key_(key), kind_(kind), type_(static_cast<GgufValue>(entry.type)), bytes_(entry.bytes, "the GGUF metadata") {}

  /// Returns the number of elements.
  size_t enter_array() {
    expect(GgufValue::array);
    type_ = bytes_.read<GgufValue>();
    const auto count = bytes_.read<uint64_t>();
    bytes_.require(count, 1);
    return count;
  }

  bool boolean() {
    expect(GgufValue::boolean);
    return bytes_.read<uint8_t>() != 0;
  }

  int64_t integer() {
    switch (type_) {
      case GgufValue::u8:
        return bytes_.read<uint8_t>();
      case GgufValue::i8:
        return bytes_.read<int8_t>();
      case GgufValue::u16:
        return bytes_.read<uint16_t>();
      case GgufValue::i16:
        return bytes_.read<int16_t>();
      case GgufValue::u32:
        return bytes_.read<uint32_t>();
      case GgufValue::i32:
        return bytes_.read<int32_t>();
      case GgufValue::i64:
        return bytes_.read<int64_t>();
      case GgufValue::u64:
        return to_signed(bytes_.read<uint64_t>());
      default:
        refuse();
    }
  }

  int64_t integer_or_boolean() { return type_ == GgufValue::boolean ? int64_t{boolean()} : integer(); }

  double number() {
    if (type_ == GgufValue::f32) return bytes_.read<float>();
    if (type_ == GgufValue::f64) return bytes_.read<double>();
    return static_cast<double>(integer());
  }

  std::string_view string() {
    expect(GgufValue::string);
    return bytes_.read_string();
  }

 private:
  [[noreturn]] void refuse() const {
    fail("the GGUF key {} should be {}; convert the model again", printable(key_), kind_);
  }

  void expect(GgufValue type) const {
    if (type_ != type) refuse();
  }

  int64_t to_signed(uint64_t value) const {
    if (value > uint64_t{std::numeric_limits<int64_t>::max()}) {
      fail("the GGUF key {} is too large ({}); convert the model again", printable(key_), value);
    }
    return static_cast<int64_t>(value);
  }

  std::string_view key_;
  std::string_view kind_;
  GgufValue type_;
  ByteReader bytes_;
};

template <class Value>
std::optional<Value> get(const Metadata& metadata, std::string_view key, std::string_view kind,
                         Value (ValueReader::*read)()) {
  if (!metadata.contains(key)) return std::nullopt;
  ValueReader reader(key, metadata.entries().at(key), kind);
  return (reader.*read)();
}

template <class Element, class Value>
std::optional<std::vector<Element>> get_array(const Metadata& metadata, std::string_view key, std::string_view kind,
                                              Value (ValueReader::*read)()) {
  if (!metadata.contains(key)) return std::nullopt;
  ValueReader reader(key, metadata.entries().at(key), kind);
  const size_t count = reader.enter_array();
  if (count > Metadata::kMaxElements) {
    fail("the GGUF key {} has {} elements; the limit is {}", printable(key), count, Metadata::kMaxElements);
  }
  std::vector<Element> elements(count);
  for (Element& element : elements) element = static_cast<Element>((reader.*read)());
  return elements;
}

}  // namespace

bool Metadata::is_array(std::string_view key) const {
  return contains(key) && static_cast<GgufValue>(entries_.at(key).type) == GgufValue::array;
}

std::optional<bool> Metadata::boolean(std::string_view key) const {
  return get(*this, key, "true or false", &ValueReader::boolean);
}

std::optional<int64_t> Metadata::integer(std::string_view key) const {
  return get(*this, key, "an integer", &ValueReader::integer);
}

std::optional<double> Metadata::number(std::string_view key) const {
  return get(*this, key, "a number", &ValueReader::number);
}

std::optional<std::string_view> Metadata::string(std::string_view key) const {
  return get(*this, key, "a string", &ValueReader::string);
}

std::optional<std::vector<int64_t>> Metadata::integers(std::string_view key) const {
  return get_array<int64_t>(*this, key, "an array of integers", &ValueReader::integer_or_boolean);
}

std::optional<std::vector<float>> Metadata::numbers(std::string_view key) const {
  return get_array<float>(*this, key, "an array of numbers", &ValueReader::number);
}

std::optional<std::vector<std::string_view>> Metadata::strings(std::string_view key) const {
  return get_array<std::string_view>(*this, key, "an array of strings", &ValueReader::string);
}

}  // namespace lowbit

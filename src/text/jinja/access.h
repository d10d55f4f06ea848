#pragma once

#include "text/jinja/value.h"

// Attributes, indexing, slicing and iteration. Strings are sequences of code points.
namespace lowbit::jinja {

/// `object.name`: a method, else an entry, else undefined.
Value get_attribute(const Value& object, const Text& name);
/// `object[key]`: an entry, else a method, else undefined.
Value get_item(const Value& object, const Value& key);
/// `object[start:stop:step]`, with none for a part that is left out.
Value get_slice(const Value& object, const Value& start, const Value& stop, const Value& step);

size_t length(const Value& value);
/// What a `for` loop would visit.
Items iterate(const Value& value);
/// A dict's entries as (key, value) tuples.
Items pairs_of(const Dict& dict);

}  // namespace lowbit::jinja

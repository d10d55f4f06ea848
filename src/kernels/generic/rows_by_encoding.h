#pragma once

#include "kernels/generic/lanes.h"
#include "kernels/kernel.h"

/// Filling a table at compile time.
namespace lowbit {
namespace {

constexpr int kEncodingCount = std::extent_v<decltype(encodings::kAll)>;

template <class Row>
struct RowList {
  Row rows[4 * kEncodingCount]{};
  size_t count = 0;

  constexpr void add(const Row& row) { rows[count++] = row; }
  constexpr Table<Row> table() const { return {rows, count}; }
};

template <const auto& kEncodings, class Row, class AddRows, int... kIndex>
constexpr RowList<Row> add_rows(RowList<Row> list, const AddRows& add, std::integer_sequence<int, kIndex...> /*all*/) {
  (add.template operator()<*kEncodings[kIndex]>(list), ...);
  return list;
}

/// `list`, and after it the rows that `add<encoding>(list)` adds for each of `kEncodings`.
template <const auto& kEncodings = encodings::kAll, class Row, class AddRows>
constexpr RowList<Row> for_each_encoding(const RowList<Row>& list, const AddRows& add) {
  return add_rows<kEncodings>(list, add, std::make_integer_sequence<int, sizeof kEncodings / sizeof *kEncodings>{});
}

using MatmulRows = RowList<MatmulKernel>;

}  // namespace
}  // namespace lowbit

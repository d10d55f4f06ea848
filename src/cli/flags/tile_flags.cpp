#include "cli/flags/tile_flags.h"

#include <charconv>
#include <optional>
#include <string_view>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/names.h"

namespace lowbit {
namespace {

constexpr size_t kLargestScaleGroup = size_t{1} << 30;

std::optional<size_t> parse_size(std::string_view text, size_t largest) {
  size_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || end != text.data() + text.size() || size == 0 || size > largest) return std::nullopt;
  return size;
}

void parse_tile(const std::string& value, Tiling& tiling) {
  const size_t cross = value.find_first_of("xX");
  const auto rows = parse_size(value.substr(0, cross), Tiling::kLongestSide);
  const auto columns = parse_size(cross == std::string::npos ? "" : value.substr(cross + 1), Tiling::kLongestSide);
  if (!rows || !columns) {
    throw UsageError(fmt::format("--tile takes outputs x inputs, each from 1 to {}, such as 32x32, not \"{}\"",
                                 Tiling::kLongestSide, value));
  }
  if (*rows * *columns % 2 != 0) {
    throw UsageError(fmt::format("--tile {} would end in half a byte; make one side even", value));
  }
  tiling.rows = *rows;
  tiling.columns = *columns;
}

void parse_scale(const std::string& value, Tiling& tiling) {
  if (const std::optional<size_t> group = parse_size(value, kLargestScaleGroup)) {
    tiling.scale = Tiling::Scale::group;
    tiling.group = *group;
    return;
  }
  const std::string name = lower_case(value);
  if (name != "tensor" && name != "row") {
    throw UsageError(fmt::format("--scale takes tensor, row or a number of inputs such as 32, not \"{}\"", value));
  }
  tiling.scale = name == "tensor" ? Tiling::Scale::tensor : Tiling::Scale::row;
}

template <class Choice>
Choice parse_choice(std::string_view flag, const std::string& value, Choice one, Choice other) {
  if (lower_case(value) == name_of(one)) return one;
  if (lower_case(value) == name_of(other)) return other;
  throw UsageError(fmt::format("{} takes {} or {}, not \"{}\"", flag, name_of(one), name_of(other), value));
}

}  // namespace

void TileFlags::declare(Options& options) {
  options.group("Tiles", [&] {
    options.add({"--tile", "NxK",
                 "4-bit tiles of N outputs by K inputs, for an accelerator's own kernel; each side is at most 4096",
                 [this](const std::string& value) { parse_tile(value, tiling_); }});
    declare_detail(options, {"--tile-order", "nk|kn", "Within a tile, inputs run fastest (nk, default) or outputs do",
                             [this](const std::string& value) {
                               tiling_.order =
                                   parse_choice("--tile-order", value, Tiling::Order::nk, Tiling::Order::kn);
                             }});
    declare_detail(options,
                   {"--nibble-order", "low|high", "The nibble that takes the first of two codes (default: low)",
                    [this](const std::string& value) {
                      tiling_.first_nibble =
                          parse_choice("--nibble-order", value, Tiling::Nibble::low, Tiling::Nibble::high);
                    }});
    declare_detail(options, {"--signed", "", "A tile's codes are two's complement",
                             [this](const std::string&) { choose_codes(Tiling::Codes::twos_complement); }});
    declare_detail(options, {"--offset", "", "A tile's codes are the integer plus 8 (default)",
                             [this](const std::string&) { choose_codes(Tiling::Codes::offset); }});
    declare_detail(options,
                   {"--scale", "tensor|row|GROUP", "Tiles have a scale per matrix, row (default) or GROUP inputs",
                    [this](const std::string& value) { parse_scale(value, tiling_); }});
  });
}

void TileFlags::declare_detail(Options& options, Options::Option option) {
  option.take = [this, name = option.names, take = option.take](const std::string& value) {
    take(value);
    needs_tile_ = name;
  };
  options.add(std::move(option));
}

void TileFlags::choose_codes(Tiling::Codes codes) {
  if (codes_chosen_ && codes != tiling_.codes) throw UsageError("choose either --signed or --offset");
  tiling_.codes = codes;
  codes_chosen_ = true;
}

bool TileFlags::given() const {
  const bool has_tile = tiling_.rows != 0;
  if (!has_tile && !needs_tile_.empty()) throw UsageError(fmt::format("{} needs --tile NxK", needs_tile_));
  return has_tile;
}

Json TileFlags::pack(const std::filesystem::path& source, const std::filesystem::path& output,
                     Reporter& reporter) const {
  const TileFileSummary summary = write_tile_file(source, output, tiling_, reporter);
  return {{"path", output.string()},
          {"bytes", summary.bytes},
          {"matrices", summary.matrices},
          {"other_tensors", summary.other_tensors},
          {"tile", fmt::format("{}x{}", tiling_.rows, tiling_.columns)},
          {"tile_order", name_of(tiling_.order)},
          {"nibble_order", name_of(tiling_.first_nibble)},
          {"codes", name_of(tiling_.codes)},
          {"scale", scale_name(tiling_)}};
}

std::string TileFlags::draw() const {
  return draw_tiling(tiling_);
}

}  // namespace lowbit

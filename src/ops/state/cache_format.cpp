#include "ops/state/cache_format.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/error.h"
#include "base/memory.h"
#include "base/names.h"
#include "base/nearest_name.h"
#include "formats/catalog.h"

namespace lowbit {
namespace {

const CacheKernels* own_kernels(const Isa& isa, const Format& format) {
  const auto found = std::ranges::find(isa.caches(), format.name, &CacheKernels::format);
  return found == isa.caches().end() ? nullptr : &*found;
}

const PackedCacheKernels* packed_kernels(const Isa& isa, const Format& format) {
  for (const PackedCacheKernels& kernels : isa.packed_caches()) {
    if (kernels.layout == Layout{format.encoding, kernels.layout.tile_rows}.for_kernels()) return &kernels;
  }
  return nullptr;
}

const Format& cache_format_named(std::string_view name) {
  // Every instruction set has the same formats.
  const Isa& isa = isa_named("portable");
  std::vector<const Format*> usable;
  for (const Format* format : writable_formats()) {
    if (own_kernels(isa, *format) != nullptr || packed_kernels(isa, *format) != nullptr) usable.push_back(format);
  }
  const Format* format = find_format(name);
  if (std::ranges::count(usable, format) == 0) {
    fail("the KV cache cannot be stored as '{}'{}; choose one of {}", name, did_you_mean(name, usable, &Format::name),
         list_names(usable, &Format::name));
  }
  // No one scale can span the tokens, and one for each head of each token would cost up to half a bit a value.
  return format == &formats::kNvFp4 ? formats::kNvFp4Direct : *format;
}

}  // namespace

CacheFormats CacheFormats::named(std::string_view kv, std::string_view queries, bool rotates_keys) {
  const size_t comma = kv.find(',');
  CacheFormats formats{.keys = &cache_format_named(kv.substr(0, comma)),
                       .values = &cache_format_named(comma == std::string_view::npos ? kv : kv.substr(comma + 1)),
                       .queries = queries.empty() ? nullptr : &format_named(queries),
                       .rotates_keys = rotates_keys};
  if (formats.queries != nullptr && (!formats.queries->suits_activations() || formats.queries->needs_calibration())) {
    fail("queries cannot be rounded to {}; try int8, hif8, hif4 or nvfp4", formats.queries->name);
  }
  if (rotates_keys && formats.keys->needs_calibration()) {
    fail("the scales of {} are those of keys that are not rotated; use nvfp4-token", formats.keys->name);
  }
  return formats;
}

bool CacheFormats::rounds_queries_by_default() const {
  return queries == nullptr && keys->encoding->element == Element::integer;
}

std::string CacheFormats::kv_name() const {
  return keys == values ? std::string(keys->name) : fmt::format("{},{}", keys->name, values->name);
}

CacheSide::CacheSide(Of side, const CacheFormats& formats, size_t head_size, const Isa& isa)
    : format_(side == Of::keys ? formats.keys : formats.values), head_size_(head_size) {
  const Format& format = *format_;
  // The cache's own kernels compute in floats.
  const bool meets_integers = side == Of::keys && formats.rounds_queries_by_default();
  if (const CacheKernels* own = meets_integers ? nullptr : own_kernels(isa, format)) {
    chunk_bytes_ = ceil_div(head_size, kHeadBlock) * own->block_bytes;
    reader_ = side == Of::keys ? own->score : own->weigh;
    store_ = side == Of::keys ? own->store_key : own->store_value;
  } else if (const PackedCacheKernels* packed = packed_kernels(isa, format)) {
    layout_ = {format.encoding, packed->layout.tile_rows};
    chunk_bytes_ = layout_.bytes(kChunk, head_size);
    reader_ = side == Of::keys ? nullptr : packed->weigh;
  } else {
    fail("no {} kernel reads a KV cache of {}", isa.name, format.name);
  }
}

void CacheSide::check_range(std::optional<float> range) const {
  if (format_->needs_calibration() && !range) {
    fail(
        "a KV cache of {} needs scales that this model lacks; record them with lowbit quantize --calibration, or use "
        "nvfp4-token",
        format_->name);
  }
}

void CacheSide::store(const float* head, std::optional<float> range, size_t slot, std::byte* chunk) const {
  if (store_ != nullptr) return store_(head, head_size_, slot, chunk);
  // Saturating would hide it, where the cache's own formats hand it on to the logits.
  if (!std::isfinite(largest_magnitude(head, head_size_))) {
    fail("a key or value is NaN or infinite; the model's weights may be damaged");
  }
  thread_local std::vector<std::byte> row;
  row.resize(format_->bytes_for(head_size_));
  const Rounding rounding = format_->needs_calibration() ? Rounding::of_tensor(*format_, *range) : Rounding{format_};
  rounding.encode(head, head_size_, row.data());
  pack_row(matrix(chunk), slot, row.data(), chunk);
}

}  // namespace lowbit

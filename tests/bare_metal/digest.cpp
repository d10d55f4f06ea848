// Prints a digest of every kernel's results on seeded inputs. It needs no operating system, so that an emulator of a
// whole PC can run the later x86 kernels; the digests must be those that the portable kernels give on the host.
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>

#include "base/float16.h"
#include "kernels/kernel.h"
#include "layout/packer.h"
#include "layout/ternary_packer.h"

namespace lowbit {

extern const KernelSet kPortableKernels, kAvx512Kernels;
extern const KernelAdditions kAvxVnniKernels, kAvx512VnniKernels;
void print_character(char character);

namespace {

// More than one strip and one panel in every layout, and a block of tokens with every remainder.
constexpr size_t kOutputs = 70;
constexpr size_t kInputs = 768;
constexpr size_t kMostInputs = 1280;
constexpr size_t kHead = 64;
constexpr size_t kMostQueries = 16;

alignas(64) std::byte tiles[128 * kMostInputs * sizeof(float)];
alignas(64) std::byte prepared[size_t{1} << 18];
alignas(64) std::byte scratch[kMatmulScratchBytes];
float x[11 * kMostInputs];
float y[11 * kInputs];
uint64_t seed;
uint64_t digest;

uint32_t next_random() {
  seed = seed * 6364136223846793005 + 1442695040888963407;
  return static_cast<uint32_t>(seed >> 40);
}

float random_float() {
  return static_cast<float>(next_random()) * 0x1p-23F - 1;
}

void take(const float* values, size_t count) {
  for (size_t i = 0; i < count; ++i) digest = (digest ^ std::bit_cast<uint32_t>(values[i])) * 0x100000001B3;
}

void print_line(const char* first, const char* second) {
  for (const char* text : {"digest ", first, " ", second, " "}) {
    while (*text != '\0') print_character(*text++);
  }
  for (int shift = 60; shift >= 0; shift -= 4) print_character("0123456789abcdef"[digest >> shift & 15]);
  print_character('\n');
}

void pack_random_row(const Layout& layout, size_t inputs, size_t row, std::byte* strip) {
  const Encoding& encoding = *layout.encoding;
  if (is_grouped(encoding.element)) {
    const int sub_codes = 1 << (encoding.sub_codes.low_bits + encoding.sub_codes.high_bits);
    for (size_t tile = 0; tile < layout.tiles(inputs); ++tile) {
      Group group;
      for (int i = 0; i < encoding.group; ++i) group.codes[i] = next_random() % code_count(encoding);
      for (int i = 0; i < sub_code_count(encoding); ++i) group.sub_codes[i] = next_random() % sub_codes;
      // Those bytes are a modest scale of every other type. Only E5M2 has codes that a kernel does not read as finite.
      group.scale =
          encoding.scale == ScaleType::f16 ? f32_to_f16(random_float()) : 0x70707070 | (next_random() & 0x07070707);
      for (int i = 0; i < encoding.group && encoding.element == Element::e5m2; ++i) group.codes[i] &= 0xBF;
      group.offset = f32_to_f16(random_float());
      pack_group(layout, group, row, strip + tile * layout.tile_bytes());
    }
    return;
  }
  // Without the top bit of any exponent, these bytes are finite floats of every width.
  std::byte plain[kMostInputs * sizeof(float)];
  const bool ternary = encoding.element == Element::trit;
  for (std::byte& byte : plain)
    byte = static_cast<std::byte>(ternary ? next_random() % 3 : (next_random() & 0xBF) | 0x30);
  if (ternary) plain[3] = std::byte{0x3F};
  (ternary ? pack_trits : pack_floats)(layout, plain, inputs, row, strip);
}

void run_matmul(const MatmulKernel& kernel, size_t inputs, std::initializer_list<size_t> token_counts) {
  const Layout& layout = kernel.layout;
  for (size_t row = 0; row < kOutputs; ++row) {
    pack_random_row(layout, inputs, row % layout.tile_rows,
                    tiles + row / layout.tile_rows * layout.strip_bytes(inputs));
  }
  const ActivationLayout& form = kernel.input;
  const size_t token_bytes = form.token_bytes + layout.tiles(inputs) * form.tile_bytes;
  const auto activations = form.fold == 0 ? Activations::int8 : Activations::grouped;
  for (const size_t tokens : token_counts) {
    for (size_t first = 0; first < tokens && form.prepare != nullptr; first += form.block_tokens) {
      const size_t count = tokens - first < form.block_tokens ? tokens - first : form.block_tokens;
      form.prepare({x + first * inputs, inputs, count, inputs, activations}, prepared + first * token_bytes);
    }
    kernel.multiply({tiles, layout.strip_bytes(inputs), kOutputs, inputs, tokens, x, inputs, activations, prepared, y,
                     kOutputs, scratch});
    take(y, tokens * kOutputs);
  }
}

/// The chunk of keys is at the start of `tiles`, and that of values follows it.
void run_attention(ChunkKernel score, ChunkKernel weigh, size_t chunk_bytes, const RowKernels& rows) {
  float scores[kMostQueries * kChunk];
  const SoftmaxState chunk{y, y + kMostQueries, y + 2 * kMostQueries};
  const SoftmaxState total{y + 2048, y + 2048 + kMostQueries, y + 2048 + 2 * kMostQueries};
  std::memset(y, 0, sizeof y);
  VisibleSlots visible[kMostQueries];
  for (size_t count = 1; count <= kMostQueries; ++count) {
    visible[count - 1] = {static_cast<uint8_t>(count % 3 * 9), static_cast<uint8_t>(65 - count)};
    const ChunkAttention attention{x + count, visible, count, kHead, scores, scratch, chunk};
    score(attention, {tiles, chunk_bytes, false, tiles});
    rows.exponentiate(attention);
    weigh(attention, {tiles + chunk_bytes, chunk_bytes, false, tiles});
    rows.merge(chunk, count, kHead, total);
    take(total.sums, count);
    take(total.outputs, count * kHead);
    // Merging writes whole vectors of these, so what lies past `count` differs by width.
    for (size_t q = count; q < kMostQueries; ++q) total.maxima[q] = total.sums[q] = 0;
  }
}

void run_cache(const CacheKernels& cache, const RowKernels& rows) {
  const size_t chunk_bytes = kHead / kHeadBlock * cache.block_bytes;
  for (size_t slot = 0; slot < kChunk; ++slot) {
    cache.store_key(x + slot * 60, kHead - 4, slot, tiles);
    cache.store_value(x + slot * 61, kHead - 4, slot, tiles + chunk_bytes);
  }
  run_attention(cache.score, cache.weigh, chunk_bytes, rows);
}

void run_cache(const PackedCacheKernels& cache, const RowKernels& rows) {
  const Layout& layout = cache.layout;
  for (size_t row = 0; row < 2 * kChunk; ++row) {
    pack_random_row(layout, kHead, row % layout.tile_rows, tiles + row / layout.tile_rows * layout.strip_bytes(kHead));
  }
  const auto any_scores = [](const ChunkAttention& chunk, const CachedChunk& /*keys*/) {
    std::memcpy(chunk.scores, x, chunk.query_count * kChunk * sizeof(float));
  };
  run_attention(any_scores, cache.weigh, layout.bytes(kChunk, kHead), rows);
}

void run_rows(const RowKernels& rows) {
  constexpr size_t kCount = 150;
  rows.rms_norm(x, x + kInputs, kCount, 1e-5F, y);
  rows.rotate(x, x + kInputs, kCount / 2, y);
  for (const Gate gate : {Gate::silu, Gate::gelu_tanh, Gate::squared_relu}) {
    rows.add(x, kCount, y);
    rows.multiply(x, kCount, y);
    rows.scale(y, 3, kCount, y);
    rows.gate(gate, x + kInputs, kCount, y);
    take(y, kCount);
  }
}

void seed_inputs() {
  seed = 1;
  // The lowest bit keeps these off the ties between two f16s, which Bochs 2.7 rounds away from zero and CPUs to even.
  for (float& value : x) value = std::bit_cast<float>(std::bit_cast<uint32_t>(random_float()) | 1);
}

/// Each line stands for itself, so a table may have any of the rows.
void print_larger_products(Table<MatmulKernel> table) {
  seed_inputs();
  for (const MatmulKernel* kernel = table.rows; kernel < table.rows + table.count; ++kernel) {
    seed = digest = 0;
    run_matmul(*kernel, kMostInputs, {1, 11});
    print_line(kernel->layout.encoding->name, kernel->name);
  }
}

/// `first_rows` take the place of as many at the start of the table.
void print_digests(const KernelSet& kernels, Table<MatmulKernel> first_rows = {}) {
  seed_inputs();
  for (size_t i = 0; i < kernels.matmuls.count; ++i) {
    const MatmulKernel& kernel = (i < first_rows.count ? first_rows : kernels.matmuls).rows[i];
    digest = 0;
    run_matmul(kernel, kInputs, {1, 3, 11});
    print_line(kernel.layout.encoding->name, kernel.name);
  }
  for (size_t i = 0; i < kernels.caches.count; ++i) {
    digest = 0;
    run_cache(kernels.caches.rows[i], kernels.rows);
    print_line("attention", kernels.caches.rows[i].format);
  }
  for (size_t i = 0; i < kernels.packed_caches.count; ++i) {
    digest = 0;
    run_cache(kernels.packed_caches.rows[i], kernels.rows);
    print_line("attention", kernels.packed_caches.rows[i].layout.encoding->name);
  }
  digest = 0;
  run_rows(kernels.rows);
  print_line("row", "kernels");
}

}  // namespace
}  // namespace lowbit

#if !defined(LOWBIT_BARE_METAL)

#include <cstdio>

void lowbit::print_character(char character) {
  std::putchar(character);
}

/// With any argument, it prints what a CPU with tiles does.
int main(int argc, char** /*argv*/) {
  if (argc == 1) {
    lowbit::print_digests(lowbit::kPortableKernels);
  } else {
    lowbit::print_larger_products(lowbit::kPortableKernels.matmuls);
  }
}

#else

void lowbit::print_character(char character) {
  asm volatile("out %0, $0xE9" : : "a"(character));
}

extern "C" {

void* memcpy(void* to, const void* from, size_t count) noexcept {
  void* next = to;
  asm volatile("rep movsb" : "+D"(next), "+S"(from), "+c"(count) : : "memory");
  return to;
}

void* memset(void* to, int value, size_t count) noexcept {
  void* next = to;
  asm volatile("rep stosb" : "+D"(next), "+c"(count) : "a"(value) : "memory");
  return to;
}

[[gnu::section(".entry")]] void start() {
  uint32_t saved_state = 0;
  asm volatile("xgetbv" : "=a"(saved_state) : "c"(0) : "edx");
  constexpr uint32_t kTileState = 0x60000;
  if ((saved_state & kTileState) == 0) {
    lowbit::print_digests(lowbit::kAvx512Kernels);
    lowbit::print_digests(lowbit::kAvx512Kernels, lowbit::kAvx512VnniKernels.matmuls);
  } else {
    lowbit::print_larger_products(lowbit::kAvxVnniKernels.matmuls);
  }
  for (const char* next = "Shutdown"; *next != '\0'; ++next) {
    asm volatile("out %0, %1" : : "a"(*next), "d"(uint16_t{0x8900}));
  }
}
}

#endif

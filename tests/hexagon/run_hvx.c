// `run_hvx FILE.lowbit` calls the HVX library as an app would: from C, on a mapped file, with no other library.
//
// Standard input is a series of a Request and its codes. For each strip of each, standard output gets the sums and
// then the scales. The exit status is the first that the library returns other than LOWBIT_HVX_OK.

#include "lowbit_hvx.h"

struct Request {
  char encoding[32];
  size_t tile_rows, rows, inputs, offset, bytes;
  size_t tokens, strips;
  size_t room_shift, sums_shift;  ///< Bytes by which to misalign those buffers.
  size_t keeps_input;             ///< If not 0, the last request's input serves.
};

enum { kOpenAt = 56, kSeek = 62, kRead = 63, kWrite = 64, kExit = 93, kMap = 222, kProtect = 226 };
enum { kReadable = 1, kWritable = 2, kPrivate = 2, kAnonymous = 0x20, kWorkingFolder = -100, kFromEnd = 2 };
enum { kPage = 1 << 16, kSystemFailure = 100 };

static long trap(long number, long a, long b, long c, long d, long e) {
  register long r0 __asm__("r0") = a, r1 __asm__("r1") = b, r2 __asm__("r2") = c, r3 __asm__("r3") = d;
  register long r4 __asm__("r4") = e, r5 __asm__("r5") = 0, r6 __asm__("r6") = number;
  __asm__ volatile("trap0(#1)" : "+r"(r0) : "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5), "r"(r6) : "memory");
  return r0;
}

static void exit_unless_zero(long status) {
  if (status != 0) trap(kExit, status, 0, 0, 0, 0);
}

static long system_call(long number, long a, long b, long c, long d, long e) {
  const long result = trap(number, a, b, c, d, e);
  exit_unless_zero(result < 0 && result > -4096 ? kSystemFailure : 0);
  return result;
}

static char* map(size_t bytes, long access, long flags, long file) {
  return (char*)system_call(kMap, 0, (long)bytes, access, flags, file);  // NOLINT(performance-no-int-to-ptr)
}

static size_t round_up(size_t count, size_t power_of_two) {
  return (count + power_of_two - 1) & -power_of_two;
}

/// Aligned room that ends at a forbidden page, so that an overrun is a crash.
static char* allocate(size_t bytes) {
  const size_t room = round_up(bytes, kPage);
  char* end = map(room + kPage, kReadable | kWritable, kPrivate | kAnonymous, -1) + room;
  system_call(kProtect, (long)end, kPage, 0, 0, 0);
  return end - round_up(bytes, LOWBIT_HVX_ALIGNMENT);
}

static const char* map_file(const char* path) {
  const long file = system_call(kOpenAt, kWorkingFolder, (long)path, 0, 0, 0);
  uint64_t size = 0;
  system_call(kSeek, file, 0, 0, (long)&size, kFromEnd);
  return map(size, kReadable, kPrivate, file);
}

/// Reads or writes all the bytes, and is false at the end of the input.
static int transfer(long call, void* data, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const long count = system_call(call, call == kWrite, (long)((char*)data + done), (long)(bytes - done), 0, 0);
    if (count == 0) return 0;
    done += count;
  }
  return 1;
}

static void answer(const char* file, const struct Request* request, LowbitHvxInput* input) {
  const LowbitHvxStored stored = {request->encoding, request->tile_rows,     request->rows,
                                  request->inputs,   file + request->offset, request->bytes};
  LowbitHvxMatrix matrix;
  exit_unless_zero(lowbit_hvx_open(&stored, &matrix));

  const size_t tokens = request->tokens;
  const size_t scale_bytes = matrix.folds * LOWBIT_HVX_STRIP_ROWS * sizeof(float);
  const size_t sum_bytes = tokens * matrix.folds * LOWBIT_HVX_STRIP_ROWS * sizeof(int32_t);
  int8_t* codes = (int8_t*)allocate(tokens * stored.inputs);
  void* room = allocate(tokens * matrix.token_bytes) + request->room_shift;
  int32_t* sums = (int32_t*)(allocate(sum_bytes) + request->sums_shift);
  float* scales = (float*)allocate(scale_bytes);

  transfer(kRead, codes, tokens * stored.inputs);
  if (!request->keeps_input) exit_unless_zero(lowbit_hvx_prepare(&matrix, codes, tokens, room, input));
  for (size_t strip = 0; strip < request->strips; ++strip) {
    exit_unless_zero(lowbit_hvx_multiply(&matrix, strip, input, sums));
    exit_unless_zero(lowbit_hvx_scales(&matrix, strip, scales));
    transfer(kWrite, sums, sum_bytes);
    transfer(kWrite, scales, scale_bytes);
  }
}

/// The stack starts with the count of arguments, and then those.
__asm__(".globl _start\n_start: { r0 = memw(r29 + #8); jump run }");

void run(const char* path) {
  const char* file = map_file(path);
  struct Request request;
  LowbitHvxInput input;
  while (transfer(kRead, &request, sizeof request)) answer(file, &request, &input);
  trap(kExit, 0, 0, 0, 0, 0);
}

// A qemu 10.2 plugin that makes an aarch64 program's monotonic clock advance by one nanosecond per instruction, so that
// a benchmark's own stopwatch counts instructions and leaves out loading and warm-up.
//
// Under `-d plugin`, each reading of the clock logs the line "READING", and then "INSTRUCTIONS SYMBOL" for each
// function that ran since the reading before.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>

// No package ships qemu-plugin.h, so this declares what is used of it.
extern "C" {
struct Block;
struct Instruction;
struct Scoreboard;

struct Counter {
  Scoreboard* per_thread;
  size_t offset;
};

struct Bytes {
  const void* data;
  unsigned size;
};

using Word = uint64_t;
using OnSyscall = void(Word plugin, unsigned thread, int64_t number, Word, Word, Word, Word, Word, Word, Word, Word);
using OnReturn = void(Word plugin, unsigned thread, int64_t number, int64_t result);

void qemu_plugin_register_vcpu_tb_trans_cb(Word plugin, void (*)(Word plugin, Block*));
void qemu_plugin_register_vcpu_syscall_cb(Word plugin, OnSyscall*);
void qemu_plugin_register_vcpu_syscall_ret_cb(Word plugin, OnReturn*);
void qemu_plugin_register_vcpu_tb_exec_inline_per_vcpu(Block*, int operation, Counter, Word operand);
size_t qemu_plugin_tb_n_insns(const Block*);
Instruction* qemu_plugin_tb_get_insn(const Block*, size_t index);
const char* qemu_plugin_insn_symbol(const Instruction*);
Scoreboard* qemu_plugin_scoreboard_new(size_t bytes);
Word qemu_plugin_u64_sum(Counter);
bool qemu_plugin_write_memory_vaddr(Word address, Bytes*);
void qemu_plugin_outs(const char*);

int qemu_plugin_version = 4;
}

namespace {

constexpr int kAdd = 0;
constexpr int64_t kClockGettime = 113;
constexpr Word kClockMonotonic = 1;
constexpr Word kSecond = 1'000'000'000;

struct Function {
  Counter executed{qemu_plugin_scoreboard_new(sizeof(Word)), 0};
  Word logged = 0;
};

std::mutex mutex;
std::map<std::string, Function> functions;
thread_local Word timespec_address;

void on_translation(Word, Block* block) {
  const char* symbol = qemu_plugin_insn_symbol(qemu_plugin_tb_get_insn(block, 0));
  const std::scoped_lock lock(mutex);
  const Function& function = functions[symbol ? symbol : "?"];
  qemu_plugin_register_vcpu_tb_exec_inline_per_vcpu(block, kAdd, function.executed, qemu_plugin_tb_n_insns(block));
}

Word read_clock() {
  const std::scoped_lock lock(mutex);
  Word now = 0;
  std::string lines;
  for (auto& [symbol, function] : functions) {
    const Word executed = qemu_plugin_u64_sum(function.executed);
    if (executed > function.logged) lines += std::to_string(executed - function.logged) + " " + symbol + "\n";
    function.logged = executed;
    now += executed;
  }
  qemu_plugin_outs((std::to_string(now) + "\n" + lines).c_str());
  return now;
}

void on_syscall(Word, unsigned, int64_t number, Word clock, Word address, Word, Word, Word, Word, Word, Word) {
  timespec_address = number == kClockGettime && clock == kClockMonotonic ? address : 0;
}

void on_return(Word, unsigned, int64_t, int64_t result) {
  if (timespec_address == 0 || result != 0) return;
  const Word now = read_clock();
  const Word timespec[] = {now / kSecond, now % kSecond};
  Bytes bytes{timespec, sizeof timespec};
  if (!qemu_plugin_write_memory_vaddr(timespec_address, &bytes)) std::abort();
}

}  // namespace

extern "C" int qemu_plugin_install(Word plugin, const void*, int, char**) {
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
  qemu_plugin_register_vcpu_syscall_cb(plugin, on_syscall);
  qemu_plugin_register_vcpu_syscall_ret_cb(plugin, on_return);
  return 0;
}

// libunspool_backtrace: glibc's and libunwind's calls for a trace, by unspool.
// All but backtrace_symbols, which must allocate, are signal-safe.
#include <execinfo.h>
#include <unspool/jit.h>
#include <unspool/unspool.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <string_view>

#include "base/memory/byte_cursor.h"
#include "base/memory/checked_memory.h"
#include "base/syscall.h"
#include "elf/symbols.h"

namespace unspool {
namespace {

// One frame in glibc's words: "PATH(SYMBOL+0xOFFSET) [0xPC]".
class FrameText {
 public:
  FrameText(uint64_t pc, std::string_view gap) {
    if (PutModule(pc) || PutGeneratedCode(pc)) Put(gap);
    Put("[");
    PutHex(pc);
    Put("]");
  }

  std::string_view text() const { return {text_, size_}; }
  void Put(std::string_view text) {
    size_ = std::ranges::copy(text, text_ + size_).out - text_;
  }

 private:
  // A path and a name that are longer are cut short.
  static constexpr size_t kMaxPath = 512;
  static constexpr size_t kMaxName = 1024;

  void PutHex(uint64_t value) {
    Put("0x");
    size_ =
        std::to_chars(text_ + size_, std::end(text_), value, 16).ptr - text_;
  }

  void PutOffset(uint64_t offset) {
    Put("+");
    PutHex(offset);
    Put(")");
  }

  bool PutModule(uint64_t pc) {
    unspool_location location = {};
    location.size = sizeof location;
    if (unspool_locate(pc, &location, text_, kMaxPath) != 0) return false;
    size_ = std::min(location.path_length, kMaxPath - 1);
    Put("(");
    if (PutSymbol(pc, pc - location.offset)) return true;
    // The offset in a program that is not position-independent says nothing
    // new.
    pc == location.offset ? Put(")") : PutOffset(location.offset);
    return true;
  }

  [[gnu::noinline]] bool PutSymbol(uint64_t pc, uint64_t bias) {
    // As a guess, it need not be on this thread's stack.
    const unspool_frame frame = {pc, 0, UNSPOOL_METHOD_GUESS, 0};
    unspool_module module = {};
    module.size = sizeof module;
    if (unspool_identify(&frame, &module) != 0) return false;
    ByteSource memory({module.start, module.end}, CheckedReader());
    const auto image = elf::Image::Open(memory, module.header);
    const auto symbol =
        image ? elf::ExportedSymbolAt(*image, bias, pc) : std::nullopt;
    if (!symbol) return false;
    ByteCursor name(memory, AddressRange::Sized(symbol->name, kMaxName));
    while (const char next = name.Read<char>()) text_[size_++] = next;
    PutOffset(pc - symbol->address);
    return true;
  }

  bool PutGeneratedCode(uint64_t pc) {
    constexpr std::string_view kStart = "[JIT](";
    unspool_jit_location location = {};
    location.size = sizeof location;
    // Most are return addresses, which may follow the last instruction.
    if (unspool_jit_locate(pc - 1, &location, text_ + kStart.size(), kMaxName,
                           nullptr, 0) != UNSPOOL_JIT_OK)
      return false;
    Put(kStart);
    size_ += std::min(location.name_length, kMaxName - 1);
    PutOffset(pc - location.start);
    return true;
  }

  char text_[kMaxPath + kMaxName + 64];
  size_t size_ = 0;
};

}  // namespace
}  // namespace unspool

#pragma GCC visibility push(default)
extern "C" {

// These two must stay tail calls, or the trace would start in them.
int backtrace(void** array, int size) { return unspool_backtrace(array, size); }

// NOLINTNEXTLINE(readability-identifier-naming)
int unw_backtrace(void** array, int size) {
  return unspool_backtrace(array, size);
}

// The pointers and then the strings, in one block for the caller to free.
char** backtrace_symbols(void* const* array, int size) noexcept {
  const size_t count = std::max(size, 0);
  size_t used = count * sizeof(char*);
  size_t capacity = used + 1;
  auto* block = static_cast<char*>(std::malloc(capacity));
  for (size_t i = 0; i < count && block != nullptr; ++i) {
    unspool::FrameText frame(reinterpret_cast<uint64_t>(array[i]), " ");
    constexpr char kTerminator = '\0';
    frame.Put({&kTerminator, 1});
    if (used + frame.text().size() > capacity) {
      capacity = 2 * (used + frame.text().size());
      auto* const grown = static_cast<char*>(std::realloc(block, capacity));
      if (grown == nullptr) std::free(block);
      block = grown;
      if (block == nullptr) break;
    }
    used = std::ranges::copy(frame.text(), block + used).out - block;
  }
  auto** const lines = reinterpret_cast<char**>(block);
  for (size_t i = 0; i < count && lines != nullptr; ++i)
    lines[i] = i == 0
                   ? block + count * sizeof(char*)
                   : lines[i - 1] + std::string_view(lines[i - 1]).size() + 1;
  return lines;
}

void backtrace_symbols_fd(void* const* array, int size, int fd) noexcept {
  for (int i = 0; i < size; ++i) {
    unspool::FrameText frame(reinterpret_cast<uint64_t>(array[i]), "");
    frame.Put("\n");
    for (std::string_view rest = frame.text(); !rest.empty();) {
      const int64_t written =
          unspool::Syscall(SYS_write, fd, rest.data(), rest.size());
      if (written <= 0 && written != -EINTR) return;
      rest.remove_prefix(std::max<int64_t>(written, 0));
    }
  }
}

}  // extern "C"
#pragma GCC visibility pop

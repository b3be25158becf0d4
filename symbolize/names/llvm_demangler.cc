// A short name can stand for an exponentially long one, and LLVM has no limit.
// So bazel/extract_demangler.sh gives it the allocator and the memcpy here,
// which end the call when it has used up its room or its time.
#include "symbolize/names/llvm_demangler.h"

#ifdef UNSPOOL_HAS_LLVM_DEMANGLER

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>

#include "base/address_range.h"

namespace unspool::symbolize {
namespace {

// A std::string_view as libstdc++ has it, with which LLVM was built.
struct LlvmText {
  size_t size;
  const char* data;
};

struct DemanglerHeap {
  std::span<char> room;
  // What it prints for an empty pack it takes back, and that needs no room.
  size_t copies_left;
  void* escape[5] = {};
};

thread_local DemanglerHeap* demangler_heap = nullptr;

}  // namespace

extern "C" {

// llvm::itaniumDemangle and llvm::rustDemangle, renamed.
char* UnspoolLlvmDemangleCpp(LlvmText name, bool has_parameters);
char* UnspoolLlvmDemangleRust(LlvmText name);

// Each block has its size before it.
__attribute__((no_sanitize("address"))) void* UnspoolLlvmRealloc(void* old,
                                                                 size_t size) {
  constexpr size_t kAlignment = 16;
  std::span<char>& room = demangler_heap->room;
  if (size >= room.size() || room.size() - size < 2 * kAlignment)
    __builtin_longjmp(demangler_heap->escape, 1);
  char* const block = room.data() + kAlignment;
  room = room.subspan(kAlignment + AlignUp(size, kAlignment));
  std::memcpy(block - sizeof size, &size, sizeof size);
  if (size_t old_size = 0; old != nullptr) {
    std::memcpy(&old_size, static_cast<char*>(old) - sizeof old_size,
                sizeof old_size);
    std::memcpy(block, old, std::min(size, old_size));
  }
  return block;
}

void* UnspoolLlvmMalloc(size_t size) {
  return UnspoolLlvmRealloc(nullptr, size);
}
void UnspoolLlvmFree(void* /*block*/) {}

__attribute__((no_sanitize("address"))) void* UnspoolLlvmCopy(void* to,
                                                              const void* from,
                                                              size_t size) {
  if (demangler_heap->copies_left-- == 0)
    __builtin_longjmp(demangler_heap->escape, 1);
  return size == 0 ? to : std::memcpy(to, from, size);
}

}  // extern "C"

namespace {

[[gnu::noinline]] const char* RunLlvm(std::string_view name) {
  if (__builtin_setjmp(demangler_heap->escape) != 0) return nullptr;
  const LlvmText text = {name.size(), name.data()};
  return name.starts_with("_R") ? UnspoolLlvmDemangleRust(text)
                                : UnspoolLlvmDemangleCpp(text, true);
}

}  // namespace

bool HasLlvmDemangler() { return true; }

std::string DemangleByLlvm(std::string_view name) {
  const size_t size = (96 << 10) + 128 * name.size();
  const auto room = std::make_unique_for_overwrite<char[]>(size);
  DemanglerHeap heap = {{room.get(), size}, size};
  demangler_heap = &heap;
  const char* const text = RunLlvm(name);
  demangler_heap = nullptr;
  return text != nullptr ? text : "";
}

}  // namespace unspool::symbolize

#else

namespace unspool::symbolize {

bool HasLlvmDemangler() { return false; }
std::string DemangleByLlvm(std::string_view /*name*/) { return ""; }

}  // namespace unspool::symbolize

#endif

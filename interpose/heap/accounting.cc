#include "interpose/heap/accounting.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include <span>

#include "base/address_range.h"
#include "base/cpu.h"
#include "base/syscall.h"

namespace unspool::heap {

// The linker provides these.
#pragma GCC visibility push(hidden)
extern Next first_hook[] asm("__start_unspool_heap_hooks");
extern Next end_of_hooks[] asm("__stop_unspool_heap_hooks");
extern Elf64_Ehdr own_header asm("__ehdr_start");
extern const Elf64_Dyn own_dynamic_section[] asm("_DYNAMIC");
#pragma GCC visibility pop

// Null unless a C++ runtime is in the program's own scope.
[[gnu::weak, gnu::visibility("default")]] void SetNewHandler() asm(
    "_ZSt15set_new_handlerPFvvE");

namespace {

uint64_t Fail(uint64_t /*a*/, uint64_t /*b*/, uint64_t /*c*/) { return 0; }

bool IsOperator(const char* symbol) {
  return symbol[0] == '_' && symbol[1] == 'Z' &&
         (symbol[2] == 'n' || symbol[2] == 'd');
}

bool AreEqual(const char* a, const char* b) {
  for (; *a == *b; ++a, ++b) {
    if (*a == '\0') return true;
  }
  return false;
}

uint64_t OwnTable(int64_t tag) {
  const auto base = reinterpret_cast<uint64_t>(&own_header);
  const Elf64_Dyn* entry = own_dynamic_section;
  while (entry->d_tag != tag) ++entry;
  // glibc has relocated it, and musl has not.
  return entry->d_un.d_ptr + (entry->d_un.d_ptr < base ? base : 0);
}

// A program with no C++ runtime, or with a part of one, may load a C++ plugin.
// That must get the operators of its own scope. So we take those that have no
// next one out of our own symbol table: the loader passes over a symbol whose
// value is 0.
void WithdrawUnbound() {
  // The linker puts the names right after the symbols.
  const AddressRange symbols = {OwnTable(DT_SYMTAB), OwnTable(DT_STRTAB)};
  const auto* const segments = reinterpret_cast<const Elf64_Phdr*>(
      reinterpret_cast<char*>(&own_header) + own_header.e_phoff);
  const Elf64_Phdr* first = segments;
  while (first->p_type != PT_LOAD) ++first;
  const int protection =
      PROT_READ | ((first->p_flags & PF_X) != 0 ? PROT_EXEC : 0);
  if (Syscall(SYS_mprotect, &own_header, first->p_memsz,
              protection | PROT_WRITE) != 0)
    return;
  for (Elf64_Sym& symbol :
       std::span(reinterpret_cast<Elf64_Sym*>(symbols.start),
                 symbols.size() / sizeof(Elf64_Sym))) {
    const auto* const name =
        reinterpret_cast<const char*>(symbols.end + symbol.st_name);
    if (!IsOperator(name)) continue;
    for (const Next& next : std::span(+first_hook, +end_of_hooks)) {
      if (next.IfFound() == nullptr && AreEqual(name, next.name))
        symbol.st_value = 0;
    }
  }
  Syscall(SYS_mprotect, &own_header, first->p_memsz, protection);
}

// The C functions come last. They exist, and so clear any error of dlsym.
void Bind() {
  for (const bool takes_operators : {true, false}) {
    if (takes_operators && SetNewHandler == nullptr) continue;
    for (Next& next : std::span(+first_hook, +end_of_hooks)) {
      if (IsOperator(next.name) == takes_operators) next.Find();
    }
  }
  WithdrawUnbound();
}

void ResetCountdown() { own.countdown = {}; }

}  // namespace

[[gnu::tls_model(
    "initial-exec")]] constinit thread_local AllocatingThread own = {};
constinit profile::BlockFilter filter = {};
constinit profile::HeapHookTable table = {Bind, IsReached, ResetCountdown,
                                          nullptr, &filter};

[[gnu::visibility("default")]] extern profile::HeapHookTable* const
    exported_table asm("_unspool_heap_hooks");
profile::HeapHookTable* const exported_table = &table;

Function Next::Find() {
  // dlsym allocates if it fails, and before glibc 2.34 in any case. It can do
  // without, and the allocator must not start before libc has.
  if (own.is_in_dlsym) return Fail;
  if (const Function found = IfFound()) return found;
  own.is_in_dlsym = true;
  const auto found = reinterpret_cast<Function>(dlsym(RTLD_NEXT, name));
  own.is_in_dlsym = false;
  function.store(found, std::memory_order_relaxed);
  return found != nullptr ? found : Fail;
}

[[gnu::noinline]] uint64_t AllocateSlowly(uint64_t a, uint64_t b, uint64_t c,
                                          uint64_t size, Next& next) {
  const Function function = next.Find();
  if (IsUnsampled(size)) return function(a, b, c);
  return Record(function(a, b, c), size);
}

[[gnu::noinline]] uint64_t FreeSlowly(uint64_t block, uint64_t b, uint64_t c,
                                      Next& next) {
  if (block != 0 && filter.MayHave(block)) table.recorder->moving(block, 0);
  return next.Find()(block, b, c);
}

}  // namespace unspool::heap

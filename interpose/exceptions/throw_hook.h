// What each stand-in for _Unwind_RaiseException does. Every throw and rethrow
// of libstdc++ and libc++ calls that, also where they are linked statically.
#ifndef UNSPOOL_INTERPOSE_EXCEPTIONS_THROW_HOOK_H_
#define UNSPOOL_INTERPOSE_EXCEPTIONS_THROW_HOOK_H_

#include <dlfcn.h>
#include <unspool/unspool.h>

#include <atomic>
#include <bit>
#include <cstdint>

#include "base/cxx_exception.h"
#include "base/memory/memory_reader.h"

namespace unspool::interpose {

inline constexpr char kRaiseName[] = "_Unwind_RaiseException";
using RaiseFunction = int (*)(void* unwind_header);

// Marks the exception with the stack of its first throw. The hook itself must
// call this, since unspool_throw_site counts on that.
[[gnu::noinline]] inline void MarkThrowSite(void* unwind_header) {
  const auto exception = cxx::Exception::Of(
      MemoryReader::InPlace(), reinterpret_cast<uint64_t>(unwind_header) +
                                   cxx::Exception::kUnwindHeaderSize);
  if (!exception) return;
  // Threads may rethrow one exception_ptr at once. StackTree::Has orders the
  // reading of the stack.
  auto* const word =
      reinterpret_cast<std::atomic<uint64_t>*>(exception->spare_word());
  uint64_t unmarked = 0;
  if (word->load(std::memory_order_relaxed) != unmarked) return;
  const cxx::ThrowMark mark = {unspool_current_stack(),
                               static_cast<uint32_t>(reinterpret_cast<uint64_t>(
                                   __builtin_return_address(0)))};
  word->compare_exchange_strong(unmarked, std::bit_cast<uint64_t>(mark),
                                std::memory_order_relaxed);
}

// The unwinder that `caller` would have been bound to without `hook`. One that
// a plugin has brought is out of RTLD_NEXT's sight. It takes the loader's lock.
inline RaiseFunction LookUpUnwinder(const void* caller, RaiseFunction hook) {
  void* found = dlsym(RTLD_NEXT, kRaiseName);
  if (found != nullptr) return reinterpret_cast<RaiseFunction>(found);
  // The preloaded library cannot have these bound by the loader.
  const auto describe =
      reinterpret_cast<decltype(&dladdr)>(dlsym(RTLD_DEFAULT, "dladdr"));
  const auto open =
      reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_DEFAULT, "dlopen"));
  const auto close =
      reinterpret_cast<decltype(&dlclose)>(dlsym(RTLD_DEFAULT, "dlclose"));
  Dl_info module = {};
  if (void* const library =
          describe(caller, &module) != 0
              ? open(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
              : nullptr) {
    found = dlsym(library, kRaiseName);
    close(library);
  }
  if (found != nullptr && reinterpret_cast<RaiseFunction>(found) != hook)
    return reinterpret_cast<RaiseFunction>(found);
  // _URC_FATAL_PHASE1_ERROR.
  return [](void* /*unwind_header*/) { return 3; };
}

// Null unless an unwinder is in the program's own scope, from which it cannot
// be unloaded.
[[gnu::weak, gnu::visibility("default")]] void FunctionOfUnwinder() asm(
    "_Unwind_DeleteException");

// That unwinder. The first call takes the loader's lock, so make it at
// start-up.
inline RaiseFunction StartUpUnwinder() {
  static constinit std::atomic<void*> next = nullptr;
  if (next == nullptr && FunctionOfUnwinder != nullptr)
    next = dlsym(RTLD_NEXT, kRaiseName);
  return reinterpret_cast<RaiseFunction>(next.load());
}

}  // namespace unspool::interpose

#endif  // UNSPOOL_INTERPOSE_EXCEPTIONS_THROW_HOOK_H_

// Defines a function that stands in front of libc's.
//
//   UNSPOOL_HOOK(int, close, int descriptor) {
//     return UNSPOOL_NEXT(close)(descriptor);
//   }
//
// Hooks also run in a process that is not served, and must then only forward.
#ifndef UNSPOOL_INTERPOSE_PRELOAD_HOOK_H_
#define UNSPOOL_INTERPOSE_PRELOAD_HOOK_H_

#include <atomic>

namespace unspool::preload {

// The definition that a hook hides: libc's, or another library's hook.
struct alignas(16) NextFunction {
  // It takes the loader's lock, unless FindNextFunctions has run. If there is
  // no such function, the one that it gives fails with ENOSYS.
  void* Find();

  const char* name;
  std::atomic<void*> address = nullptr;
};

void FindNextFunctions();

}  // namespace unspool::preload

// The function has another name in C++, so that libc's declaration and its
// attributes do not bind it.
#define UNSPOOL_HOOK(Result, name, ...)                                      \
  [[gnu::section("unspool_next_functions"),                                  \
    gnu::used]] constinit ::unspool::preload::NextFunction next_##name = {   \
      #name};                                                                \
  [[gnu::visibility("default")]] Result hook_##name(__VA_ARGS__) asm(#name); \
  Result hook_##name(__VA_ARGS__)

// Exports a hook under a symbol version, such as "@@GLIBC_2.15". A program that
// was built for an older one, which behaves differently, then passes it by.
// AArch64 has none of those.
#ifdef __x86_64__
#define UNSPOOL_HOOK_VERSION(name, version) \
  asm(".symver " #name ", " #name version)
#else
#define UNSPOOL_HOOK_VERSION(name, version) static_assert(true)
#endif

#define UNSPOOL_NEXT(name) \
  reinterpret_cast<decltype(&hook_##name)>(next_##name.Find())

#endif  // UNSPOOL_INTERPOSE_PRELOAD_HOOK_H_

// For libraries that interpose another library's functions.
#ifndef UNSPOOL_BASE_OS_NEXT_DEFINITION_H_
#define UNSPOOL_BASE_OS_NEXT_DEFINITION_H_

#include <dlfcn.h>

#include <atomic>

namespace unspool {

// The definition of `name` that kHook hides, or null. The first call takes the
// loader's lock, so make it from a constructor.
template <auto kHook>
static auto NextDefinition(const char* name) {
  static constinit std::atomic<void*> next = nullptr;
  if (next == nullptr) next = dlsym(RTLD_NEXT, name);
  return reinterpret_cast<decltype(kHook)>(next.load());
}

}  // namespace unspool

#endif  // UNSPOOL_BASE_OS_NEXT_DEFINITION_H_

// The two calls that a JIT looks up in the library which INTEL_JIT_PROFILER64
// names. The numbers and layouts are those of Intel's jitprofiling.h.
#include <dlfcn.h>
#include <pthread.h>

#include <cerrno>
#include <cstdlib>

#include "base/memory/checked_memory.h"
#include "interpose/intel_jit/methods.h"
#include "interpose/preload/variables.h"

namespace unspool::intel_jit {
namespace {

enum Event : unsigned {
  kLoad = 13,
  kUnload = 14,
  kUpdate = 15,
  kUpdateV2 = 17,
  kLoadV2 = 21,
  kLoadV3 = 22
};

// iJIT_SAMPLING_ON.
constexpr unsigned kIsActive = 1;

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
// Those of the collector that the user had set, or null.
unsigned (*next_initialize)() = nullptr;
unsigned (*next_notify)(unsigned, void*) = nullptr;

void Lock() { pthread_mutex_lock(&mutex); }
void Unlock() { pthread_mutex_unlock(&mutex); }

[[gnu::constructor]] void SetUp() {
  pthread_atfork(Lock, Unlock, Unlock);
  const char* const path = secure_getenv(preload::kNextIntelCollectorVariable);
  void* const next =
      path != nullptr && *path != '\0' ? dlopen(path, RTLD_LAZY) : nullptr;
  if (next == nullptr) return;
  next_initialize =
      reinterpret_cast<decltype(next_initialize)>(dlsym(next, "Initialize"));
  if (next_initialize != nullptr)
    next_notify =
        reinterpret_cast<decltype(next_notify)>(dlsym(next, "NotifyEvent"));
}

void Handle(unsigned event, uint64_t data) {
  const MemoryReader memory = CheckedReader();
  // LLVM passes the ID alone.
  if (uint32_t id = 0; event == kUnload && memory.Read(data, &id))
    return Unload(id);
  const bool is_update = event == kUpdate || event == kUpdateV2;
  if (!is_update && event != kLoad && event != kLoadV2 && event != kLoadV3)
    return;
  // The class's file comes between, and in the first version its ID too.
  const size_t words_between = event == kLoad || event == kUpdate ? 2 : 1;
  MethodHead method = {};
  uint64_t file = 0;
  if (!memory.Read(data, &method) ||
      !memory.Read(data + sizeof method + words_between * sizeof file, &file))
    return;
  is_update ? Update(method, file) : Load(method, file);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" unsigned Initialize() {
  return kIsActive | (next_notify != nullptr ? next_initialize() : 0);
}

extern "C" unsigned NotifyEvent(unsigned event, void* data) {
  const int saved_errno = errno;
  Lock();
  Handle(event, reinterpret_cast<uint64_t>(data));
  Unlock();
  errno = saved_errno;
  return next_notify != nullptr ? next_notify(event, data) : 1;
}
#pragma GCC visibility pop

}  // namespace unspool::intel_jit

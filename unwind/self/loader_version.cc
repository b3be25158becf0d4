#include <pthread.h>

#include <atomic>

#include "base/auxv.h"
#include "elf/symbols.h"
#include "unwind/self/loader.h"

namespace unspool {
namespace {

// Two parts of struct rtld_global, in glibc's sysdeps/generic/ldsodefs.h, from
// 2.35 on. dl_iterate_phdr reports the same counts, but takes a lock.
struct FirstNamespace {
  const link_map* first_map;
  uint32_t loaded_count;
};
struct LoadCounters {
  uint64_t namespace_count;
  pthread_mutex_t load_lock;
  pthread_mutex_t list_lock;
  pthread_mutex_t tls_lock;
  uint64_t load_count;
};

// Written by the constructor, `load_counters` last.
const FirstNamespace* first_namespace = nullptr;
std::atomic<const LoadCounters*> load_counters = nullptr;

// The distance between the parts changes with glibc's version, so the second is
// found by its three recursive locks.
[[gnu::constructor]] __attribute__((no_sanitize("thread"))) void
FindLoadCounters() {
  const uint64_t base = AuxiliaryValue(AT_BASE);
  const auto loader =
      base != 0 && HasFindObject() ? FindLibrary(base) : std::nullopt;
  if (!loader) return;
  ByteSource bytes({base, loader->placement.end}, MemoryReader::InPlace());
  const auto image = elf::Image::Open(bytes, base);
  const auto global =
      image ? elf::FindExportedSymbol(*image, base, "_rtld_global")
            : std::nullopt;
  if (!global) return;
  const uint64_t start = base + global->st_value;
  first_namespace = reinterpret_cast<const FirstNamespace*>(start);
  if (reinterpret_cast<uint64_t>(first_namespace->first_map) != FirstLinkMap())
    return;
  const auto is_recursive = [](const pthread_mutex_t& lock) {
    return lock.__data.__kind == PTHREAD_MUTEX_RECURSIVE_NP;
  };
  for (uint64_t at = 0; at + sizeof(LoadCounters) <= global->st_size; at += 8) {
    const auto* found = reinterpret_cast<const LoadCounters*>(start + at);
    if (found->namespace_count == 1 && is_recursive(found->load_lock) &&
        is_recursive(found->list_lock) && is_recursive(found->tls_lock) &&
        found->load_count - first_namespace->loaded_count < UINT32_MAX) {
      load_counters = found;
      return;
    }
  }
}

}  // namespace

// A load raises the namespace's count and then the total, under the list's
// lock. So the two belong together if the lock is free after the first is read,
// and the total is the same before and after. The acquire loads keep that
// order. tests/models/loader_version.pml checks this.
__attribute__((no_sanitize("thread"))) uint64_t LoaderVersion() {
  const LoadCounters* const counters = load_counters;
  if (counters == nullptr || IsClosingLibrary() || !HasFindObject()) return 0;
  const uint64_t loads =
      __atomic_load_n(&counters->load_count, __ATOMIC_ACQUIRE);
  const uint32_t loaded =
      __atomic_load_n(&first_namespace->loaded_count, __ATOMIC_ACQUIRE);
  if (__atomic_load_n(&counters->list_lock.__data.__lock, __ATOMIC_ACQUIRE) !=
          0 ||
      __atomic_load_n(&counters->namespace_count, __ATOMIC_ACQUIRE) != 1 ||
      __atomic_load_n(&counters->load_count, __ATOMIC_ACQUIRE) != loads)
    return 0;
  // Loads plus unloads.
  return 2 * loads - loaded;
}

}  // namespace unspool

// All generated code that is known, with one index for each way of learning of
// it. Several may describe the same code: LLVM tells libgcc, GDB and perf.
#ifndef UNSPOOL_JITREG_REGISTRY_H_
#define UNSPOOL_JITREG_REGISTRY_H_

#include <unspool/jit.h>

#include <cstdint>
#include <optional>

#include "base/address_range.h"
#include "base/writer_lock.h"
#include "jitreg/record.h"
#include "jitreg/record_builder.h"

namespace unspool::jitreg {

// In order of precedence. The GDB interface is read on the spot, so nothing is
// ever registered under it.
inline constexpr unspool_jit_source kSources[] = {
    UNSPOOL_JIT_SOURCE_REGISTERED, UNSPOOL_JIT_SOURCE_REGISTER_FRAME,
    UNSPOOL_JIT_SOURCE_GDB_INTERFACE, UNSPOOL_JIT_SOURCE_JITDUMP,
    UNSPOOL_JIT_SOURCE_PERF_MAP};

// Whether unspool is told before such code goes away. Only then may its rules
// be cached. In the other sources, new code evicts any that it overlaps.
constexpr bool AnnouncesRemoval(unspool_jit_source source) {
  return source == UNSPOOL_JIT_SOURCE_REGISTERED ||
         source == UNSPOOL_JIT_SOURCE_REGISTER_FRAME;
}

struct FoundRecord {
  // The record's range that holds the address.
  AddressRange range;
  Record record;
};

// Signal-safe. Prefer ReadRecord.
std::optional<FoundRecord> FindRecord(unspool_jit_source source,
                                      uint64_t address);

// Calls read(FoundRecord), again if the record changed meanwhile. Returns false
// if there is no record, and then what `read` produced is void. Signal-safe.
template <typename Reader>
bool ReadRecord(unspool_jit_source source, uint64_t address, Reader read) {
  constexpr int kMaxAttempts = 64;
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    const std::optional<FoundRecord> found = FindRecord(source, address);
    if (!found) break;
    read(*found);
    if (found->record.intact()) return true;
  }
  return false;
}

// These take the writer lock. The first two call builder.Finish().
unspool_jit_status Register(unspool_jit_source source, RecordBuilder& builder,
                            unspool_jit_handle* handle);
unspool_jit_status Replace(unspool_jit_source source, unspool_jit_handle handle,
                           RecordBuilder& builder);
unspool_jit_status Move(unspool_jit_source source, unspool_jit_handle handle,
                        uint64_t new_start);
unspool_jit_status Unregister(unspool_jit_source source,
                              unspool_jit_handle handle);

// Is called, under the writer lock, with each record of
// UNSPOOL_JIT_SOURCE_REGISTERED: at once with those that exist, and then with
// each that is registered, replaced or moved. Null ends that.
using Listener = void (*)(const WriterLock& lock, const Record& record);
void SetListener(const WriterLock& lock, Listener listener);

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_REGISTRY_H_

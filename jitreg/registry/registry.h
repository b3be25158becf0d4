// All generated code that this process has been told of, with one index for
// each source.
#ifndef UNSPOOL_JITREG_REGISTRY_REGISTRY_H_
#define UNSPOOL_JITREG_REGISTRY_REGISTRY_H_

#include <unspool/jit.h>

#include <cstdint>
#include <optional>

#include "base/address_range.h"
#include "base/sync/writer_lock.h"
#include "jitreg/registry/record_builder.h"
#include "jitreg/sources.h"

namespace unspool::jitreg {

// Signal-safe. Prefer ReadRecord.
std::optional<FoundRecord> FindRecord(unspool_jit_source source,
                                      uint64_t address);

// Whether a source that gives rules has code at the address. Signal-safe.
bool MayHaveRuleAt(uint64_t address);

// See ReadWholeRecord. Signal-safe.
template <typename Reader>
bool ReadRecord(unspool_jit_source source, uint64_t address, Reader read) {
  return ReadWholeRecord([&] { return FindRecord(source, address); }, read);
}

// Whoever caches rules defines this, so that the registry need not know it. It
// is called after every change to `code` in a source that AnnouncesRemoval.
void ForgetCachedRules(AddressRange code);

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

#endif  // UNSPOOL_JITREG_REGISTRY_REGISTRY_H_

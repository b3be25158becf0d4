// The ways of learning of generated code. Several may describe the same code:
// LLVM tells libgcc, GDB and perf. Signal-safe.
#ifndef UNSPOOL_JITREG_SOURCES_H_
#define UNSPOOL_JITREG_SOURCES_H_

#include <unspool/jit.h>

#include <optional>

#include "base/address_range.h"
#include "jitreg/record.h"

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

// A perf map has only names, and some of its entries are not code.
constexpr bool GivesRules(unspool_jit_source source) {
  return source != UNSPOOL_JIT_SOURCE_PERF_MAP;
}

struct FoundRecord {
  // The record's range that holds the address.
  AddressRange range;
  Record record;
};

// Calls read(FoundRecord) with what find() gives, again if the record changed
// meanwhile. Returns false if there is no record, and then what `read` produced
// must be discarded.
template <typename Finder, typename Reader>
bool ReadWholeRecord(Finder find, Reader read) {
  constexpr int kMaxAttempts = 64;
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    const std::optional<FoundRecord> found = find();
    if (!found) break;
    read(*found);
    if (found->record.intact()) return true;
  }
  return false;
}

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_SOURCES_H_

// A module's description and CFI, kept unchanged while its table is built.
#ifndef UNSPOOL_UNWIND_SELF_MODULE_SNAPSHOT_H_
#define UNSPOOL_UNWIND_SELF_MODULE_SNAPSHOT_H_

#include <cstdint>
#include <optional>

#include "base/memory/byte_source.h"
#include "base/memory/memory_reader.h"
#include "base/memory/scratch_vector.h"
#include "unwind/self/loaded_module.h"
#include "unwind/self/module_list.h"

namespace unspool {

// Every int that is returned here is 0 or an errno value.
class ModuleSnapshot {
 public:
  // Returns EAGAIN if the module was closed or replaced meanwhile. `checked`
  // must not fault if that happens.
  int Take(const LinkMapEntry& listed, MemoryReader checked);

  // These are valid after Take has returned 0.
  const Module& module() const { return module_; }
  ByteSource& eh_frame_hdr() { return *eh_frame_hdr_.source; }
  ByteSource& eh_frame() { return *eh_frame_.source; }
  ByteSource& debug_frame() { return *debug_frame_.source; }

 private:
  // The parsers are quickest on bytes that lie in memory, so fetch them at
  // once.
  struct Section {
    int Fetch(AddressRange range, MemoryReader original);
    bool operator==(const Section& other) const;

    // Two snapshots must fit on a thread with the smallest stack.
    ScratchVector<uint8_t, 8> copy;
    std::optional<ByteSource> source;
  };

  int ReadOnce(const LinkMapEntry& listed, MemoryReader checked);
  int FetchSections(MemoryReader memory);

  Module module_;
  Section eh_frame_hdr_;
  Section eh_frame_;
  Section debug_frame_;
};

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_SELF_MODULE_SNAPSHOT_H_

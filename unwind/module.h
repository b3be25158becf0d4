// What the unwinder knows of one loaded module. Signal-safe.
#ifndef UNSPOOL_UNWIND_MODULE_H_
#define UNSPOOL_UNWIND_MODULE_H_

#include <cstdint>

#include "base/address_range.h"
#include "base/hash.h"

namespace unspool {

// Whether the module at an address is sure to stay mapped for now. That is so
// if a live frame of the calling thread is in it. A junk address may point into
// a library that another thread is closing, so that library is read through the
// kernel.
enum class Pinned : bool { kNo, kYes };

// Where the loader put a module. Another module can get the very same values
// after this one is closed.
struct Placement {
  // The address of the ELF header.
  uint64_t header = 0;
  // These two are 0 where the loader does not tell them.
  uint64_t end = 0;
  uint64_t eh_frame_hdr = 0;

  bool operator==(const Placement&) const = default;
};

// Tells a module from another one that is later loaded in its place.
struct ModuleIdentity {
  Placement placement;
  // 0 if there is no build ID.
  uint64_t build_id_address = 0;
  // With no build ID, the first is 0 or a LoaderVersion at which the module was
  // loaded. Such an identity holds until any library comes or goes.
  uint64_t build_id_prefix[2] = {};

  uint64_t HashOfBuildId() const {
    return build_id_address != 0
               ? HashWords({build_id_prefix[0], build_id_prefix[1]})
               : 0;
  }

  bool operator==(const ModuleIdentity&) const = default;
};

// Where a Go program describes its functions, from the start of its mapping. 0
// if it has no such section.
struct GoSections {
  uint32_t table = 0;
  uint32_t module_data = 0;

  bool operator==(const GoSections&) const = default;
};

struct Module {
  ModuleIdentity identity = {};
  // Never unloaded.
  bool permanent = false;
  // Whether the file has been searched for the sections that are only named
  // there: .debug_frame, Go's, and an .eh_frame that has no header.
  bool file_searched = false;
  // Whether `code` is one readable segment.
  bool code_is_readable = false;
  uint32_t build_id_size = 0;
  uint64_t bias = 0;
  AddressRange mapping = {};
  AddressRange code = {};
  // The loader's entry point, which has no CFI. Empty in other modules.
  AddressRange start_up_code = {};
  AddressRange eh_frame_hdr = {};
  uint64_t eh_frame_start = 0;
  // Holds .eh_frame, and may be its whole segment.
  AddressRange eh_frame_bytes = {};
  // Offsets in the file.
  AddressRange debug_frame = {};
  GoSections go = {};

  bool operator==(const Module&) const = default;

  // Whether facts about it may outlive a capture.
  bool can_be_remembered() const {
    return permanent || identity.build_id_address != 0 ||
           identity.build_id_prefix[0] != 0;
  }

  // If this is false, the library may be closed and opened again between two
  // reads. What they read must not be cached, or it would spoil every later
  // walk through the library.
  bool StaysLoaded(Pinned pinned) const {
    return permanent || pinned == Pinned::kYes;
  }
};

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_MODULE_H_

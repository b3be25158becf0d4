#include "unwind/self/module_snapshot.h"

#include <cerrno>
#include <cstring>

#include "base/os/file.h"
#include "unwind/modules/module_cfi.h"
#include "unwind/self/module_file.h"
#include "unwind/self/self.h"

namespace unspool {

int ModuleSnapshot::Section::Fetch(AddressRange range, MemoryReader original) {
  if (original.in_place() || range.empty()) {
    source.emplace(range, original);
    return 0;
  }
  if (!copy.Resize(range.size())) return ENOMEM;
  if (!original.Read(range.start, copy.begin(), copy.size())) return EAGAIN;
  source.emplace(copy.bytes(), range.start);
  return 0;
}

bool ModuleSnapshot::Section::operator==(const Section& other) const {
  return copy.size() == other.copy.size() &&
         std::memcmp(copy.begin(), other.copy.begin(), copy.size()) == 0;
}

int ModuleSnapshot::FetchSections(MemoryReader memory) {
  // What precedes .eh_frame in its segment can be all of the code.
  const AddressRange entries = module_.eh_frame_bytes.Intersection(
      {module_.eh_frame_start, kAllAddresses.end});
  File file;
  int error = eh_frame_hdr_.Fetch(module_.eh_frame_hdr, memory);
  if (error == 0) error = eh_frame_.Fetch(entries, memory);
  if (error == 0 && !module_.debug_frame.empty()) {
    error = OpenModuleFile(module_, &file);
  }
  if (error == 0) {
    error = debug_frame_.Fetch(module_.debug_frame, MemoryReader::From(file));
  }
  return error;
}

int ModuleSnapshot::ReadOnce(const LinkMapEntry& listed, MemoryReader checked) {
  if (!DescribeLoaded(listed.object, checked, &module_)) return EAGAIN;
  module_.permanent |= listed.permanent;
  if (const int error = SearchModuleFile(Self(), &module_)) return error;
  if (module_.permanent) return FetchSections(MemoryReader::InPlace());
  const int error = FetchSections(checked);
  return IsLoadedAt(module_.identity, module_.code.start, Pinned::kNo) &&
                 error != ENOENT
             ? error
             : EAGAIN;
}

// No lock keeps the library loaded. Another library can be loaded in its place
// and unloaded again between two checks of its identity, and the table would
// then keep the wrong rules. So this takes two copies and compares them: the
// race will not give the same bytes twice.
int ModuleSnapshot::Take(const LinkMapEntry& listed, MemoryReader checked) {
  const int error = ReadOnce(listed, checked);
  if (error != 0 || module_.permanent) return error;
  ModuleSnapshot again;
  if (const int second_error = again.ReadOnce(listed, checked))
    return second_error;
  return module_ == again.module_ && eh_frame_hdr_ == again.eh_frame_hdr_ &&
                 eh_frame_ == again.eh_frame_ &&
                 debug_frame_ == again.debug_frame_
             ? 0
             : EAGAIN;
}

}  // namespace unspool

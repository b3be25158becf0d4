// The parts of a module that never change, as its file has them.
#ifndef UNSPOOL_REMOTE_MODULE_IMAGE_H_
#define UNSPOOL_REMOTE_MODULE_IMAGE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "base/memory/memory_reader.h"
#include "base/os/file.h"
#include "unwind/module.h"

namespace unspool::remote {

class ModuleImage {
 public:
  // For a module whose ELF header is mapped at `header`. Returns 0 or an errno
  // value: ENOEXEC if the file is no module.
  int Open(const char* path, uint64_t header);

  const File& file() const { return file_; }

  // By the addresses that the module has in memory. Fails outside its read-only
  // segments.
  bool Read(uint64_t address, void* out, size_t size) const;

  // Whether it has the build ID of `loaded`. If there is none, whether it has
  // the same headers, which differ between most builds but not all.
  bool IsFileOf(const Module& loaded, MemoryReader memory) const;

 private:
  struct Segment {
    // Whole pages, as they are mapped.
    AddressRange addresses;
    uint64_t offset;
  };

  File file_;
  uint64_t file_size_ = 0;
  std::vector<Segment> segments_;
};

// Raw bytes. Empty if it has none.
std::string BuildIdOf(const Module& module, MemoryReader memory);

}  // namespace unspool::remote

#endif  // UNSPOOL_REMOTE_MODULE_IMAGE_H_

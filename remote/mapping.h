// A range of another process's address space.
#ifndef UNSPOOL_REMOTE_MAPPING_H_
#define UNSPOOL_REMOTE_MAPPING_H_

#include <cstdint>
#include <string>

#include "base/address_range.h"

namespace unspool::remote {

struct Mapping {
  bool operator==(const Mapping&) const = default;

  AddressRange addresses;
  bool is_executable = false;
  // In its file.
  uint64_t offset = 0;
  // 0 if it is not known.
  uint64_t inode = 0;
  // Empty for anonymous memory. It may also be such as "[vdso]".
  std::string path = {};
};

}  // namespace unspool::remote

#endif  // UNSPOOL_REMOTE_MAPPING_H_

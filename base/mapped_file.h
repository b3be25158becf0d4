// Which file is mapped at an address, by the kernel's account. Signal-safe.
#ifndef UNSPOOL_BASE_MAPPED_FILE_H_
#define UNSPOOL_BASE_MAPPED_FILE_H_

#include <cstdint>
#include <span>
#include <string_view>

namespace unspool {

// A path that leads to the very file that is mapped at `address`, followed by a
// NUL in `storage`. Empty if the file has been deleted or replaced, unless it
// is the program. Needs /proc and a descriptor.
std::string_view PathOfMappedFile(uint64_t address, std::span<char> storage);

// The program's link in /proc, which other processes can follow too.
std::string_view PathOfProgramLink(std::span<char> storage);

}  // namespace unspool

#endif  // UNSPOOL_BASE_MAPPED_FILE_H_

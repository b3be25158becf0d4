// Reads a std::type_info, as section 2.9 of the Itanium C++ ABI lays it out. It
// follows at most 256 base classes. Signal-safe.
#ifndef UNSPOOL_CRASH_GATHER_TYPE_INFO_H_
#define UNSPOOL_CRASH_GATHER_TYPE_INFO_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "base/memory/byte_source.h"

namespace unspool::crash {

// A string that ends in a NUL, or as much of it as fits or can be read.
std::string_view ReadString(ByteSource& memory, uint64_t address,
                            std::span<char> storage);

// Mangled, as in "St9exception".
std::string_view NameOfType(ByteSource& memory, uint64_t type,
                            std::span<char> storage);

// 0 if it has none.
uint64_t FirstBaseOf(ByteSource& memory, uint64_t type);

// Where an object of `type` has its part of the class with that mangled name,
// or 0.
uint64_t FindBasePart(ByteSource& memory, uint64_t type, uint64_t object,
                      std::string_view name);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_GATHER_TYPE_INFO_H_

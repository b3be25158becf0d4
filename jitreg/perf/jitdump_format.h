// The layout of a jitdump file, after the Linux kernel's
// tools/perf/Documentation/jitdump-specification.txt.
#ifndef UNSPOOL_JITREG_PERF_JITDUMP_FORMAT_H_
#define UNSPOOL_JITREG_PERF_JITDUMP_FORMAT_H_

#include <cstdint>

#include "base/address_range.h"

namespace unspool::jitreg::jitdump {

inline constexpr uint32_t kMagic = 0x4a695444;
inline constexpr uint32_t kVersion = 1;
// In FileHeader::padding, which perf ignores: "uspl".
inline constexpr uint32_t kExportedMark = 0x6c707375;

struct FileHeader {
  uint32_t magic;
  uint32_t version;
  uint32_t size;
  uint32_t elf_machine;
  uint32_t padding;
  uint32_t pid;
  uint64_t timestamp;
  uint64_t flags;
};

enum class RecordType : uint32_t { kLoad, kMove, kDebug, kClose, kUnwind };

// One of the structs below follows it.
struct Prefix {
  RecordType type;
  // Of the whole record, with any padding.
  uint32_t size;
  uint64_t timestamp;
};

// Then the name with a NUL, and the code.
struct Load {
  uint32_t pid;
  uint32_t tid;
  uint64_t virtual_address;
  uint64_t address;
  uint64_t code_size;
  uint64_t index;
};

struct Move {
  uint32_t pid;
  uint32_t tid;
  uint64_t virtual_address;
  uint64_t old_address;
  uint64_t new_address;
  uint64_t code_size;
  uint64_t index;
};

// For the next load. Then `line_count` of Line, each with a file name and a
// NUL.
struct Debug {
  uint64_t address;
  uint64_t line_count;
};
struct Line {
  uint64_t address;
  uint32_t line;
  uint32_t discriminator;
};

// For the next load. Then .eh_frame and .eh_frame_hdr, in that order: the
// specification has the reverse, but perf, V8 and CPython agree.
struct Unwind {
  uint64_t data_size;
  uint64_t eh_frame_hdr_size;
  uint64_t mapped_size;
};

// Where perf puts the .eh_frame of some code, and so where it must assume to
// be.
constexpr uint64_t EhFrameAddress(AddressRange code) {
  return code.start + AlignUp(code.size(), 8);
}

}  // namespace unspool::jitreg::jitdump

#endif  // UNSPOOL_JITREG_PERF_JITDUMP_FORMAT_H_

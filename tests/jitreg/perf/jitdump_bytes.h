// Makes jitdump files from the specification, without the library's structs.
#ifndef UNSPOOL_TESTS_JITREG_PERF_JITDUMP_BYTES_H_
#define UNSPOOL_TESTS_JITREG_PERF_JITDUMP_BYTES_H_

#include <unistd.h>

#include <cstdint>
#include <string>
#include <vector>

#include "tests/jitreg/perf/fixtures.h"

namespace unspool::test {

inline std::string U32(uint64_t value) { return LittleEndian(value, 4); }
inline std::string U64(uint64_t value) { return LittleEndian(value, 8); }

inline std::string DumpHeader(uint32_t machine = 0) {
  return "DTiJ" + U32(1) + U32(40) + U32(machine) + U32(0) + U32(getpid()) +
         U64(0) + U64(0);
}

inline std::string DumpRecord(uint32_t type, const std::string& body) {
  return U32(type) + U32(16 + body.size()) + U64(0) + body;
}

inline std::string LoadRecord(uint64_t address, const std::string& name,
                              const std::string& code = std::string(256, 'c'),
                              pid_t pid = getpid()) {
  return DumpRecord(0, U32(pid) + U32(pid) + U64(address) + U64(address) +
                           U64(code.size()) + U64(0) + name + '\0' + code);
}

inline std::string MoveRecord(uint64_t from, uint64_t to, uint64_t size) {
  return DumpRecord(1, U32(getpid()) + U32(getpid()) + U64(to) + U64(from) +
                           U64(to) + U64(size) + U64(0));
}

struct DumpLine {
  uint64_t offset;
  uint32_t line;
  std::string file;
};

inline std::string DebugRecord(uint64_t address,
                               const std::vector<DumpLine>& lines) {
  std::string body = U64(address) + U64(lines.size());
  for (const DumpLine& line : lines) {
    body +=
        U64(address + line.offset) + U32(line.line) + U32(0) + line.file + '\0';
  }
  return DumpRecord(2, body);
}

inline std::string UnwindRecord(const std::string& eh_frame) {
  const std::string header = "\x01\x1b\x03\x3b" + std::string(16, '\0');
  const uint64_t size = eh_frame.size() + header.size();
  return DumpRecord(
      4, U64(size) + U64(header.size()) + U64(size) + eh_frame + header);
}

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_JITREG_PERF_JITDUMP_BYTES_H_

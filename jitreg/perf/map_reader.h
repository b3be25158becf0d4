// Parses a perf map: lines of "START SIZE NAME". Signal-safe; holds no process
// state.
#ifndef UNSPOOL_JITREG_PERF_MAP_READER_H_
#define UNSPOOL_JITREG_PERF_MAP_READER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/address_range.h"
#include "base/memory/memory_reader.h"

namespace unspool::jitreg {

// unspool pads the sizes that it writes to this width, which no real size has.
// That tells its lines from the runtime's in a map that both write.
inline constexpr size_t kExportedSizeDigits = 11;

struct PerfMapLine {
  enum class Kind : uint8_t { kEntry, kBlank, kExported, kBad };

  Kind kind = Kind::kBad;
  AddressRange code = {};
  // Where the name lies in the file, so that its length needs no limit.
  AddressRange name = {};
};

class PerfMapReader {
 public:
  // Reads the offsets in `part`, which starts at a line, through `buffer`.
  // Unless `finished`, a last line with no line end is not returned.
  PerfMapReader(MemoryReader file, AddressRange part, bool finished,
                std::span<char> buffer)
      : file_(file),
        end_(part.end),
        finished_(finished),
        buffer_(buffer),
        line_start_(part.start),
        position_(part.start) {}

  // Empty at the end, or once the file cannot be read.
  std::optional<PerfMapLine> Next();

  // Where the first line starts that has not been returned.
  uint64_t offset() const { return line_start_; }

  // Stores the name's first out.size() bytes, which is at most all.
  bool ReadName(const PerfMapLine& line, std::span<char> out) const;

 private:
  static constexpr int kEnd = -1;

  int Peek();
  bool Accept(int expected);
  bool AtLineEnd();
  bool SkipSpaces();
  std::optional<uint64_t> ReadHex();
  PerfMapLine ReadFields();

  MemoryReader file_;
  uint64_t end_;
  bool finished_;
  std::span<char> buffer_;
  AddressRange buffered_;
  uint64_t line_start_;
  uint64_t position_;
};

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_PERF_MAP_READER_H_

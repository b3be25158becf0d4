// A report while it is being put together. Signal-safe.
#ifndef UNSPOOL_CRASH_GATHER_REPORT_BUILDER_H_
#define UNSPOOL_CRASH_GATHER_REPORT_BUILDER_H_

#include <span>
#include <string_view>

#include "crash/format/report.h"
#include "crash/gather/arena.h"

namespace unspool::crash {

struct ReportBuilder {
  explicit ReportBuilder(std::span<char> memory, size_t max_notes = 32)
      : arena(memory), note_room(arena.Reserve<std::string_view>(max_notes)) {}

  // `sentence` must last as long as the report.
  void Note(std::string_view sentence) {
    if (!sentence.empty()) Append(report.notes, note_room, sentence);
  }

  Arena arena;
  std::span<std::string_view> note_room;
  Report report = {};
  // One for each address in the frames, in order.
  std::span<Code> codes = {};
};

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_GATHER_REPORT_BUILDER_H_

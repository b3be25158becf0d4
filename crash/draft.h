// A report while it is being put together. Signal-safe.
#ifndef UNSPOOL_CRASH_DRAFT_H_
#define UNSPOOL_CRASH_DRAFT_H_

#include <span>
#include <string_view>

#include "crash/arena.h"
#include "crash/report.h"

namespace unspool::crash {

struct Draft {
  explicit Draft(std::span<char> memory)
      : arena(memory), note_room(arena.Reserve<std::string_view>(32)) {}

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

#endif  // UNSPOOL_CRASH_DRAFT_H_

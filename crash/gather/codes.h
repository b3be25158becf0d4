// What a report knows of each of its addresses. Signal-safe.
#ifndef UNSPOOL_CRASH_GATHER_CODES_H_
#define UNSPOOL_CRASH_GATHER_CODES_H_

#include <cstddef>
#include <span>
#include <string_view>

#include "crash/gather/report_builder.h"

namespace unspool::crash {

inline constexpr size_t kMaxNameSize = 4096;

// Gives every frame its Code, as yet with no module and no name.
void CollectCodes(ReportBuilder& builder);

// Calls visit(codes) for those of each module.
template <typename Visitor>
void ForEachModuleInUse(std::span<Code> codes, Visitor visit) {
  while (!codes.empty()) {
    size_t count = 1;
    while (count < codes.size() && codes[count].module == codes[0].module)
      ++count;
    if (codes[0].module != nullptr) visit(codes.first(count));
    codes = codes.subspan(count);
  }
}

// The demangled name, or `name`, in the arena.
std::string_view KeepDemangled(std::string_view name, Arena& arena);

void SetPlace(Code& code, const SourcePlace& place, Arena& arena);

// Takes what debug info says, but keeps a name that it lacks. `places` is not
// empty.
void ImprovePlaces(Code& code, std::span<SourcePlace> places);

// Say why frames have no name, if any has none. A lookup in debug files gives
// its own reasons for those in modules.
void NoteUnnamedOutsideModules(ReportBuilder& builder);
void NoteUnnamedInModules(ReportBuilder& builder);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_GATHER_CODES_H_

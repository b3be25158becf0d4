#include "crash/gather/generated_names.h"

#include <algorithm>
#include <climits>

#include "crash/gather/codes.h"
#include "jitreg/perf/map_scan.h"
#include "unwind/jit/names.h"

namespace unspool::crash {

void NameGeneratedCode(AddressSpace& space, ReportBuilder& builder) {
  for (Code& code : builder.codes) {
    if (!code.places.empty()) continue;
    char name[kMaxNameSize];
    char file[PATH_MAX];
    unspool_jit_location location = {};
    location.size = sizeof location;
    code.is_generated =
        LocateGeneratedCode(space, code.address, {&location, name, file});
    if (!code.is_generated) continue;
    SourcePlace place = {KeepDemangled(name, builder.arena),
                         builder.arena.Keep(file)};
    if (location.position_kind == UNSPOOL_JIT_POSITION_BYTECODE_INDEX)
      place.bytecode_index = location.position;
    if (location.position_kind == UNSPOOL_JIT_POSITION_LINE)
      place.line = location.position;
    SetPlace(code, place, builder.arena);
  }
}

void NameFromPerfMap(const File& map, uint64_t size, ReportBuilder& builder) {
  const auto is_nameless = [](const Code& code) {
    return code.module == nullptr &&
           (code.places.empty() || code.places.back().function.empty());
  };
  if (std::ranges::none_of(builder.codes, is_nameless)) return;
  const auto matches =
      builder.arena.Make<jitreg::PerfMapScan::Match>(builder.codes.size());
  for (size_t i = 0; i < matches.size(); ++i)
    matches[i].address = builder.codes[i].address;
  jitreg::PerfMapScan scan(map, size);
  scan.Find(matches);
  for (size_t i = 0; i < matches.size(); ++i) {
    Code& code = builder.codes[i];
    if (matches[i].line.code.empty() || !is_nameless(code)) continue;
    char name[kMaxNameSize];
    code.is_generated = true;
    SetPlace(code,
             {KeepDemangled(scan.NameOf(matches[i], name), builder.arena)},
             builder.arena);
  }
}

}  // namespace unspool::crash

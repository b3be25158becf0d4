#include "interpose/intel_jit/methods.h"

#include <unspool/jit.h>

#include <algorithm>
#include <span>

#include "base/address_range.h"
#include "base/cpu.h"
#include "base/memory/checked_memory.h"
#include "base/memory/scratch_vector.h"

namespace unspool::intel_jit {
namespace {

constexpr uint32_t kMaxLines = 1 << 20;

struct Range {
  AddressRange code;
  uint32_t method_id;
  unspool_jit_handle handle;
};

// It is never destroyed, since a JIT may unload its code after we would be.
union State {
  State() : ranges() {}
  ~State() {}

  // Disjoint, in order of address.
  ScratchVector<Range> ranges;
};
State state;

// A JIT's thread may have little stack. Longer texts are cut.
char name[4096];
char file_name[4096];

// Returns false if it is empty or cannot be read.
bool ReadText(uint64_t address, std::span<char> text) {
  text[0] = text.back() = '\0';
  for (std::span rest = text.first(text.size() - 1);
       address != 0 && !rest.empty();) {
    const std::span part = rest.first(
        std::min(rest.size(), cpu::kMinPageSize - address % cpu::kMinPageSize));
    if (!CheckedReader().Read(address, part.data(), part.size())) {
      text[0] = '\0';
      break;
    }
    if (std::ranges::count(part, '\0') != 0) break;
    address += part.size();
    rest = rest.subspan(part.size());
  }
  return text[0] != '\0';
}

// Intel's entries have the offset at which a line ends, and ours the one at
// which it starts. `shift` is where the method's part lies in its range.
void ReadLines(const MethodHead& method, uint32_t shift, uint64_t range_size,
               ScratchVector<unspool_jit_position>& positions) {
  ScratchVector<unspool_jit_position> ends;
  ends.Resize(std::min(method.line_count, kMaxLines));
  if (!ends.ok() || ends.empty() ||
      !CheckedReader().Read(method.lines, ends.begin(),
                            ends.size() * sizeof ends[0]))
    return;
  uint32_t start = 0;
  for (const auto [end, line] : ends) {
    if (end < start || start >= method.size) break;
    if (end != start) positions.Append({shift + start, line});
    start = std::min(end, method.size);
  }
  if (shift + start < range_size) positions.Append({shift + start, 0});
}

Range* FirstEndingAfter(uint64_t address) {
  return std::ranges::upper_bound(
      state.ranges, address, {},
      [](const Range& range) { return range.code.end; });
}

// Under the name that has been read.
void Register(const MethodHead& method, uint64_t file, AddressRange range) {
  ScratchVector<unspool_jit_position> positions;
  if (ReadText(file, file_name))
    ReadLines(method, method.start - range.start, range.size(), positions);
  unspool_jit_code code = {};
  code.size = sizeof code;
  code.start = reinterpret_cast<const void*>(range.start);
  code.code_size = range.size();
  code.name = name;
  code.file = file_name[0] != '\0' ? file_name : nullptr;
  code.positions = positions.begin();
  code.position_count = positions.size();

  ScratchVector<Range>& ranges = state.ranges;
  const size_t place = FirstEndingAfter(range.start) - ranges.begin();
  Range* kept = ranges.begin() + place;
  for (; kept != ranges.end() && kept->code.start < range.end; ++kept)
    unspool_jit_unregister(kept->handle);
  ranges.Resize(std::move(kept, ranges.end(), ranges.begin() + place) -
                ranges.begin());
  Range added = {range, method.id, 0};
  if (unspool_jit_register(&code, &added.handle) != UNSPOOL_JIT_OK) return;
  ranges.Append(added);
  // Code that could not be unloaded would lend its name to what comes next.
  if (!ranges.ok()) return void(unspool_jit_unregister(added.handle));
  std::rotate(ranges.begin() + place, ranges.end() - 1, ranges.end());
}

}  // namespace

void Load(const MethodHead& method, uint64_t file) {
  if (method.start == 0 || method.size == 0) return;
  ReadText(method.name, name);
  Register(method, file, AddressRange::Sized(method.start, method.size));
}

void Update(const MethodHead& method, uint64_t file) {
  const Range* const old = FirstEndingAfter(method.start);
  if (old == state.ranges.end() || old->method_id != method.id ||
      !old->code.Contains(method.start))
    return Load(method, file);
  if (!ReadText(method.name, name)) {
    unspool_jit_location location = {};
    location.size = sizeof location;
    unspool_jit_locate(method.start, &location, name, sizeof name, nullptr, 0);
  }
  Register(method, file,
           old->code.Hull(AddressRange::Sized(method.start, method.size)));
}

void Unload(uint32_t id) {
  ScratchVector<Range>& ranges = state.ranges;
  ranges.Resize(std::remove_if(ranges.begin(), ranges.end(),
                               [&](const Range& range) {
                                 if (range.method_id == id)
                                   unspool_jit_unregister(range.handle);
                                 return range.method_id == id;
                               }) -
                ranges.begin());
}

}  // namespace unspool::intel_jit

#include "symbolize/dwarf/debug_info.h"

#include <utility>

#include "symbolize/dwarf/function_index.h"
#include "symbolize/dwarf/line_table.h"
#include "symbolize/dwarf/split_units.h"

namespace unspool::symbolize::dwarf {

// What libdwarf keeps for each unit that it has seen, roughly.
constexpr size_t kMemoryPerUnit = 5000;

struct Tables {
  LineTable lines;
  FunctionIndex functions;
  Charge charge = {};
};

struct Unit {
  UnitHeader header;
  uint64_t root_offset;
  CodeRanges ranges;
  std::unique_ptr<Tables> tables = nullptr;
};

struct DebugInfo::State {
  void IndexUnits();
  Tables& TablesOf(Unit& unit);

  std::string path;
  Budget& budget;
  std::unique_ptr<Object> object;
  LinkedCode code;
  SplitUnits split_units;
  std::vector<Unit> units = {};
  RangeMap<size_t> units_by_address = {};
  UnitCursor cursor = {};
  Charge charge = {};
  Status problem = {};
};

// .debug_aranges would save nothing: clang omits it, and libdwarf reads the
// root of every unit before the one that it is asked for.
void DebugInfo::State::IndexUnits() {
  ForEachUnit(*object, [&](const UnitHeader& header, const Die& root) {
    units.push_back({header, root.Offset(), CodeRanges(header, root)});
    for (const AddressRange range : units.back().ranges.Of(root)) {
      if (code.Contains(range.start))
        units_by_address.Add(range, units.size() - 1);
    }
  });
  units_by_address.Sort();
  charge =
      Charge(budget, units.size() * kMemoryPerUnit + units_by_address.memory());
}

Tables& DebugInfo::State::TablesOf(Unit& unit) {
  if (unit.tables != nullptr) return *unit.tables;
  Die root = Die::At(*object, unit.root_offset);
  LineTable lines(root, code);
  CodeRanges ranges = unit.ranges;
  if (const std::string split_file = root ? SplitFileOf(root) : "";
      !split_file.empty()) {
    StatusOr<Die> split = split_units.Find(unit.header.split_id, split_file);
    problem.Update(split.status());
    if (split.ok() && *split) {
      ranges = ranges.ForSplitUnit(*split);
      root = *std::move(split);
    }
  }
  unit.tables.reset(new Tables{std::move(lines),
                               FunctionIndex(std::move(root), ranges, code)});
  return *unit.tables;
}

DebugInfo::DebugInfo(std::unique_ptr<State> state) : state_(std::move(state)) {}
DebugInfo::~DebugInfo() = default;

StatusOr<std::unique_ptr<DebugInfo>> DebugInfo::Open(
    const ElfFile& file, const std::string& module_path, DebugFiles& files,
    const Loading& loading) {
  auto object = Object::Open(file, Object::Kind::kOrdinary, loading);
  if (!object.ok()) return object.status();
  std::unique_ptr<State> state(new State{
      file.path(), *loading.budget, *std::move(object), LinkedCode(file),
      SplitUnits({module_path, file.path()}, files, loading)});
  if (const std::unique_ptr<ElfFile> shared = files.SupplementOf(file)) {
    auto supplement = Object::Open(*shared, Object::Kind::kOrdinary, loading);
    state->problem = supplement.status();
    if (supplement.ok()) state->object->SetSupplement(*std::move(supplement));
  } else if (file.Find(".gnu_debugaltlink") != nullptr ||
             file.Find(".debug_sup") != nullptr) {
    state->problem = Status("the dwz file of '" + file.path() +
                            "' is missing, so some names are");
  }
  state->IndexUnits();
  if (const Status room = loading.budget->MakeRoom(0); !room.ok())
    return OverLimit(file, room);
  return std::unique_ptr<DebugInfo>(new DebugInfo(std::move(state)));
}

Places DebugInfo::Find(uint64_t address) {
  const size_t* unit = state_->units_by_address.Find(address);
  if (unit == nullptr) return {};
  state_->cursor.Approach(*state_->object, state_->units[*unit].root_offset);
  Tables& tables = state_->TablesOf(state_->units[*unit]);
  std::vector<FunctionIndex::Call> calls = tables.functions.Find(address);
  tables.charge =
      Charge(state_->budget, tables.lines.memory() + tables.functions.memory());

  Places places = {tables.lines.Find(address)};
  for (; !calls.empty(); calls.pop_back()) {
    const FunctionIndex::Call& call = calls.back();
    places.back().function = call.function;
    if (calls.size() > 1)
      places.push_back({.file = tables.lines.File(call.file),
                        .line = call.line,
                        .column = call.column});
  }
  if (places == Places(1)) return {};
  return places;
}

void DebugInfo::ForEachFunction(const FunctionVisitor& visit) {
  for (Unit& unit : state_->units) {
    state_->cursor.Approach(*state_->object, unit.root_offset);
    state_->TablesOf(unit).functions.ForEach(visit);
    unit.tables = nullptr;
  }
}

size_t DebugInfo::OrderOf(uint64_t address) const {
  const size_t* unit = state_->units_by_address.Find(address);
  return unit != nullptr ? *unit : 0;
}

Status DebugInfo::problem() const {
  const std::string& error = state_->object->first_error();
  if (!state_->problem.ok() || error.empty()) return state_->problem;
  return Status("libdwarf cannot read all of '" + state_->path + "': " + error);
}

void DebugInfo::ForgetTables() {
  for (Unit& unit : state_->units) unit.tables = nullptr;
}

std::string LibdwarfVersion() {
#ifdef DW_LIBDWARF_VERSION_MAJOR
  return DW_LIBDWARF_VERSION;
#else
  return "before 0.1";
#endif
}

void StopTrackingAllocations() { dwarf_set_de_alloc_flag(0); }

}  // namespace unspool::symbolize::dwarf

// Calls to the JIT registry, against a model that is a list.
#include <fuzzer/FuzzedDataProvider.h>
#include <unspool/perf.h>

#include <filesystem>
#include <fstream>
#include <vector>

#include "fuzz/harness.h"
#include "fuzz/record_check.h"
#include "jitreg/perf/perf_file.h"
#include "unwind/rule_finder.h"
#include "unwind/self/self.h"

namespace unspool::fuzz {
namespace {

using cfi::CompactRule;

constexpr uint64_t kArena = 0x3000'0000;

struct Code {
  // The answers follow from the header's words alone.
  unspool_jit_status Validity() const {
    if (range.empty()) return UNSPOOL_JIT_INVALID_ARGUMENT;
    for (const unspool_jit_position& position : positions) {
      if (position.code_offset > range.size() ||
          (&position != positions.data() &&
           position.code_offset < (&position)[-1].code_offset))
        return UNSPOOL_JIT_BAD_POSITIONS;
    }
    for (const unspool_jit_step& step : steps) {
      const bool fits =
          step.frame_size == UNSPOOL_JIT_FRAME_POINTER_IS_SET ||
          (step.frame_size % 8 == 0 && step.saved_fp_offset <= step.frame_size);
      if (!fits || step.code_offset > range.size() ||
          (&step != steps.data() &&
           step.code_offset <= (&step)[-1].code_offset))
        return UNSPOOL_JIT_BAD_STEPS;
    }
    return UNSPOOL_JIT_OK;
  }

  CompactRule RuleAt(uint64_t offset) const {
    if (unwind == UNSPOOL_JIT_UNWIND_NOTHING) return CompactRule::None();
    if (unwind == UNSPOOL_JIT_UNWIND_FRAME_POINTER)
      return CompactRule::FrameRecord();
    unspool_jit_step last = {};
    for (const unspool_jit_step& step : steps)
      last = step.code_offset <= offset ? step : last;
    return last.frame_size == UNSPOOL_JIT_FRAME_POINTER_IS_SET
               ? CompactRule::FrameRecord()
               : CompactRule::FromFrameSize(last.frame_size,
                                            last.saved_fp_offset);
  }

  uint32_t PositionAt(uint64_t offset) const {
    uint32_t last = 0;
    for (const unspool_jit_position& entry : positions)
      last = entry.code_offset <= offset ? entry.position : last;
    return last;
  }

  unspool_jit_code ForCall() const {
    return {sizeof(unspool_jit_code),
            reinterpret_cast<const void*>(range.start),
            range.size(),
            name.c_str(),
            unwind,
            steps.data(),
            steps.size(),
            nullptr,
            0,
            0,
            positions.data(),
            positions.size(),
            name.size() % 2 == 0 ? "a.sql" : nullptr};
  }

  AddressRange range;
  std::string name;
  uint32_t unwind = UNSPOOL_JIT_UNWIND_FRAME_POINTER;
  std::vector<unspool_jit_step> steps = {};
  std::vector<unspool_jit_position> positions = {};
  unspool_jit_handle handle = 0;
};

class Session {
 public:
  explicit Session(Input input)
      : data_(input.data(), std::min<size_t>(input.size(), 400)) {}

  void Run() {
    while (data_.remaining_bytes() > 0) Step();
    if (is_exporting_) StopExport();
    for (const Code& code : live_)
      FUZZ_CHECK(unspool_jit_unregister(code.handle) == UNSPOOL_JIT_OK);
    live_.clear();
    for (const uint64_t address : recent_) Probe(address);
  }

 private:
  uint8_t Byte() { return data_.ConsumeIntegral<uint8_t>(); }
  uint64_t Address() { return kArena + 8 * Byte(); }

  void Step() {
    switch (Byte() % 8) {
      case 0:
      case 1:
        Register(NewCode());
        break;
      case 2:
        Unregister(SomeHandle());
        break;
      case 3:
        Replace(SomeHandle());
        break;
      case 4:
        Move(SomeHandle());
        break;
      case 5:
        // Enough of these split the index's leaves.
        for (uint64_t at = Address(),
                      count = live_.size() < 200 ? Byte() % 100 : 0;
             count > 0; --count, at += 3)
          Register({{at, at + 2}, "small"});
        break;
      case 6:
        if (Byte() == 0xee) is_exporting_ ? StopExport() : StartExport();
        break;
      default:
        recent_[next_recent_++ % std::size(recent_)] = Address() + Byte() % 8;
    }
    // Their rules are in the cache, which every change must keep true.
    for (const uint64_t address : recent_) Probe(address);
  }

  Code NewCode() {
    const uint64_t start = Address();
    Code code = {AddressRange::Sized(start, Byte()),
                 data_.ConsumeRandomLengthString(8), Byte() % 3U};
    code.name.resize(std::min(code.name.find('\0'), code.name.size()));
    for (int i = code.unwind == UNSPOOL_JIT_UNWIND_STEPS ? Byte() % 4 : 0;
         i > 0; --i) {
      const uint32_t size = Byte();
      code.steps.push_back(
          {Byte(), size == 0xff ? UNSPOOL_JIT_FRAME_POINTER_IS_SET : size * 4,
           Byte() % 4U * 8});
    }
    for (int i = Byte() % 3; i > 0; --i)
      code.positions.push_back({Byte(), 1U + Byte()});
    return code;
  }

  // Mostly a live one.
  unspool_jit_handle SomeHandle() {
    const size_t choice = Byte();
    return choice < 0xf0 && !live_.empty() ? live_[choice % live_.size()].handle
                                           : choice % 2 * last_removed_;
  }

  Code* Find(unspool_jit_handle handle) {
    const auto found = std::ranges::find(live_, handle, &Code::handle);
    return found != live_.end() ? &*found : nullptr;
  }

  unspool_jit_status Room(AddressRange range,
                          unspool_jit_handle replaced) const {
    for (const Code& code : live_) {
      if (code.handle != replaced && !code.range.Intersection(range).empty())
        return UNSPOOL_JIT_OVERLAP;
    }
    return UNSPOOL_JIT_OK;
  }

  // Invalid code may be so in several ways, and gets the error for any.
  static bool Expect(unspool_jit_status actual, unspool_jit_status validity,
                     unspool_jit_status otherwise) {
    FUZZ_CHECK(validity == UNSPOOL_JIT_OK
                   ? actual == otherwise
                   : actual == validity || actual == UNSPOOL_JIT_BAD_POSITIONS);
    FUZZ_CHECK(unspool_jit_status_name(actual) != std::string_view("unknown"));
    return actual == UNSPOOL_JIT_OK;
  }

  void Register(Code code) {
    const unspool_jit_code call = code.ForCall();
    if (!Expect(unspool_jit_register(&call, &code.handle), code.Validity(),
                Room(code.range, 0)))
      return;
    FUZZ_CHECK(code.handle != 0 && code.handle != last_removed_ &&
               Find(code.handle) == nullptr);
    if (code.range.size() > 2)
      CheckRecord(UNSPOOL_JIT_SOURCE_REGISTERED, code.range.start);
    live_.push_back(std::move(code));
  }

  void Unregister(unspool_jit_handle handle) {
    const Code* code = Find(handle);
    if (!Expect(unspool_jit_unregister(handle), UNSPOOL_JIT_OK,
                code != nullptr ? UNSPOOL_JIT_OK : UNSPOOL_JIT_STALE_HANDLE))
      return;
    last_removed_ = handle;
    live_.erase(live_.begin() + (code - live_.data()));
  }

  void Replace(unspool_jit_handle handle) {
    Code* old = Find(handle);
    Code code = NewCode();
    code.handle = handle;
    const unspool_jit_code call = code.ForCall();
    if (Expect(unspool_jit_replace(handle, &call), code.Validity(),
               old != nullptr ? Room(code.range, handle)
                              : UNSPOOL_JIT_STALE_HANDLE) &&
        old != nullptr)
      *old = std::move(code);
  }

  void Move(unspool_jit_handle handle) {
    Code* code = Find(handle);
    const auto range = AddressRange::Sized(
        Address(), code != nullptr ? code->range.size() : 0);
    if (Expect(
            unspool_jit_move(handle,
                             reinterpret_cast<const void*>(range.start)),
            UNSPOOL_JIT_OK,
            code != nullptr ? Room(range, handle) : UNSPOOL_JIT_STALE_HANDLE) &&
        code != nullptr)
      code->range = range;
  }

  void Probe(uint64_t address) const {
    const auto code = std::ranges::find_if(live_, [&](const Code& other) {
      return other.range.Contains(address);
    });
    const JitName located = JitName::At(address);
    const CompactRule rule =
        FindRule(Self(), {address + 1, PcKind::kReturnAddress}, Pinned::kYes, 0)
            .rule;
    if (code == live_.end())
      return FUZZ_CHECK(!located.is_found && rule == CompactRule::None());
    FUZZ_CHECK(located.is_found && located.name == code->name &&
               located.location.start == code->range.start);
    FUZZ_CHECK(located.location.position ==
               code->PositionAt(address - code->range.start));
    FUZZ_CHECK(rule == code->RuleAt(address - code->range.start));
  }

  static std::filesystem::path ExportFolder() {
    return std::filesystem::temp_directory_path() /
           ("unspool-fuzz-" + std::to_string(getpid()));
  }

  void StartExport() {
    std::filesystem::create_directory(ExportFolder());
    for (const auto expected :
         {UNSPOOL_PERF_OK, UNSPOOL_PERF_ALREADY_EXPORTING})
      FUZZ_CHECK(
          unspool_perf_export_start(UNSPOOL_PERF_MAP | UNSPOOL_PERF_JITDUMP,
                                    ExportFolder().c_str()) == expected);
    is_exporting_ = true;
  }

  // The map has all that is live.
  void StopExport() {
    FUZZ_CHECK(unspool_perf_export_stop() == UNSPOOL_PERF_OK);
    is_exporting_ = false;
    std::string map;
    std::getline(std::ifstream(jitreg::OwnMapPath().c_str()), map, '\0');
    for (const Code& code : live_) {
      char start[24];
      std::snprintf(start, sizeof start, "%zx ", code.range.start);
      FUZZ_CHECK(map.find(start) != std::string::npos);
    }
    std::filesystem::remove(jitreg::OwnMapPath().c_str());
    std::filesystem::remove_all(ExportFolder());
  }

  FuzzedDataProvider data_;
  std::vector<Code> live_;
  unspool_jit_handle last_removed_ = 0;
  uint64_t recent_[3] = {kArena, kArena + 9, kArena + 100};
  size_t next_recent_ = 0;
  bool is_exporting_ = false;
};

}  // namespace

void Fuzz(Input input) { Session(input).Run(); }

}  // namespace unspool::fuzz

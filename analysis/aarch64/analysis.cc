// Follows sp, x29 and x30, and nothing else, from the pc to an instruction that
// shows the frame's layout: a return, a stub's jump, or the store of a frame
// record.
//
// After a call that never returns comes another function. A path into one finds
// x30 lost where that function stores it or returns to it, and fails.
#include "analysis/analysis.h"

#include "analysis/aarch64/instruction.h"
#include "base/hash.h"

namespace unspool::cpu {
namespace {

constexpr int kMaxPaths = 8;
constexpr int kMaxStepsOnPath = 400;

// A place on the stack, from the first value of sp or of x29.
struct Place {
  uint8_t base;
  int64_t offset;
};

// What x29 or x30 holds.
struct Content {
  enum Kind : uint8_t { kUntouched, kLoaded, kAddress, kLost };

  Kind kind = kUntouched;
  // What it was loaded from, or points to.
  Place from = {};
};

class Path {
 public:
  Path(ByteSource& code, const cfi::AnalysisQuery& query, int number)
      : code_(code), query_(query), pc_(query.pc), number_(number) {
    if (query.is_return_address) lr_.kind = Content::kLost;
  }

  bool Follow(cfi::Row* row) {
    for (int step = 0; step < kMaxStepsOnPath && pc_ != query_.function_end;
         ++step) {
      const Instruction instruction(code_, pc_);
      if (instruction.is_return()) return MakeRow(0, row);
      if (instruction.is_indirect_jump()) return LeaveByJump(instruction, row);
      if (instruction.MovesFrameRecord(false)) {
        const std::optional<uint64_t> depth = DepthOfPrologue(code_, pc_);
        // A store that is put off until it is needed has no prologue before it.
        return depth &&
               instruction.transfer()->offset + 16 <=
                   static_cast<int64_t>(*depth) &&
               MakeRow(*depth, row);
      }
      if (instruction.is_stop() || !Execute(instruction)) return false;
      // The first path never branches, and the others branch pseudo-randomly.
      const bool jumps =
          instruction.is_jump() ||
          (instruction.is_branch() && number_ != 0 &&
           HashWords({uint64_t(number_), uint64_t(step)}) % 2 == 0);
      pc_ += jumps ? instruction.distance() : 4;
    }
    return false;
  }

 private:
  std::optional<Place> PlaceIn(uint8_t number) const {
    if (number == kSpRegister) return sp_;
    if (number == kFpRegister && fp_.kind == Content::kUntouched)
      return Place{kFpRegister, 0};
    if (number == kFpRegister && fp_.kind == Content::kAddress) return fp_.from;
    return std::nullopt;
  }

  void Set(uint8_t number, Content content) {
    if (number == kFpRegister) fp_ = content;
    if (number == kLinkRegister) lr_ = content;
  }

  bool Execute(const Instruction& instruction) {
    if (const auto moved = instruction.transfer()) {
      const std::optional<Place> base = PlaceIn(moved->base);
      // A prologue that keeps no record. The head of a PLT saves x30 but keeps
      // it.
      if (!moved->is_load && moved->first != 16 &&
          (moved->first == kLinkRegister || moved->second == kLinkRegister))
        return false;
      for (int i = 0; moved->is_load && i < 2; ++i) {
        Set(i == 0 ? moved->first : moved->second,
            base ? Content{Content::kLoaded,
                           {base->base, base->offset + moved->offset + 8 * i}}
                 : Content{Content::kLost});
      }
    } else if (const auto sum = instruction.addition();
               sum &&
               (sum->target == kSpRegister || sum->target == kFpRegister)) {
      std::optional<Place> place = PlaceIn(sum->source);
      if (place) place->offset += sum->amount;
      if (sum->target == kSpRegister) {
        sp_ = place;
      } else {
        fp_ = place ? Content{Content::kAddress, *place}
                    : Content{Content::kLost};
      }
      return true;
    } else {
      for (const uint8_t number : {kFpRegister, kLinkRegister}) {
        if (instruction.MayWrite(number)) Set(number, {Content::kLost});
      }
      if (instruction.is_call()) lr_ = {Content::kLost};
    }
    const std::optional<int64_t> change = instruction.sp_change();
    if (!change) sp_.reset();
    if (sp_) sp_->offset += *change;
    return true;
  }

  // PLT stubs and veneers jump through x16 or x17. Any other jump may be that
  // of a switch, unless the frame has just been taken down.
  bool LeaveByJump(const Instruction& jump, cfi::Row* row) const {
    const bool is_stub =
        jump.target_register() == 16 || jump.target_register() == 17;
    if (!is_stub && lr_.kind != Content::kLoaded) return false;
    // The head of a PLT pushes two words for the lazy binder: stp x16, x30.
    for (uint64_t back = 4; is_stub && back <= 24; back += 4) {
      const Instruction earlier(code_, pc_ - back);
      if (earlier.Is(0xa9bf7bf0)) return MakeRow(16, row);
      if (earlier.ends_straight_line()) break;
    }
    return MakeRow(0, row);
  }

  // The CFA is `depth` above sp.
  bool MakeRow(uint64_t depth, cfi::Row* row) const {
    if (!sp_ || lr_.kind == Content::kLost) return false;
    const Place cfa = {sp_->base, static_cast<int64_t>(sp_->offset + depth)};
    if (cfa.offset < 0) return false;
    *row = {.cfa_offset = cfa.offset,
            .cfa_kind = cfi::CfaKind::kRegisterOffset,
            .cfa_register = cfa.base,
            .return_address_register = kLinkRegister};
    for (uint8_t number = 0; number < kSpRegister; ++number) {
      const Content content = number == kFpRegister ? fp_
                              : number == kLinkRegister
                                  ? lr_
                                  : Content{Content::kLost};
      const int64_t offset = content.from.offset - cfa.offset;
      if (content.kind == Content::kLoaded && content.from.base == cfa.base &&
          offset < 0 && offset > INT32_MIN) {
        row->kinds[number] = cfi::RuleKind::kAtOffset;
        row->operands[number] = static_cast<int32_t>(offset);
      } else if (content.kind != Content::kUntouched) {
        row->kinds[number] = cfi::RuleKind::kUndefined;
      }
    }
    return !row->is_root();
  }

  ByteSource& code_;
  const cfi::AnalysisQuery& query_;
  uint64_t pc_;
  int number_;
  std::optional<Place> sp_ = Place{kSpRegister, 0};
  Content fp_;
  Content lr_;
};

}  // namespace
}  // namespace unspool::cpu

namespace unspool::cfi {

Inference InferRow(ByteSource& code, const AnalysisQuery& query, Row* row) {
  for (int path = 0;
       path < (query.effort == Effort::kQuick ? 2 : cpu::kMaxPaths); ++path) {
    if (cpu::Path(code, query, path).Follow(row)) return Inference::kForAddress;
  }
  return Inference::kNone;
}

// Code with no way out is left to the guess.
Inference InferRowFromEntry(ByteSource& /*code*/, uint64_t /*entry*/,
                            const AnalysisQuery& /*query*/, Row* /*row*/) {
  return Inference::kNone;
}

}  // namespace unspool::cfi

#include "unwind/fallback/no_rule.h"

#include <algorithm>

#include "analysis/analysis.h"
#include "cfi/apply_row.h"
#include "unwind/cpu.h"
#include "unwind/fallback/code_reader.h"
#include "unwind/fallback/go_step.h"
#include "unwind/fallback/return_address.h"
#include "unwind/fallback/runtime_layout.h"
#include "unwind/runtimes/runtime_frames.h"
#include "unwind/runtimes/runtimes.h"

namespace unspool {
namespace {

using cfi::CompactRule;
using cfi::EvaluationError;
using cfi::Inference;

// Bounds on the search of the stack for the call that made a frame.
constexpr uint64_t kMaxScannedBytes = 1024;
constexpr int kMaxEntriesFollowed = 4;
constexpr uint64_t kMaxDistanceToPrologue = 4096;
// How far into a function its return address is still assumed to be on top of
// the stack.
constexpr uint64_t kMaxLeafSize = 1024;

void CacheInferredRule(AddressSpace& space, CodeAddress code,
                       const FoundRule& found, CompactRule rule) {
  if (found.module_slot && found.rule == CompactRule::None() &&
      rule != CompactRule::None() && rule.suits_call_site())
    space.CacheRule(found.ticket, code.lookup_address(),
                    CachedRule::Inferred(rule, *found.module_slot));
}

bool HoldsNoCode(AddressSpace& space, CodeAddress code,
                 const FoundRule& found) {
  return code.kind == PcKind::kUnfetchable ||
         (code.kind == PcKind::kInterrupted && !found.is_known_code() &&
          !space.IsReadable(code.pc));
}

bool UndoFailedCall(AddressSpace& space, const WalkFrame& callee,
                    unsigned options, StackMemory& memory, WalkFrame* caller) {
  if (!cpu::UndoCall(callee.registers, memory, &caller->registers))
    return false;
  const std::optional<ReturnSite> site =
      AsReturnAddress(space, caller->registers.pc(), {});
  if (!site) return false;
  caller->method = UNSPOOL_METHOD_FAILED_CALL;
  if (site->callee == 0 || site->callee == callee.registers.pc()) return true;
  // The call went elsewhere. Either its callee jumped on, or the call is long
  // over and a computed goto failed.
  caller->method = UNSPOOL_METHOD_GUESS;
  return (options & UNSPOOL_NO_GUESS) == 0 &&
         cpu::IsAlignedAsAtEntry(callee.registers.sp());
}

[[gnu::noinline]] bool IsSignalReturn(AddressSpace& space, CodeAddress code,
                                      const FoundRule& found) {
  return cpu::IsSignalReturn(CodeReader(space, found).bytes(), code);
}

[[gnu::noinline]] bool IsUnmarkedRoot(AddressSpace& space,
                                      const WalkFrame& frame,
                                      const FoundRule& found) {
  if (found.code.empty()) return false;
  CodeReader reader(space, found);
  const CodeAddress code = frame.code();
  return code.is_return_address()
             ? cpu::IsBoostFiberExit(reader.bytes(), code.pc) ||
                   cpu::IsThreadExit(reader.bytes(), code.pc)
             : cpu::IsNewThread(reader.bytes(), frame.registers);
}

// The analysis and the CFI interpreter each take most of the stack budget. So
// the steps are not inlined, and only this object stays on the stack while they
// run.
class CallerSearch {
 public:
  CallerSearch(AddressSpace& space, const WalkFrame& callee,
               const FoundRule& found, Pinned pinned, unsigned options,
               StackMemory& memory, WalkFrame* caller)
      : space_(space),
        callee_(callee),
        found_(found),
        memory_(memory),
        caller_(*caller),
        pinned_(pinned),
        may_analyse_((options & UNSPOOL_NO_ANALYSIS) == 0),
        may_guess_((options & UNSPOOL_NO_GUESS) == 0) {}

  bool ByAnalysis() {
    if (!may_analyse_ || found_.has_defeated_analysis) return false;
    const bool has_row = Analyse(0);
    // Without its frame pointer, a frame of V8's could only be guessed at.
    if (has_row && CallerIsSound() &&
        (!MayBeInterruptedV8() || caller_.registers.Has(cpu::kFpRegister))) {
      Remember();
      return true;
    }
    // A failure takes longest, and in V8 the guesses are good.
    if (const CodeAddress code = callee_.code();
        !lacked_register_ && pinned_ == Pinned::kYes) {
      if (IsInterruptedInV8())
        space_.KeepInference(code,
                             {CompactRule::None(), {code.pc, code.pc + 16}});
      else if (!code.is_return_address() && found_.is_permanent &&
               space_.runtimes().v8_module().Contains(code.pc))
        space_.KeepInference(code, {CompactRule::None(), {}});
    }
    return Decline(
        Strategy::kAnalysis,
        has_row ? "the word that the code would return to follows no call"
        : lacked_register_
            ? "the frame depends on a register whose value is lost"
            : "the instructions could not be followed to a return address");
  }

  // What V8 has compiled has a frame record, except near its start and its end,
  // and in a part that calls nothing. There the return address is on top or
  // under the saved fp. This spares a scan, which asks the kernel about each
  // word.
  bool ByInterruptedV8Frame() {
    if (!may_guess_ || !IsInterruptedInV8()) return false;
    if (const CompactRule rule = RuleInV8Prologue();
        rule != CompactRule::None())
      return Guess(rule) && CallerIsSound();
    if (HoldsLooseReturnAddress() ||
        !StepByV8FrameRecord(space_, callee_, found_, memory_, &caller_))
      return false;
    caller_.method = UNSPOOL_METHOD_GUESS;
    return true;
  }

  // A built-in has pushed the frame pointer, and not yet set it.
  bool ByHalfBuiltV8Frame() {
    const cfi::Registers& registers = callee_.registers;
    uint64_t top = 0;
    return may_guess_ && MayBeInterruptedV8() &&
           registers.Has(cpu::kFpRegister) &&
           memory_.ReadWord(registers.sp(), &top) &&
           top == registers.Get(cpu::kFpRegister) &&
           Guess(CompactRule::FromFrameSize(8, 0)) && CallerIsSound();
  }

  // For CPUs on which a call leaves the return address in a register.
  [[gnu::noinline]] bool ByLinkRegister() {
    if (cpu::kCallPushes || !may_guess_ || callee_.code().is_return_address() ||
        !cpu::UndoCall(callee_.registers, memory_, &caller_.registers))
      return false;
    caller_.method = UNSPOOL_METHOD_GUESS;
    const std::optional<ReturnSite> site = SiteOf(caller_.registers.pc());
    const uint64_t entry = site ? EntryOf(*site) : 0;
    return entry != 0 && IsUntouchedLeaf(entry);
  }

  // Goes through the return addresses on the stack. Most are stale, or belong
  // to outer frames.
  bool ByScan() {
    const uint64_t sp = callee_.registers.sp();
    int entries_left = may_analyse_ ? kMaxEntriesFollowed : 0;
    // A guess must not pass over a return address: that may be a live frame.
    bool may_guess = may_guess_;
    const char* reason =
        "no return address lies in the first 1,024 bytes of the frame";
    uint64_t word = 0;
    for (uint64_t slot = sp; slot - sp < kMaxScannedBytes; slot += 8) {
      if ((entries_left == 0 && !may_guess) || !memory_.ReadWord(slot, &word)) {
        break;
      }
      word = cpu::StripPointer(word);
      const std::optional<ReturnSite> site = SiteOf(word);
      if (!site) continue;
      // Far cheaper than what follows, and rarely wrong.
      if (may_guess && IsInFrameRecord(slot)) {
        return GuessFrameRecord(word);
      }
      if (site->callee != 0 && entries_left > 0) {
        --entries_left;
        if (Analyse(site->callee) && caller_.registers.sp() == slot + 8) {
          Remember();
          return true;
        }
      }
      if (slot == sp && may_guess && MayBeOnTop(*site)) {
        return Guess(CompactRule::FromFrameSize(0, 0));
      }
      may_guess = false;
      reason =
          "the return addresses nearby are in no frame record, and their calls "
          "do not lead here";
    }
    return Decline(Strategy::kStackScan, reason);
  }

  // An indirect call does not name the entry, so this tries nearby code that
  // looks like a prologue. A false entry gives a frame that is too small or
  // unaligned.
  bool ByNearbyPrologue() {
    if (!may_analyse_ || !may_guess_) return false;
    uint64_t entry = callee_.registers.pc();
    for (int tried = 0; tried < kMaxEntriesFollowed; ++tried) {
      entry = PreviousPrologue(entry);
      if (entry == 0) break;
      if (Analyse(entry) && CallerIsSound() &&
          caller_.registers.sp() > callee_.registers.sp() + 8 &&
          cpu::IsAlignedAsAtEntry(caller_.registers.sp() - 8)) {
        caller_.method = UNSPOOL_METHOD_GUESS;
        return true;
      }
    }
    return Decline(
        Strategy::kNearbyPrologue,
        "no prologue in the 4 KiB before the pc gives a sound frame");
  }

  // Whether a walk that tracks all registers might get further.
  bool lacked_register() const { return lacked_register_; }

 private:
  bool Decline(Strategy strategy, const char* reason) {
    space_.Decline(strategy, reason);
    return false;
  }

  // Data often looks like a call instruction. So this rejects a call to
  // unreadable memory, and any address on the stack. A fiber's stack has
  // unknown bounds, so the pages near sp count as stack too.
  std::optional<ReturnSite> SiteOf(uint64_t word) {
    const uint64_t sp = callee_.registers.sp();
    const AddressRange near_sp = {
        AlignDown(sp, cpu::kMinPageSize),
        AlignUp(sp + kMaxScannedBytes, cpu::kMinPageSize)};
    const std::optional<ReturnSite> site =
        AsReturnAddress(space_, word, near_sp.Hull(memory_.ExtentAround(sp)));
    if (site && site->callee != 0 && !space_.IsReadable(site->callee))
      return {};
    return site;
  }

  // What may be loaded directly.
  AddressRange DirectCode() {
    return found_.code_is_readable ? found_.code
                                   : space_.LivePageOf(callee_.code(), pinned_);
  }

  bool MayBeInterruptedV8() const {
    const CodeAddress code = callee_.code();
    return may_analyse_ && !code.is_return_address() &&
           MayBeV8Code(space_, code.pc, found_) &&
           !space_.runtimes().jvm.IsInCodeCache(code.pc);
  }

  bool IsInterruptedInV8() const {
    return found_.code.empty() && MayBeInterruptedV8();
  }

  [[gnu::noinline]] CompactRule RuleInV8Prologue() {
    return cpu::RuleInV8Prologue(CodeReader(space_, DirectCode()).bytes(),
                                 callee_.registers.pc());
  }

  // On top of the stack, or in a register while a built-in pushes arguments.
  bool HoldsLooseReturnAddress() {
    for (uint8_t number = 0; number < cpu::kRegisterCount; ++number) {
      if (number != cpu::kPcRegister && callee_.registers.Has(number) &&
          space_.FindCachedRule(callee_.registers.Get(number) - 1, Pinned::kNo)
              .is_v8_call_site())
        return true;
    }
    const uint64_t sp = callee_.registers.sp();
    uint64_t word = 0;
    for (const uint64_t slot : {sp, sp + 8}) {
      if (!memory_.ReadWord(slot, &word) || SiteOf(word)) return true;
    }
    return false;
  }

  [[gnu::noinline]] uint64_t PreviousPrologue(uint64_t address) {
    const uint64_t pc = callee_.registers.pc();
    const uint64_t lowest =
        std::max(found_.code.start, pc - std::min(pc, kMaxDistanceToPrologue));
    return cpu::PreviousPrologue(CodeReader(space_, found_).bytes(), address,
                                 lowest);
  }

  // Analyses forward from the pc if `entry` is 0, and otherwise from `entry` to
  // the pc.
  [[gnu::noinline]] bool Analyse(uint64_t entry) {
    CodeReader code(space_, DirectCode());
    const cfi::LiveFrame live = {callee_.registers, memory_.reader()};
    const cfi::AnalysisQuery query = {
        .pc = callee_.registers.pc(),
        .is_return_address = callee_.code().is_return_address(),
        .function_end = found_.code.end,
        .live = &live,
        // Anonymous code may have to be analysed for each capture.
        .effort =
            found_.code.empty() ? cfi::Effort::kQuick : cfi::Effort::kThorough,
        .may_be_v8 =
            MayBeInterruptedV8() ||
            space_.runtimes().v8_module().Contains(callee_.registers.pc())};
    cfi::Row row;
    const Inference inference =
        entry == 0 ? cfi::InferRow(code.bytes(), query, &row)
                   : cfi::InferRowFromEntry(code.bytes(), entry, query, &row);
    source_ = code.touched();
    if (inference == Inference::kNone) return false;
    rule_ = inference == Inference::kForAddress
                ? CompactRule::FromRow(row, code.bytes())
                : CompactRule::FullCfi();
    const EvaluationError error = cfi::ApplyRow(
        row, nullptr, callee_.registers, live.memory, &caller_.registers);
    lacked_register_ |= error == EvaluationError::kUnknownRegister;
    caller_.method = UNSPOOL_METHOD_ANALYSIS;
    return error == EvaluationError::kNone;
  }

  bool CallerIsSound() {
    const uint64_t sp = callee_.registers.sp();
    return (caller_.registers.sp() >= sp ||
            memory_.ReturnsToOwnStack(sp, caller_.registers.sp())) &&
           (IsCachedReturnAddress(space_, caller_.registers.pc()) ||
            SiteOf(caller_.registers.pc()));
  }

  void Remember() {
    const CodeAddress code = callee_.code();
    if (rule_ == CompactRule::FullCfi()) return;
    if (code.is_return_address() && found_.module_slot) {
      CacheInferredRule(space_, code, found_, rule_);
    } else if (found_.code.empty() && pinned_ == Pinned::kYes) {
      // The call before a return address is what shows it to be one.
      space_.KeepInference(code,
                           {rule_, source_.Hull({code.pc - 16, code.pc + 1})});
    } else if (found_.is_permanent && pinned_ == Pinned::kYes) {
      space_.KeepInference(code, {rule_, {}});
    }
  }

  // Where the call led, if that is just before the pc, or else 0. The target of
  // an indirect one may still be in its register.
  uint64_t EntryOf(ReturnSite site) const {
    const cfi::Registers& registers = callee_.registers;
    const auto is_just_before_pc = [&](uint64_t address) {
      return registers.pc() - address < kMaxLeafSize;
    };
    if (site.callee != 0)
      return is_just_before_pc(site.callee) ? site.callee : 0;
    for (uint8_t number = 0; number < cpu::kRegisterCount; ++number) {
      if (number != cpu::kPcRegister && registers.Has(number) &&
          is_just_before_pc(registers.Get(number)))
        return registers.Get(number);
    }
    return 0;
  }

  [[gnu::noinline]] bool IsUntouchedLeaf(uint64_t entry) const {
    return cpu::IsUntouchedLeaf(CodeReader(space_, found_).bytes(), entry,
                                callee_.registers.pc());
  }

  bool MayBeOnTop(ReturnSite site) const {
    return cpu::kCallPushes && !callee_.code().is_return_address() &&
           cpu::IsAlignedAsAtEntry(callee_.registers.sp()) &&
           EntryOf(site) != 0;
  }

  bool GuessFrameRecord(uint64_t return_address) {
    const CodeAddress code = callee_.code();
    const CompactRule rule = cpu::RuleOfFrameRecord(
        space_.memory(), code.lookup_address(), found_.code);
    return rule != CompactRule::None() &&
           (code.is_return_address() ||
            cpu::MayOwnFrameRecord(space_.memory(), callee_.registers,
                                   return_address, found_.code)) &&
           Guess(rule);
  }

  bool IsInFrameRecord(uint64_t slot) const {
    const cfi::Registers& registers = callee_.registers;
    return slot != registers.sp() && registers.Has(cpu::kFpRegister) &&
           slot == registers.Get(cpu::kFpRegister) + 8;
  }

  bool Guess(CompactRule rule) {
    caller_.registers.ForgetAll();
    caller_.method = UNSPOOL_METHOD_GUESS;
    return cpu::StepByCompactRule(rule, callee_.registers, memory_,
                                  &caller_.registers) == EvaluationError::kNone;
  }

  AddressSpace& space_;
  const WalkFrame& callee_;
  const FoundRule& found_;
  StackMemory& memory_;
  WalkFrame& caller_;
  // The code that the last analysis read.
  AddressRange source_ = {};
  // The last row that was inferred. FullCfi() if it cannot be cached.
  CompactRule rule_ = CompactRule::FullCfi();
  Pinned pinned_;
  bool may_analyse_;
  bool may_guess_;
  bool lacked_register_ = false;
};

}  // namespace

std::optional<Stop> FindCallerWithoutRule(AddressSpace& space,
                                          const WalkFrame& callee,
                                          const FoundRule& found, Pinned pinned,
                                          unsigned options, StackMemory& memory,
                                          WalkFrame* caller) {
  const CodeAddress code = callee.code();
  const Stop no_rule = {UNSPOOL_END_NO_RULE, code.pc};
  if (HoldsNoCode(space, code, found)) {
    if (UndoFailedCall(space, callee, options, memory, caller))
      return std::nullopt;
    space.Decline(
        Strategy::kFailedCall,
        "the address holds no code, and no call is seen to have led there");
    return no_rule;
  }
  if (found.is_known_data) return no_rule;
  if (IsUnmarkedRoot(space, callee, found)) return Stop{UNSPOOL_END_ROOT};
  switch (found.code.empty() ? GoStep::kNotGo
                             : StepByGoTable(space, callee, found, pinned,
                                             options, memory, caller)) {
    case GoStep::kNotGo:
      break;
    case GoStep::kStepped:
      return std::nullopt;
    case GoStep::kRoot:
      return Stop{UNSPOOL_END_ROOT};
    case GoStep::kStuck:
      return no_rule;
  }
  if ((options & UNSPOOL_NO_ANALYSIS) == 0) {
    if (StepByRuntimeLayout(space, callee, found, memory, caller))
      return std::nullopt;
    space.Decline(Strategy::kRuntimeLayout,
                  "the frame is not laid out as one of HotSpot, V8 or LuaJIT");
  }
  if ((options & (UNSPOOL_NO_ANALYSIS | UNSPOOL_NO_GUESS)) == 0 &&
      found.code.empty() && code.is_return_address() &&
      GuessInUnknownJvm(space, callee, memory, caller))
    return std::nullopt;
  if (!found.has_defeated_analysis && IsSignalReturn(space, code, found)) {
    caller->method = UNSPOOL_METHOD_SIGNAL_FRAME;
    if (code.is_return_address())
      CacheInferredRule(space, code, found, CompactRule::SignalFrame());
    if (cpu::LoadSignalFrame(callee.registers.sp(), memory, caller)) return {};
    return Stop{UNSPOOL_END_UNREADABLE_MEMORY, memory.failed_address()};
  }

  CallerSearch search(space, callee, found, pinned, options, memory, caller);
  if (search.ByAnalysis()) return std::nullopt;
  if (search.lacked_register()) {
    return Stop{UNSPOOL_END_UNKNOWN_REGISTER, code.pc};
  }
  if (search.ByInterruptedV8Frame() || search.ByHalfBuiltV8Frame() ||
      search.ByLinkRegister() || search.ByScan())
    return std::nullopt;
  if ((options & (UNSPOOL_NO_ANALYSIS | UNSPOOL_NO_GUESS)) == 0 &&
      !code.is_return_address() &&
      GuessByRuntimeLayout(space, callee, found, memory, caller))
    return std::nullopt;
  if (search.ByNearbyPrologue()) return std::nullopt;
  return no_rule;
}

}  // namespace unspool

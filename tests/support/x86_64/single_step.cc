#include "tests/support/single_step.h"

#include <algorithm>
#include <array>
#include <memory>
#include <stdexcept>
#include <utility>

#include "tests/support/machine.h"
#include "tests/support/signals.h"

namespace unspool::test {
namespace {

// DWARF's number, and the context's.
constexpr std::pair<unsigned, int> kCalleeSaved[] = {
    {3, REG_RBX},  {6, REG_RBP},  {12, REG_R12},
    {13, REG_R13}, {14, REG_R14}, {15, REG_R15}};

// The true frames. They fill the array from its end, so that the innermost
// comes first, as in a trace.
class ShadowStack {
 public:
  Frames frames() const { return Frames(frames_).subspan(top_); }
  bool all_have_cfi() const { return all_have_cfi_[top_]; }
  bool overflowed() const { return overflowed_; }

  // Null for a frame outside the workload.
  const greg_t* RegistersAt(size_t depth) const {
    return top_ + depth < outermost_call_ ? registers_[top_ + depth] : nullptr;
  }

  // Call this at every trap.
  void Advance(const ucontext_t& context) {
    const unspool_registers now = RegistersOf(context);
    if (top_ == kMaxFrames) {
      PushOuterFrames(context);
    } else {
      const uintptr_t previous_pc = frames_[top_++].pc;
      const Transfer transfer = TransferBetween(previous_pc, now.pc);
      if (transfer == Transfer::kCall) {
        Push(CallerAtEntry(context));
        std::ranges::copy(context.uc_mcontext.gregs, registers_[top_]);
      } else {
        if (was_at_entry_) popped_at_entry_[top_] = now.sp == frames_[top_].sp;
        PopFinishedCalls(now, transfer);
      }
      was_at_entry_ = transfer == Transfer::kCall;
    }
    Push({now.pc, now.sp, UNSPOOL_METHOD_REGISTERS, 0});
    std::ranges::copy(context.uc_mcontext.gregs, registers_[top_]);
  }

 private:
  void PushOuterFrames(const ucontext_t& context) {
    FullTrace outer;
    outer.result =
        LibgccCaptureContext(&context, outer.buffer.data(), kMaxFrames, 1, 0);
    for (int i = outer.result.count; i > 0; --i) Push(outer.buffer[i - 1]);
    outermost_call_ = top_;
  }

  // A callee that holds its return address in a register, as vfork does, has
  // its caller's sp. So at that very sp, only a jump ends the call. PCRE2's
  // helpers pop the address at once and then call and jump, all at that sp:
  // they end only by reaching it.
  void PopFinishedCalls(const unspool_registers& now, Transfer transfer) {
    const auto has_ended = [&](size_t call) {
      if (now.sp != frames_[call].sp) return now.sp > frames_[call].sp;
      return transfer == Transfer::kReturnOrIndirectJump &&
             (!popped_at_entry_[call] || now.pc == frames_[call].pc);
    };
    // The last trap may follow the return to the innermost outer frame.
    while (top_ <= outermost_call_ && has_ended(top_)) {
      if (frames_[top_++].pc == now.pc && frames_[top_ - 1].sp == now.sp) break;
    }
  }

  void Push(const unspool_frame& frame) {
    if (top_ == 0) {
      overflowed_ = true;
      return;
    }
    const bool callers_have_cfi = top_ == kMaxFrames || all_have_cfi();
    frames_[--top_] = frame;
    popped_at_entry_[top_] = false;
    all_have_cfi_[top_] = callers_have_cfi && HasCfi(frame);
  }

  std::array<unspool_frame, kMaxFrames> frames_ = {};
  gregset_t registers_[kMaxFrames] = {};
  std::array<bool, kMaxFrames> all_have_cfi_ = {};
  std::array<bool, kMaxFrames> popped_at_entry_ = {};
  bool was_at_entry_ = false;
  size_t top_ = kMaxFrames;
  size_t outermost_call_ = 0;
  bool overflowed_ = false;
};

// A set of addresses that a signal handler can add to.
class PcSet {
 public:
  void Insert(uintptr_t pc) {
    if (size_ == kSlots / 2) return;
    size_t slot = (pc * 0x9e3779b97f4a7c15U) >> (64 - kSlotBits);
    while (slots_[slot] != 0 && slots_[slot] != pc) slot = (slot + 1) % kSlots;
    if (std::exchange(slots_[slot], pc) == 0) ++size_;
  }

  bool full() const { return size_ == kSlots / 2; }

  std::vector<uintptr_t> TakeSorted() {
    std::erase(slots_, 0);
    std::sort(slots_.begin(), slots_.end());
    return std::move(slots_);
  }

 private:
  static constexpr int kSlotBits = 18;
  static constexpr size_t kSlots = size_t{1} << kSlotBits;

  std::vector<uintptr_t> slots_ = std::vector<uintptr_t>(kSlots);
  size_t size_ = 0;
};

class Stepper {
 public:
  explicit Stepper(const StepOptions& options) : options_(options) {
    // The handler may interrupt malloc, so it must never have to grow these.
    report_.with_cfi.mismatches.reserve(options.max_mismatches);
    report_.without_cfi.mismatches.reserve(options.max_mismatches);
  }

  void OnTrap(ucontext_t& context) {
    shadow_.Advance(context);
    pcs_.Insert(shadow_.frames().front().pc);
    const bool calls_agree =
        options_.uses_cursor ? StepCursor(context) : Capture(context);
    Judge(calls_agree);
    if (report_.steps() == options_.max_steps) StopStepping(context);
  }

  StepReport Finish() {
    if (shadow_.overflowed() || pcs_.full()) {
      throw std::length_error("the workload is too deep or too large to step");
    }
    report_.pcs = pcs_.TakeSorted();
    return std::move(report_);
  }

 private:
  // Returns whether the bare and the detailed call agree. They take turns to go
  // first, so that each meets code that the other has not warmed up for it.
  bool Capture(const ucontext_t& context) {
    const bool with_bare = options_.capture == unspool_capture_context &&
                           options_.capture_options == 0;
    const bool bare_first = report_.steps() % 2 == 0;
    if (with_bare && bare_first) CaptureBare(context);
    trace_.result = options_.capture(&context, trace_.buffer.data(), kMaxFrames,
                                     0, options_.capture_options);
    if (with_bare && !bare_first) CaptureBare(context);
    return !with_bare || bare_.HasPcsOf(trace_.frames());
  }

  // Returns whether no register is wrong.
  bool StepCursor(const ucontext_t& context) {
    unspool_cursor cursor;
    unspool_cursor_init_context(&cursor, &context, options_.capture_options);
    bool all_right = true;
    int depth = 0;
    do {
      const greg_t* truth = shadow_.RegistersAt(depth);
      for (const auto& [number, index] : kCalleeSaved) {
        uintptr_t value = 0;
        if (truth == nullptr) break;
        const bool is_known = unspool_cursor_register(&cursor, number, &value);
        ++(is_known ? report_.known_registers : report_.unknown_registers);
        all_right &= !is_known || value == static_cast<uintptr_t>(truth[index]);
      }
      trace_.buffer[depth++] = cursor.frame;
    } while (depth < kMaxFrames && unspool_cursor_step(&cursor) != 0);
    trace_.result = {depth, cursor.end, cursor.end_address};
    return all_right;
  }

  void CaptureBare(const ucontext_t& context) {
    bare_.count =
        unspool_backtrace_context(&context, bare_.pcs.data(), kMaxFrames);
  }

  void Judge(bool calls_agree) {
    Tally& tally =
        shadow_.all_have_cfi() ? report_.with_cfi : report_.without_cfi;
    const Frames truth = shadow_.frames();
    const Frames actual = trace_.frames();
    const size_t depth = CommonPrefix(truth, actual);
    const bool all_true = calls_agree && depth == actual.size();
    if (all_true && trace_.complete() && depth == truth.size()) {
      ++tally.exact;
      return;
    }
    ++(all_true && !trace_.complete() ? tally.cut_short : tally.wrong);
    Record({truth.front().pc, depth, FrameAt(truth, depth),
            FrameAt(actual, depth), trace_.result, !calls_agree},
           tally.mismatches);
  }

  static unspool_frame FrameAt(Frames frames, size_t depth) {
    return depth < frames.size() ? frames[depth] : unspool_frame{};
  }

  void Record(const Mismatch& mismatch, std::vector<Mismatch>& kept) const {
    if (kept.size() == options_.max_mismatches) return;
    for (const Mismatch& earlier : kept) {
      if (earlier.pc == mismatch.pc) return;
    }
    kept.push_back(mismatch);
  }

  StepOptions options_;
  ShadowStack shadow_;
  PcSet pcs_;
  FullTrace trace_;
  PcTrace bare_;
  StepReport report_;
};

void PrintCounts(std::ostream& out, const Tally& tally) {
  out << tally.exact << " exact, " << tally.cut_short << " short, "
      << tally.wrong << " wrong";
}

void PrintMismatches(std::ostream& out, const char* label, const Tally& tally) {
  const auto describe = [](const unspool_frame& frame) {
    return frame.sp == 0 ? "nothing" : DescribeFrame(frame);
  };
  const size_t shown = std::min<size_t>(tally.mismatches.size(), 8);
  for (const Mismatch& mismatch : std::span(tally.mismatches).first(shown)) {
    out << "\n  " << label << ", at " << DescribeAddress(mismatch.pc)
        << ": frame " << mismatch.depth << " is " << describe(mismatch.expected)
        << ", got " << describe(mismatch.actual)
        << "; end: " << unspool_end_name(mismatch.result.end);
    if (mismatch.calls_disagree)
      out << "; unspool_backtrace_context or a register differs";
  }
}

}  // namespace

StepReport SingleStep(const std::function<void()>& workload,
                      const StepOptions& options) {
  const auto stepper = std::make_unique<Stepper>(options);
  const ScopedHandler handler(
      SIGTRAP, [&](ucontext_t& context) { stepper->OnTrap(context); });
  std::function<void()> callable = workload;
  CallWithStepping(
      [](void* argument) {
        (*static_cast<std::function<void()>*>(argument))();
      },
      &callable);
  return stepper->Finish();
}

std::ostream& operator<<(std::ostream& out, const StepReport& report) {
  out << report.steps() << " steps at " << report.pcs.size()
      << " instructions; with CFI: ";
  PrintCounts(out, report.with_cfi);
  out << "; without: ";
  PrintCounts(out, report.without_cfi);
  PrintMismatches(out, "with CFI", report.with_cfi);
  PrintMismatches(out, "without CFI", report.without_cfi);
  return out;
}

}  // namespace unspool::test

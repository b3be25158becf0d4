// Ground truth for an unwinder. A workload runs one instruction at a time, and
// a shadow stack follows the calls and returns that it executes. After every
// instruction, the trace of the SIGTRAP context is compared with that stack.
// Only the frames outside the workload come from an unwinder, libgcc's.
#ifndef UNSPOOL_TESTS_SUPPORT_SINGLE_STEP_H_
#define UNSPOOL_TESTS_SUPPORT_SINGLE_STEP_H_

#include <unspool/unspool.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <ostream>
#include <vector>

#include "tests/support/trace.h"

namespace unspool::test {

#ifdef __SANITIZE_ADDRESS__
// The sanitizer's own instructions multiply a workload's by up to a thousand.
inline constexpr int64_t kDefaultMaxSteps = 15'000;
#else
inline constexpr int64_t kDefaultMaxSteps = 1'000'000;
#endif

struct StepOptions {
  // Passed to `capture`.
  unsigned capture_options = 0;
  // The unwinder on trial. With the defaults, unspool_backtrace_context runs
  // as well, and a step is wrong if the two disagree.
  ContextCaptureFunction capture = unspool_capture_context;
  // Puts a cursor on trial instead. A step is also wrong if a callee-saved
  // register of any frame differs from what it held when that frame's call was
  // made.
  bool uses_cursor = false;
  // How many mismatches each tally keeps, no two at the same instruction.
  size_t max_mismatches = 256;
  // The workload finishes unobserved after so many steps.
  int64_t max_steps = kDefaultMaxSteps;
};

struct Mismatch {
  // The instruction that was about to run.
  uintptr_t pc;
  // The first frame that differs. A frame that is missing is all zero.
  size_t depth;
  unspool_frame expected;
  unspool_frame actual;
  unspool_result result;
  // The bare and the detailed call disagree, or a register is wrong.
  bool calls_disagree;
};

struct Tally {
  int64_t steps() const { return exact + cut_short + wrong; }

  // Every pc and sp is right, and the walk ended at the root.
  int64_t exact = 0;
  // The frames given are right, and the walk admitted that it is incomplete.
  int64_t cut_short = 0;
  int64_t wrong = 0;
  std::vector<Mismatch> mismatches;
};

struct StepReport {
  int64_t steps() const { return with_cfi.steps() + without_cfi.steps(); }
  int64_t exact() const { return with_cfi.exact + without_cfi.exact; }
  int64_t wrong() const { return with_cfi.wrong + without_cfi.wrong; }

  // Steps at which libgcc finds an FDE for every true frame, and the others.
  Tally with_cfi;
  Tally without_cfi;
  // Of the frames that a cursor was in, within the workload.
  int64_t known_registers = 0;
  int64_t unknown_registers = 0;
  // Every distinct instruction that ran, in ascending order.
  std::vector<uintptr_t> pcs;
};

// One thread may step at a time. The workload must not block SIGTRAP (as
// pthread_create does) or let an exception out. The shadow stack follows throw
// and longjmp, but its verdicts mean nothing once the workload switches stacks.
StepReport SingleStep(const std::function<void()>& workload,
                      const StepOptions& options = {});

// The counts, then the first few mismatches by module and offset.
std::ostream& operator<<(std::ostream& out, const StepReport& report);

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_SUPPORT_SINGLE_STEP_H_

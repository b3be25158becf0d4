// Loads a crafted library, and unwinds a crafted stack through it in every way
// that there is. All must give the full interpreter's trace.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unspool/jit.h>

#include <algorithm>
#include <cstdio>
#include <string>

#include "fuzz/binary/crafted_stack.h"
#include "unwind/cpu.h"
#include "unwind/self/rule_cache.h"
#include "unwind/self/self.h"
#include "unwind/walker.h"

namespace unspool {

// The hot loop runs only on a thread's own stack. With unmapped pages around
// this one, any load that strays from it faults.
class ThreadStackPeer {
 public:
  static void Assume(AddressRange stack) {
    ThreadStack::bounds_.limit = ThreadStack::bounds_.proven = stack.start;
    ThreadStack::bounds_.top = stack.end;
  }
};

namespace fuzz {
namespace {

constexpr AddressRange kStack = {0x2000'0000, 0x2000'2000};
constexpr int kMaxFrames = 48;
constexpr unsigned kRulesOnly = UNSPOOL_NO_ANALYSIS | UNSPOOL_NO_GUESS;
constexpr uint64_t kStepsForRules = 20'000'000;
constexpr uint64_t kStepsForAnalysis = 200'000'000;

struct Trace {
  std::span<const unspool_frame> frames() const {
    return std::span(buffer).first(result.count);
  }

  unspool_result result = {};
  unspool_frame buffer[kMaxFrames];
};

bool IsSameFrame(const unspool_frame& a, const unspool_frame& b) {
  return a.pc == b.pc && a.sp == b.sp &&
         a.is_return_address == b.is_return_address;
}

void Print(const char* title, const Trace& trace) {
  std::fprintf(stderr, "%s: %s\n", title, unspool_end_name(trace.result.end));
  for (const unspool_frame& frame : trace.frames())
    std::fprintf(stderr, "  pc %zx, sp %zx, by %s\n", frame.pc, frame.sp,
                 unspool_method_name(frame.method));
}

template <typename Loader>
Trace Interpret(int max, Loader load_first_frame) {
  const StepLimit limit(kStepsForRules);
  Trace trace;
  CursorState state(Tracking::kAllRegisters, Pinned::kYes, kRulesOnly);
  load_first_frame(&state.frame);
  StackMemory memory = OwnStackMemory(&state);
  TraceWriter<unspool_frame> writer = {trace.buffer, trace.buffer + max, 0};
  trace.result.end =
      Walk(Self(), memory, state, writer, [] { return false; }).end;
  trace.result.count = writer.next - trace.buffer;
  return trace;
}

Trace Interpret(const ucontext_t& context) {
  return Interpret(kMaxFrames,
                   [&](WalkFrame* frame) { cpu::LoadContext(context, frame); });
}

void ExpectSame(const char* way, const Trace& trace, const Trace& truth,
                int skip) {
  if (trace.result.end == truth.result.end &&
      std::ranges::equal(trace.frames(), truth.frames().subspan(skip),
                         IsSameFrame))
    return;
  Print("the full interpreter", truth);
  Print(way, trace);
  FUZZ_CHECK(!"the traces are the same");
}

void Compare(const char* way, const ucontext_t& context, const Trace& truth,
             int skip = 0) {
  const StepLimit limit(kStepsForRules);
  Trace trace;
  trace.result = unspool_capture_context(&context, trace.buffer,
                                         kMaxFrames - skip, skip, kRulesOnly);
  ExpectSame(way, trace, truth, skip);
}

// Only a walk from a return address is remembered.
void CompareFromReturnAddress(const char* way, const ucontext_t& context,
                              int max) {
  const StepLimit limit(2 * kStepsForRules);
  const greg_t* const values = context.uc_mcontext.gregs;
  const unspool_registers registers = {
      static_cast<uintptr_t>(values[REG_RIP]) + 1,
      static_cast<uintptr_t>(values[REG_RSP]),
      static_cast<uintptr_t>(values[REG_RBP]),
      1,
      0,
      {}};
  const Trace truth = Interpret(
      max, [&](WalkFrame* frame) { LoadRegisters(registers, frame); });
  Trace trace;
  trace.result =
      unspool_capture_registers(&registers, trace.buffer, max, 0, kRulesOnly);
  ExpectSame(way, trace, truth, 0);
}

// Gives frames the return addresses of others, or the fps beside those. So the
// store comes to have several runs which cross.
void CompareRemembered(std::span<uint8_t> stack, Input choices,
                       const ucontext_t& context) {
  const Trace before = Interpret(context);
  const Bytes original(stack.begin(), stack.end());
  for (int i = 0; i < 3; ++i)
    CompareFromReturnAddress("a remembered stack", context, kMaxFrames);
  for (const size_t choice :
       choices.last(std::min<size_t>(choices.size(), 4))) {
    const auto word_of = [&](size_t number) {
      const uint64_t sp = before.frames()[number % before.result.count].sp;
      return &stack[(sp - 8 - choice % 2 * 8 - kStack.start) %
                    (stack.size() - 7)];
    };
    std::memmove(word_of(choice / 2), word_of(choice / 16), 8);
    for (const int max :
         {1 + static_cast<int>(choice % 7), kMaxFrames, kMaxFrames})
      CompareFromReturnAddress("remembered stacks, after a change", context,
                               max);
  }
  std::ranges::copy(original, stack.begin());
  CompareFromReturnAddress("remembered stacks, changed back", context,
                           kMaxFrames);
}

// Analysis and guesses may only add frames.
void CompareWithAnalysis(const ucontext_t& context, const Trace& truth) {
  const StepLimit limit(kStepsForAnalysis);
  void* pcs[kMaxFrames];
  const int count = unspool_backtrace_context(&context, pcs, kMaxFrames);
  FUZZ_CHECK(count >= truth.result.count);
  for (int i = 0; i < truth.result.count; ++i)
    FUZZ_CHECK(reinterpret_cast<uintptr_t>(pcs[i]) == truth.buffer[i].pc);
}

void ForgetCachedRules() {
  rule_cache.Forget(
      {CraftedLibrary::kCode.start, CraftedLibrary::kCode.end + 1});
}

void CompareAsGeneratedCode(Input eh_frame, const ucontext_t& context,
                            const Trace& truth) {
  unspool_jit_code code = {};
  code.size = sizeof code;
  code.start = reinterpret_cast<const void*>(CraftedLibrary::kCode.start);
  code.code_size = CraftedLibrary::kCode.size();
  code.unwind = UNSPOOL_JIT_UNWIND_EH_FRAME;
  code.eh_frame = eh_frame.data();
  code.eh_frame_size = eh_frame.size();
  unspool_jit_handle handle = 0;
  if (unspool_jit_register(&code, &handle) != UNSPOOL_JIT_OK) return;
  Compare("a JIT's table", context, truth);
  FUZZ_CHECK(unspool_jit_unregister(handle) == UNSPOOL_JIT_OK);
}

void* Load(const Bytes& file) {
  static const int descriptor = memfd_create("crafted", MFD_CLOEXEC);
  FUZZ_CHECK(pwrite(descriptor, file.data(), file.size(), 0) ==
             std::ssize(file));
  void* const handle =
      dlopen(("/proc/self/fd/" + std::to_string(descriptor)).c_str(), RTLD_NOW);
  if (handle == nullptr) Fail(__FILE__, __LINE__, dlerror());
  FUZZ_CHECK(IsReadable(CraftedLibrary::kBase));
  return handle;
}

}  // namespace

void Fuzz(Input input) {
  static const std::span<uint8_t> stack = MapFixed(kStack);
  static uint64_t build_id = 0;
  ThreadStackPeer::Assume(kStack);
  const Blueprint blueprint = ReadBlueprint(input);
  const CraftedLibrary library(blueprint, ++build_id);
  ucontext_t context;
  CraftStack(blueprint, library, stack, &context);
  void* const handle = Load(library.file());

  const Trace truth = Interpret(context);
  ForgetCachedRules();
  Compare("CFI read through the kernel", context, truth);
  // As in a signal frame, whose libraries are sure to stay.
  context.uc_mcontext.fpregs =
      reinterpret_cast<fpregset_t>(reinterpret_cast<char*>(&context) + 448);
  FUZZ_CHECK(cpu::IsInSignalFrame(context));
  Compare("CFI read in place", context, truth);
  Compare("the cache", context, truth);
  CompareRemembered(stack, input, context);
  Compare("the cache, with a skip", context, truth, truth.result.count / 2);
  CompareWithAnalysis(context, truth);
  Compare("the cache, after analysis", context, truth);

  FUZZ_CHECK(unspool_prepare() == 0);
  ForgetCachedRules();
  Compare("the table", context, truth);
  Compare("the cache of the table", context, truth);
  CompareAsGeneratedCode(library.sole_eh_frame(), context, truth);
  dlclose(handle);
}

}  // namespace fuzz
}  // namespace unspool

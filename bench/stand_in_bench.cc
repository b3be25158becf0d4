// The libraries that stand in for libunwind and for _Unwind_Backtrace, against
// the originals: in a stepping loop, and under real heap profilers.
#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <libunwind.h>
#include <unwind.h>

#include <array>
#include <string>
#include <vector>

#include "bench/allocating_programs.h"
#include "bench/call_chain.h"
#include "bench/harness.h"
#include "tests/support/command.h"

namespace unspool::bench {
namespace {

using Trace = std::vector<uintptr_t>;
using Walk = std::function<void(Trace&)>;

std::string PathOf(const std::string& library) {
  return test::AbsolutePath("cli/tree/lib/libunspool_" + library + ".so.0");
}

template <typename Function>
Function* Find(const std::string& library, const char* name) {
  void* const found = dlsym(LoadOrFail(library.c_str()), name);
  if (found == nullptr) Fail(library + " lacks " + name);
  return reinterpret_cast<Function*>(found);
}

Walk SteppingLoopOf(const std::string& library) {
  auto* const get_context =
      Find<int(unw_context_t*)>(library, "_Ux86_64_getcontext");
  auto* const start =
      Find<int(unw_cursor_t*, unw_context_t*)>(library, "_ULx86_64_init_local");
  auto* const step = Find<int(unw_cursor_t*)>(library, "_ULx86_64_step");
  auto* const get =
      Find<int(unw_cursor_t*, int, unw_word_t*)>(library, "_ULx86_64_get_reg");
  return [=](Trace& trace) {
    unw_context_t context;
    unw_cursor_t cursor;
    get_context(&context);
    start(&cursor, &context);
    for (unw_word_t pc = 0;
         step(&cursor) > 0 && get(&cursor, UNW_REG_IP, &pc) == 0;)
      trace.push_back(pc);
  };
}

Walk UnwindBacktraceOf(const std::string& library) {
  auto* const backtrace =
      Find<decltype(_Unwind_Backtrace)>(library, "_Unwind_Backtrace");
  auto* const get_pc = Find<decltype(_Unwind_GetIP)>(library, "_Unwind_GetIP");
  return [=](Trace& trace) {
    std::pair state = {get_pc, &trace};
    backtrace(
        [](_Unwind_Context* context, void* argument) {
          const auto& [get, pcs] = *static_cast<decltype(state)*>(argument);
          pcs->push_back(get(context));
          return _URC_NO_REASON;
        },
        &state);
  };
}

// Returns nanoseconds for each walk, below 32 frames with no frame pointers.
double TimeWalks(const Walk& walk) {
  constexpr int kWalks = 2000;
  static const Walk* current;
  static Trace trace;
  static double seconds;
  current = &walk;
  std::array<Step, 33> steps = {};
  const std::span<const Link> links = LinksWithoutFramePointers();
  for (size_t i = 0; i < steps.size(); ++i)
    steps[i].link = links[i % links.size()];
  steps.back().link = [](Step* /*step*/) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kWalks; ++i) {
      trace.clear();
      (*current)(trace);
    }
    seconds = SecondsSince(start);
  };
  steps[0].link(steps.data());

  Trace truth;
  for (size_t i = steps.size() - 1; i-- > 0;)
    truth.push_back(reinterpret_cast<uintptr_t>(steps[i].return_address));
  if (std::ranges::search(trace, truth).empty()) Fail("a walk lacks frames");
  return seconds * 1e9 / kWalks;
}

void CompareWalks(const std::string& name, const Walk& ours,
                  const Walk& theirs) {
  RegisterCompared(
      name, [=](benchmark::State& /*state*/) { return TimeWalks(ours); },
      [=] { return TimeWalks(theirs); });
}

// Each profiler takes a stack at every allocation.
void CompareProfiled(const Program& program, const std::string& allocator,
                     const std::string& setting, const std::string& library) {
  const auto run = [=](const std::string& preload) {
    const auto start = std::chrono::steady_clock::now();
    const test::Outcome outcome = test::RunCommand(
        program.command,
        {.variables = {"LD_PRELOAD=" + preload + " " + allocator, setting}});
    if (outcome.status != 0 ||
        outcome.errors.find("ld.so") != std::string::npos)
      Fail(program.name + " failed under " + allocator + ": " + outcome.errors);
    return SecondsSince(start) * 1e9;
  };
  RegisterCompared(
      program.name + "/" + allocator,
      [=](benchmark::State& /*state*/) { return run(PathOf(library)); },
      [=] { return run(""); });
}

void Run() {
  const ScratchFolder scratch;
  CompareWalks("unw_step", SteppingLoopOf(PathOf("libunwind")),
               SteppingLoopOf("libunwind.so.8"));
  CompareWalks("_Unwind_Backtrace",
               UnwindBacktraceOf(PathOf("unwind_backtrace")),
               UnwindBacktraceOf("libgcc_s.so.1"));
  // Short, since tcmalloc's profiler makes it a hundred times as slow.
  const Program sqlite = Sqlite(30'000);
  CompareProfiled(sqlite, "libtcmalloc.so.4",
                  "HEAPPROFILE=" + scratch.path() + "/tc", "libunwind");
  CompareProfiled(sqlite, "libjemalloc.so.2",
                  "MALLOC_CONF=prof:true,lg_prof_sample:0", "unwind_backtrace");
  for (const auto& [name, measurement] : RunBenchmarks())
    ReportAtLeast("speed with the stand-in, " + name,
                  measurement.counters.at("speed_up"),
                  name == "unw_step" ? 10 : 1, "x");
}

}  // namespace
}  // namespace unspool::bench

int main(int argc, char** argv) {
  unspool::bench::Initialize(argc, argv);
  unspool::bench::Run();
}

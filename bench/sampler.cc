#include "bench/sampler.h"

#include <algorithm>
#include <chrono>
#include <csetjmp>
#include <csignal>
#include <numeric>
#include <optional>
#include <random>
#include <thread>

#include "bench/harness.h"

// The linker marks the bounds of the section that holds Capture.
extern "C" const char __start_bench_capture[];
extern "C" const char __stop_bench_capture[];

namespace unspool::bench {
namespace {

using Clock = std::chrono::steady_clock;
using Nanoseconds = std::chrono::duration<double, std::nano>;

constexpr int kMaxFrames = 1100;
constexpr size_t kFramesBesideLinks = 6;
// 2,000 stacks of the usual depth.
constexpr size_t kVariedFrames = 2000 * kUsualDepth;

// Several times what the slowest walker takes.
constexpr Nanoseconds kLongestUndisturbedFrame{1000};

// What Capture is asked to do, and what it found.
struct Request {
  const Walker* walker;
  int captures;
  sigjmp_buf after_trap;
  Nanoseconds clock_alone;
  Nanoseconds clock_and_captures;
  int count;
  void* pcs[kMaxFrames];
  Step steps[kMaxFrames];
};

thread_local Request request;

// Inlined, so that it adds no frame.
[[gnu::always_inline]] inline void TimeWalker() {
  const auto backtrace = request.walker->backtrace;
  const int captures = request.captures;

  // The first reading lets the mispredicted calls that led here drain.
  benchmark::DoNotOptimize(Clock::now());
  const Clock::time_point before = Clock::now();
  const Clock::time_point start = Clock::now();
  for (int i = 0; i < captures; ++i) {
    request.count = backtrace(request.pcs, kMaxFrames);
  }
  const Clock::time_point stop = Clock::now();
  request.clock_alone = start - before;
  request.clock_and_captures = stop - start;
}

void TimeWalkerInHandler(int, siginfo_t*, void* ucontext) {
  *request.walker->context = ucontext;
  TimeWalker();
  siglongjmp(request.after_trap, 1);
}

// While it lives, __builtin_trap leads to TimeWalkerInHandler.
class TrapHandler {
 public:
  TrapHandler() {
    struct sigaction action = {};
    action.sa_sigaction = TimeWalkerInHandler;
    action.sa_flags = SA_SIGINFO | SA_NODEFER;
    for (const int number : kSignals) sigaction(number, &action, nullptr);
  }
  ~TrapHandler() {
    for (const int number : kSignals) signal(number, SIG_DFL);
  }

 private:
  // Which one it raises depends on the CPU.
  static constexpr int kSignals[] = {SIGILL, SIGTRAP};
};

// The innermost link of every stack. Unlike raise, a trap adds no frames.
[[gnu::section("bench_capture")]] void Capture(Step* step) {
  step->return_address = __builtin_return_address(0);
  if (request.walker->context == nullptr) {
    TimeWalker();
  } else if (sigsetjmp(request.after_trap, 0) == 0) {
    __builtin_trap();
  }
}

// Calls down to Capture, and fills in the known part of the truth.
[[gnu::noinline]] void Descend(const Workload& workload, size_t stack,
                               std::span<void*> known) {
  const size_t count = workload.links_per_stack;
  const std::span<Step> steps(request.steps, count + 1);
  for (size_t i = 0; i < count; ++i)
    steps[i].link = workload.links[workload.indexes[stack * count + i]];
  steps.back().link = Capture;
  steps.front().link(steps.data());
  std::transform(steps.rbegin(), steps.rend(), known.begin(),
                 [](const Step& step) { return step.return_address; });
  known.back() = __builtin_return_address(0);
}

bool KeptPromise(std::span<void* const> truth, size_t known_count) {
  const Walker::Promise promise = request.walker->promise;
  if (promise == Walker::Promise::kNothing) return true;
  if (request.count < 1 || request.pcs[0] < __start_bench_capture ||
      request.pcs[0] >= __stop_bench_capture) {
    return false;
  }
  std::span<void* const> callers(request.pcs + 1, request.count - 1);
  if (promise == Walker::Promise::kFramePointerFrames) {
    truth = truth.first(known_count);
    callers = callers.first(std::min(callers.size(), known_count));
  }
  return std::ranges::equal(callers, truth);
}

[[gnu::noinline]] void VisitOnThisThread(
    const Workload& workload, const Walker& walker,
    const std::function<bool(const Visit&)>& on_visit) {
  // glibc supplies the frames beyond this one, which never change.
  void* outer[kFramesBesideLinks];
  const int outer_count = Glibc().backtrace(outer, std::size(outer));
  if (outer_count < 2) Fail("glibc's backtrace cannot find the thread's start");
  // One for each link, one for Capture and one for Descend.
  const size_t known_count = workload.links_per_stack + 2;
  std::vector<void*> truth(known_count);
  truth.insert(truth.end(), outer + 1, outer + outer_count);

  request.walker = &walker;
  request.captures = workload.captures_per_visit;
  const Nanoseconds limit = kLongestUndisturbedFrame *
                            std::max(truth.size(), kUsualDepth) *
                            request.captures;
  for (size_t stack = 0;; stack = (stack + 1) % workload.stack_count()) {
    std::fill_n(request.pcs, truth.size() + 1, nullptr);
    Descend(workload, stack, std::span(truth).first(known_count));
    const Nanoseconds time = request.clock_and_captures - request.clock_alone;
    const Visit visit = {
        .nanoseconds = time.count() / request.captures,
        .disturbed = request.clock_alone > kLongestUndisturbedFrame ||
                     request.clock_and_captures > limit,
        .right = KeptPromise(truth, known_count),
        .truth = truth,
    };
    if (!on_visit(visit)) return;
  }
}

Workload RandomStacks(std::span<const Link> links, size_t depth, size_t count,
                      int captures_per_visit) {
  const size_t links_per_stack = depth - kFramesBesideLinks;
  Workload workload = {{links.begin(), links.end()},
                       std::vector<uint16_t>(count * links_per_stack),
                       links_per_stack,
                       captures_per_visit};
  std::mt19937 random(1);
  for (uint16_t& index : workload.indexes) index = random() % links.size();
  return workload;
}

}  // namespace

Workload RepeatedStack(std::span<const Link> links, size_t depth) {
  return RandomStacks(links, depth, 1, 64);
}

Workload VariedStacks(std::span<const Link> links, size_t depth) {
  return RandomStacks(links, depth, kVariedFrames / depth, 1);
}

void VisitStacks(const Workload& workload, const Walker& walker,
                 const std::function<bool(const Visit&)>& on_visit) {
  std::optional<TrapHandler> handler;
  if (walker.context != nullptr) handler.emplace();
  std::thread([&] { VisitOnThisThread(workload, walker, on_visit); }).join();
}

Timing TimeCaptures(const Workload& workload, const Walker& walker,
                    std::chrono::milliseconds duration) {
  // A walker's caches may belong to the thread, which is new.
  size_t warm_up_visits = workload.stack_count();
  const size_t visits = std::max<size_t>(2 * workload.stack_count(), 128);
  const Clock::time_point end = Clock::now() + duration;
  std::vector<double> times;
  times.reserve(visits);
  double total = 0;
  size_t undisturbed = 0;
  VisitStacks(workload, walker, [&](const Visit& visit) {
    if (!visit.right) Fail(walker.name + " gave wrong frames");
    if (warm_up_visits > 0) {
      --warm_up_visits;
      return true;
    }
    times.push_back(visit.nanoseconds);
    total += visit.disturbed ? 0 : visit.nanoseconds;
    undisturbed += !visit.disturbed;
    return times.size() < visits || Clock::now() < end;
  });
  // Then the whole machine is slow, as under valgrind.
  if (2 * undisturbed < times.size()) {
    total = std::accumulate(times.begin(), times.end(), 0.0);
    undisturbed = times.size();
  }
  const auto tail = times.end() - 1 - times.size() / 1000;
  std::ranges::nth_element(times, tail);
  return {total / undisturbed, *tail};
}

}  // namespace unspool::bench

// The JIT registry among 100,000 live functions, beside __register_frame.
#include <unspool/jit.h>

#include <algorithm>
#include <chrono>
#include <numeric>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "bench/footprint.h"
#include "bench/harness.h"
#include "tests/jitreg/generated_code.h"

extern "C" void __register_frame(const void* eh_frame);
extern "C" void __deregister_frame(const void* eh_frame);

namespace unspool::bench {
namespace {

using test::ChainLink;
using test::GeneratedLink;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr size_t kMany = 100'000;
constexpr size_t kFew = 100;
// What each function is registered as taking up.
constexpr size_t kFunctionSize = 256;

// Real functions, each with a name and an .eh_frame.
class Functions {
 public:
  Functions() : heap_(kMany * kFunctionSize), handles_(kMany) {
    for (size_t i = 0; i < kMany; ++i) {
      links_.emplace_back(heap_.at(i * kFunctionSize),
                          UNSPOOL_JIT_UNWIND_EH_FRAME, 16 + i % 5 * 16);
    }
  }

  const GeneratedLink& operator[](size_t index) const { return links_[index]; }

  // `shift` moves the range to addresses where there is no code.
  void Register(size_t index, size_t shift = 0) {
    unspool_jit_code code = links_[index].Describe("a_generated_function");
    code.code_size = kFunctionSize;
    Check(unspool_jit_register(&code, &handles_[index]));
    if (shift != 0) {
      Check(unspool_jit_move(handles_[index],
                             static_cast<const char*>(code.start) + shift));
    }
  }
  void Unregister(size_t index) {
    Check(unspool_jit_unregister(handles_[index]));
  }

 private:
  static void Check(unspool_jit_status status) {
    if (status != UNSPOOL_JIT_OK) Fail(unspool_jit_status_name(status));
  }

  test::CodeHeap heap_;
  std::vector<GeneratedLink> links_;
  std::vector<unspool_jit_handle> handles_;
};

Functions& AllFunctions() {
  static Functions functions;
  return functions;
}

std::vector<size_t> InOrder(const std::string& order) {
  std::vector<size_t> indexes(kMany);
  std::iota(indexes.begin(), indexes.end(), 0);
  if (order == "falling") std::ranges::reverse(indexes);
  if (order == "random") std::ranges::shuffle(indexes, std::mt19937(1));
  return indexes;
}

template <typename Action>
double MicrosecondsEach(std::span<const size_t> indexes, Action action) {
  const auto start = Clock::now();
  for (const size_t index : indexes) action(index);
  return Seconds(Clock::now() - start).count() * 1e6 / indexes.size();
}

// Adds all functions. Then, while at least 99% are live, times the removal and
// the return of the first `count` in that order.
template <typename Add, typename Remove>
void MeasureChurn(benchmark::State& state, const std::string& order,
                  size_t count, Add add, Remove remove) {
  const std::vector<size_t> indexes = InOrder(order);
  while (state.KeepRunning()) {
    const double filling = MicrosecondsEach(indexes, add);
    double removing = 0;
    double adding = 0;
    const size_t batch_size = std::min(count, kMany / 100);
    for (size_t done = 0; done < count; done += batch_size) {
      const auto batch = std::span(indexes).subspan(done, batch_size);
      removing += MicrosecondsEach(batch, remove) * batch_size / count;
      adding += MicrosecondsEach(batch, add) * batch_size / count;
    }
    // Newest first, which is the only order that libgcc does quickly.
    for (size_t i = count; i-- > 0;) remove(indexes[i]);
    for (size_t i = kMany; i-- > count;) remove(indexes[i]);
    state.counters["fill_us"] = filling;
    state.counters["register_us"] = adding;
    state.counters["unregister_us"] = removing;
    state.SetIterationTime((adding + removing) * 1e-6);
  }
}

void MeasureUnspool(benchmark::State& state, const std::string& order) {
  Functions& functions = AllFunctions();
  MeasureChurn(
      state, order, kMany / 5, [&](size_t i) { functions.Register(i); },
      [&](size_t i) { functions.Unregister(i); });
}

// libgcc puts off its work to the next exception, which is not counted here.
void MeasureLibgcc(benchmark::State& state, const std::string& order) {
  const Functions& functions = AllFunctions();
  MeasureChurn(
      state, order, 20,
      [&](size_t i) { __register_frame(functions[i].eh_frame().data()); },
      [&](size_t i) { __deregister_frame(functions[i].eh_frame().data()); });
}

constexpr size_t kDepth = 26;
constexpr int kMaxFrames = 64;

struct {
  void* pcs[kMaxFrames];
  int count;
  Seconds time;
} last_capture;

void TimeCapture(const ChainLink* /*rest*/) {
  // The first reading lets the mispredicted calls that led here drain.
  benchmark::DoNotOptimize(Clock::now());
  const auto before = Clock::now();
  const auto start = Clock::now();
  last_capture.count = unspool_backtrace(last_capture.pcs, kMaxFrames);
  last_capture.time = Clock::now() - start - (start - before);
}

// Returns the time of a capture below a random chain of the first `running`
// functions in `indexes`.
[[gnu::noinline]] double CaptureBelowChain(const std::vector<size_t>& indexes,
                                           size_t running,
                                           std::mt19937& random) {
  ChainLink chain[kDepth + 1];
  for (ChainLink& link : chain)
    link = AllFunctions()[indexes[random() % running]].link();
  chain[kDepth] = {TimeCapture};
  chain[0].function(chain + 1);

  bool right = last_capture.count > static_cast<int>(kDepth) + 2 &&
               last_capture.pcs[kDepth + 2] == __builtin_return_address(0);
  for (size_t i = 0; i < kDepth; ++i) {
    right = right && reinterpret_cast<uintptr_t>(last_capture.pcs[kDepth - i]) -
                             reinterpret_cast<uintptr_t>(chain[i].function) <
                         GeneratedLink::kMaxSize;
  }
  if (!right) Fail("wrong frames through registered code");
  return last_capture.time.count();
}

// Reports the median, since a single preemption outweighs many captures.
void MeasureCapture(benchmark::State& state, size_t live, size_t running) {
  const std::vector<size_t> indexes = InOrder("random");
  for (size_t i = 0; i < live; ++i) AllFunctions().Register(indexes[i]);
  std::mt19937 random(2);
  while (state.KeepRunning()) {
    std::vector<double> times(10'000);
    for (int warm = 0; warm < 2; ++warm) {
      for (double& time : times)
        time = CaptureBelowChain(indexes, running, random);
    }
    std::ranges::sort(times);
    state.SetIterationTime(times[times.size() / 2]);
  }
  for (size_t i = 0; i < live; ++i) AllFunctions().Unregister(indexes[i]);
}

// The code keeps moving on to new addresses, so nothing is simply reused.
void ReportMemoryOverAMillionCycles() {
  Functions& functions = AllFunctions();
  const std::vector<size_t> indexes = InOrder("random");
  for (const size_t index : indexes) functions.Register(index);
  const auto cycle_all = [&](size_t generation) {
    for (const size_t index : indexes) {
      functions.Unregister(index);
      functions.Register(index, generation * kMany * kFunctionSize);
    }
    return static_cast<double>(AnonymousResidentBytes());
  };
  // Two rounds fill the free lists that the later ones draw on.
  cycle_all(1);
  const double first = cycle_all(2);
  double last = 0;
  for (size_t generation = 3; generation <= 12; ++generation)
    last = cycle_all(generation);
  for (const size_t index : indexes) functions.Unregister(index);
  ReportAtMost("memory growth over 1,000,000 register cycles",
               (last - first) / 1024, 1024, " KiB");
}

template <typename... Arguments>
void Add(const std::string& name, benchmark::TimeUnit unit,
         const Arguments&... arguments) {
  benchmark::RegisterBenchmark(name.c_str(), arguments...)
      ->UseManualTime()
      ->Iterations(1)
      ->Unit(unit);
}

void Run() {
  PrepareOrFail();
  for (const std::string order : {"rising", "falling", "random"}) {
    Add("churn/unspool/" + order, benchmark::kMicrosecond, MeasureUnspool,
        order);
    Add("churn/register_frame/" + order, benchmark::kMicrosecond, MeasureLibgcc,
        order);
  }
  const std::string few = "capture/100_live";
  const std::string many = "capture/100000_live";
  Add(few, benchmark::kNanosecond, MeasureCapture, kFew, kFew);
  Add(many, benchmark::kNanosecond, MeasureCapture, kMany, kFew);
  Add(many + "_all_running", benchmark::kNanosecond, MeasureCapture, kMany,
      kMany);

  const Measurements measurements = RunBenchmarks();
  for (const auto& [name, measurement] : measurements) {
    if (!name.starts_with("churn/unspool/")) continue;
    ReportAtMost("register, " + name, measurement.counters.at("register_us"), 5,
                 " us");
    ReportAtMost("unregister, " + name,
                 measurement.counters.at("unregister_us"), 5, " us");
  }
  if (measurements.contains(few) && measurements.contains(many)) {
    ReportAtMost("capture among 100,000 functions over among 100",
                 measurements.at(many).time / measurements.at(few).time, 1.5,
                 "x");
  }
  ReportMemoryOverAMillionCycles();
}

}  // namespace
}  // namespace unspool::bench

int main(int argc, char** argv) {
  unspool::bench::Initialize(argc, argv);
  unspool::bench::Run();
}

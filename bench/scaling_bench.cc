// How the cost of a capture changes with the stack's depth, the place and age
// of its code, the number of modules, and other threads. No code here has frame
// pointers.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unspool/jit.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "bench/harness.h"
#include "bench/moved_chain.h"
#include "bench/sampler.h"

namespace unspool::bench {
namespace {

constexpr size_t kDepths[] = {8, 32, 128, 256, 1024};
constexpr int kModuleCounts[] = {10, 100, 1000};

// For the scheduler to start the threads, and to give each a core.
constexpr std::chrono::milliseconds kTimeToSpread(30);

struct Kind {
  std::string name;
  Workload (*make)(std::span<const Link> links, size_t depth);
};

const Kind kKinds[] = {{"repeated", RepeatedStack}, {"varied", VariedStacks}};

using Measure = std::function<Timing()>;

// Each runs in a child, so that this process never sees a link or a module.
void Compare(const std::string& name, const Measure& measure,
             const Measure& reference) {
  RegisterCompared(
      name,
      [=](benchmark::State& /*state*/) { return InChild(measure).mean_ns; },
      [=] { return InChild(reference).mean_ns; });
}

void CompareWithLibunwind(const std::string& name,
                          const std::function<Timing(const Walker&)>& measure) {
  Compare(
      name, [=] { return measure(Unspool()); },
      [=] { return measure(Libunwind()); });
}

// Keeps replacing the oldest of a thousand functions by one at a new address.
void RegisterCode(const std::stop_token& stop) {
  constexpr size_t kFunctionSize = 256;
  constexpr size_t kPlaces = 1 << 16;
  static auto* const area = static_cast<char*>(
      mmap(nullptr, kPlaces * kFunctionSize, PROT_NONE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  std::vector<unspool_jit_handle> handles(1000);
  for (size_t i = 0; !stop.stop_requested(); ++i) {
    unspool_jit_handle& handle = handles[i % handles.size()];
    if (handle != 0) unspool_jit_unregister(handle);
    unspool_jit_code code = {};
    code.size = sizeof code;
    code.start = area + i % kPlaces * kFunctionSize;
    code.code_size = kFunctionSize;
    code.unwind = UNSPOOL_JIT_UNWIND_FRAME_POINTER;
    if (unspool_jit_register(&code, &handle) != UNSPOOL_JIT_OK)
      Fail("cannot register code");
  }
  for (const unspool_jit_handle handle : handles)
    unspool_jit_unregister(handle);
}

Timing TimeBesideAnotherThread(const Workload& workload) {
  const std::jthread other([&](const std::stop_token& stop) {
    VisitStacks(workload, Unspool(), [&](const Visit& visit) {
      if (!visit.right) Fail("wrong frames on the second thread");
      return !stop.stop_requested();
    });
  });
  return TimeCaptures(workload, Unspool(), kTimeToSpread);
}

// A control: it shares nothing but the machine, whose cores may be two threads
// of one.
Timing TimeBesideAnotherProcess(const Workload& workload) {
  const pid_t parent = getpid();
  const pid_t other = fork();
  if (other < 0) Fail("cannot fork");
  if (other == 0) {
    for (; getppid() == parent;) TimeCaptures(workload, Unspool());
    _exit(0);
  }
  const Timing timing = TimeCaptures(workload, Unspool(), kTimeToSpread);
  kill(other, SIGKILL);
  waitpid(other, nullptr, 0);
  return timing;
}

// Each link is in one stack. Other code has warmed the walker up.
Timing TimeFirstVisits(const Walker& walker) {
  Workload workload = VariedStacks(LinksWithFramePointers(), kUsualDepth);
  const std::span<const Link> unseen = LinksWithoutFramePointers();
  const size_t warm_up_count = workload.stack_count();
  const size_t first_unseen = workload.links.size();
  workload.links.insert(workload.links.end(), unseen.begin(), unseen.end());
  // Spread out, since neighbours would share the lines of a table.
  for (size_t i = 0; i < unseen.size(); ++i)
    workload.indexes.push_back(first_unseen + i * 1021 % unseen.size());
  size_t visits = 0;
  double total = 0;
  VisitStacks(workload, walker, [&](const Visit& visit) {
    if (!visit.right) Fail(walker.name + ": wrong frames at a first visit");
    if (visits >= warm_up_count) total += visit.nanoseconds;
    return ++visits < workload.stack_count();
  });
  return {total / (visits - warm_up_count)};
}

// Each stack goes through four of the modules.
Timing TimeAmongModules(const std::string& folder, int count,
                        const Walker& walker) {
  std::vector<Link> links;
  for (int i = 0; i < count; ++i) {
    const std::span<const Link> more =
        OpenLinks(folder + "/" + std::to_string(i));
    links.insert(links.end(), more.begin(), more.end());
  }
  PrepareOrFail();
  Workload workload = VariedStacks(links, kUsualDepth);
  const size_t per_module = links.size() / count;
  for (size_t i = 0; i < workload.indexes.size(); ++i) {
    uint16_t& index = workload.indexes[i];
    if (i % workload.links_per_stack % (workload.links_per_stack / 4 + 1) != 0)
      index = workload.indexes[i - 1] / per_module * per_module +
              index % per_module;
  }
  return TimeCaptures(workload, walker);
}

void AddSizes(const std::string& folder) {
  for (const Kind& kind : kKinds) {
    for (const size_t depth : kDepths) {
      CompareWithLibunwind("depth/" + kind.name + "/" + std::to_string(depth),
                           [=](const Walker& walker) {
                             return TimeCaptures(
                                 kind.make(LinksWithoutFramePointers(), depth),
                                 walker);
                           });
    }
  }
  for (const int count : kModuleCounts) {
    CompareWithLibunwind("modules/" + std::to_string(count),
                         [=](const Walker& walker) {
                           return TimeAmongModules(folder, count, walker);
                         });
  }
}

// Against unspool's own time, alone and in a start-up module.
void AddPlacesAndThreads(const Kind& kind, std::span<const Link> library,
                         std::span<const Link> generated) {
  const auto on = [&](std::span<const Link> links,
                      Timing (*time)(const Workload&)) {
    return [=] { return time(kind.make(links, kUsualDepth)); };
  };
  const auto alone = [](const Workload& workload) {
    return TimeCaptures(workload, Unspool());
  };
  const auto beside_a_jit = [](const Workload& workload) {
    const std::jthread jit(RegisterCode);
    return TimeBesideAnotherThread(workload);
  };
  const std::span<const Link> start_up = LinksWithoutFramePointers();
  Compare("place/dlopened/" + kind.name, on(library, alone),
          on(start_up, alone));
  Compare("place/generated/" + kind.name, on(generated, alone),
          on(start_up, alone));
  Compare("control/two_processes/" + kind.name,
          on(start_up, TimeBesideAnotherProcess), on(start_up, alone));
  Compare("threads/two/" + kind.name, on(start_up, TimeBesideAnotherThread),
          on(start_up, alone));
  Compare("threads/two_and_a_jit/" + kind.name, on(generated, beside_a_jit),
          on(generated, alone));
}

void Report(const Measurements& measured) {
  for (const auto& [name, measurement] : measured) {
    const double speedup = measurement.counters.at("speed_up");
    if (name == "first_visit") {
      ReportAtLeast("speed-up over libunwind, first visits", speedup, 10, "x");
    } else if (name.starts_with("place/")) {
      ReportAtMost("time over a start-up module's, " + name, 1 / speedup, 1.5,
                   "x");
    } else if (name.starts_with("threads/")) {
      ReportAtMost("time over one thread's, " + name, 1 / speedup, 1.2, "x");
    }
  }
}

void Run() {
  const ScratchFolder folder;
  for (int i = 0; i < std::end(kModuleCounts)[-1]; ++i)
    std::filesystem::copy_file("bench/libshort_chain.so",
                               folder.path() + "/" + std::to_string(i));
  const std::span<const Link> library =
      OpenLinks("bench/libframeless_chain.so");
  const std::vector<Link> generated = CopyAsGeneratedCode(library);
  AddSizes(folder.path());
  CompareWithLibunwind("first_visit", TimeFirstVisits);
  for (const Kind& kind : kKinds) AddPlacesAndThreads(kind, library, generated);
  PrepareOrFail();
  Report(RunBenchmarks());
}

}  // namespace
}  // namespace unspool::bench

int main(int argc, char** argv) {
  unspool::bench::Initialize(argc, argv);
  unspool::bench::Run();
}

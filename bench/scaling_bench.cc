// How the cost of a capture changes with the stack's depth, the place and age
// of its code, the number of modules, and other threads. No code here has frame
// pointers.
#include <sys/mman.h>
#include <unspool/jit.h>

#include <cstdio>
#include <filesystem>
#include <optional>
#include <random>
#include <thread>

#include "bench/harness.h"
#include "bench/moved_chain.h"
#include "bench/sampler.h"

namespace unspool::bench {
namespace {

constexpr size_t kDepths[] = {8, 32, 128, 256, 1024};
constexpr int kModuleCounts[] = {10, 100, 1000};

struct Kind {
  std::string name;
  Workload (*make)(std::span<const Link> links, size_t depth);
};

const Kind kKinds[] = {{"repeated", RepeatedStack}, {"varied", VariedStacks}};

void Add(const std::string& name, const std::function<Timing()>& measure) {
  RegisterTimed(name, [=](benchmark::State& /*state*/) {
    return measure().mean_ns * 1e-9;
  });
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
  // Long enough for the scheduler to have started and spread the threads.
  return TimeCaptures(workload, Unspool(), std::chrono::milliseconds(100));
}

// Each link is in one stack. Other code has warmed the walker up.
Timing TimeFirstVisits(const Walker& walker) {
  Workload workload = VariedStacks(LinksWithFramePointers(), kUsualDepth);
  const std::span<const Link> unseen = LinksWithoutFramePointers();
  const size_t warm_up_count = workload.stacks.size();
  const size_t length = workload.stacks[0].size();
  for (size_t i = 0; i + length <= unseen.size(); i += length) {
    std::vector<Link>& stack = workload.stacks.emplace_back();
    // Spread out, since neighbours would share the lines of a table.
    for (size_t j = i; j < i + length; ++j)
      stack.push_back(unseen[j * 1021 % unseen.size()]);
  }
  size_t visits = 0;
  double total = 0;
  VisitStacks(workload, walker, [&](const Visit& visit) {
    if (!visit.right) Fail(walker.name + ": wrong frames at a first visit");
    if (visits >= warm_up_count) total += visit.nanoseconds;
    return ++visits < workload.stacks.size();
  });
  return {total / (visits - warm_up_count)};
}

// Each stack goes through four of the modules.
Timing TimeAmongModules(const std::string& folder, int count,
                        const Walker& walker) {
  std::vector<std::span<const Link>> modules;
  modules.reserve(count);
  for (int i = 0; i < count; ++i)
    modules.push_back(OpenLinks(folder + "/" + std::to_string(i)));
  PrepareOrFail();
  Workload workload = VariedStacks(modules[0], kUsualDepth);
  std::mt19937 random(1);
  for (std::vector<Link>& stack : workload.stacks) {
    std::span<const Link> links;
    for (size_t i = 0; i < stack.size(); ++i) {
      if (i % (stack.size() / 4 + 1) == 0) links = modules[random() % count];
      stack[i] = links[random() % links.size()];
    }
  }
  return TimeCaptures(workload, walker);
}

void AddBesideLibunwind(const Walker& walker, const std::string& folder) {
  for (const Kind& kind : kKinds) {
    for (const size_t depth : kDepths) {
      // This process must not have seen any link.
      Add(kind.name + "/depth_" + std::to_string(depth) + "/" + walker.name,
          [=] {
            return InChild([&] {
              return TimeCaptures(kind.make(LinksWithoutFramePointers(), depth),
                                  walker);
            });
          });
    }
  }
  for (const int count : kModuleCounts) {
    Add("modules_" + std::to_string(count) + "/" + walker.name, [=] {
      return InChild([&] { return TimeAmongModules(folder, count, walker); });
    });
  }
  Add("first_visit/" + walker.name,
      [=] { return InChild([&] { return TimeFirstVisits(walker); }); });
}

void AddPlacesAndThreads(const Kind& kind, std::span<const Link> library,
                         std::span<const Link> generated) {
  const auto add = [&](const std::string& name, std::span<const Link> links,
                       Timing (*measure)(const Workload&)) {
    Add(kind.name + "/" + name, [=] {
      return InChild([&] { return measure(kind.make(links, kUsualDepth)); });
    });
  };
  const auto alone = [](const Workload& workload) {
    return TimeCaptures(workload, Unspool(), std::chrono::milliseconds(100));
  };
  add("start_up_module", LinksWithoutFramePointers(), alone);
  add("dlopened", library, alone);
  add("generated", generated, alone);
  add("two_threads", LinksWithoutFramePointers(), TimeBesideAnotherThread);
  add("two_threads_and_a_jit", generated, [](const Workload& workload) {
    const std::jthread jit(RegisterCode);
    return TimeBesideAnotherThread(workload);
  });
}

void Report(const Measurements& measured) {
  const auto ratio = [&](const std::string& over, const std::string& under) {
    return measured.contains(over) && measured.contains(under)
               ? std::optional(measured.at(over).time / measured.at(under).time)
               : std::nullopt;
  };
  for (const auto& [name, measurement] : measured) {
    if (!name.ends_with("/unspool")) continue;
    const std::string stem = name.substr(0, name.rfind('/'));
    const auto speedup = ratio(stem + "/libunwind", name);
    if (speedup && stem == "first_visit") {
      ReportAtLeast("speed-up over libunwind, first visits", *speedup, 10, "x");
    } else if (speedup) {
      std::printf("        speed-up over libunwind, %-33s %6.2fx\n",
                  stem.c_str(), *speedup);
    }
  }
  const struct {
    std::string name;
    std::string reference;
    double target;
  } kTargets[] = {{"dlopened", "start_up_module", 1.5},
                  {"generated", "start_up_module", 1.5},
                  {"two_threads", "start_up_module", 1.2},
                  {"two_threads_and_a_jit", "generated", 1.2}};
  for (const Kind& kind : kKinds) {
    for (const auto& [name, reference, target] : kTargets) {
      const std::string whole = kind.name + "/" + name;
      if (const auto cost = ratio(whole, kind.name + "/" + reference))
        ReportAtMost(whole + " over " + reference, *cost, target, "x");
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
  for (const Walker& walker : {Unspool(), Libunwind()})
    AddBesideLibunwind(walker, folder.path());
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

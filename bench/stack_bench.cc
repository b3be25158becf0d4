// unspool stack -p against eu-stack -p: how long each takes, and how long a
// running thread of the target stands still.
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <string>
#include <thread>
#include <vector>

#include "bench/call_chain.h"
#include "bench/harness.h"
#include "tests/support/command.h"

namespace unspool::bench {
namespace {

using Clock = std::chrono::steady_clock;

struct Shared {
  std::atomic<int> waiting_threads;
  // While it is set, the main thread notes the longest gap in its clock.
  std::atomic<bool> is_watching;
  std::atomic<int64_t> longest_gap_ns;
};

// All threads but one wait, below 16 frames.
class Target {
 public:
  explicit Target(int threads)
      : shared_(static_cast<Shared*>(mmap(nullptr, sizeof(Shared),
                                          PROT_READ | PROT_WRITE,
                                          MAP_SHARED | MAP_ANONYMOUS, -1, 0))),
        id_(fork()) {
    if (id_ < 0) Fail("cannot fork");
    if (id_ == 0) Live(threads);
    while (shared_->waiting_threads < threads - 1) usleep(1000);
  }
  ~Target() {
    kill(id_, SIGKILL);
    waitpid(id_, nullptr, 0);
  }
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;

  // Returns nanoseconds.
  double Dump(std::vector<std::string> command) const {
    command.insert(command.end(), {"-p", std::to_string(id_)});
    const int output = memfd_create("output", MFD_CLOEXEC);
    const auto start = Clock::now();
    const pid_t child = fork();
    if (child == 0 && dup2(output, STDOUT_FILENO) >= 0)
      test::Become(command, {"DEBUGINFOD_URLS="});
    int status = 0;
    waitpid(child, &status, 0);
    const double seconds = SecondsSince(start);
    const std::string text =
        test::ReadFile("/proc/self/fd/" + std::to_string(output));
    close(output);
    int roots = 0;
    for (size_t at = 0; (at = text.find("clone", at + 1)) != std::string::npos;
         at = text.find('#', at) - 1)
      ++roots;
    if (status != 0 || roots != shared_->waiting_threads)
      Fail(command[0] + " did not reach every root");
    return seconds * 1e9;
  }

  // A run of its own, since the watching thread takes a core.
  double PauseOf(const std::vector<std::string>& command) const {
    shared_->is_watching = true;
    usleep(5000);
    shared_->longest_gap_ns = 0;
    Dump(command);
    shared_->is_watching = false;
    return static_cast<double>(shared_->longest_gap_ns);
  }

 private:
  [[noreturn]] void Live(int threads) {
    static Shared* const shared = shared_;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    for (int i = 1; i < threads; ++i) {
      std::thread([i] {
        const std::span<const Link> links = LinksWithoutFramePointers();
        std::array<Step, 17> steps = {};
        for (size_t j = 0; j < steps.size(); ++j)
          steps[j].link = links[(i + j) % links.size()];
        steps.back().link = [](Step* /*step*/) {
          ++shared->waiting_threads;
          while (true) pause();
        };
        steps[0].link(steps.data());
      }).detach();
    }
    while (true) {
      usleep(2000);
      for (auto last = Clock::now(); shared->is_watching;) {
        const auto now = Clock::now();
        if ((now - last).count() > shared->longest_gap_ns)
          shared->longest_gap_ns = (now - last).count();
        last = now;
      }
    }
  }

  Shared* shared_;
  pid_t id_;
};

void Compare(const std::string& name, const Target& target,
             const std::vector<std::string>& ours,
             const std::vector<std::string>& theirs) {
  RegisterCompared(
      name,
      [=, &target](benchmark::State& state) {
        state.counters["pause_ns"] = target.PauseOf(ours);
        state.counters["reference_pause_ns"] = target.PauseOf(theirs);
        return target.Dump(ours);
      },
      [=, &target] { return target.Dump(theirs); });
}

void Run() {
  const Target few(3);
  const Target many(1000);
  const std::string unspool = test::UnspoolPath();
  for (const Target* target : {&few, &many}) {
    const std::string size = target == &few ? "/3_threads" : "/1000_threads";
    Compare("names" + size, *target, {unspool, "stack", "--full", "--no-lines"},
            {"eu-stack"});
    Compare("lines" + size, *target, {unspool, "stack", "--full"},
            {"eu-stack", "--source", "--inlines"});
  }
  for (const auto& [name, measurement] : RunBenchmarks())
    ReportAtLeast("speed against eu-stack, " + name,
                  measurement.counters.at("speed_up"), 1, "x");
}

}  // namespace
}  // namespace unspool::bench

int main(int argc, char** argv) {
  unspool::bench::Initialize(argc, argv);
  unspool::bench::Run();
}

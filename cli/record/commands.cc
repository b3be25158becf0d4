#include "cli/record/commands.h"

#include <algorithm>
#include <cfloat>
#include <climits>
#include <cmath>
#include <csignal>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "base/os/clock.h"
#include "cli/launch.h"
#include "cli/program_file.h"
#include "cli/record/calls.h"
#include "cli/record/collector.h"
#include "cli/record/heap.h"
#include "cli/symbolize/symbol_options.h"
#include "cli/terminal.h"
#include "remote/proc/proc_folder.h"

namespace unspool::cli {
namespace {

int FailWith(const absl::Status& status, int exit_status = kExitOwnFailure) {
  return Fail(status, exit_status);
}

sigset_t EndingSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP})
    sigaddset(&signals, signal);
  return signals;
}

// Samples until the time is up, the processes are gone or the user has had
// enough. The ending signals are blocked.
void FollowProcesses(Collector& collector, int64_t end_ns) {
  // A daemon's sampler may not have called in by the time that its parent has
  // gone.
  constexpr int64_t kPatienceNs = 100 * kMillisecond;
  sigset_t signals = EndingSignals();
  if (collector.snapshot_signal() != 0)
    sigaddset(&signals, collector.snapshot_signal());
  for (int64_t seen_ns = FastNanoseconds();
       FastNanoseconds() < std::min(end_ns, seen_ns + kPatienceNs);) {
    const timespec pause = AsTimespec(std::clamp<int64_t>(
        end_ns - FastNanoseconds(), 0,
        std::chrono::nanoseconds(collector.poll_interval()).count()));
    if (const int signal = sigtimedwait(&signals, nullptr, &pause);
        signal > 0) {
      if (signal != collector.snapshot_signal()) return;
      collector.WriteSnapshots();
    }
    collector.Poll();
    if (collector.HasProcesses()) seen_ns = FastNanoseconds();
  }
}

absl::Status FinishRecording(Collector& collector) {
  const Collector::Result result = collector.Finish();
  std::fputs(result.summary.c_str(), stderr);
  if (result.has_files_of_children)
    Say("--merge would write one profile for all these processes");
  return result.status;
}

class RecordCommand : public Command {
 public:
  Usage Describe() override {
    Usage usage = {
        "record",
        "Sample the stacks of a program, or of a running process, into a "
        "profile.",
        {{"-p,--pid", "PID", &process_,
          "Sample this process and its descendants, until Ctrl-C."},
         {"--duration", "SECONDS", &duration_,
          "Sample for so long. The program runs on."},
         {"--delay", "SECONDS", &delay_, "Begin so much later."},
         {"--sampler", "inside|outside", &sampler_,
          "A preloaded library, or the kernel. By default, whichever serves."},
         {"--kernel", "", &has_kernel_,
          "Count system time too, with the kernel's frames."},
         {"--merge", "", &merges_,
          "Write one profile for all processes, as -p does."},
         {"--no-merge", "", &separates_, "Write one for each."}},
        "Events:\n" + ListOfEvents() +
            "\nExamples:\n"
            "  unspool record -o flames.html -- ./engine\n"
            "  unspool record -p 4711 --duration 10 --kernel\n"
            "  unspool record -e page-faults -- ./engine && unspool report "
            "--hot unspool.pb.gz\n"
            "  unspool record -e heap -- ./engine\n"
            "  unspool record -e calls --include '^fsync$' -- ./engine\n\n"
            "Without --merge, each child process gets FILE with its ID before "
            "the extension.\n"
            "The exit status is as for 'unspool run'.",
        &program_,
        true};
    options_.AddTo(usage);
    heap_options_.AddTo(usage);
    call_options_.AddTo(usage);
    symbol_options_.AddTo(usage);
    return usage;
  }

  int Run() override {
    if (const std::string problem = FindMisuse(); !problem.empty())
      return Fail(problem + " (see 'unspool record --help')", kExitOwnFailure);
    const auto symbols = symbol_options_.Check();
    if (!symbols.ok()) return FailWith(symbols.status());
    return program_.empty() ? RecordProcess(*symbols) : RecordProgram(*symbols);
  }

 private:
  static constexpr int64_t kNoProcess = INT64_MIN;
  static constexpr double kUnset = -DBL_MAX;

  std::string FindMisuse() const {
    constexpr double kMaxSeconds = 1e9;
    if (program_.empty() == (process_ == kNoProcess))
      return program_.empty() ? "no program is given, and no -p"
                              : "give a program or -p, but not both";
    if (program_.empty() && (process_ < 1 || process_ > INT_MAX))
      return "-p takes the ID of a process";
    if (duration_ != kUnset && !(duration_ > 0 && duration_ <= kMaxSeconds))
      return "--duration takes a positive number of seconds";
    if (!(delay_ >= 0 && delay_ <= kMaxSeconds))
      return "--delay takes a number of seconds that is not negative";
    if (!sampler_.empty() && sampler_ != "inside" && sampler_ != "outside")
      return "--sampler is inside or outside";
    if (heap_options_.has_any() && options_.event() != "heap")
      return "--interval, --value and --dump-signal need -e heap";
    if (call_options_.has_any() && options_.event() != "calls")
      return "--include, --exclude and --dry-run need -e calls";
    return merges_ && separates_ ? "--merge cannot go with --no-merge" : "";
  }

  absl::StatusOr<Plan> MakePlan(const std::string& obstacle,
                                const symbolize::Options& symbols) const {
    const SamplerWish wish = {sampler_, has_kernel_, obstacle};
    const bool is_heap = options_.event() == "heap";
    if (!is_heap && options_.event() != "calls") return options_.MakePlan(wish);
    absl::StatusOr<Plan> bare = options_.MakeBarePlan();
    if (!bare.ok()) return bare;
    return is_heap ? heap_options_.Complete(*std::move(bare), wish)
                   : call_options_.Complete(*std::move(bare), wish, symbols);
  }

  int64_t BeginTime() const {
    return delay_ > 0 ? FastNanoseconds() + std::llround(delay_ * kSecond) : 0;
  }
  int64_t EndTime(int64_t begin_ns) const {
    return duration_ == kUnset ? INT64_MAX
                               : std::max(begin_ns, FastNanoseconds()) +
                                     std::llround(duration_ * kSecond);
  }

  int RecordProcess(const symbolize::Options& symbols) const {
    const absl::StatusOr<pid_t> process =
        remote::FindProcess(static_cast<pid_t>(process_));
    if (!process.ok()) return FailWith(process.status());
    auto plan = MakePlan("the process is running already", symbols);
    if (!plan.ok()) return FailWith(plan.status());
    if (call_options_.is_dry_run())
      return ListCallTargets(*plan, FilesOfProcess(*process)) ? 0
                                                              : kExitFailure;
    plan->merges = !separates_;
    const sigset_t signals = EndingSignals();
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    const int64_t begin_ns = BeginTime();
    Collector collector(*std::move(plan), nullptr, symbols, begin_ns);
    if (const absl::Status status = collector.outside()->Attach(*process);
        !status.ok())
      return FailWith(status);
    collector.SetMainProcess(*process, Origin::kOutside);
    Say(absl::StrCat("sampling process ", *process,
                     "; Ctrl-C ends the recording"));
    FollowProcesses(collector, EndTime(begin_ns));
    const absl::Status status = FinishRecording(collector);
    return status.ok() ? 0 : FailWith(status);
  }

  int RecordProgram(const symbolize::Options& symbols) const {
    const auto path = FindProgram(program_[0]);
    if (!path.ok())
      return FailWith(path.status(), ExitStatusOfFailedStart(path.status()));
    const SamplingObstacle obstacle =
        FindSamplingObstacle(*path).value_or(SamplingObstacle{});
    if (obstacle.stops_outside_sampler_too)
      return Fail(obstacle.reason +
                      ", so it cannot be sampled as it starts. It can profile "
                      "itself with unspool_profile_start.",
                  kExitOwnFailure);
    auto plan = MakePlan(obstacle.reason, symbols);
    if (!plan.ok()) return FailWith(plan.status());
    if (call_options_.is_dry_run())
      return ListCallTargets(*plan, FilesOfProgram(*path)) ? 0 : kExitFailure;
    plan->merges = merges_;
    if (!plan->warning.empty()) Say("warning: " + plan->warning);
    const Origin origin = plan->outside ? Origin::kOutside : Origin::kPreloaded;
    absl::StatusOr<std::unique_ptr<Listener>> listener =
        plan->outside && !plan->calls ? std::unique_ptr<Listener>()
                                      : Listener::Open();
    if (!listener.ok()) return FailWith(listener.status());
    Launch launch = {*path, program_, {}};
    if (plan->config.source == profile::kHeap) PrepareHeapLaunch(*plan, launch);
    if (plan->calls)
      PrepareCallsLaunch((*listener)->path(), !obstacle.reason.empty(), launch);

    const int64_t begin_ns = BeginTime();
    Collector collector(*std::move(plan), *std::move(listener), symbols,
                        begin_ns);
    if (origin == Origin::kOutside) {
      launch.watch_from_outside = [&](pid_t child) {
        return collector.outside()->FollowExec(child);
      };
    } else {
      launch.variables.push_back(profile::kConfigVariable +
                                 ("=" + collector.ConfigText()));
    }
    auto program = Program::Start(launch);
    if (!program.ok())
      return FailWith(program.status(),
                      ExitStatusOfFailedStart(program.status()));
    collector.SetMainProcess(program->pid(), origin);
    if (program->is_held()) collector.SetTraps(program->pid());
    program->Release();
    program->KeepSignal(collector.snapshot_signal(),
                        [&] { collector.WriteSnapshots(); });
    program->BeforeReaping([&] { collector.NoteEndOfMainProcess(); });
    const int64_t end_ns = EndTime(begin_ns);
    std::optional<int> status;
    while (FastNanoseconds() < end_ns &&
           !(status = program->WaitFor(collector.poll_interval())))
      collector.Poll();
    // A daemon's parent ends at once, and well.
    if (status == 0 && (duration_ != kUnset || delay_ > 0))
      FollowProcesses(collector, end_ns);
    const absl::Status written = FinishRecording(collector);
    program->KeepSignal(collector.snapshot_signal(), [] {});
    if (!status) status = program->Wait();
    if (!written.ok())
      status = FailWith(written, *status == 0 ? kExitOwnFailure : *status);
    program->FollowInterrupt();
    return *status;
  }

  std::vector<std::string> program_;
  int64_t process_ = kNoProcess;
  double duration_ = kUnset;
  double delay_ = 0;
  std::string sampler_;
  bool has_kernel_ = false;
  bool merges_ = false;
  bool separates_ = false;
  RecordOptions options_;
  HeapOptions heap_options_;
  CallOptions call_options_;
  SymbolOptions symbol_options_;
};

}  // namespace

std::unique_ptr<Command> MakeRecordCommand() {
  return std::make_unique<RecordCommand>();
}

}  // namespace unspool::cli

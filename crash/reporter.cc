#include "crash/reporter.h"

#include <sys/prctl.h>

#include <cerrno>

#include "base/auxv.h"
#include "base/clock.h"
#include "base/signals.h"
#include "base/trampolines.h"
#include "crash/cause.h"
#include "crash/cpu.h"
#include "crash/descriptors.h"
#include "crash/fold.h"
#include "crash/helper.h"
#include "crash/modules.h"
#include "crash/names.h"
#include "crash/output.h"
#include "crash/output_lock.h"
#include "crash/report_files.h"
#include "crash/report_json.h"
#include "crash/report_text.h"
#include "crash/roll_call.h"
#include "crash/signal_names.h"
#include "crash/thread_stopper.h"

namespace unspool::crash {
namespace {

// Each step keeps to lower limits of its own, unless a system call hangs.
constexpr int64_t kStepLimitMs = 20000;
// What another report may need, besides its helper's time.
constexpr int64_t kTurnSlackMs = 3000;
constexpr size_t kMaxFrames = 1 << 20;

// A dump returns an error instead, which a crash cannot.
std::optional<Destination> ChooseDestination(const Settings& settings,
                                             const Occasion& occasion) {
  if (settings.Has(UNSPOOL_CRASH_FILES_ONLY)) return std::nullopt;
  const std::optional<Destination> chosen = settings.destination.Confirm();
  return chosen || occasion.crash == nullptr
             ? chosen
             : settings.standard_error.Confirm();
}

class Reporter {
 public:
  Reporter(const Settings& settings, const Occasion& occasion,
           std::span<char> memory)
      : settings_(settings),
        occasion_(occasion),
        draft_(memory),
        walk_room_(draft_.arena.Reserve<unspool_frame>(
            std::min(kMaxFrames, memory.size() / 4 / sizeof(unspool_frame)))),
        thread_room_(draft_.arena.Reserve<Thread>(
            std::min(kMaxThreads, memory.size() / 8 / sizeof(Thread)))) {}

  int Run() {
    Begin();
    Step("listing the threads", [&] {
      if (!settings_.Has(UNSPOOL_CRASH_NO_OTHER_THREADS))
        roll_call_.Start(draft_, thread_room_);
    });
    Step("walking the stack", [&] { WalkOwnStack(); });
    Step("finding the cause", [&] {
      if (occasion_.crash != nullptr)
        Explain(*occasion_.crash, *occasion_.context,
                report().threads[0].frames, draft_.arena, fault_);
    });
    Step("writing", [&] { WriteHeadIfFree(); });
    Step("walking the other stacks", [&] { WalkOtherStacks(); });
    if (occasion_.crash == nullptr) roll_call_.Dismiss();

    CollectCodes(draft_);
    Step("listing the modules", [&] { FindModules(draft_); });
    Step("reading symbols", [&] { NameFromSymbols(draft_); });
    Step("naming generated code", [&] { NameGeneratedCode(draft_); });
    if (draft_.arena.ran_out())
      draft_.Note(
          "The report lacks some frames or names, since memory ran out.");
    Deliver();
    if (!output_ && !settings_.Has(UNSPOOL_CRASH_FILES_ONLY))
      output_error_ = EBADF;
    return file_error_ != 0 ? file_error_ : output_error_;
  }

 private:
  Report& report() { return draft_.report; }

  template <typename Body>
  void Step(std::string_view name, Body body, int64_t limit_ms = kStepLimitMs) {
    if (occasion_.guard == nullptr) return body();
    if (occasion_.guard->Run(limit_ms, body)) return;
    draft_.Note(draft_.arena.Compose([&](TextWriter& out) {
      out.Put("The report is incomplete: it faulted or hung while ")
          .Put(name)
          .Put('.');
    }));
  }

  void Begin() {
    if (occasion_.crash != nullptr)
      Step("stopping the threads", [] { StopOtherThreads(); });
    report().process_id = ProcessId();
    report().time = Milliseconds(CLOCK_REALTIME) / 1000;
    char name[16] = {};
    Syscall(SYS_prctl, PR_GET_NAME, name);
    Thread& own = *Append(
        report().threads, thread_room_,
        {ThreadId(), draft_.arena.Keep(name), Thread::State::kAnswered});
    if (occasion_.crash != nullptr) {
      fault_ =
          DescribeSignal(*occasion_.crash, *occasion_.context, draft_.arena);
      report().fault = &fault_;
      own.state = Thread::State::kCrashed;
      own.signal = fault_.signal_name;
      MakeDescriptorsFree(settings_.destination.descriptor());
    }
    // Before a file of ours can take the number of a closed descriptor.
    Step("checking the descriptor", [&] { OpenOutput(); });
    Step("finding the program", [&] {
      char path[PATH_MAX];
      unspool_location location = {};
      location.size = sizeof location;
      unspool_locate(AuxiliaryValue(AT_ENTRY), &location, path, sizeof path);
      report().program = draft_.arena.Keep(path);
    });
  }

  void Walk(const ucontext_t* context, int skip, Thread& thread) {
    const unspool_result result =
        unspool_capture_context(context, walk_room_.data(),
                                static_cast<int>(walk_room_.size()), skip, 0);
    MarkTrampolines(walk_room_.first(result.count));
    thread.frames = Fold(walk_room_.first(result.count), draft_.arena);
    thread.end = result.end;
    thread.end_address = result.address;
  }

  void WalkOwnStack() {
    Thread& own = report().threads[0];
    Walk(occasion_.context, occasion_.is_own_call ? 1 : 0, own);
    // The line that matters is that of the instruction before.
    if (occasion_.crash != nullptr && !own.frames.empty() &&
        cpu::SizeOfFinishedInstruction(*occasion_.crash, *occasion_.context) !=
            0) {
      own.frames[0].is_return_address = true;
    }
  }

  void WalkOtherStacks() {
    roll_call_.AwaitAnswers();
    for (size_t i = 1; i < report().threads.size(); ++i) {
      const StoppedThread answer = roll_call_.AnswerOf(i - 1);
      if (answer.context == nullptr) continue;
      Thread& thread = report().threads[i];
      thread.state = answer.signal != 0 ? Thread::State::kCrashed
                                        : Thread::State::kAnswered;
      thread.signal = SignalName(answer.signal);
      Walk(answer.context, 0, thread);
    }
  }

  void OpenOutput() {
    const std::optional<Destination> destination =
        ChooseDestination(settings_, occasion_);
    if (!destination) return;
    output_.emplace(*destination);
    lock_.emplace(destination->descriptor());
    colour_ = WantsColour(destination->descriptor());
  }

  template <typename Write>
  void Send(Write write) {
    TextWriter out(&*output_);
    write(out);
    out.Flush();
    output_error_ = output_->Flush();
  }

  void WriteHead() {
    has_head_ = true;
    Send([&](TextWriter& out) { WriteTextHead(out, report(), colour_); });
  }

  // The head goes out before anything that takes time, unless another report
  // has the turn. Then this one gets ready in the meantime.
  void WriteHeadIfFree() {
    if (output_ && !settings_.Has(UNSPOOL_CRASH_JSON) && lock_->TryLock())
      WriteHead();
  }

  void WriteRest() {
    if (settings_.Has(UNSPOOL_CRASH_JSON))
      return Send([&](TextWriter& out) { WriteJson(out, report()); });
    if (!has_head_) WriteHead();
    Send([&](TextWriter& out) { WriteTextBody(out, report(), colour_); });
  }

  // Files get the basic report before the helper starts. The descriptor cannot
  // take anything back, so it waits.
  void Deliver() {
    if (settings_.directory[0] != '\0')
      Step("saving", [&] { file_error_ = files_.Create(settings_, draft_); });
    if (!settings_.Has(UNSPOOL_CRASH_NO_HELPER)) {
      Step(
          "asking the helper", [&] { AskHelper(settings_, draft_); },
          settings_.helper_timeout_ms + kStepLimitMs);
      Step("saving", [&] { files_.Update(report()); });
    }
    if (!output_) return;
    Step(
        "waiting for another report",
        [&] { lock_->Lock(settings_.helper_timeout_ms + kTurnSlackMs); },
        OutputLock::kMaxWaitMs + kStepLimitMs);
    Step("writing", [&] { WriteRest(); });
  }

  const Settings& settings_;
  const Occasion& occasion_;
  Draft draft_;
  // Both are empty if no descriptor gets the report.
  std::optional<Output> output_;
  std::optional<OutputLock> lock_;
  bool colour_ = false;
  bool has_head_ = false;
  std::span<unspool_frame> walk_room_;
  std::span<Thread> thread_room_;
  Fault fault_;
  RollCall roll_call_;
  ReportFiles files_;
  int file_error_ = 0;
  int output_error_ = 0;
};

}  // namespace

int MakeReport(const Settings& settings, const Occasion& occasion,
               std::span<char> memory) {
  return Reporter(settings, occasion, memory).Run();
}

}  // namespace unspool::crash

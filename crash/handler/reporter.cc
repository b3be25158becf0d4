#include "crash/handler/reporter.h"

#include <sys/prctl.h>

#include <cerrno>

#include "base/auxv.h"
#include "base/os/clock.h"
#include "base/os/signals.h"
#include "crash/context/annotations.h"
#include "crash/context/hooks.h"
#include "crash/format/report_json.h"
#include "crash/format/report_text.h"
#include "crash/gather/cause.h"
#include "crash/gather/codes.h"
#include "crash/gather/excerpts.h"
#include "crash/gather/fold.h"
#include "crash/gather/generated_names.h"
#include "crash/gather/signal_names.h"
#include "crash/handler/descriptors.h"
#include "crash/handler/exceptions.h"
#include "crash/handler/helper.h"
#include "crash/handler/libc_abort.h"
#include "crash/handler/output.h"
#include "crash/handler/output_lock.h"
#include "crash/handler/own_modules.h"
#include "crash/handler/report_files.h"
#include "crash/handler/symbol_names.h"
#include "crash/handler/thread_pauser.h"
#include "crash/handler/thread_stopper.h"
#include "jitreg/perf/map_scan.h"
#include "unwind/self/self.h"

namespace unspool::crash {
namespace {

// Each step keeps to lower limits of its own, unless a system call hangs.
constexpr int64_t kStepLimitMs = 20000;
// What another report may need, besides its helper's time.
constexpr int64_t kTurnSlackMs = 3000;

// A dump returns an error instead, which a crash cannot.
std::optional<Destination> ChooseDestination(const Settings& settings,
                                             const ReportTrigger& trigger) {
  if (settings.Has(UNSPOOL_CRASH_FILES_ONLY)) return std::nullopt;
  const std::optional<Destination> chosen = settings.destination.Confirm();
  return chosen || trigger.crash == nullptr ? chosen
                                            : settings.standard_error.Confirm();
}

class Reporter {
 public:
  Reporter(const Settings& settings, const ReportTrigger& trigger,
           std::span<char> memory)
      : settings_(settings),
        trigger_(trigger),
        builder_(memory),
        walk_room_(builder_.arena.Reserve<unspool_frame>(
            std::min(kMaxFrames, memory.size() / 4 / sizeof(unspool_frame)))),
        thread_room_(builder_.arena.Reserve<Thread>(
            std::min(kMaxThreads, memory.size() / 8 / sizeof(Thread)))) {}

  int Run() {
    Begin();
    Step("listing the threads", [&] {
      if (!settings_.Has(UNSPOOL_CRASH_NO_OTHER_THREADS))
        pauser_.Start(builder_, thread_room_);
    });
    Step("walking the stack", [&] { WalkOwnStack(); });
    Step("finding the cause", [&] {
      if (trigger_.crash != nullptr) FindCause();
    });
    if (trigger_.crash != nullptr) FindExceptions();
    Step("reading the annotations", [&] { AddProcessAnnotations(builder_); });
    Step("writing", [&] { WriteHeadIfFree(); });
    Step("walking the other stacks", [&] { WalkOtherStacks(); });
    Step("reading the annotations", [&] { AddThreadAnnotations(builder_); });
    if (trigger_.crash == nullptr) pauser_.Dismiss();
    Step(
        "the program listed its fibers",
        [&] { ListFibers(builder_, walk_room_); }, kHookLimitMs);

    CollectCodes(builder_);
    Step("listing the modules", [&] { FindModules(builder_); });
    Step("reading symbols",
         [&] { NameFromSymbols(builder_.codes, builder_.arena); });
    Step("naming generated code", [&] {
      NameGeneratedCode(Self(), builder_);
      if (jitreg::PerfFile map; jitreg::OpenOwnPerfMap(map))
        NameFromPerfMap(map.file(), map.size(), builder_);
    });
    if (builder_.arena.ran_out())
      builder_.Note(
          "The report lacks some frames or names, since memory ran out.");
    Deliver();
    if (!output_ && !settings_.Has(UNSPOOL_CRASH_FILES_ONLY))
      output_error_ = EBADF;
    lock_.reset();
    Step(
        "passing it on",
        [&] { PassReportOn(builder_, settings_.is_full_text); }, kHookLimitMs);
    return file_error_ != 0 ? file_error_ : output_error_;
  }

 private:
  Report& report() { return builder_.report; }

  template <typename Body>
  void Step(std::string_view name, Body body, int64_t limit_ms = kStepLimitMs) {
    if (trigger_.guard == nullptr) return body();
    if (trigger_.guard->Run(limit_ms, body)) return;
    builder_.Note(builder_.arena.Compose([&](TextWriter& out) {
      out.Put("The report is incomplete: it faulted or hung while ")
          .Put(name)
          .Put('.');
    }));
  }

  void Begin() {
    if (trigger_.crash != nullptr)
      Step("stopping the threads", [] { StopOtherThreads(); });
    report().process_id = ProcessId();
    report().time = Milliseconds(CLOCK_REALTIME) / 1000;
    char name[16] = {};
    Syscall(SYS_prctl, PR_GET_NAME, name);
    Thread& own = *Append(
        report().threads, thread_room_,
        {ThreadId(), builder_.arena.Keep(name), Thread::State::kAnswered});
    if (trigger_.crash != nullptr) {
      fault_ =
          DescribeSignal(*trigger_.crash, *trigger_.context, builder_.arena);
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
      report().program = builder_.arena.Keep(path);
    });
  }

  void Walk(const ucontext_t* context, int skip, Thread& thread) {
    const unspool_result result =
        unspool_capture_context(context, walk_room_.data(),
                                static_cast<int>(walk_room_.size()), skip, 0);
    FoldInto(thread, walk_room_, result, builder_.arena);
  }

  void WalkOwnStack() {
    Thread& own = report().threads[0];
    Walk(trigger_.context, trigger_.is_own_call ? 1 : 0, own);
    if (trigger_.crash != nullptr)
      MarkFinishedInstruction(*trigger_.crash, *trigger_.context, own);
  }

  void FindCause() {
    const Crash crash = {*trigger_.crash, *trigger_.context, ProcessId(),
                         reinterpret_cast<uint64_t>(__builtin_thread_pointer()),
                         IsRaisedByAbort(*trigger_.crash, trigger_.context)
                             ? AddressInLibc()
                             : 0};
    Explain(Self(), crash, report().threads[0].frames, builder_.arena, fault_);
  }

  void FindExceptions() {
    constexpr int64_t kWhatLimitMs = 1000;
    ExceptionReader reader(builder_);
    Step("reading the exception", [&] { reader.Find(fault_, walk_room_); });
    for (size_t i = 0; i < report().exceptions.size(); ++i)
      Step(
          "calling what()", [&] { reader.AskForMessage(i); }, kWhatLimitMs);
  }

  void WalkOtherStacks() {
    pauser_.AwaitAnswers();
    for (size_t i = 1; i < report().threads.size(); ++i) {
      const StoppedThread answer = pauser_.AnswerOf(i - 1);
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
        ChooseDestination(settings_, trigger_);
    if (!destination) return;
    output_.emplace(*destination);
    lock_.emplace(destination->descriptor());
    style_ = {WantsColour(destination->descriptor()), settings_.is_full_text};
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
    Send([&](TextWriter& out) { WriteTextHead(out, report(), style_); });
  }

  // The head goes out before anything that takes time, unless another report
  // holds the output lock. Then this one gets ready in the meantime.
  void WriteHeadIfFree() {
    if (output_ && !settings_.Has(UNSPOOL_CRASH_JSON) && lock_->TryLock())
      WriteHead();
  }

  void WriteRest() {
    if (settings_.Has(UNSPOOL_CRASH_JSON))
      return Send([&](TextWriter& out) { WriteJson(out, report()); });
    if (!has_head_) WriteHead();
    Send([&](TextWriter& out) { WriteTextBody(out, report(), style_); });
  }

  // Files get the basic report before the helper starts. The descriptor cannot
  // take anything back, so it waits.
  void Deliver() {
    Step("noting", [&] {
      NoteUnnamedOutsideModules(builder_);
      if (settings_.Has(UNSPOOL_CRASH_NO_HELPER))
        NoteUnnamedInModules(builder_);
    });
    if (settings_.directory[0] != '\0')
      Step("saving", [&] { file_error_ = files_.Create(settings_, builder_); });
    if (!settings_.Has(UNSPOOL_CRASH_NO_HELPER)) {
      Step(
          "asking the helper", [&] { AskHelper(settings_, builder_); },
          settings_.helper_timeout_ms + kStepLimitMs);
      Step("quoting the source", [&] {
        if (settings_.is_full_text) return;
        AddSourceExcerpts(builder_, [&](const Code& code) {
          return PathsOfModuleAt(code, builder_.arena);
        });
      });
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
  const ReportTrigger& trigger_;
  ReportBuilder builder_;
  // Both are empty if no descriptor gets the report.
  std::optional<Output> output_;
  std::optional<OutputLock> lock_;
  TextStyle style_;
  bool has_head_ = false;
  std::span<unspool_frame> walk_room_;
  std::span<Thread> thread_room_;
  Fault fault_;
  ThreadPauser pauser_;
  ReportFiles files_;
  int file_error_ = 0;
  int output_error_ = 0;
};

}  // namespace

int MakeReport(const Settings& settings, const ReportTrigger& trigger,
               std::span<char> memory) {
  return Reporter(settings, trigger, memory).Run();
}

}  // namespace unspool::crash

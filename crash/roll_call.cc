#include "crash/roll_call.h"

#include <linux/futex.h>

#include <atomic>

#include "base/clock.h"
#include "base/file.h"
#include "base/signals.h"
#include "base/thread_list.h"
#include "crash/process_lock.h"

namespace unspool::crash {
namespace {

constexpr int64_t kAnswerLimitMs = 1000;

enum Phase : uint32_t { kIdle, kAsked, kWaiting };

// The thread's ID is part of it, so that a slot can be reused at once.
constexpr uint32_t StateOf(uint32_t thread, Phase phase) {
  return thread << 2 | phase;
}
constexpr Phase PhaseOf(uint32_t state) {
  return static_cast<Phase>(state & 3);
}

// Static, since a thread may answer at any later time. All access to `state` is
// sequentially consistent, and so is that to `answer`.
struct Slot {
  std::atomic<uint32_t> state;
  // A QuestionFor, until that thread puts the address of its Casualty here. So
  // one that is very late cannot spoil another's answer.
  std::atomic<uintptr_t> answer;
} slots[kMaxThreads];

constexpr uintptr_t QuestionFor(uint32_t thread) {
  return uintptr_t{thread} << 1 | 1;
}

ProcessLock roll_call_lock;
Action glibc_action;

[[gnu::tls_model(
    "initial-exec")]] constinit thread_local const Casualty* own_crash =
    nullptr;

void OnRollCall(int signal, siginfo_t* info, void* context) {
  if (info->si_code != SI_QUEUE)
    return glibc_action.handler(signal, info, context);
  Slot& slot =
      slots[static_cast<unsigned>(info->si_value.sival_int) % kMaxThreads];
  const uint32_t self = ThreadId();
  const Casualty answer =
      own_crash != nullptr
          ? *own_crash
          : Casualty{0, static_cast<const ucontext_t*>(context)};
  uintptr_t question = QuestionFor(self);
  uint32_t asked = StateOf(self, kAsked);
  if (!slot.answer.compare_exchange_strong(
          question, reinterpret_cast<uintptr_t>(&answer)) ||
      !slot.state.compare_exchange_strong(asked, StateOf(self, kWaiting)))
    return;
  // Dismiss ends this, or the process's death.
  while (slot.state.load() == StateOf(self, kWaiting)) {
    Syscall(SYS_futex, &slot.state, FUTEX_WAIT_PRIVATE, StateOf(self, kWaiting),
            nullptr);
  }
}

bool Ask(uint32_t thread, size_t index) {
  slots[index].state.store(StateOf(thread, kAsked));
  slots[index].answer.store(QuestionFor(thread));
  siginfo_t info = {};
  info.si_code = SI_QUEUE;
  info.si_value.sival_int = static_cast<int>(index);
  return glibc_action.has_handler() &&
         Syscall(SYS_rt_tgsigqueueinfo, ProcessId(), thread, kUnblockableSignal,
                 &info) != -ESRCH;
}

// From "ID (NAME) STATE ...". Empty for a thread that has ended.
std::optional<std::string_view> NameOfLiveThread(uint32_t thread,
                                                 Arena& arena) {
  char text[96];
  BoundedText path(text);
  TextWriter(&path).Put("/proc/self/task/").Decimal(thread).Put("/stat");
  File file;
  if (const int error = file.Open(text))
    return IsShortage(error) ? std::optional<std::string_view>("")
                             : std::nullopt;
  const std::string_view status(
      text, std::max<int64_t>(
                0, Syscall(SYS_read, file.descriptor(), text, sizeof text)));
  const size_t start = status.find('(');
  const size_t end = status.rfind(')');
  if (start >= end || end >= status.size() || end + 2 >= status.size() ||
      status[end + 2] == 'Z')
    return std::nullopt;
  return arena.Keep({text + start + 1, end - start - 1});
}

}  // namespace

void WaitForTheEnd(const Casualty& casualty) {
  own_crash = &casualty;
  const SignalMask mask = ~MaskOf(kUnblockableSignal);
  // The thread that reports ends the process within its time limits.
  for (;;) Syscall(SYS_rt_sigsuspend, &mask, sizeof mask);
}

void RollCall::Start(Draft& draft, std::span<Thread> room) {
  // A dump may be holding its own.
  if (!WaitUntil(3 * kAnswerLimitMs, [&] {
        return is_started_ = is_started_ || roll_call_lock.TryLock();
      })) {
    return draft.Note(
        "The other threads are not listed, since another report was listing "
        "them.");
  }
  // glibc installs its handler when it starts the first thread. Ours is there
  // already in a child that was forked during a roll call.
  if (const Action action = ActionOf(kUnblockableSignal);
      action.handler != OnRollCall)
    glibc_action = action;
  if (glibc_action.has_handler()) {
    SetAction(
        kUnblockableSignal,
        {OnRollCall, glibc_action.flags | SA_SIGINFO | SA_RESTART | SA_ONSTACK,
         glibc_action.restorer, kAllSignals});
  }
  const uint32_t self = ThreadId();
  const bool is_listed = ForEachThread([&](uint32_t id) {
    const std::optional<std::string_view> name =
        id != self ? NameOfLiveThread(id, draft.arena) : std::nullopt;
    if (!name) return true;
    if (count_ == kMaxThreads || draft.report.threads.size() >= room.size()) {
      draft.Note("There are more threads than a report can list.");
      return false;
    }
    if (Ask(id, count_) || !glibc_action.has_handler()) {
      ++count_;
      Append(draft.report.threads, room, {.id = id, .name = *name});
    }
    return true;
  });
  if (!is_listed)
    draft.Note(
        "The other threads are not listed, since /proc/self/task cannot be "
        "opened.");
}

void RollCall::AwaitAnswers() const {
  size_t answered = 0;
  WaitUntil(kAnswerLimitMs, [&] {
    while (answered < count_ &&
           PhaseOf(slots[answered].state.load()) == kWaiting)
      ++answered;
    return answered == count_;
  });
}

Casualty RollCall::AnswerOf(size_t index) const {
  if (PhaseOf(slots[index].state.load()) != kWaiting) return {0, nullptr};
  const uintptr_t answer = slots[index].answer.load();
  return answer % 2 == 0 ? *reinterpret_cast<const Casualty*>(answer)
                         : Casualty{0, nullptr};
}

void RollCall::Dismiss() {
  if (!is_started_) return;
  // First, since a thread may have been about to install the profiler's
  // handler.
  if (ActionOf(kUnblockableSignal).handler == OnRollCall)
    SetAction(kUnblockableSignal, glibc_action);
  for (Slot& slot : std::span(slots, count_)) {
    slot.state.store(kIdle);
    Syscall(SYS_futex, &slot.state, FUTEX_WAKE_PRIVATE, 1);
  }
  is_started_ = false;
  roll_call_lock.Unlock();
}

}  // namespace unspool::crash

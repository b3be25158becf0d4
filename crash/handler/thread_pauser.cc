#include "crash/handler/thread_pauser.h"

#include <linux/futex.h>

#include <atomic>

#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/own_action.h"
#include "base/os/signals.h"
#include "base/os/thread_list.h"
#include "crash/handler/libc_abort.h"
#include "crash/handler/process_lock.h"

namespace unspool::crash {
namespace {

enum Phase : uint32_t { kIdle, kAsked, kWaiting };

// The thread's ID is part of it, so that a slot can be reused at once.
constexpr uint32_t StateOf(uint32_t thread, Phase phase) {
  return thread << 2 | phase;
}
constexpr uint32_t ThreadOf(uint32_t state) { return state >> 2; }
constexpr Phase PhaseOf(uint32_t state) {
  return static_cast<Phase>(state & 3);
}

// Static, since a thread may answer at any later time. All access to `state` is
// sequentially consistent, and so is that to `answer`.
struct Slot {
  std::atomic<uint32_t> state;
  // A QuestionFor, until that thread puts the address of its context here. So
  // one that is very late cannot spoil another's answer.
  std::atomic<uintptr_t> answer;
} slots[kMaxThreads];

constexpr uintptr_t QuestionFor(uint32_t thread) {
  return uintptr_t{thread} << 1 | 1;
}

ProcessLock pause_lock;
Action displaced_action;
// Whether a thread has ever failed to answer, and so may do that at any time.
bool has_stray_question = false;

// A question (the signal that asks a thread to pause) is sent as a timer's
// signal, since exec discards those (see the kernel's flush_itimer_signals).
// Any other would stay pending, and kill the new program when it unblocks the
// signal. No real timer has this ID.
constexpr int kQuestionTimerId = -1;

void OnPauseRequest(int signal, siginfo_t* info, void* context) {
  if (info->si_code != SI_TIMER || info->si_timerid != kQuestionTimerId)
    return displaced_action.handler(signal, info, context);
  Slot& slot =
      slots[static_cast<unsigned>(info->si_value.sival_int) % kMaxThreads];
  const uint32_t self = ThreadId();
  uintptr_t question = QuestionFor(self);
  uint32_t asked = StateOf(self, kAsked);
  if (!slot.answer.compare_exchange_strong(
          question, reinterpret_cast<uintptr_t>(context)) ||
      !slot.state.compare_exchange_strong(asked, StateOf(self, kWaiting)))
    return;
  // Dismiss ends this, or the process's death.
  while (slot.state.load() == StateOf(self, kWaiting)) {
    Syscall(SYS_futex, &slot.state, FUTEX_WAIT_PRIVATE, StateOf(self, kWaiting),
            nullptr);
  }
}

// Returns false if the thread has ended. Without a handler, it is left silent.
bool Ask(uint32_t thread, size_t index, bool has_handler) {
  slots[index].state.store(StateOf(thread, kAsked));
  slots[index].answer.store(QuestionFor(thread));
  siginfo_t info = {};
  info.si_code = SI_TIMER;
  info.si_timerid = kQuestionTimerId;
  info.si_value.sival_int = static_cast<int>(index);
  return !has_handler || Syscall(SYS_rt_tgsigqueueinfo, ProcessId(), thread,
                                 kUnblockableSignal, &info) != -ESRCH;
}

// Returns whether the signal has a handler of ours. glibc installs its own when
// it starts the first thread. Ours may be left from an earlier pause.
bool BorrowSignal() {
  if (AreThreadsStopping()) return true;
  const Action present = ActionOf(kUnblockableSignal);
  if (!present.has_handler()) return false;
  if (present.handler != OnPauseRequest) displaced_action = present;
  SetAction(kUnblockableSignal, OwnAction(OnPauseRequest));
  return true;
}

// glibc's handler ignores a stray question. Any other might die of it, so ours
// stays in front of that one.
void ReturnSignal() {
  if (ActionOf(kUnblockableSignal).handler == OnPauseRequest &&
      (!has_stray_question ||
       IsInLibc(reinterpret_cast<uint64_t>(displaced_action.handler))))
    SetAction(kUnblockableSignal, displaced_action);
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

void ThreadPauser::Start(ReportBuilder& builder, std::span<Thread> room) {
  // A thread dump may be pausing the threads already.
  if (!WaitUntil(3 * kAnswerLimitMs, [&] {
        return is_started_ = is_started_ || pause_lock.TryLock();
      })) {
    return builder.Note(
        "The other threads are not listed, since another report was listing "
        "them.");
  }
  const bool has_handler = BorrowSignal();
  const uint32_t self = ThreadId();
  const bool is_listed = ForEachThread([&](uint32_t id) {
    const std::optional<std::string_view> name =
        id != self ? NameOfLiveThread(id, builder.arena) : std::nullopt;
    if (!name) return true;
    if (count_ == kMaxThreads || builder.report.threads.size() >= room.size()) {
      builder.Note("There are more threads than a report can list.");
      return false;
    }
    if (Ask(id, count_, has_handler)) {
      ++count_;
      Append(builder.report.threads, room, {.id = id, .name = *name});
    }
    return true;
  });
  if (!is_listed)
    builder.Note(
        "The other threads are not listed, since /proc/self/task cannot be "
        "opened.");
}

bool ThreadPauser::TryStart(uint32_t thread) {
  is_started_ = pause_lock.TryLock();
  if (!is_started_) return false;
  count_ = 1;
  Ask(thread, 0, BorrowSignal());
  return true;
}

void ThreadPauser::AwaitAnswers(int64_t limit_ms) const {
  // A crash needs the lock, and this thread to stop.
  const bool was_stopping = AreThreadsStopping();
  size_t answered = 0;
  WaitUntil(limit_ms, [&] {
    while (answered < count_ && AnswerOf(answered).context != nullptr)
      ++answered;
    return answered == count_ || AreThreadsStopping() != was_stopping;
  });
}

StoppedThread ThreadPauser::AnswerOf(size_t index) const {
  const uint32_t state = slots[index].state.load();
  if (const StoppedThread* stopped = FindStoppedThread(ThreadOf(state)))
    return *stopped;
  const uintptr_t answer = slots[index].answer.load();
  if (PhaseOf(state) != kWaiting || answer % 2 != 0) return {0, nullptr};
  return {0, reinterpret_cast<const ucontext_t*>(answer)};
}

void ThreadPauser::Dismiss() {
  if (!is_started_) return;
  for (const Slot& slot : std::span(slots, count_))
    has_stray_question |= PhaseOf(slot.state.load()) != kWaiting;
  // First, since a thread may have been about to install the profiler's
  // handler.
  ReturnSignal();
  for (Slot& slot : std::span(slots, count_)) {
    slot.state.store(kIdle);
    Syscall(SYS_futex, &slot.state, FUTEX_WAKE_PRIVATE, 1);
  }
  is_started_ = false;
  pause_lock.Unlock();
}

}  // namespace unspool::crash

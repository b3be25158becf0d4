#include "profile/inside/thread_sampler.h"

#include <cerrno>
#include <new>

#include "base/hash.h"
#include "base/os/clock.h"

namespace unspool::profile {
namespace {

// A sample needs some 16 KiB, and more under a sanitizer.
constexpr size_t kSampleStackSize = 64 << 10;

}  // namespace

void Recording::ReportThread(uint32_t thread, ThreadState state) const {
  ring->Write(RecordType::kThread, ThreadRecord{thread, state});
}

ThreadSampler* ThreadSampler::Map(uint32_t thread) {
  const std::span<char> memory =
      MapStack(kSampleStackSize + sizeof(ThreadSampler));
  if (memory.empty()) return nullptr;
  // With no parentheses, the writer's pages stay untouched.
  auto* sampler = new (memory.data() + kSampleStackSize) ThreadSampler;
  sampler->thread_ = thread;
  return sampler;
}

void ThreadSampler::Unmap() {
  if (alternate_stack_ != nullptr) alternate_stack_->Retire(thread_);
  UnmapStack({reinterpret_cast<char*>(this) - kSampleStackSize,
              kSampleStackSize + sizeof(ThreadSampler)});
}

void ThreadSampler::Reassign(uint32_t thread) {
  thread_ = thread;
  trigger_ = {};
  recording_ = nullptr;
  is_busy_ = false;
}

void ThreadSampler::StartTrigger(Recording& recording, Source source) {
  // A thread that lives for a tenth of a period gets a sample one time in ten.
  constexpr uint64_t kShortestDelayNs = 20000;
  const uint64_t period_ns = pacer_.period_ns();
  const uint64_t delay_ns =
      std::max(kShortestDelayNs,
               HashWords({thread_, static_cast<uint64_t>(FastNanoseconds())}) %
                   period_ns);
  const int error =
      trigger_.Start(recording.config, source, thread_, period_ns, delay_ns);
  if (error != 0 && source == kPerfEvent && recording.config.counts_time != 0)
    StartTrigger(recording, kCpuTimer);
}

void ThreadSampler::ReportState(const Recording& recording) {
  Ring::Counters& counters = recording.ring->counters();
  counters.timer_threads +=
      trigger_.is_timer() && recording.config.source == kPerfEvent;
  counters.missed_threads += !trigger_.is_started();
  recording.ReportThread(thread_,
                         trigger_.is_started() ? kSampled : kNoTrigger);
}

void ThreadSampler::Start(Recording& recording) {
  if (is_started()) return;
  pacer_ = Pacer(recording.config,
                 recording.sampled_ns.load(std::memory_order_relaxed));
  writer_.Reset(thread_);
  StartTrigger(recording, static_cast<Source>(recording.config.source));
  // Another thread may have ended since it was found.
  if (trigger_.is_started() ||
      Syscall(SYS_tgkill, ProcessId(), thread_, 0) != -ESRCH)
    ReportState(recording);
  recording_ = &recording;
}

bool ThreadSampler::Stop() {
  const auto take = [&] { return !is_busy_.exchange(true); };
  if (!take() && !WaitUntil(5000, take)) return false;
  recording_ = nullptr;
  trigger_.Stop();
  is_busy_ = false;
  return true;
}

template <typename Body>
void ThreadSampler::WhileStarted(Body body) {
  if (is_busy_.exchange(true)) return;
  if (Recording* recording = recording_.load()) body(*recording);
  is_busy_ = false;
}

void ThreadSampler::FallBackToTimer() {
  WhileStarted([&](Recording& recording) {
    trigger_.Stop();
    if (recording.config.counts_time != 0) StartTrigger(recording, kCpuTimer);
    ReportState(recording);
  });
}

// The kernel installs the context's stack as the handler returns. Later samples
// then take no room on a small fiber, or on a small stack of the program's.
void ThreadSampler::ProvideAlternateStack(ucontext_t& context) {
  if (IsLargeEnough(context.uc_stack)) return;
  if (alternate_stack_ == nullptr) alternate_stack_ = AlternateStack::Map();
  if (alternate_stack_ != nullptr)
    context.uc_stack = alternate_stack_->description();
}

void ThreadSampler::Sample(ucontext_t& context) {
  WhileStarted([&](Recording& recording) {
    Ring& ring = *recording.ring;
    if (ring.is_closed().load(std::memory_order_relaxed))
      return trigger_.Stop();
    ProvideAlternateStack(context);
    const bool was_timer = trigger_.is_timer();
    const std::optional<Trigger::Firing> firing = trigger_.BeginSample();
    if (!firing) return;
    writer_.NoteThreadName();
    bool is_captured = false;
    file_gate_.Run([&] {
      is_captured =
          writer_.Capture(context, firing->address, recording.config, ring);
    });
    const uint64_t cost_ns = trigger_.CostOfSample();
    pacer_.Add(recording.config, cost_ns,
               recording.sampled_ns.fetch_add(pacer_.period_ns(),
                                              std::memory_order_relaxed));
    const uint64_t weight = trigger_.EndSample(pacer_.period_ns());
    if (!is_captured ||
        !writer_.Commit(weight, cost_ns, recording.config, ring))
      ring.counters().lost_samples.fetch_add(1, std::memory_order_relaxed);
    if (trigger_.is_timer() != was_timer || !trigger_.is_started())
      ReportState(recording);
  });
}

}  // namespace unspool::profile

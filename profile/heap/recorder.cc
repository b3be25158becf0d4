#include "profile/heap/recorder.h"

#include <pthread.h>
#include <ucontext.h>
#include <unspool/unspool.h>

#include <atomic>
#include <cerrno>

#include "base/memory/wiped_on_fork.h"
#include "base/os/file.h"
#include "base/os/own_action.h"
#include "profile/heap/exponential.h"
#include "profile/heap/sampled_blocks.h"
#include "profile/inside/file_gate.h"
#include "profile/inside/link.h"
#include "profile/inside/sample_writer.h"

namespace unspool::profile {
namespace {

// What goes with a ring. A forked child finds it zeroed.
struct HeapRecording {
  static constexpr size_t kMaxStackIds = 1 << 21;

  // Set while there is only one thread.
  Ring* ring;
  // Whoever exchanges one out owns it.
  std::atomic<SampleWriter*> spare_writers[8];
  // A bit for each stack ID that the collector knows.
  std::atomic<uint64_t> announced[kMaxStackIds / 64];
};

struct HeapThread {
  FileGate file_gate;
  bool hides_allocations = false;
};

// These are set before any thread starts.
HeapSettings settings;
HeapRecording* recording = nullptr;
SampledBlocks* sampled_blocks = nullptr;

// Neither orders other data.
std::atomic<uint64_t> random_state = 0;
std::atomic<bool> is_abandoned = false;

[[gnu::tls_model("initial-exec")]] constinit thread_local HeapThread own_thread;

// Null if nothing is recorded any more. Allocations and frees stop together, so
// the profile is then that of an earlier time.
Ring* OpenRingOrNull() {
  Ring* const ring = recording != nullptr ? recording->ring : nullptr;
  return ring != nullptr &&
                 !ring->is_closed().load(std::memory_order_relaxed) &&
                 ring->counters().abandonment.load(std::memory_order_relaxed) ==
                     Ring::kNone
             ? ring
             : nullptr;
}

uint64_t DrawBytesLeft() {
  if (settings.interval == 1) return 0;
  const uint64_t count =
      random_state.fetch_add(kGoldenRatio, std::memory_order_relaxed);
  return Exponential(HashWords({count, count >> 32, 0}), settings.interval);
}

// Null if memory is short.
SampleWriter* TakeWriter() {
  for (std::atomic<SampleWriter*>& spare : recording->spare_writers) {
    if (SampleWriter* const writer = spare.exchange(nullptr)) return writer;
  }
  auto* const writer =
      static_cast<SampleWriter*>(MapPages(sizeof(SampleWriter)));
  if (writer != nullptr) writer->Reset(0);
  return writer;
}

void ReturnWriter(SampleWriter* writer) {
  for (std::atomic<SampleWriter*>& spare : recording->spare_writers) {
    if (SampleWriter* none = nullptr;
        spare.compare_exchange_strong(none, writer))
      return;
  }
  Syscall(SYS_munmap, writer, sizeof *writer);
}

bool IsAnnounced(uint64_t id) {
  // Pairs with the release in WriteWithStack, so that this record comes after
  // that one.
  return (recording->announced[id / 64].load(std::memory_order_acquire) >>
              id % 64 &
          1) != 0;
}

void WriteWithStack(AllocationRecord allocation, const ucontext_t& context,
                    Ring& ring) {
  SampleWriter* const writer = TakeWriter();
  bool is_captured = false;
  if (writer != nullptr)
    own_thread.file_gate.Run([&] {
      is_captured = writer->Capture(context, 0, settings.config, ring);
    });
  if (!is_captured || writer->may_be_renamed()) allocation.stack_id = 0;
  const uint64_t id = allocation.stack_id;
  if (!is_captured) {
    ring.Write(RecordType::kAllocation, allocation);
  } else if (writer->Commit(allocation, settings.own_code, ring) && id != 0) {
    recording->announced[id / 64].fetch_or(uint64_t{1} << id % 64,
                                           std::memory_order_release);
  }
  if (writer != nullptr) ReturnWriter(writer);
}

[[gnu::noinline]] void RecordNewStack(const AllocationRecord& allocation,
                                      Ring& ring) {
  ucontext_t context;
  getcontext(&context);
  auto write = [&] { WriteWithStack(allocation, context, ring); };
  settings.call_on_own_stack(
      [](void* self) { (*static_cast<decltype(write)*>(self))(); }, &write);
}

void OnAllocated(uint64_t address, uint64_t size, ByteCountdown& countdown) {
  Ring* const ring = OpenRingOrNull();
  if (ring == nullptr) return;
  if (!countdown.is_drawn) {
    countdown = {DrawBytesLeft(), true};
    if (countdown.Passes(size)) return;
  }
  countdown.bytes_left = DrawBytesLeft();
  if (address == 0 || own_thread.hides_allocations) return;
  sampled_blocks->Add(address, *settings.hooks->filter);
  unspool_stack_id id = 0;
  if (!own_thread.file_gate.TryWithoutFiles(
          [&] { id = unspool_current_stack(); }) ||
      id >= HeapRecording::kMaxStackIds)
    id = 0;
  const AllocationRecord allocation = {address, size, id};
  if (IsAnnounced(id)) [[likely]] {
    ring->Write(RecordType::kAllocation, allocation);
  } else {
    RecordNewStack(allocation, *ring);
  }
}

bool OnMoving(uint64_t from, uint64_t to) {
  BlockFilter& filter = *settings.hooks->filter;
  if (!sampled_blocks->Remove(from, filter)) return false;
  if (to != 0) sampled_blocks->Add(to, filter);
  if (Ring* const ring = OpenRingOrNull())
    ring->Write(RecordType::kBlockMove, BlockMoveRecord{from, to});
  return true;
}

bool AreInOneModule(uint64_t a, uint64_t b) {
  const unspool_frame frame = {a, 0, UNSPOOL_METHOD_REGISTERS, 0};
  unspool_module module = {};
  module.size = sizeof module;
  return unspool_identify(&frame, &module) == 0 &&
         AddressRange{module.start, module.end}.Contains(b);
}

void OnSnapshotSignal(int /*signal*/, siginfo_t* /*info*/, void* /*context*/) {
  if (Ring* const ring = OpenRingOrNull()) ++ring->counters().snapshot_requests;
}

int OpenHeapRing() {
  if (is_abandoned || !SeccompAllows(Allowance::kRing)) return EPERM;
  random_state =
      HashWords({ProcessId(), static_cast<uint64_t>(FastNanoseconds())});
  ForgetAnnouncedCode();
  const int error = OpenRing(settings.config, &recording->ring);
  if (error == 0) recording->ring->MakeLossless();
  return error;
}

}  // namespace

int StartHeapRecorder(const HeapSettings& given) {
  static constexpr HeapRecorderCalls kCalls = {OnAllocated, OnMoving,
                                               AreInOneModule};
  settings = given;
  sampled_blocks = static_cast<SampledBlocks*>(MapPages(sizeof(SampledBlocks)));
  recording = MapWipedOnFork<HeapRecording>();
  if (sampled_blocks == nullptr || recording == nullptr) return ENOMEM;
  if (const int error = OpenHeapRing()) return error;
  if (settings.snapshot_signal != 0)
    SetAction(settings.snapshot_signal, OwnAction(OnSnapshotSignal));
  if (settings.only_forwards) return 0;
  if (settings.interval == 1) SampledBlocks::AddAll(*settings.hooks->filter);
  File::SetGate([] { return own_thread.file_gate.Refuse(); });
  settings.hooks->recorder = &kCalls;
  return pthread_atfork(nullptr, nullptr, RestartHeapRecorderInChild);
}

void RestartHeapRecorderInChild() {
  if (recording == nullptr || settings.hooks->recorder == nullptr) return;
  // Linux before 4.14 has not wiped it.
  if (recording->ring != nullptr)
    std::memset(static_cast<void*>(recording), 0, sizeof *recording);
  // Or all children of one parent would sample alike.
  settings.hooks->reset_countdown();
  OpenHeapRing();
}

void NoteExecInHeapProfile(bool is_under_way) {
  if (Ring* const ring = OpenRingOrNull())
    ring->counters().is_in_exec = is_under_way;
}

void AbandonHeapRecorder() {
  is_abandoned = true;
  if (Ring* const ring = OpenRingOrNull())
    ring->counters().abandonment = Ring::kSandboxed;
}

void RunUnrecorded(void (*function)()) {
  own_thread.hides_allocations = true;
  function();
  if (Ring* const ring = OpenRingOrNull())
    ring->counters().is_allocator_hidden = !settings.hooks->is_reached();
  own_thread.hides_allocations = false;
}

}  // namespace unspool::profile

#include "profile/outside/event_rings.h"

#include <elf.h>
#include <linux/hw_breakpoint.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <string>

#include "base/cpu.h"
#include "base/os/clock.h"
#include "profile/outside/field_reader.h"

namespace unspool::profile {
namespace {

// PERF_FORMAT_LOST, from Linux 6.0.
constexpr uint64_t kReadsLosses = 16;

int OpenEvent(perf_event_attr attributes, pid_t thread, int cpu, File& event) {
  event.Adopt(static_cast<int>(syscall(SYS_perf_event_open, &attributes, thread,
                                       cpu, -1, PERF_FLAG_FD_CLOEXEC)));
  return event.descriptor() >= 0 ? 0 : errno;
}

}  // namespace

EventRings::EventRings(const OutsideConfig& config)
    : has_traps_(config.has_traps) {
  perf_event_attr& event = attributes_;
  event.size = PERF_ATTR_SIZE_VER5;
  event.type = config.perf_type;
  event.config = config.perf_config;
  event.freq = !config.counts_time;
  event.sample_period =
      config.counts_time ? config.period_ns : kSecond / config.period_ns;
  event.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                      PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  if (config.touches_memory) event.sample_type |= PERF_SAMPLE_ADDR;
  if (config.has_kernel) event.sample_type |= PERF_SAMPLE_CALLCHAIN;
  event.read_format = kReadsLosses;
  event.sample_regs_user = GeneralRegisterMask();
  event.sample_stack_user = kSnapshotSize;
  event.exclude_kernel = !config.has_kernel;
  event.context_switch = config.has_waits;
  event.disabled = event.inherit = event.exclude_hv =
      event.exclude_callchain_user = 1;
  event.mmap = event.mmap2 = event.comm = event.comm_exec = event.task =
      event.sample_id_all = 1;
  event.use_clockid = 1;
  event.clockid = CLOCK_MONOTONIC;
}

int EventRings::Try() {
  File event;
  if (OpenEvent(attributes_, 0, -1, event) == EINVAL)
    attributes_.read_format = 0;
  return OpenEvent(attributes_, 0, -1, event);
}

int EventRings::MapAll() {
  perf_event_attr idle = {};
  idle.size = attributes_.size;
  idle.type = PERF_TYPE_SOFTWARE;
  idle.config = PERF_COUNT_SW_DUMMY;
  idle.disabled = idle.exclude_kernel = idle.use_clockid = 1;
  idle.clockid = attributes_.clockid;
  idle.watermark = has_traps_;
  idle.wakeup_watermark = has_traps_ ? ring_size_ / 16 : 0;
  const size_t size = ring_size_ + getpagesize();
  for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); ++cpu) {
    Ring& ring = rings_.emplace_back();
    ring.cpu = cpu;
    if (const int error = OpenEvent(idle, 0, cpu, ring.owner)) {
      rings_.pop_back();
      // That CPU is offline.
      if (error == ENODEV) continue;
      return error;
    }
    void* const pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED,
                             ring.owner.descriptor(), 0);
    if (pages == MAP_FAILED) return errno;
    ring.pages = {static_cast<char*>(pages), size};
  }
  return 0;
}

void EventRings::Unmap() {
  for (const Ring& ring : rings_) {
    if (!ring.pages.empty()) munmap(ring.pages.data(), ring.pages.size());
  }
  rings_.clear();
}

int EventRings::Map() {
  // What kernel.perf_event_mlock_kb grants by default.
  constexpr size_t kLeastSize = 512 << 10;
  int error = Try();
  if (error != 0) return error;
  const size_t share =
      std::bit_floor((size_t{256} << 20) / sysconf(_SC_NPROCESSORS_CONF));
  for (ring_size_ =
           std::clamp<size_t>(share, kLeastSize, (has_traps_ ? 64 : 8) << 20);
       ring_size_ >= kLeastSize / 2; ring_size_ /= 2) {
    if ((error = MapAll()) == 0) break;
    Unmap();
  }
  // A sample takes the room of a whole snapshot, and a ring must hold a burst.
  if (has_traps_)
    attributes_.sample_stack_user =
        std::clamp<size_t>(ring_size_ / 256, 16 << 10, kSnapshotSize);
  return error;
}

int EventRings::OpenOnEachCpu(const perf_event_attr& attributes, pid_t thread,
                              std::list<File>& events) const {
  for (const Ring& ring : rings_) {
    File& event = events.emplace_back();
    if (const int error = OpenEvent(attributes, thread, ring.cpu, event))
      return error;
    if (ioctl(event.descriptor(), PERF_EVENT_IOC_SET_OUTPUT,
              ring.owner.descriptor()) != 0 ||
        (!attributes.enable_on_exec &&
         ioctl(event.descriptor(), PERF_EVENT_IOC_ENABLE, 0) != 0))
      return errno;
  }
  return 0;
}

int EventRings::Attach(pid_t thread, bool waits_for_exec) {
  perf_event_attr attributes = attributes_;
  attributes.enable_on_exec = waits_for_exec;
  return OpenOnEachCpu(attributes, thread, events_);
}

perf_event_attr EventRings::AttributesOf(const CallTrap& trap) const {
  perf_event_attr event = attributes_;
  event.mmap = event.mmap2 = event.comm = event.comm_exec = event.task =
      event.freq = 0;
  event.read_format = 0;
  event.sample_period = 1;
  event.type = trap.address != 0 ? PERF_TYPE_BREAKPOINT : PERF_TYPE_TRACEPOINT;
  event.config = trap.tracepoint;
  if (trap.address == 0) return event;
  event.remove_on_exec = 1;
  event.bp_type = HW_BREAKPOINT_X;
  event.bp_addr = trap.address;
  event.bp_len = cpu::kElfMachine == EM_X86_64 ? sizeof(long) : 4;
  return event;
}

int EventRings::SetTrap(const CallTrap& trap, pid_t thread,
                        std::list<File>& events) const {
  return OpenOnEachCpu(AttributesOf(trap), thread, events);
}

int EventRings::TryBreakpoint() const {
  File event;
  return OpenEvent(
      AttributesOf({.address = reinterpret_cast<uint64_t>(OpenEvent)}), 0, -1,
      event);
}

void EventRings::Wait(int64_t nanoseconds) const {
  std::vector<pollfd> owners;
  owners.reserve(rings_.size());
  for (const Ring& ring : rings_)
    owners.push_back({ring.owner.descriptor(), POLLIN, 0});
  const timespec limit = AsTimespec(nanoseconds);
  ppoll(owners.data(), owners.size(), &limit, nullptr);
}

uint64_t EventRings::Detach() {
  uint64_t lost = 0;
  for (const File& event : events_) {
    ioctl(event.descriptor(), PERF_EVENT_IOC_DISABLE, 0);
    if (uint64_t values[2] = {};
        read(event.descriptor(), values, sizeof values) == sizeof values)
      lost += values[1];
  }
  events_.clear();
  return lost;
}

void EventRings::Read(std::vector<PerfRecord>& records) {
  std::string joined;
  for (const Ring& ring : rings_) {
    auto* const control =
        reinterpret_cast<perf_event_mmap_page*>(ring.pages.data());
    const std::string_view data(ring.pages.last(ring_size_).data(), ring_size_);
    // Pairs with the kernel's release of the records.
    const uint64_t head =
        std::atomic_ref(control->data_head).load(std::memory_order_acquire);
    for (uint64_t position = control->data_tail; position < head;) {
      std::string_view bytes = data.substr(position % ring_size_);
      const auto header = FieldReader(bytes).Read<perf_event_header>();
      if (header.size < sizeof header) break;
      if (header.size > bytes.size())
        bytes = joined.assign(bytes).append(
            data.substr(0, header.size - bytes.size()));
      if (auto record = ParseRecord(
              attributes_, header,
              bytes.substr(sizeof header, header.size - sizeof header)))
        records.push_back(*std::move(record));
      position += header.size;
    }
    // Lets the kernel reuse the records.
    std::atomic_ref(control->data_tail).store(head, std::memory_order_release);
  }
}

}  // namespace unspool::profile

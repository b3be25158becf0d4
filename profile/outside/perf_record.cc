#include "profile/outside/perf_record.h"

#include <elf.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>

#include "base/cpu.h"
#include "profile/outside/field_reader.h"

namespace unspool::profile {
namespace {

// From the kernel's asm/perf_regs.h. On AArch64 the two numberings are the
// same.
std::optional<uint8_t> DwarfNumberOf(int number) {
  constexpr uint8_t kFirstOfX86[] = {0, 3, 2, 1, 4, 5, 6, 7, 16};
  if (cpu::kElfMachine == EM_AARCH64)
    return number < cpu::kRegisterCount ? std::optional<uint8_t>(number)
                                        : std::nullopt;
  if (number < std::ssize(kFirstOfX86)) return kFirstOfX86[number];
  return number >= 16 && number < 24 ? std::optional<uint8_t>(number - 8)
                                     : std::nullopt;
}

// Of those of `fields` that the event has. Each is a word.
size_t CountOf(const perf_event_attr& event, uint64_t fields) {
  return std::popcount(event.sample_type & fields);
}

void SkipCounts(uint64_t format, FieldReader& in) {
  constexpr uint64_t kFormatLost = 16;
  const uint64_t count = (format & PERF_FORMAT_GROUP) != 0 ? in.Read() : 1;
  in.Bytes(std::popcount(format & (PERF_FORMAT_TOTAL_TIME_ENABLED |
                                   PERF_FORMAT_TOTAL_TIME_RUNNING)),
           8);
  in.Bytes(
      count,
      size_t{8} * (1 + std::popcount(format & (PERF_FORMAT_ID | kFormatLost))));
}

void SkipBranches(uint64_t type, FieldReader& in) {
  constexpr uint64_t kHasIndex = 1 << 17;
  constexpr uint64_t kHasCounters = 1 << 19;
  const uint64_t count = in.Read();
  in.ReadIf((type & kHasIndex) != 0);
  in.Bytes(count, (type & kHasCounters) != 0 ? 32 : 24);
}

void ReadChain(FieldReader& in, PerfRecord::Sample& sample) {
  std::vector<uint64_t>* chain = nullptr;
  for (FieldReader words(in.Bytes(in.Read(), 8)); !words.rest().empty();) {
    const uint64_t word = words.Read();
    if (word >= PERF_CONTEXT_MAX) {
      chain = word == PERF_CONTEXT_KERNEL ? &sample.kernel_chain
              : word == PERF_CONTEXT_USER ? &sample.user_chain
                                          : nullptr;
    } else if (chain != nullptr && word != 0) {
      chain->push_back(word);
    }
  }
}

void ReadSnapshot(const perf_event_attr& event, FieldReader& in,
                  PerfRecord::Sample& sample) {
  Snapshot snapshot = {};
  const uint64_t abi = in.ReadIf(CountOf(event, PERF_SAMPLE_REGS_USER) != 0);
  for (uint64_t mask = abi != PERF_SAMPLE_REGS_ABI_NONE ? event.sample_regs_user
                                                        : 0;
       mask != 0; mask &= mask - 1) {
    const uint64_t value = in.Read();
    if (const auto number = DwarfNumberOf(std::countr_zero(mask)))
      snapshot.registers.Set(*number, value);
  }
  if (CountOf(event, PERF_SAMPLE_STACK_USER) == 0) return;
  const std::string_view room = in.Bytes(in.Read());
  snapshot.stack = room.substr(0, in.ReadIf(!room.empty()));
  snapshot.is_full = snapshot.stack.size() == room.size();
  sample.lacks_user_stack = abi != PERF_SAMPLE_REGS_ABI_64 ||
                            !snapshot.registers.Has(cpu::kPcRegister) ||
                            !snapshot.registers.Has(cpu::kSpRegister);
  if (!sample.lacks_user_stack) sample.snapshot = std::move(snapshot);
}

void ReadOrigin(const perf_event_attr& event, FieldReader& in,
                PerfRecord& record) {
  const uint64_t ids = in.ReadIf(CountOf(event, PERF_SAMPLE_TID) != 0);
  record.process = ids;
  record.thread = ids >> 32;
  record.time = in.ReadIf(CountOf(event, PERF_SAMPLE_TIME) != 0);
}

void ReadSample(const perf_event_attr& event, uint16_t mode, FieldReader& in,
                PerfRecord& record) {
  const auto has = [&](uint64_t field) { return CountOf(event, field) != 0; };
  auto& sample = record.body.emplace<PerfRecord::Sample>();
  in.ReadIf(has(PERF_SAMPLE_IDENTIFIER));
  const uint64_t pc = in.ReadIf(has(PERF_SAMPLE_IP));
  ReadOrigin(event, in, record);
  sample.data_address = in.ReadIf(has(PERF_SAMPLE_ADDR));
  in.Bytes(
      CountOf(event, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU),
      8);
  sample.weight = has(PERF_SAMPLE_PERIOD) ? in.Read()
                  : event.freq != 0       ? 1
                                          : event.sample_period;
  if (has(PERF_SAMPLE_READ)) SkipCounts(event.read_format, in);
  if (has(PERF_SAMPLE_CALLCHAIN)) ReadChain(in, sample);
  if (has(PERF_SAMPLE_RAW)) in.Bytes(in.Read<uint32_t>());
  if (has(PERF_SAMPLE_BRANCH_STACK)) SkipBranches(event.branch_sample_type, in);
  ReadSnapshot(event, in, sample);
  std::vector<uint64_t>& chain =
      mode == PERF_RECORD_MISC_KERNEL ? sample.kernel_chain : sample.user_chain;
  if (chain.empty() && pc != 0) chain = {pc};
}

void ReadMap(const perf_event_header& header, FieldReader& in,
             PerfRecord::Map& map) {
  constexpr uint16_t kHasBuildId = 1 << 14;
  const uint64_t start = in.Read();
  map.mapping = {AddressRange::Sized(start, in.Read()),
                 (header.misc & PERF_RECORD_MISC_MMAP_DATA) == 0, in.Read()};
  map.is_in_kernel =
      (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
  if (header.type == PERF_RECORD_MMAP2) {
    FieldReader file(in.Bytes(24));
    if ((header.misc & kHasBuildId) != 0) {
      map.build_id = file.Bytes(file.Read<uint32_t>() & 0xff);
    } else {
      file.Read();
      map.mapping.inode = file.Read();
    }
    map.mapping.is_executable = (in.Read() & PROT_EXEC) != 0;
  }
  map.mapping.path = UpToNul(in.rest());
}

}  // namespace

size_t PerfRecord::size() const {
  const auto* const sample = std::get_if<Sample>(&body);
  const auto* const map = std::get_if<Map>(&body);
  if (sample == nullptr)
    return sizeof *this + (map != nullptr ? map->mapping.path.size() : 0);
  return sizeof *this +
         8 * (sample->kernel_chain.size() + sample->user_chain.size()) +
         (sample->snapshot ? sample->snapshot->stack.size() : 0);
}

uint64_t GeneralRegisterMask() {
  uint64_t mask = 0;
  for (int number = 0; number < 64; ++number)
    mask |= uint64_t{DwarfNumberOf(number).has_value()} << number;
  return mask;
}

std::optional<PerfRecord> ParseRecord(const perf_event_attr& event,
                                      const perf_event_header& header,
                                      std::string_view bytes) {
  PerfRecord record;
  if (header.type != PERF_RECORD_SAMPLE && event.sample_id_all != 0) {
    const size_t size =
        8 * CountOf(event, PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                               PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
                               PERF_SAMPLE_IDENTIFIER);
    if (size > bytes.size()) return std::nullopt;
    FieldReader trailer(bytes.substr(bytes.size() - size));
    ReadOrigin(event, trailer, record);
    bytes.remove_suffix(size);
  }
  FieldReader in(bytes);
  switch (header.type) {
    case PERF_RECORD_SAMPLE:
      ReadSample(event, header.misc & PERF_RECORD_MISC_CPUMODE_MASK, in,
                 record);
      break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
      record.process = in.Read<uint32_t>();
      record.thread = in.Read<uint32_t>();
      if (header.type == PERF_RECORD_COMM) {
        record.body =
            PerfRecord::Name{std::string(UpToNul(in.rest().substr(0, 16))),
                             (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0};
      } else {
        ReadMap(header, in, record.body.emplace<PerfRecord::Map>());
      }
      break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT: {
      PerfRecord::Fork fork = {
          .copies_mappings = (header.misc & PERF_RECORD_MISC_FORK_EXEC) == 0};
      for (uint32_t* const id : {&record.process, &fork.parent_process,
                                 &record.thread, &fork.parent_thread})
        *id = in.Read<uint32_t>();
      record.body = PerfRecord::Exit();
      if (header.type == PERF_RECORD_FORK) record.body = fork;
      break;
    }
    case PERF_RECORD_LOST:
      in.Read();
      record.body = PerfRecord::Loss{in.Read()};
      break;
    case PERF_RECORD_SWITCH:
      record.body = (header.misc & PERF_RECORD_MISC_SWITCH_OUT) == 0
                        ? PerfRecord::Switch::kIn
                    : (header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) == 0
                        ? PerfRecord::Switch::kBlocked
                        : PerfRecord::Switch::kPreempted;
      break;
    default:
      break;
  }
  if (in.has_failed()) return std::nullopt;
  return record;
}

uint64_t EventIdOf(const perf_event_attr& any, const perf_event_header& header,
                   std::string_view bytes) {
  const bool is_outermost = CountOf(any, PERF_SAMPLE_IDENTIFIER) != 0;
  if (!is_outermost && CountOf(any, PERF_SAMPLE_ID) == 0) return 0;
  FieldReader in(bytes);
  if (header.type == PERF_RECORD_SAMPLE) {
    in.Bytes(is_outermost
                 ? 0
                 : CountOf(any, PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                    PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR),
             8);
  } else {
    in.Bytes(bytes.size() -
             8 * (is_outermost
                      ? 1
                      : CountOf(any, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                         PERF_SAMPLE_CPU)));
  }
  return in.Read();
}

std::vector<PerfRecord> TakeUntil(std::vector<PerfRecord>& records,
                                  uint64_t time) {
  // Records are large, so only their places are sorted.
  std::vector<std::pair<uint64_t, size_t>> order;
  order.reserve(records.size());
  for (size_t i = 0; i < records.size(); ++i)
    order.emplace_back(records[i].time, i);
  std::ranges::sort(order);
  std::vector<PerfRecord> taken;
  std::vector<PerfRecord> kept;
  taken.reserve(records.size());
  for (const auto& [when, index] : order)
    (when <= time ? taken : kept).push_back(std::move(records[index]));
  records = std::move(kept);
  return taken;
}

}  // namespace unspool::profile

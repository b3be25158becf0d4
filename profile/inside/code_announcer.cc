#include "profile/inside/code_announcer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unspool/jit.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/cpu.h"
#include "base/hash.h"
#include "base/memory/checked_memory.h"
#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/mapped_file.h"
#include "base/text/text_writer.h"
#include "elf/image.h"
#include "elf/vdso.h"

namespace unspool::profile {
namespace {

// A key is put here only once its record is in the ring, so a sample that
// relies on it comes later. One that is pushed out is announced again.
std::atomic<uint64_t> announced[16384];
bool has_announced = false;

constexpr uint64_t kPerfMapKey = 1;
PerfMapRecord first_perf_map;

bool IsAnnounced(uint64_t key) {
  // Pairs with the store in AnnounceOnce.
  return announced[key % std::size(announced)].load(
             std::memory_order_acquire) == key;
}

template <typename Announce>
bool AnnounceOnce(uint64_t key, Announce announce) {
  if (IsAnnounced(key)) return true;
  if (!announce()) return false;
  announced[key % std::size(announced)].store(key, std::memory_order_release);
  return true;
}

template <typename Record>
bool WriteRecord(Ring& ring, RecordType type, const Record& record,
                 std::string_view first, std::string_view second = {}) {
  return ring.Write(
      type, sizeof record + first.size() + second.size(),
      [&](std::span<char> bytes) {
        std::memcpy(bytes.data(), &record, sizeof record);
        std::ranges::copy(
            second, std::ranges::copy(first, bytes.data() + sizeof record).out);
      });
}

uint64_t HashText(uint64_t hash, std::string_view text) {
  for (size_t i = 0; i < text.size(); i += 8) {
    uint64_t word = 0;
    std::memcpy(&word, text.data() + i, std::min<size_t>(8, text.size() - i));
    hash = HashWords({hash, word});
  }
  return HashWords({hash, text.size()});
}

// pprof finds a file's addresses from the segment's place in it.
[[gnu::noinline]] void FindSegment(uint64_t address,
                                   const unspool_module& module,
                                   ModuleRecord& record) {
  ByteSource memory(kAllAddresses, CheckedReader());
  const auto image = elf::Image::Open(memory, module.header);
  if (const auto segment =
          image ? image->LoadedSegmentAt(address - record.load_address)
                : std::nullopt) {
    const uint64_t lead = segment->p_vaddr % cpu::kMinPageSize;
    record.start = record.load_address + segment->p_vaddr - lead;
    record.end =
        AlignUp(record.start + lead + segment->p_memsz, cpu::kMinPageSize);
    record.file_offset = segment->p_offset - lead;
  }
}

// For its lines. The key is that of the function too, since the ID of an object
// that was listed for GDB may be used again.
void AnnounceObject(uint64_t address, Ring& ring, GeneratedCodeRecord& code,
                    uint64_t code_hash) {
  unspool_jit_object object = {};
  object.size = sizeof object;
  if (unspool_jit_read_object(address, &object, 0, nullptr, 0) !=
      UNSPOOL_JIT_OK)
    return;
  const bool may_be_reused = object.source == UNSPOOL_JIT_SOURCE_GDB_INTERFACE;
  const ObjectRecord record = {HashWords(
      {object.id, object.object_size, may_be_reused ? code_hash : 0})};
  const auto write = [&] {
    return ring.Write(
        RecordType::kObject, sizeof record + object.object_size,
        [&](std::span<char> bytes) {
          unspool_jit_object again = object;
          const bool is_same =
              unspool_jit_read_object(address, &again, 0,
                                      bytes.data() + sizeof record,
                                      object.object_size) == UNSPOOL_JIT_OK &&
              again.id == object.id;
          const ObjectRecord stored = is_same ? record : ObjectRecord{};
          std::memcpy(bytes.data(), &stored, sizeof stored);
        });
  };
  if (!AnnounceOnce(record.key, write)) return;
  code.object_key = record.key;
  code.object_bias = object.bias;
}

PerfMapRecord LookAtPerfMap() {
  char storage[32];
  BoundedText path(storage);
  TextWriter(&path).Put("/tmp/perf-").Decimal(ProcessId()).Put(".map");
  struct stat map = {};
  Syscall(SYS_newfstatat, AT_FDCWD, storage, &map, 0);
  return {ProcessId(), map.st_ino, static_cast<uint64_t>(map.st_size),
          map.st_mtim.tv_sec * kSecond + map.st_mtim.tv_nsec};
}

bool IsShortOfDescriptors() {
  File file;
  return IsShortage(file.Open("/proc/thread-self/maps"));
}

}  // namespace

void ForgetAnnouncedCode() {
  first_perf_map = LookAtPerfMap();
  // Untouched pages cost nothing.
  if (!std::exchange(has_announced, true)) return;
  for (std::atomic<uint64_t>& slot : announced) {
    if (slot.load(std::memory_order_relaxed) != 0)
      slot.store(0, std::memory_order_relaxed);
  }
}

void CodeAnnouncer::Reset(Text* text) {
  text_ = text;
  std::ranges::fill(permanent_, unspool_module{});
  unmarked_count_ = 0;
}

std::optional<uint64_t> CodeAnnouncer::KeyOfUnmarked(
    const unspool_module& module) {
  // A stamp does not show every change. A file that replaced the module's may
  // have been loaded since, and a relative path may mean another folder now.
  constexpr uint64_t kMaxAge = 64;
  for (UnmarkedModule& known :
       std::span(text_->unmarked)
           .first(std::min(unmarked_count_, std::size(text_->unmarked)))) {
    if (known.id != module.id) continue;
    if (std::exchange(known.checked_at, sample_count_) == sample_count_ ||
        (sample_count_ - known.found_at < kMaxAge &&
         StampAt(known.path) == known.stamp))
      return known.key;
    known.id = 0;
  }
  return std::nullopt;
}

void CodeAnnouncer::RememberUnmarked(uint64_t id, uint64_t key,
                                     uint64_t stamp) {
  UnmarkedModule& known =
      text_->unmarked[unmarked_count_++ % std::size(text_->unmarked)];
  known = {id, key, stamp, sample_count_, sample_count_, {}};
  BoundedText path(known.path);
  path.append(text_->path);
  // Such a path cannot be checked, so the entry serves only this sample.
  if (path.is_cut()) known.stamp = UINT64_MAX;
}

std::optional<uint64_t> CodeAnnouncer::AnnounceUnmarked(
    uint64_t address, const unspool_module& module, ModuleRecord& record,
    Ring& ring) {
  const bool is_permanent = module.is_permanent != 0;
  const auto key_for = [&](uint64_t stamp) {
    return is_permanent ? module.id : HashWords({module.id, stamp});
  };
  const uint64_t stamp_at_path = StampAt(text_->path);
  record.key = key_for(stamp_at_path);
  if (!IsAnnounced(record.key)) {
    const std::string_view mapped =
        PathOfMappedFile(address, text_->mapped_path);
    if (mapped.empty() && IsShortOfDescriptors()) return std::nullopt;
    // A memfd has only its link. The collector checks that against the mapping.
    uint64_t stamp = !mapped.empty()             ? StampAt(mapped.data())
                     : IsLinkInProc(text_->path) ? stamp_at_path
                                                 : 0;
    // Then the path would not show that another module has taken its place.
    if (!is_permanent && stamp != stamp_at_path) stamp = 0;
    record.key = key_for(stamp);
    record.is_unsure = stamp == 0 || mapped.empty() || IsLinkInProc(mapped);
    if (!AnnounceOnce(record.key, [&] {
          FindSegment(address, module, record);
          return (stamp == 0 ||
                  WriteRecord(ring, RecordType::kModuleFile,
                              ModuleFileRecord{record.key, stamp}, {})) &&
                 WriteRecord(ring, RecordType::kModule, record,
                             record.is_unsure != 0 ? text_->path : mapped);
        }))
      return std::nullopt;
  }
  if (!is_permanent) RememberUnmarked(module.id, record.key, stamp_at_path);
  return record.key;
}

std::optional<uint64_t> CodeAnnouncer::AnnounceModule(
    uint64_t address, const unspool_module& module, Ring& ring) {
  if (IsAnnounced(module.id)) return module.id;
  if (const std::optional<uint64_t> key = KeyOfUnmarked(module)) return key;
  unspool_location location = {};
  location.size = sizeof location;
  if (unspool_locate(address, &location, text_->path, sizeof text_->path) != 0)
    return std::nullopt;
  ModuleRecord record = {module.id,
                         address - location.offset,
                         module.header,
                         module.end,
                         0,
                         location.build_id_size,
                         {},
                         0};
  if (location.build_id_size == 0 && text_->path != elf::kVdsoName)
    return AnnounceUnmarked(address, module, record, ring);
  std::ranges::copy(location.build_id, record.build_id);
  FindSegment(address, module, record);
  if (!AnnounceOnce(module.id, [&] {
        return WriteRecord(ring, RecordType::kModule, record, text_->path);
      }))
    return std::nullopt;
  return module.id;
}

std::optional<FrameRecord> CodeAnnouncer::DescribeGenerated(uint64_t address,
                                                            Ring& ring) {
  unspool_jit_location location = {};
  location.size = sizeof location;
  if (unspool_jit_locate(address, &location, text_->name, sizeof text_->name,
                         text_->path, sizeof text_->path) != UNSPOOL_JIT_OK ||
      location.name_length == 0) {
    if (!AnnounceOnce(kPerfMapKey, [&] {
          return WriteRecord(ring, RecordType::kPerfMap, first_perf_map, {});
        }))
      return std::nullopt;
    return FrameRecord{address, 0, 0, 0};
  }
  const std::string_view name = text_->name;
  const std::string_view file = text_->path;
  GeneratedCodeRecord record = {
      HashText(HashText(HashWords({location.start, location.code_size}), name),
               file),
      0, 0, name.size()};
  if (location.object_size != 0) {
    AnnounceObject(address, ring, record, record.key);
    record.key = HashWords({record.key, record.object_key});
  }
  if (!AnnounceOnce(record.key, [&] {
        return WriteRecord(ring, RecordType::kGeneratedCode, record, name,
                           file);
      }))
    return std::nullopt;
  return FrameRecord{address, record.key, location.position,
                     location.position_kind};
}

std::optional<FrameRecord> CodeAnnouncer::Find(const unspool_frame& frame,
                                               Ring& ring, bool* is_in_module) {
  const uint64_t address = frame.pc - frame.is_return_address;
  unspool_module module = {};
  module.size = sizeof module;
  *is_in_module = unspool_identify(&frame, &module) == 0;
  if (!*is_in_module) return DescribeGenerated(address, ring);
  const std::optional<uint64_t> key = AnnounceModule(address, module, ring);
  if (!key) return std::nullopt;
  has_unmarked_module_ |= *key != module.id;
  if (module.is_permanent != 0)
    permanent_[next_permanent_++ % std::size(permanent_)] = module;
  return FrameRecord{address, *key, 0, 0};
}

}  // namespace unspool::profile

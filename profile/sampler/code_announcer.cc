#include "profile/sampler/code_announcer.h"

#include <unspool/jit.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/checked_memory.h"
#include "base/cpu.h"
#include "base/hash.h"
#include "base/mapped_file.h"
#include "elf/image.h"
#include "elf/vdso.h"

namespace unspool::profile {
namespace {

// A key is put here only once its record is in the ring, so a sample that
// relies on it comes later. One that is pushed out is announced again.
std::atomic<uint64_t> announced[16384];
bool has_announced = false;

template <typename Announce>
bool AnnounceOnce(uint64_t key, Announce announce) {
  std::atomic<uint64_t>& slot = announced[key % std::size(announced)];
  // Pairs with the store below.
  if (slot.load(std::memory_order_acquire) == key) return true;
  if (!announce()) return false;
  slot.store(key, std::memory_order_release);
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
  ByteSource memory(kAllAddresses, CheckedCopier());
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

}  // namespace

void ForgetAnnouncedCode() {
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
}

bool CodeAnnouncer::AnnounceModule(uint64_t address,
                                   const unspool_module& module, Ring& ring) {
  unspool_location location = {};
  location.size = sizeof location;
  if (unspool_locate(address, &location, text_->path, sizeof text_->path) != 0)
    return false;
  ModuleRecord record = {module.id,
                         address - location.offset,
                         module.header,
                         module.end,
                         0,
                         location.build_id_size,
                         {},
                         0};
  std::ranges::copy(location.build_id, record.build_id);
  FindSegment(address, module, record);
  if (location.build_id_size == 0 && text_->path != elf::kVdsoName) {
    // The program's link would be gone by the time that it is needed.
    const std::string_view mapped = PathOfMappedFile(address, text_->path);
    record.is_unsure = mapped.empty() || mapped.starts_with("/proc/");
    if (record.is_unsure)
      unspool_locate(address, &location, text_->path, sizeof text_->path);
  }
  return WriteRecord(ring, RecordType::kModule, record, text_->path);
}

std::optional<FrameRecord> CodeAnnouncer::DescribeGenerated(uint64_t address,
                                                            Ring& ring) {
  unspool_jit_location location = {};
  location.size = sizeof location;
  if (unspool_jit_locate(address, &location, text_->name, sizeof text_->name,
                         text_->path, sizeof text_->path) != UNSPOOL_JIT_OK ||
      location.name_length == 0) {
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
  if (!AnnounceOnce(module.id,
                    [&] { return AnnounceModule(address, module, ring); }))
    return std::nullopt;
  if (module.is_permanent != 0)
    permanent_[next_permanent_++ % std::size(permanent_)] = module;
  return FrameRecord{address, module.id, 0, 0};
}

}  // namespace unspool::profile

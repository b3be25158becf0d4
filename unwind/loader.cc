#include "unwind/loader.h"

#include <atomic>

#include "base/address_range.h"
#include "base/auxv.h"
#include "base/checked_memory.h"
#include "base/cpu.h"

namespace unspool {

// struct dl_find_object, which the headers of older glibc lack.
struct FoundObject {
  uint64_t flags;
  uint64_t map_start;
  uint64_t map_end;
  const link_map* map;
  uint64_t eh_frame_hdr;
  uint64_t reserved[7];
};

[[gnu::weak, gnu::visibility("default")]] int DlFindObject(
    uint64_t address, FoundObject* found) asm("_dl_find_object");

// Weak, so that it adds no dependency on the loader's file name.
[[gnu::weak, gnu::visibility("default")]] extern const r_debug loader_debug asm(
    "_r_debug");

namespace {

std::atomic<bool> ignore_find_object = false;

// An object that the kernel mapped, worked out on first use. Static programs
// have no loader to ask. Racing threads store the same values.
class KernelObject {
 public:
  template <typename Function>
  Placement Get(Function find_placement) {
    // Pairs with the release below.
    if (!known_.load(std::memory_order_acquire)) {
      const Placement placement = find_placement();
      header_.store(placement.header, std::memory_order_relaxed);
      end_.store(placement.end, std::memory_order_relaxed);
      known_.store(true, std::memory_order_release);
    }
    return {header_.load(std::memory_order_relaxed),
            end_.load(std::memory_order_relaxed)};
  }

 private:
  std::atomic<bool> known_ = false;
  std::atomic<uint64_t> header_ = 0;
  std::atomic<uint64_t> end_ = 0;
};

constinit KernelObject program;
constinit KernelObject vdso;

// `table` is the address of the program headers, and `header` that of the ELF
// header unless a PT_PHDR says otherwise.
Placement PlacementOf(uint64_t header, uint64_t table, uint64_t count) {
  AddressRange loaded;
  std::optional<uint64_t> bias;
  for (uint64_t i = 0; i < count; ++i) {
    Elf64_Phdr segment;
    Copier::InPlace().Read(table + i * sizeof segment, &segment);
    if (segment.p_type == PT_PHDR) bias = table - segment.p_vaddr;
    if (segment.p_type == PT_LOAD) {
      loaded = loaded.Hull({segment.p_vaddr - segment.p_offset,
                            segment.p_vaddr + segment.p_memsz});
    }
  }
  if (bias) header = *bias + loaded.start;
  return {header, header + loaded.size()};
}

Placement FindProgram() {
  const uint64_t table = AuxiliaryValue(AT_PHDR);
  return PlacementOf(AlignDown(table, cpu::kMinPageSize), table,
                     AuxiliaryValue(AT_PHNUM));
}

Placement FindVdso() {
  const uint64_t address = AuxiliaryValue(AT_SYSINFO_EHDR);
  Elf64_Ehdr header;
  // Some tools unmap or move the vDSO.
  if (address == 0 || !CheckedCopier().Read(address, &header)) return {};
  return PlacementOf(address, address + header.e_phoff, header.e_phnum);
}

bool Holds(const LoadedObject& object, uint64_t address) {
  return AddressRange{object.placement.header, object.placement.end}.Contains(
      address);
}

// A library's first segment is at virtual address 0, so its bias is its header.
std::optional<LoadedObject> NearestListedLibrary(uint64_t address) {
  constexpr int kMaxAttempts = 4;
  LoadedObject nearest;
  const auto visit = [&](uint64_t map_address, const link_map& map) {
    if (map.l_addr <= address && map.l_addr > nearest.placement.header) {
      nearest = {{map.l_addr}, map_address};
    }
  };
  for (int i = 0; i < kMaxAttempts; ++i) {
    if (ForEachLinkMap(CheckedCopier(), visit)) break;
  }
  if (nearest.link_map == 0) return std::nullopt;
  return nearest;
}

}  // namespace

LoadedObject ProgramObject() { return {program.Get(FindProgram)}; }

std::optional<LoadedObject> VdsoObject() {
  const Placement placement = vdso.Get(FindVdso);
  if (placement.header == 0) return std::nullopt;
  return LoadedObject{placement};
}

bool HasFindObject() {
  return DlFindObject != nullptr &&
         !ignore_find_object.load(std::memory_order_relaxed);
}

void IgnoreFindObjectForTesting() { ignore_find_object = true; }

std::optional<LoadedObject> FindLibrary(uint64_t address) {
  FoundObject found;
  if (DlFindObject(address, &found) != 0) return std::nullopt;
  return LoadedObject{{found.map_start, found.map_end, found.eh_frame_hdr},
                      reinterpret_cast<uint64_t>(found.map)};
}

std::optional<LoadedObject> FindLoadedObject(uint64_t address) {
  if (Holds(ProgramObject(), address)) return ProgramObject();
  if (const auto object = VdsoObject(); object && Holds(*object, address)) {
    return object;
  }
  return HasFindObject() ? FindLibrary(address) : NearestListedLibrary(address);
}

// dlopen appends to the list, so all that precedes the loader's own entry was
// there from the start, and those links never change.
bool IsLoadedAtStartUp(const LoadedObject& object) {
  if (object.link_map == 0) return true;
  if (!HasFindObject()) return false;
  const auto loader = FindLibrary(AuxiliaryValue(AT_BASE));
  if (!loader) return false;
  for (const auto* map = reinterpret_cast<const link_map*>(loader->link_map);
       map != nullptr; map = map->l_prev) {
    if (reinterpret_cast<uint64_t>(map) == object.link_map) return true;
  }
  return false;
}

uint64_t FirstLinkMap() {
  return &loader_debug == nullptr
             ? 0
             : reinterpret_cast<uint64_t>(loader_debug.r_map);
}

}  // namespace unspool

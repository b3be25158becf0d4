#include "unwind/self/loader.h"

#include <atomic>
#include <cstring>

#include "base/address_range.h"
#include "base/auxv.h"
#include "base/cpu.h"
#include "base/memory/checked_memory.h"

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

// An object that the kernel mapped. Its header need not come first.
struct KernelObject {
  uint64_t header = 0;
  AddressRange mapping = {};

  LoadedObject loaded() const { return {{header, mapping.end}}; }
};

// Worked out on first use, since static programs have no loader to ask. Racing
// threads store the same values.
class LazyKernelObject {
 public:
  KernelObject Get(KernelObject (*find)()) {
    // Pairs with the release below.
    if (!known_.load(std::memory_order_acquire)) {
      const KernelObject object = find();
      header_.store(object.header, std::memory_order_relaxed);
      start_.store(object.mapping.start, std::memory_order_relaxed);
      end_.store(object.mapping.end, std::memory_order_relaxed);
      known_.store(true, std::memory_order_release);
    }
    return {header_.load(std::memory_order_relaxed),
            {start_.load(std::memory_order_relaxed),
             end_.load(std::memory_order_relaxed)}};
  }

 private:
  std::atomic<bool> known_ = false;
  std::atomic<uint64_t> header_ = 0;
  std::atomic<uint64_t> start_ = 0;
  std::atomic<uint64_t> end_ = 0;
};

constinit LazyKernelObject lazy_program;
constinit LazyKernelObject lazy_vdso;
constinit LazyKernelObject lazy_loader;

// `table` is the address of the program headers, and `header` that of the ELF
// header unless a PT_PHDR says otherwise.
KernelObject DescribeKernelObject(uint64_t header, uint64_t table,
                                  uint64_t count) {
  AddressRange loaded;
  std::optional<uint64_t> header_in_file;
  std::optional<uint64_t> bias;
  for (uint64_t i = 0; i < count; ++i) {
    Elf64_Phdr segment;
    MemoryReader::InPlace().Read(table + i * sizeof segment, &segment);
    if (segment.p_type == PT_PHDR) bias = table - segment.p_vaddr;
    if (segment.p_type != PT_LOAD) continue;
    loaded = loaded.Hull(AddressRange::Sized(segment.p_vaddr, segment.p_memsz));
    if (segment.p_offset == 0 && !header_in_file)
      header_in_file = segment.p_vaddr;
  }
  if (!header_in_file) return {};
  if (!bias) bias = header - *header_in_file;
  header = *bias + *header_in_file;
  if (!IsReadable(header)) return {};
  return {header, AddressRange::Sized(*bias + loaded.start, loaded.size())};
}

KernelObject FindProgram() {
  const uint64_t table = AuxiliaryValue(AT_PHDR);
  if (!IsReadable(table)) return {};
  return DescribeKernelObject(AlignDown(table, cpu::kMinPageSize), table,
                              AuxiliaryValue(AT_PHNUM));
}

KernelObject DescribeByHeader(uint64_t address) {
  Elf64_Ehdr header;
  // Some tools unmap or move the vDSO.
  if (address == 0 || !IsReadable(address)) return {};
  MemoryReader::InPlace().Read(address, &header);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return {};
  return DescribeKernelObject(address, address + header.e_phoff,
                              header.e_phnum);
}

KernelObject FindVdso() {
  return DescribeByHeader(AuxiliaryValue(AT_SYSINFO_EHDR));
}

// AT_BASE is 0 if the loader was run as a program.
KernelObject FindLoader() {
  return DescribeByHeader(&loader_debug != nullptr ? loader_debug.r_ldbase : 0);
}

// struct r_debug_extended: one for each namespace of dlmopen.
struct LoaderState {
  r_debug base;
  // Only from version 2 on.
  const LoaderState* next;
};

// A program that refers to _r_debug has a copy of it, which is never updated.
const LoaderState* FindLoaderState() {
  if (&loader_debug == nullptr || loader_debug.r_map == nullptr) return nullptr;
  for (const Elf64_Dyn* entry = loader_debug.r_map->l_ld;
       entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_DEBUG && entry->d_un.d_ptr != 0) {
      return reinterpret_cast<const LoaderState*>(entry->d_un.d_ptr);
    }
  }
  return reinterpret_cast<const LoaderState*>(&loader_debug);
}

std::atomic<const LoaderState*> loader_state = nullptr;

// dlopen appends to the list, so all that precedes the loader's own entry was
// there from the start, and those links never change. Null in a static program.
const link_map* LinkMapOfLoader() {
  static constinit std::atomic<const link_map*> known = nullptr;
  // It guards no data of ours, so any memory order would do.
  if (const link_map* const map = known.load()) return map;
  const uint64_t base = lazy_loader.Get(FindLoader).header;
  if (FoundObject found; base != 0 && HasFindObject()) {
    // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it is not null.
    if (DlFindObject(base, &found) == 0) known = found.map;
  } else if (base != 0) {
    ForEachLinkMap(CheckedReader(), [&](uint64_t address, const link_map& map) {
      if (map.l_addr == base)
        known = reinterpret_cast<const link_map*>(address);
    });
  }
  return known.load();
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
  const link_map* const loader = LinkMapOfLoader();
  for (const link_map* map = loader; map != nullptr; map = map->l_prev) {
    visit(reinterpret_cast<uint64_t>(map), *map);
    // A library's code comes before its dynamic section. Only the loader may
    // have others in its gaps.
    if (map != loader && map->l_addr != 0 &&
        AddressRange{map->l_addr, reinterpret_cast<uint64_t>(map->l_ld)}
            .Contains(address))
      return nearest;
  }
  for (int i = 0; i < kMaxAttempts; ++i) {
    if (ForEachLinkMap(CheckedReader(), visit, loader)) break;
  }
  if (nearest.link_map == 0) return std::nullopt;
  return nearest;
}

}  // namespace

LoadedObject ProgramObject() { return lazy_program.Get(FindProgram).loaded(); }

std::optional<LoadedObject> VdsoObject() {
  const KernelObject object = lazy_vdso.Get(FindVdso);
  if (object.header == 0) return std::nullopt;
  return object.loaded();
}

bool HasFindObject() {
  return DlFindObject != nullptr &&
         !ignore_find_object.load(std::memory_order_relaxed);
}

void IgnoreFindObjectForTesting() { ignore_find_object = true; }

std::optional<LoadedObject> FindLibrary(uint64_t address) {
  FoundObject found;
  if (DlFindObject(address, &found) != 0) return std::nullopt;
  // Where the loader has gaps, in which libraries may lie, glibc gives only one
  // of its segments: see glibc's bug 31943.
  if (const KernelObject loader = lazy_loader.Get(FindLoader);
      loader.mapping.Contains(address)) [[unlikely]] {
    if (found.map == LinkMapOfLoader()) {
      found.map_start = loader.header;
      found.map_end = loader.mapping.end;
    }
  }
  return LoadedObject{{found.map_start, found.map_end, found.eh_frame_hdr},
                      reinterpret_cast<uint64_t>(found.map)};
}

std::optional<LoadedObject> FindLoadedObject(uint64_t address) {
  if (lazy_program.Get(FindProgram).mapping.Contains(address))
    return ProgramObject();
  if (lazy_vdso.Get(FindVdso).mapping.Contains(address)) return VdsoObject();
  return HasFindObject() ? FindLibrary(address) : NearestListedLibrary(address);
}

bool IsLoadedAtStartUp(const LoadedObject& object) {
  if (object.link_map == 0) return true;
  for (const link_map* map = LinkMapOfLoader(); map != nullptr;
       map = map->l_prev) {
    if (reinterpret_cast<uint64_t>(map) == object.link_map) return true;
  }
  return false;
}

bool IsClosingLibrary() {
  constexpr int kMaxNamespaces = 16;
  const LoaderState* state = loader_state.load(std::memory_order_relaxed);
  if (state == nullptr) [[unlikely]] {
    state = FindLoaderState();
    loader_state.store(state, std::memory_order_relaxed);
  }
  for (int i = 0; i < kMaxNamespaces && state != nullptr; ++i) {
    // Acquire, so that _dl_find_object is asked after this.
    if (__atomic_load_n(&state->base.r_state, __ATOMIC_ACQUIRE) ==
        r_debug::RT_DELETE) {
      return true;
    }
    if (__atomic_load_n(&state->base.r_version, __ATOMIC_ACQUIRE) < 2) break;
    state = __atomic_load_n(&state->next, __ATOMIC_ACQUIRE);
  }
  return false;
}

uint64_t FirstLinkMap() {
  return &loader_debug == nullptr
             ? 0
             : reinterpret_cast<uint64_t>(loader_debug.r_map);
}

}  // namespace unspool

#include "unwind/self/gdb_survey.h"

#include <array>
#include <atomic>
#include <cstring>
#include <iterator>
#include <optional>

#include "base/hash.h"
#include "base/memory/checked_memory.h"
#include "base/memory/lazy_mapping.h"
#include "jitreg/gdb/index.h"
#include "jitreg/gdb/list.h"
#include "jitreg/gdb/object.h"
#include "unwind/self/known_modules.h"
#include "unwind/self/self.h"

namespace unspool {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr uint64_t kFirstEntryInDescriptor =
    offsetof(jitreg::GdbDescriptor, first_entry);

// Each entry has a module's tag in its high half. The low half is the offset of
// the module's descriptor from its ELF header, or 0 if it has none.
constinit LazyMapping<std::array<std::atomic<uint64_t>, 4096>> searched_modules;

std::optional<uint64_t> DescriptorOf(const Module& module) {
  constexpr uint64_t kSlotsPerModule = 8;
  const ModuleIdentity& identity = module.identity;
  const uint64_t header = identity.placement.header;
  const uint64_t hash =
      HashWords({header, module.mapping.end, identity.placement.eh_frame_hdr,
                 identity.HashOfBuildId()});
  const uint64_t tag = (hash >> 32 | 1) << 32;

  auto* const searched = searched_modules.MapIfAllowed();
  std::atomic<uint64_t>* slot = nullptr;
  for (uint64_t i = 0; searched != nullptr && i < kSlotsPerModule; ++i) {
    slot = &(*searched)[(hash + i) % searched->size()];
    const uint64_t held = slot->load(kRelaxed);
    if (held == 0) break;
    const uint64_t offset = held ^ tag;
    if (offset <= UINT32_MAX) return offset == 0 ? 0 : header + offset;
  }

  const std::optional<uint64_t> address = FindGdbDescriptor(Self(), module);
  // The search finds nothing in a library that is being closed.
  if (!address || (!module.permanent && module.can_be_remembered() &&
                   !IsLoadedAt(identity, header, Pinned::kNo))) {
    return std::nullopt;
  }
  const uint64_t offset = *address == 0 ? 0 : *address - header;
  if (slot != nullptr && offset <= UINT32_MAX)
    slot->store(tag | offset, kRelaxed);
  return address;
}

// The loader appends to its list, so no library has been opened as long as the
// list has the same end.
struct ListEnd {
  uint64_t link_map_address = 0;
  uint64_t build_id_address = 0;
  uint64_t is_permanent = 0;
  uint64_t fingerprint = 0;

  uint64_t FingerprintNow() const {
    if (link_map_address == 0) return 0;
    if (is_permanent != 0) {
      return LoadWord(link_map_address + offsetof(link_map, l_next));
    }
    static_assert(sizeof(link_map) == 5 * sizeof(uint64_t));
    uint64_t map[5] = {};
    uint64_t id[2] = {};
    CheckedReader().Read(link_map_address, &map);
    if (build_id_address != 0) CheckedReader().Read(build_id_address, &id);
    return HashWords({map[0], map[1], map[2], map[3], map[4], id[0], id[1]});
  }
};

struct Survey {
  uint64_t loader_version;
  ListEnd end;
  GdbDescriptors descriptors;
  // A bit for each that may be loaded directly.
  uint64_t loadable_descriptors;
};

// Writers may race or never finish, so a checksum tells whether it is whole.
class SharedSurvey {
 public:
  bool Load(Survey* survey) const {
    uint64_t sum = 0;
    for (size_t i = 0; i < std::size(words_); ++i) {
      const uint64_t word = words_[i].load(kRelaxed);
      std::memcpy(reinterpret_cast<char*>(survey) + 8 * i, &word, 8);
      sum += HashWords({i, word});
    }
    return sum == checksum_.load(kRelaxed);
  }

  void Store(const Survey& survey) {
    uint64_t sum = 0;
    for (size_t i = 0; i < std::size(words_); ++i) {
      uint64_t word = 0;
      std::memcpy(&word, reinterpret_cast<const char*>(&survey) + 8 * i, 8);
      words_[i].store(word, kRelaxed);
      sum += HashWords({i, word});
    }
    checksum_.store(sum, kRelaxed);
  }

 private:
  std::atomic<uint64_t> words_[sizeof(Survey) / 8] = {};
  std::atomic<uint64_t> checksum_ = 0;
};

constinit SharedSurvey last_survey;
constinit LazyMapping<jitreg::GdbIndex> gdb_index;

// Returns false if the module could not be searched at the moment.
[[gnu::noinline]] bool AddModule(const LoadedObject& object, Survey* survey) {
  Module module;
  // While a library is being loaded this runs for each lookup, so reuse what is
  // known.
  if (!FindModule(object.placement.header, Pinned::kNo, &module)) {
    return !HasFindObject();
  }
  survey->end.build_id_address = module.identity.build_id_address;
  survey->end.is_permanent = module.permanent;
  const std::optional<uint64_t> address = DescriptorOf(module);
  GdbDescriptors& descriptors = survey->descriptors;
  if (address.value_or(0) != 0 &&
      descriptors.count < GdbDescriptors::kMaxCount) {
    if (module.permanent && *address % 8 == 0 &&
        module.mapping.Contains(*address + kFirstEntryInDescriptor) &&
        IsReadable(*address + kFirstEntryInDescriptor))
      survey->loadable_descriptors |= 1 << descriptors.count;
    descriptors.stored[descriptors.count++] = *address;
  }
  return address.has_value();
}

// Returns whether the survey is complete.
bool SurveyModules(Survey* survey) {
  *survey = {};
  survey->loader_version = LoaderVersion();
  ListEnd& end = survey->end;
  bool is_complete = AddModule(ProgramObject(), survey);
  const auto add = [&](uint64_t address, const link_map& map) {
    end = {.link_map_address = address};
    if (map.l_ld == nullptr) return;
    const auto object = FindLoadedObject(reinterpret_cast<uint64_t>(map.l_ld));
    // The loader lists a library before it can be found.
    if (!object) is_complete = false;
    if (object && object->link_map != 0) {
      is_complete &= AddModule(*object, survey);
    }
  };
  is_complete &= ForEachLinkMap(CheckedReader(), add);

  end.fingerprint = end.FingerprintNow();
  // The fingerprint must not be of a list that has grown since the walk.
  link_map last = {};
  return is_complete && (end.link_map_address == 0 ||
                         (CheckedReader().Read(end.link_map_address, &last) &&
                          last.l_next == nullptr));
}

// Returns whether it is complete.
[[gnu::noinline]] bool FindSurvey(Survey* survey) {
  const uint64_t version = LoaderVersion();
  if (last_survey.Load(survey) &&
      (version != 0 ? version == survey->loader_version
                    : survey->end.FingerprintNow() == survey->end.fingerprint))
    return true;
  if (!SurveyModules(survey)) return false;
  last_survey.Store(*survey);
  return true;
}

}  // namespace

void ReserveGdbCaches() {
  searched_modules.Map();
  gdb_index.Map();
  jitreg::ObjectMemory::ReserveBuffers();
  jitreg::ReserveFdeHints();
}

uint64_t VersionOfOwnModules() {
  if (const uint64_t version = LoaderVersion()) return version;
  Survey survey;
  return FindSurvey(&survey) ? HashWords({survey.end.link_map_address,
                                          survey.end.fingerprint}) |
                                   1
                             : 0;
}

void FindOwnGdbJitLists(GdbJitLists* lists) {
  Survey survey;
  FindSurvey(&survey);
  GdbDescriptors& in_use = lists->descriptors = {};
  for (uint64_t i = 0; i < survey.descriptors.count; ++i) {
    // Many a JIT has a list that stays empty. This spares it system calls.
    const uint64_t address = survey.descriptors.stored[i];
    if ((survey.loadable_descriptors >> i & 1) == 0 ||
        LoadWord(address + kFirstEntryInDescriptor) != 0)
      in_use.stored[in_use.count++] = address;
  }
  if (in_use.count != 0) lists->index = gdb_index.MapIfAllowed();
}

}  // namespace unspool

#include "profile/collect/code_table.h"

#include <unspool/jit.h>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/os/mapped_file.h"
#include "cfi/frame_section.h"
#include "elf/vdso.h"
#include "profile/collect/clone_suffix.h"
#include "symbolize/range_map.h"

namespace unspool::profile {
namespace {

// With what the tables and the names will take, roughly.
constexpr size_t kBytesPerEntry = 400;

void NoteOnce(const std::string& sentence, Profile& profile) {
  if (std::ranges::count(profile.notes, sentence) == 0)
    profile.notes.push_back(sentence);
}

// Stripping leaves the FDEs, and there is one for each function.
symbolize::RangeMap<bool> FunctionsByCfi(const symbolize::ElfFile& file) {
  constexpr size_t kMaxSize = 256 << 20;
  symbolize::RangeMap<bool> functions;
  const symbolize::ElfFile::Section* const section = file.Find(".eh_frame");
  if (section == nullptr) return functions;
  const uint64_t start = section->header.sh_addr;
  const std::string contents =
      file.ReadLoaded(start, std::min(section->header.sh_size, kMaxSize));
  ByteSource bytes(
      {reinterpret_cast<const uint8_t*>(contents.data()), contents.size()},
      start);
  cfi::FrameSection frames(bytes, {.start = start});
  frames.ForEachFde([&](uint64_t address) {
    if (const std::optional<cfi::Fde> fde = frames.ReadFde(address))
      functions.Add(fde->code, true);
  });
  functions.Sort();
  return functions;
}

}  // namespace

CodeTable::CodeTable(Profile& profile, uint32_t process_id, size_t max_bytes)
    : profile_(profile),
      bytes_left_(max_bytes),
      process_(static_cast<pid_t>(process_id)),
      perf_map_(process_, [this](AddressRange code) { NameAwaiting(code); }) {}

// Java writes its map as it exits.
void CodeTable::NameAwaiting(AddressRange code) {
  for (auto next = awaiting_names_.lower_bound(code.start);
       next != awaiting_names_.end() && next->first < code.end;) {
    NameFromPerfMap(profile_.locations[next->second]);
    next = awaiting_names_.erase(next);
  }
}

void CodeTable::NameFromJitdump(const JitdumpLog::Function& function,
                                uint32_t index) {
  Location& location = profile_.locations[index];
  const JitdumpLog::Line* const line = function.LineAt(location.address);
  location.places = {{.function = function.name,
                      .file = line != nullptr ? line->file : "",
                      .line = line != nullptr ? line->number : 0}};
  location.mapping = MappingNamed(kGeneratedPath);
  awaiting_names_.erase(location.address);
  Afford(function.name.size() + location.places[0].file.size());
}

void CodeTable::OnJitdumpCode(const JitdumpLog::Function& function) {
  for (auto next = unsettled_.lower_bound({function.addresses.start, 0});
       next != unsettled_.end() &&
       next->first.first < function.addresses.end;) {
    const Sightings& seen = next->second;
    if (function.time <= seen.first_time) {
      NameFromJitdump(function, seen.location);
      ++next;
      continue;
    }
    if (function.time <= seen.last_time) {
      Location& location = profile_.locations[seen.location];
      location.places.clear();
      location.mapping = MappingNamed(kAnonymousPath);
      Note(
          "Some generated code has no name, since other code took its place "
          "before the jitdump told of that.");
    }
    next = unsettled_.erase(next);
  }
}

void CodeTable::ReadJitdumpUntil(uint64_t time) {
  if (jitdump_ == nullptr) jitdump_ = jitdump_search_.Find(process_);
  if (jitdump_ != nullptr)
    jitdump_->ReadUntil(time,
                        [this](const auto& code) { OnJitdumpCode(code); });
}

void CodeTable::ReadLastNames() {
  if (jitdump_ != nullptr) ReadJitdumpUntil(UINT64_MAX);
  if (!awaiting_names_.empty()) perf_map_.Advance(UINT64_MAX);
}

void CodeTable::BeginImage() {
  if (jitdump_ != nullptr) ReadJitdumpUntil(UINT64_MAX);
  jitdump_ = nullptr;
  jitdump_search_ = {};
  unsettled_.clear();
  code_.clear();
  objects_.clear();
  stamps_.clear();
  locations_.clear();
  awaiting_names_.clear();
  perf_map_.BeginImage();
}

bool CodeTable::Afford(size_t bytes) {
  if (bytes > bytes_left_) return false;
  bytes_left_ -= bytes;
  return true;
}

uint32_t CodeTable::MappingNamed(std::string_view path) {
  const auto found = std::ranges::find(profile_.mappings, path, &Mapping::path);
  if (found != profile_.mappings.end())
    return found - profile_.mappings.begin();
  profile_.mappings.push_back({std::string(path), "", 0, UINT64_MAX});
  return profile_.mappings.size() - 1;
}

void CodeTable::AddModuleFile(std::string_view bytes) {
  const auto record = Take<ModuleFileRecord>(bytes);
  if (record && !code_.contains(record->key) && Afford(4 * sizeof *record))
    stamps_[record->key] = record->stamp;
}

void CodeTable::AddPerfMap(std::string_view bytes) {
  if (const auto record = Take<PerfMapRecord>(bytes)) perf_map_.Locate(*record);
}

void CodeTable::AddModule(std::string_view bytes) {
  const auto record = Take<ModuleRecord>(bytes);
  if (!record || code_.contains(record->key) ||
      kBytesPerEntry + 2 * bytes.size() > bytes_left_)
    return;
  const std::string path(bytes);
  const std::string build_id(
      record->build_id,
      record->build_id +
          std::min<uint64_t>(record->build_id_size, sizeof record->build_id));
  Mapping mapping = {path, absl::BytesToHexString(build_id), record->start,
                     record->end, record->file_offset};
  if (path == elf::kVdsoName) {
    // Our own vDSO serves, since both processes run on the same kernel.
    return AddModule(
        record->key, std::move(mapping), record->load_address,
        symbolize::ModuleSource{.path = path,
                                .build_id = build_id,
                                .image = std::string(elf::VdsoImage())});
  }
  remote::LoadedModule module = {path, build_id, 0, record->start};
  if (const auto stamp = stamps_.extract(record->key)) {
    module.stamp = stamp.mapped();
  } else if (build_id.empty() && record->is_unsure == 0) {
    // An older sampler vouches only for the path.
    module.stamp = StampAt(path.c_str());
  }
  auto file =
      std::make_shared<const remote::ModuleFile>(process_, std::move(module));
  mapping.path = file->path();
  AddModule(record->key, std::move(mapping), record->load_address,
            std::move(file));
}

void CodeTable::AddModule(uint64_t key, Mapping mapping, uint64_t bias,
                          ModuleContents contents) {
  if (!Afford(kBytesPerEntry + 2 * mapping.path.size())) return;
  code_[key] = {sources_.size(), bias};
  sources_.push_back(
      {std::move(contents), static_cast<uint32_t>(profile_.mappings.size())});
  profile_.mappings.push_back(std::move(mapping));
}

void CodeTable::AddKernelFunction(uint64_t key, std::string name) {
  symbolize::Place place = {std::move(name)};
  CloneSuffixStripper(nullptr).Strip(place);
  if (Afford(kBytesPerEntry))
    code_[key] = {std::nullopt, 0, kKernelPath, std::move(place.function)};
}

void CodeTable::Note(const std::string& sentence) {
  NoteOnce(sentence, profile_);
}

void CodeTable::AddObject(std::string_view bytes) {
  const auto record = Take<ObjectRecord>(bytes);
  // Objects give only lines, so they must leave room for names.
  if (!record || record->key == 0 || bytes.empty() ||
      objects_.contains(record->key) || bytes.size() > bytes_left_ / 16 ||
      !Afford(kBytesPerEntry + bytes.size())) {
    return;
  }
  objects_[record->key] = sources_.size();
  sources_.push_back({symbolize::ModuleSource{.path = "a JIT's object",
                                              .image = std::string(bytes)},
                      MappingNamed(kGeneratedPath)});
}

void CodeTable::AddGeneratedCode(std::string_view bytes) {
  const auto record = Take<GeneratedCodeRecord>(bytes);
  if (!record || record->name_size > bytes.size() ||
      code_.contains(record->key) || !Afford(kBytesPerEntry + bytes.size()))
    return;
  Code& code =
      code_[record->key] = {std::nullopt, record->object_bias, kGeneratedPath,
                            std::string(bytes.substr(0, record->name_size)),
                            std::string(bytes.substr(record->name_size))};
  if (const auto object = objects_.find(record->object_key);
      object != objects_.end())
    code.source = object->second;
}

void CodeTable::NameFromPerfMap(Location& location) {
  location.places = {{perf_map_.NameAt(location.address)}};
  location.mapping = MappingNamed(kGeneratedPath);
  Afford(location.places[0].function.size());
}

Location CodeTable::Describe(const FrameRecord& frame, uint32_t index,
                             uint64_t perf_map_size) {
  Location location = {frame.address};
  const auto found = code_.find(frame.key);
  if (found == code_.end()) {
    if (frame.key == 0 && perf_map_size != 0 &&
        perf_map_.LineAt(frame.address) != 0) {
      NameFromPerfMap(location);
    } else {
      location.mapping = MappingNamed(kAnonymousPath);
      if (frame.key == 0 && perf_map_size == 0)
        awaiting_names_[frame.address] = index;
    }
    return location;
  }
  const Code& code = found->second;
  location.mapping = code.path.empty()
                         ? sources_[code.source.value_or(0)].mapping
                         : MappingNamed(code.path);
  if (code.source)
    sources_[*code.source].locations.emplace_back(index,
                                                  frame.address - code.bias);
  if (code.path.empty()) return location;
  symbolize::Place& place =
      location.places.emplace_back(symbolize::Place{code.name, code.file});
  if (frame.position_kind == UNSPOOL_JIT_POSITION_LINE)
    place.line = frame.position;
  if (frame.position_kind == UNSPOOL_JIT_POSITION_BYTECODE_INDEX)
    place.bytecode_index = frame.position;
  Afford(code.name.size() + code.file.size());
  return location;
}

std::optional<uint32_t> CodeTable::AddLocation(const FrameRecord& frame,
                                               uint64_t perf_map_size) {
  if (!Afford(kBytesPerEntry)) return std::nullopt;
  const uint32_t index = profile_.locations.size();
  profile_.locations.push_back(Describe(frame, index, perf_map_size));
  return index;
}

std::optional<uint32_t> CodeTable::LocationOf(const FrameRecord& frame,
                                              uint64_t perf_map_size,
                                              uint64_t time) {
  uint64_t variant = frame.position;
  if (!perf_map_.IsBegun(perf_map_size)) perf_map_size = 0;
  if (frame.key == 0 && perf_map_size != 0) {
    perf_map_.Advance(perf_map_size);
    variant = perf_map_.LineAt(frame.address) + 1;
  }
  const JitdumpLog::Function* const function =
      frame.key == 0 && jitdump_ != nullptr
          ? jitdump_->FunctionAt(frame.address)
          : nullptr;
  // Another thread's later sample may have come first.
  if (frame.key == 0 && time != 0 &&
      (function == nullptr || function->time <= time)) {
    auto found = unsettled_.find({frame.address, variant});
    if (found == unsettled_.end()) {
      const std::optional<uint32_t> index = AddLocation(frame, perf_map_size);
      if (!index) return std::nullopt;
      if (function != nullptr) NameFromJitdump(*function, *index);
      found = unsettled_
                  .emplace(std::pair(frame.address, variant),
                           Sightings{*index, time, time})
                  .first;
    }
    Sightings& seen = found->second;
    seen.first_time = std::min(seen.first_time, time);
    seen.last_time = std::max(seen.last_time, time);
    return seen.location;
  }
  const std::tuple key(frame.address, frame.key, variant);
  if (const auto found = locations_.find(key); found != locations_.end())
    return found->second;
  const std::optional<uint32_t> index = AddLocation(frame, perf_map_size);
  if (index) locations_[key] = *index;
  return index;
}

uint32_t CodeTable::Label(const std::string& name) {
  const auto [entry, is_new] =
      labels_.try_emplace(name, profile_.locations.size());
  if (is_new) profile_.locations.push_back({.places = {{name}}});
  return entry->second;
}

void CodeTable::NameFrom(const Source& source, const Lookup& lookup,
                         const std::vector<bool>& is_leaf, Profile& profile) {
  if (std::holds_alternative<std::monostate>(source.contents)) return;
  const auto* held =
      std::get_if<std::shared_ptr<const remote::ModuleFile>>(&source.contents);
  const std::optional<symbolize::ModuleSource> module =
      held != nullptr ? (*held)->Source()
                      : std::get<symbolize::ModuleSource>(source.contents);
  if (!module) {
    return NoteOnce(
        "'" + (*held)->path() +
            "' has no build ID, and the file that was loaded could not be "
            "found, so its code has no names.",
        profile);
  }
  std::vector<uint64_t> addresses;
  addresses.reserve(source.locations.size());
  for (const auto& entry : source.locations) addresses.push_back(entry.second);
  auto [found, problem, gap] = lookup(*module, addresses);
  Mapping& mapping = profile.mappings[source.mapping];
  mapping.gap = gap;
  const auto file = symbolize::OpenModuleFile(*module);
  CloneSuffixStripper suffixes(file.ok() ? file->get() : nullptr);
  const symbolize::RangeMap<bool> functions =
      file.ok() && gap != symbolize::NameGap::kNone
          ? FunctionsByCfi(**file)
          : symbolize::RangeMap<bool>();
  for (size_t i = 0; i < found.size(); ++i) {
    const uint32_t index = source.locations[i].first;
    Location& location = profile.locations[index];
    if (is_leaf[index] && location.instruction.empty() && file.ok())
      location.instruction =
          (*file)->ReadLoaded(addresses[i], cfi::kMaxInstructionSize);
    if (found[i].empty() && location.places.empty()) {
      for (const auto* function : functions.Innermost(addresses[i])) {
        location.places = {
            {absl::StrCat(mapping.path.substr(mapping.path.rfind('/') + 1),
                          "+0x", absl::Hex(function->range.start))}};
        location.is_named_by_offset = true;
      }
    }
    if (found[i].empty() || (!location.places.empty() && found[i][0].line == 0))
      continue;
    for (symbolize::Place& place : found[i]) suffixes.Strip(place);
    // What a JIT calls its function goes before its object's symbols.
    if (!location.places.empty())
      found[i].back().function = location.places.back().function;
    location.places = std::move(found[i]);
  }
}

void CodeTable::Name(Profile& profile, const Lookup& lookup,
                     const std::vector<uint32_t>& leaves) const {
  if (!perf_map_.problem().empty())
    profile.notes.push_back(perf_map_.problem() + ".");
  std::vector<bool> is_leaf(profile.locations.size());
  for (const uint32_t leaf : leaves) is_leaf[leaf] = true;
  // A copy, since records may come during a lookup.
  for (const Source& source : std::vector(sources_)) {
    if (!source.locations.empty()) NameFrom(source, lookup, is_leaf, profile);
  }
}

}  // namespace unspool::profile

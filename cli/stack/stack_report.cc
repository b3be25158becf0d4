#include "cli/stack/stack_report.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/strip.h"
#include "crash/gather/codes.h"
#include "crash/gather/excerpts.h"
#include "crash/gather/fold.h"
#include "crash/gather/generated_names.h"
#include "elf/vdso.h"
#include "symbolize/names/demangler.h"
#include "unwind/context.h"
#include "unwind/jit/names.h"

namespace unspool::cli {
namespace {

// By Strategy.
constexpr crash::Refusal kStrategies[] = {
    {"registered_code", "registered code", ""},
    {"gdb_interface", "GDB interface", ""},
    {"module_cfi", "module's CFI", ""},
    {"failed_call", "failed call", ""},
    {"runtime_layout", "runtime layout", ""},
    {"analysis", "instruction analysis", ""},
    {"stack_scan", "stack scan", ""},
    {"nearby_prologue", "nearby prologue", ""},
    {"check", "check of the result", ""}};
static_assert(std::size(kStrategies) ==
              static_cast<size_t>(Strategy::kCheck) + 1);

// Only what is used is ever touched. A thread has under 600 frames once folded.
size_t ArenaSize(size_t threads, size_t mappings) {
  return (128 << 20) + threads * (64 << 10) + mappings * 256;
}

}  // namespace

StackReport::StackReport(remote::RemoteSpace& space,
                         std::vector<remote::Mapping> mappings,
                         size_t max_threads, bool explains)
    : space_(space),
      mappings_(std::move(mappings)),
      explains_(explains),
      memory_(std::make_unique_for_overwrite<char[]>(
          ArenaSize(max_threads, mappings_.size()))),
      builder_({memory_.get(), ArenaSize(max_threads, mappings_.size())},
               32 + 2 * mappings_.size()),
      walk_room_(builder_.arena.Reserve<unspool_frame>(crash::kMaxFrames)),
      thread_room_(builder_.arena.Reserve<crash::Thread>(max_threads)),
      module_room_(builder_.arena.Reserve<crash::Module>(mappings_.size())) {}

void StackReport::AddModule(const remote::MappedModule& module,
                            const std::string& path,
                            std::optional<symbolize::ModuleSource> source) {
  crash::Append(report().modules, module_room_,
                {builder_.arena.Keep(path),
                 builder_.arena.Keep(module.build_id), module.module.bias});
  sources_.push_back({module.module.mapping, std::move(source)});
}

crash::Thread& StackReport::AddThread(uint64_t id, std::string_view name,
                                      crash::Thread::State state) {
  return *crash::Append(report().threads, thread_room_,
                        {id, builder_.arena.Keep(name), state});
}

void StackReport::Walk(const remote::ThreadRegisters& registers,
                       crash::Thread& thread) {
  remote::RemoteThread start;
  cpu::LoadContext(registers.context, &start.first_frame);
  if (const remote::Mapping* stack =
          MappingAt(mappings_, start.first_frame.registers.sp());
      stack != nullptr && !stack->is_executable)
    start.stack_extent = stack->addresses;
  remote::Explanation explanation;
  const unspool_result result =
      space_.Capture(start, walk_room_, 0, explains_ ? &explanation : nullptr);
  crash::FoldInto(thread, walk_room_, result, builder_.arena);
  if (result.end == UNSPOOL_END_ROOT || result.end == UNSPOOL_END_BUFFER_FULL)
    return;

  const auto room = builder_.arena.Reserve<crash::Refusal>(explanation.size());
  std::span<crash::Refusal> refusals;
  for (const auto& [strategy, reason] : explanation) {
    const crash::Refusal& named = kStrategies[static_cast<size_t>(strategy)];
    crash::Append(refusals, room, {named.strategy, named.title, reason});
  }
  thread.refusals = refusals;
}

void StackReport::CopyGeneratedNames() {
  crash::CollectCodes(builder_);
  crash::NameGeneratedCode(space_, builder_);
  for (crash::Code& code : builder_.codes) {
    const auto source = std::ranges::upper_bound(
        sources_, code.address, {},
        [](const Source& each) { return each.mapping.end; });
    if (source != sources_.end() && source->mapping.Contains(code.address)) {
      code.module = &report().modules[source - sources_.begin()];
    } else if (code.is_generated) {
      CopyObjectOf(code);
    }
  }
  if (space_.has_unreadable_registry())
    Note(
        "Code that is registered with unspool may lack frames and names, since "
        "the program has another release of it.");
}

void StackReport::CopyObjectOf(crash::Code& code) {
  constexpr size_t kMaxObjectBytes = 256 << 20;
  unspool_jit_object object = {};
  if (!ReadJitObject(space_, code.address, {}, &object)) return;
  if (!objects_.contains(object.id)) {
    if (object.object_size > kMaxObjectBytes - object_bytes_) return;
    object_bytes_ += object.object_size;
    std::string bytes(object.object_size, '\0');
    if (!ReadJitObject(space_, code.address, {0, bytes.data(), bytes.size()},
                       &object))
      return;
    objects_.emplace(object.id, JitObject{std::move(bytes), object.bias});
  }
  objects_.at(object.id).codes.push_back(&code);
}

void StackReport::NameFromSymbols(const SymbolLookup& find) {
  for (auto& [id, object] : objects_)
    Name(find, {.path = "a JIT's object", .image = std::move(object.bytes)},
         object.bias, object.codes);
  crash::ForEachModuleInUse(builder_.codes, [&](std::span<crash::Code> codes) {
    const crash::Module& module = *codes[0].module;
    std::vector<crash::Code*> pointers;
    for (crash::Code& code : codes) pointers.push_back(&code);
    if (const auto& source = sources_[&module - report().modules.data()].file) {
      Name(find, *source, module.load_address, pointers);
    } else {
      Note("Names are missing for '" + std::string(module.path) +
           "': it has no build ID, and no file is sure to be the one that was "
           "loaded.");
    }
  });
  // The signal-safe code that has named generated code reads fewer names.
  for (crash::Code& code : builder_.codes) {
    if (!code.is_generated || code.places.size() != 1) continue;
    SourcePlace place = code.places[0];
    place.function =
        builder_.arena.Keep(symbolize::Demangled(std::string(place.function)));
    crash::SetPlace(code, place, builder_.arena);
  }
  crash::AddSourceExcerpts(builder_, [&](const crash::Code& code) {
    const auto& file = sources_[code.module - report().modules.data()].file;
    return file ? ModulePaths{file->path, file->other_path} : ModulePaths();
  });
  crash::NoteUnnamedOutsideModules(builder_);
  if (builder_.arena.ran_out())
    builder_.Note(
        "The report lacks some frames or names, since memory ran out.");
}

void StackReport::Name(const SymbolLookup& find,
                       const symbolize::ModuleSource& source, uint64_t bias,
                       std::span<crash::Code* const> codes) {
  Request request = {source, {}};
  for (const crash::Code* code : codes)
    request.addresses.push_back(code->address - bias);
  const symbolize::Answer answer = find(request);
  for (size_t i = 0; i < codes.size(); ++i) {
    const std::span<SourcePlace> places =
        builder_.arena.Make<SourcePlace>(answer.places[i].size());
    for (size_t j = 0; j < places.size(); ++j) {
      const symbolize::Place& place = answer.places[i][j];
      places[j] = {builder_.arena.Keep(symbolize::Demangled(place.function)),
                   builder_.arena.Keep(place.file), place.line, place.column};
    }
    if (!places.empty()) crash::ImprovePlaces(*codes[i], places);
  }
  if (const std::string remark = answer.Remark(source.path); !remark.empty())
    Note("Names or lines may be missing: " + remark + ".");
}

symbolize::ModuleSource SourceOfVdso(const remote::MappedModule& vdso,
                                     MemoryReader memory) {
  constexpr uint64_t kMaxSize = 1 << 20;
  std::string image(std::min(vdso.mapping.addresses.size(), kMaxSize), '\0');
  memory.Read(vdso.header(), image.data(), image.size());
  return {.path = std::string(elf::kVdsoName), .image = std::move(image)};
}

std::string PathOf(const remote::Mapping& mapping) {
  return std::string(absl::StripSuffix(mapping.path, " (deleted)"));
}

}  // namespace unspool::cli

#include "profile/outside/stack_describer.h"

#include <array>
#include <climits>
#include <cstring>

#include "absl/hash/hash.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/hash.h"
#include "base/trampolines.h"
#include "unwind/jit/names.h"

namespace unspool::profile {
namespace {

template <typename Record>
std::string BytesOf(const Record& record) {
  return {reinterpret_cast<const char*>(&record), sizeof record};
}

// After `pop rbp`, GCC's CFI still has it in its slot, which is now below sp
// and so not in the snapshot. The register has the same value.
struct SnapshotMemory {
  static constexpr uint64_t kRedZoneSize = 128;

  AddressRange extent() const {
    const uint64_t sp = snapshot.registers.sp();
    const bool has_red_zone = cpu::kCallPushes &&
                              snapshot.registers.Has(cpu::kFpRegister) &&
                              sp >= kRedZoneSize && sp % 8 == 0;
    return {sp - (has_red_zone ? kRedZoneSize : 0),
            AddressRange::Sized(sp, snapshot.stack.size()).end};
  }

  bool Read(uint64_t address, void* out, size_t size) const {
    const uint64_t sp = snapshot.registers.sp();
    if (!extent().Contains(address, size)) return false;
    auto* next = static_cast<char*>(out);
    for (; size != 0 && address < sp; --size, ++address)
      *next++ = static_cast<char>(snapshot.registers.Get(cpu::kFpRegister) >>
                                  address % 8 * 8);
    if (size != 0) snapshot.stack.copy(next, size, address - sp);
    return true;
  }

  const Snapshot& snapshot;
};

std::string DescribeEnd(const unspool_result& result,
                        const Snapshot& snapshot) {
  // The usual limit on a stack.
  constexpr uint64_t kMaxDepth = 8 << 20;
  if (result.end == UNSPOOL_END_ROOT) return "";
  if (result.end != UNSPOOL_END_UNREADABLE_MEMORY)
    return unspool_end_name(result.end);
  return snapshot.is_full &&
                 result.address - snapshot.registers.sp() < kMaxDepth
             ? "deeper than the snapshot"
             : "outside the snapshot";
}

}  // namespace

void StackDescriber::AddKernelChain(std::span<const uint64_t> chain,
                                    const KernelSymbols* symbols) {
  for (size_t i = 0; i < chain.size(); ++i) {
    const uint64_t address = chain[i] - (i != 0 ? 1 : 0);
    const KernelSymbols::Function* const function =
        symbols != nullptr ? symbols->FunctionAt(address) : nullptr;
    const uint64_t key = HashWords({function != nullptr ? function->start : 0});
    if (!code_.Knows(key))
      code_.AddKernelFunction(key, function != nullptr ? function->name : "");
    stack_.frames.push_back({address, key, 0, 0});
  }
}

void StackDescriber::AddUserChain(std::span<const uint64_t> chain) {
  for (size_t i = 0; i < chain.size(); ++i)
    AddFrame(chain[i] - (i != 0 ? 1 : 0));
}

void StackDescriber::AddSnapshot(const Snapshot& snapshot) {
  const SnapshotMemory memory = {snapshot};
  const remote::RemoteThread thread = {
      {snapshot.registers, PcKind::kInterrupted},
      memory.extent(),
      MemoryReader::From(memory),
      !snapshot.registers.Has(cpu::kFpRegister)};
  std::array<unspool_frame, kMaxFrames> room;
  const unspool_result result = space_->Capture(thread, room, 0);
  const std::span frames = std::span(room).first(result.count);
  MarkTrampolines(frames);
  stack_.cut_off = DescribeEnd(result, snapshot);
  for (const unspool_frame& frame : frames) {
    stack_.has_guess |= frame.method == UNSPOOL_METHOD_GUESS;
    if (AddFrame(frame.pc - frame.is_return_address)) continue;
    // Without its CFI, all further out is guesswork.
    stack_.cut_off = "file not found";
    break;
  }
}

uint64_t StackDescriber::AnnounceModule(const ProcessImage::Region& region) {
  const CodeFile& file = *region.file;
  const uint64_t key =
      HashWords({reinterpret_cast<uint64_t>(&file), region.bias});
  if (code_.Knows(key)) return key;
  code_.AddModule(key,
                  {file.path(), absl::BytesToHexString(file.build_id()),
                   region.addresses.start, region.addresses.end,
                   region.addresses.start - region.file_start},
                  region.bias, file.contents());
  if (!file.is_found()) {
    code_.Note(absl::StrCat(
        "The file that was loaded as '", file.path(), "'",
        file.build_id().empty()
            ? ""
            : ", with the build ID " + absl::BytesToHexString(file.build_id()) +
                  ",",
        " was not found, so its code has no names and cannot be unwound."));
  }
  return key;
}

void StackDescriber::AnnounceGenerated(GeneratedCodeRecord record,
                                       const std::string& name,
                                       const std::string& file) {
  record.name_size = name.size();
  code_.AddGeneratedCode(BytesOf(record) + name + file);
}

std::optional<FrameRecord> StackDescriber::FindInJitdump(uint64_t address) {
  const JitdumpLog::Function* const function =
      image_.jitdump() != nullptr ? image_.jitdump()->FunctionAt(address)
                                  : nullptr;
  if (function == nullptr) return std::nullopt;
  // A JIT may not yet have written out the record that replaces this one.
  if (std::string present(std::min<size_t>(function->code.size(), 64), '\0');
      image_.is_live() && space_ != nullptr &&
      space_->Read(function->addresses.start, present.data(), present.size()) &&
      !function->code.starts_with(present))
    return std::nullopt;
  const JitdumpLog::Line* const line = function->LineAt(address);
  const std::string file = line != nullptr ? line->file : "";
  const uint64_t key = absl::HashOf(function->name, file);
  if (!code_.Knows(key))
    AnnounceGenerated({key, 0, 0, 0}, function->name, file);
  return FrameRecord{address, key, line != nullptr ? line->number : 0,
                     UNSPOOL_JIT_POSITION_LINE};
}

// As the process has registered it, or listed it for GDB.
std::optional<FrameRecord> StackDescriber::FindInMemory(uint64_t address) {
  constexpr size_t kMaxObjectSize = 1 << 20;
  char name[1024];
  char file[PATH_MAX];
  unspool_jit_location location = {};
  location.size = sizeof location;
  if (space_ == nullptr ||
      !LocateGeneratedCode(*space_, address, {&location, name, file}) ||
      location.name_length == 0)
    return std::nullopt;
  GeneratedCodeRecord record = {
      absl::HashOf(location.start, location.code_size, location.object_size,
                   std::string(name), std::string(file)),
      0, 0, 0};
  if (!image_.sightings().WasThereAt(
          time_, AddressRange::Sized(location.start, location.code_size),
          absl::HashOf(location.start, location.code_size, location.object_size,
                       std::string(name)))) {
    code_.Note(
        "Some generated code has no name, since other code may have "
        "taken its place before the sample was read. The inside sampler names "
        "it.");
    return std::nullopt;
  }
  if (!code_.Knows(record.key)) {
    std::string bytes(
        location.object_size <= kMaxObjectSize ? location.object_size : 0,
        '\0');
    if (unspool_jit_object object = {};
        !bytes.empty() &&
        ReadJitObject(*space_, address, {0, bytes.data(), bytes.size()},
                      &object)) {
      record.object_key = absl::HashOf(bytes);
      record.object_bias = object.bias;
      code_.AddObject(BytesOf(ObjectRecord{record.object_key}) + bytes);
    }
    AnnounceGenerated(record, name, file);
  }
  return FrameRecord{address, record.key, location.position,
                     location.position_kind};
}

bool StackDescriber::AddFrame(uint64_t address) {
  const ProcessImage::Region* const region = image_.RegionAt(address);
  if (region != nullptr && region->file != nullptr) {
    stack_.frames.push_back({address, AnnounceModule(*region), 0, 0});
    return region->file->is_found();
  }
  std::optional<FrameRecord> frame = FindInMemory(address);
  if (!frame) frame = FindInJitdump(address);
  // A perf map may be an earlier process's, so it names only what this one can
  // execute.
  constexpr uint64_t kKeyOfNoCode = 1;
  stack_.frames.push_back(frame.value_or(
      FrameRecord{address, region != nullptr ? 0 : kKeyOfNoCode, 0, 0}));
  stack_.has_unknown_code |= stack_.frames.back().key == 0;
  return true;
}

}  // namespace unspool::profile

#include "jitreg/perf/jitdump_reader.h"

#include <algorithm>
#include <climits>
#include <cstring>
#include <utility>

#include "base/cpu.h"
#include "jitreg/perf/jitdump_cfi.h"

namespace unspool::jitreg {
namespace {

using Bytes = std::span<const uint8_t>;
using jitdump::RecordType;

// V8 and LLVM add the size of an ELF header to each line's address, as old
// versions of perf needed. Other writers do not, and the file does not say.
constexpr uint64_t kLineBias = 0x40;

// Each of these takes something off the front of `bytes`.
template <typename T>
bool Take(Bytes* bytes, T* out) {
  if (bytes->size() < sizeof(T)) return false;
  std::memcpy(out, bytes->data(), sizeof(T));
  *bytes = bytes->subspan(sizeof(T));
  return true;
}

bool TakeString(Bytes* bytes, std::string_view* out) {
  const size_t length = std::ranges::find(*bytes, 0) - bytes->begin();
  if (length == bytes->size()) return false;
  *out = {reinterpret_cast<const char*>(bytes->data()), length};
  *bytes = bytes->subspan(length + 1);
  return true;
}

bool ReadUnwind(Bytes body, JitdumpEntry* entry) {
  jitdump::Unwind unwind;
  if (!Take(&body, &unwind) || unwind.data_size > body.size() ||
      unwind.eh_frame_hdr_size > unwind.data_size) {
    return false;
  }
  // An empty one tells perf to follow frame pointers. That is no promise: V8
  // writes it for code that has no frame, too.
  const Bytes eh_frame =
      body.first(unwind.data_size - unwind.eh_frame_hdr_size);
  if (!eh_frame.empty() && !IsPlausibleCfi(eh_frame, entry->code)) return false;
  entry->eh_frame = eh_frame;
  return true;
}

}  // namespace

bool JitdumpReader::ReadHeader() {
  // An in-place reader would take file offsets for addresses.
  if (file_.in_place()) return false;
  jitdump::FileHeader header;
  if (rest_.size() < sizeof header || !file_.Read(0, &header)) return false;
  // CPython 3.13.0 leaves the machine 0. The specification calls itself
  // version 2, and some writers follow that.
  if (header.magic != jitdump::kMagic || header.version > 2 ||
      header.size < sizeof header ||
      (header.elf_machine != cpu::kElfMachine && header.elf_machine != 0)) {
    status_ = UNSPOOL_PERF_BAD_HEADER;
    return false;
  }
  if (header.size > rest_.size()) return false;
  state_ = {};
  state_.pid = header.pid;
  state_.exported = header.padding == jitdump::kExportedMark;
  rest_.start = header.size;
  return true;
}

Bytes JitdumpReader::Fetch(AddressRange body, ScratchVector<uint8_t>* buffer) {
  if (body.size() > kMaxRecordSize) return {};
  if (!buffer->Resize(body.size())) {
    status_ = UNSPOOL_PERF_OUT_OF_MEMORY;
    return {};
  }
  return file_.Read(body.start, buffer->begin(), body.size()) ? buffer->bytes()
                                                              : Bytes();
}

// A forked child may go on writing to the file that it inherited.
bool JitdumpReader::IsOfThisProcess(uint32_t pid) const {
  return pid == state_.pid || pid == 0 || state_.pid == 0;
}

std::optional<JitdumpEntry> JitdumpReader::Next() {
  if (status_ != UNSPOOL_PERF_OK || (rest_.start == 0 && !ReadHeader())) {
    return std::nullopt;
  }
  if (state_.exported && !reads_exported_) rest_.start = rest_.end;
  jitdump::Prefix prefix;
  if (rest_.size() < sizeof prefix || !file_.Read(rest_.start, &prefix)) {
    return std::nullopt;
  }
  if (prefix.size < sizeof prefix) {
    status_ = UNSPOOL_PERF_BROKEN_JITDUMP;
    return std::nullopt;
  }
  if (prefix.size > rest_.size()) return std::nullopt;
  const AddressRange body = {rest_.start + sizeof prefix,
                             rest_.start + prefix.size};

  JitdumpEntry entry;
  const auto count_unless = [&entry](bool used) { entry.skipped += !used; };
  const auto hold = [&](AddressRange* held) {
    count_unless(std::exchange(*held, body).empty());
    count_unless(!body.empty());
  };
  switch (prefix.type) {
    case RecordType::kLoad: {
      count_unless(ReadLoad(Fetch(body, &record_), &entry));
      const bool loads = entry.kind == JitdumpEntry::Kind::kLoad;
      count_unless(state_.debug.empty() ||
                   (loads && ReadLines(Fetch(state_.debug, &debug_), &entry)));
      count_unless(
          state_.unwind.empty() ||
          (loads && ReadUnwind(Fetch(state_.unwind, &unwind_), &entry)));
      if (status_ == UNSPOOL_PERF_OK) state_.debug = state_.unwind = {};
      break;
    }
    case RecordType::kMove:
      count_unless(ReadMove(Fetch(body, &record_), &entry));
      break;
    case RecordType::kDebug:
      hold(&state_.debug);
      break;
    case RecordType::kUnwind:
      hold(&state_.unwind);
      break;
    default:
      count_unless(prefix.type == RecordType::kClose);
  }
  if (status_ != UNSPOOL_PERF_OK) return std::nullopt;
  rest_.start = body.end;
  return entry;
}

bool JitdumpReader::ReadLoad(Bytes body, JitdumpEntry* entry) {
  jitdump::Load load;
  if (!Take(&body, &load) || !IsOfThisProcess(load.pid) ||
      !TakeString(&body, &entry->name) || load.code_size > body.size()) {
    return false;
  }
  // The format allows an empty function.
  if (load.code_size == 0) return true;
  entry->code = AddressRange::Sized(load.address, load.code_size);
  if (entry->code.empty()) return false;
  // As perf does, expect any padding before the code.
  entry->code_bytes = body.last(load.code_size);
  entry->kind = JitdumpEntry::Kind::kLoad;
  return true;
}

bool JitdumpReader::ReadMove(Bytes body, JitdumpEntry* entry) {
  jitdump::Move move;
  if (!Take(&body, &move) || !IsOfThisProcess(move.pid)) return false;
  entry->code = AddressRange::Sized(move.new_address, move.code_size);
  if (entry->code.empty()) return false;
  entry->old_start = move.old_address;
  entry->kind = JitdumpEntry::Kind::kMove;
  return true;
}

bool JitdumpReader::ReadLines(Bytes body, JitdumpEntry* entry) {
  constexpr std::string_view kSameFile = "\xff";
  jitdump::Debug debug;
  if (!Take(&body, &debug) || debug.address != entry->code.start) return false;
  lines_.Resize(0);
  std::string_view file;
  for (uint64_t i = 0; i < debug.line_count; ++i) {
    jitdump::Line line;
    std::string_view named;
    if (!Take(&body, &line) || !TakeString(&body, &named)) return false;
    // Each line that repeats a name costs a comparison with it.
    if (named.size() > PATH_MAX) return false;
    if (named != kSameFile) file = named;
    lines_.Append({line.address, line.line, file});
  }
  if (!lines_.ok()) status_ = UNSPOOL_PERF_OUT_OF_MEMORY;
  // Node 20 writes stray memory as the file name. Where that holds a NUL, more
  // than padding is left over.
  if (body.size() >= 8 || !RemoveLineBias(entry->code)) return false;
  entry->lines = {lines_.begin(), lines_.end()};
  return true;
}

bool JitdumpReader::RemoveLineBias(AddressRange code) {
  if (lines_.empty()) return true;
  uint64_t lowest = UINT64_MAX;
  uint64_t highest = 0;
  for (const JitdumpLine& line : lines_) {
    lowest = std::min(lowest, line.address - code.start);
    highest = std::max(highest, line.address - code.start);
  }
  if (lowest < kLineBias && highest <= code.size()) {
    state_.lines_are_exact = true;
  }
  // An exact writer soon puts a line in the first 64 bytes of some function.
  const uint64_t bias = state_.lines_are_exact ? 0 : kLineBias;
  if (lowest < bias || highest - bias > code.size()) return false;
  for (JitdumpLine& line : lines_) line.address -= bias;
  return true;
}

}  // namespace unspool::jitreg

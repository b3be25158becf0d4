#include "jitreg/perf/encoder.h"

#include <algorithm>
#include <cstring>
#include <ctime>
#include <string_view>

#include "base/cpu.h"
#include "base/memory/checked_memory.h"
#include "base/os/clock.h"
#include "base/syscall.h"
#include "base/text/digits.h"
#include "jitreg/perf/jitdump_cfi.h"
#include "jitreg/perf/jitdump_format.h"
#include "jitreg/perf/map_reader.h"
#include "jitreg/registry/registry.h"

namespace unspool::jitreg {
namespace {

using Buffer = ScratchVector<uint8_t>;
using jitdump::RecordType;

template <typename Visitor>
void ForEachFunction(const Record& record, Visitor visit) {
  for (size_t i = 0; i < record.symbol_count(); ++i) visit(record.symbol(i));
  if (record.symbol_count() != 0) return;
  for (size_t i = 0; i < record.range_count(); ++i) {
    visit(Record::Symbol{record.range(i), Text::kEmpty});
  }
}

void PutString(std::string_view text, Buffer* out) {
  out->Append({reinterpret_cast<const uint8_t*>(text.data()), text.size()});
}

// With no NUL.
void PutText(const Record& record, Text text, Buffer* out) {
  const size_t start = out->size();
  const size_t length = record.CopyText(text, {});
  if (!out->Resize(start + length + 1)) return;
  record.CopyText(text, {reinterpret_cast<char*>(&(*out)[start]), length + 1});
  out->Resize(start + length);
}

void PutName(const Record& record, const Record::Symbol& function,
             Buffer* out) {
  const size_t start = out->size();
  PutText(record, function.name, out);
  // In a map, blanks alone are no name, and make the line malformed.
  if (std::any_of(out->begin() + start, out->end(),
                  [](uint8_t byte) { return byte > ' '; }))
    return;
  out->Resize(start);
  PutString("jit_", out);
  PutString(Digits(function.code.start, 16).view(), out);
}

// The clock of `perf record -k mono`.
uint64_t Timestamp() { return Nanoseconds(CLOCK_MONOTONIC); }

// perf pretends that the unwind data is mapped after the code, which would hide
// any code that is really there.
bool HoldsCode(AddressRange range) {
  for (uint64_t address = range.start; address < range.end; ++address) {
    for (const unspool_jit_source source : kSources) {
      if (FindRecord(source, address)) return true;
    }
  }
  return false;
}

class JitdumpEncoder {
 public:
  JitdumpEncoder(const Record& record, Buffer* out)
      : record_(record),
        out_(*out),
        cfi_bytes_(record.cfi_range(), record.cfi_reader()),
        cfi_(cfi_bytes_, record.cfi_layout()) {
    cfi_.ForEachFde([this](uint64_t address) {
      const std::optional<cfi::Fde> fde = cfi_.ReadFde(address);
      if (fde && !fde->code.empty()) fdes_.Append(*fde);
    });
    std::ranges::sort(fdes_, {}, StartOf);
  }

  // Functions must come in order of address.
  void PutFunction(const Record::Symbol& function, uint64_t index) {
    PutLines(function.code);
    PutUnwind(function.code);
    PutLoad(function, index);
  }

 private:
  static uint64_t StartOf(const cfi::Fde& fde) { return fde.code.start; }

  template <typename Fields, typename PutRest>
  void PutRecord(RecordType type, const Fields& fields, PutRest put_rest) {
    const size_t start = out_.size();
    out_.Resize(start + sizeof(jitdump::Prefix));
    out_.Append(BytesOf(fields));
    put_rest();
    if (!out_.ok()) return;
    if (out_.size() - start > UINT32_MAX) {
      out_.Resize(start);
      return;
    }
    const jitdump::Prefix prefix = {
        type, static_cast<uint32_t>(out_.size() - start), timestamp_};
    std::memcpy(&out_[start], &prefix, sizeof prefix);
  }

  void PutLine(uint64_t address, const Record::Position& position) {
    out_.Append(BytesOf(jitdump::Line{address, position.position, 0}));
    if (position.file == Text::kEmpty) PutString("bytecode", &out_);
    PutText(record_, position.file, &out_);
    out_.Append(0);
  }

  void PutLines(AddressRange code) {
    const auto first_from = [this](size_t index, uint64_t address) {
      while (index < record_.position_count() &&
             record_.position(index).address < address) {
        ++index;
      }
      return index;
    };
    first_position_ = first_from(first_position_, code.start);
    const size_t end = first_from(first_position_, code.end);
    if (end == first_position_) return;
    const jitdump::Debug debug = {code.start, end - first_position_ + 1};
    PutRecord(RecordType::kDebug, debug, [&] {
      for (size_t i = first_position_; i < end; ++i) {
        const Record::Position position = record_.position(i);
        PutLine(position.address, position);
      }
      // perf ends its line table at the last address.
      PutLine(code.end, record_.position(end - 1));
    });
  }

  void PutUnwind(AddressRange code) {
    const std::span<const cfi::Fde> fdes(
        std::ranges::lower_bound(fdes_, code.start, {}, StartOf),
        std::ranges::lower_bound(fdes_, code.end, {}, StartOf));
    if (fdes.empty()) return;
    Buffer data;
    const std::optional<uint64_t> header_size =
        EncodeCfi(cfi_, fdes, code, &data);
    if (!header_size) return;
    const bool has_room =
        !HoldsCode({code.end, jitdump::EhFrameAddress(code) + data.size()});
    const jitdump::Unwind unwind = {data.size(), *header_size,
                                    has_room ? data.size() : 0};
    PutRecord(RecordType::kUnwind, unwind, [&] { out_.Append(data.bytes()); });
  }

  void PutLoad(const Record::Symbol& function, uint64_t index) {
    const AddressRange code = function.code;
    const jitdump::Load load = {
        ProcessId(), static_cast<uint32_t>(Syscall(SYS_gettid)),
        code.start,  code.start,
        code.size(), index};
    PutRecord(RecordType::kLoad, load, [&] {
      PutName(record_, function, &out_);
      out_.Append(0);
      if (!out_.Resize(out_.size() + code.size())) return;
      // Code may be registered before it is mapped.
      uint8_t* const copy = out_.end() - code.size();
      if (!CheckedReader().Read(code.start, copy, code.size())) {
        std::memset(copy, 0, code.size());
      }
    });
  }

  const Record& record_;
  Buffer& out_;
  ByteSource cfi_bytes_;
  cfi::FrameSection cfi_;
  ScratchVector<cfi::Fde> fdes_;
  uint64_t timestamp_ = Timestamp();
  size_t first_position_ = 0;
};

}  // namespace

bool EncodeMapLines(const Record& record, Buffer* out) {
  ForEachFunction(record, [&](const Record::Symbol& function) {
    const size_t start = out->size();
    PutString(Digits(function.code.start, 16).view(), out);
    out->Append(' ');
    PutString(Digits(function.code.size(), 16, kExportedSizeDigits).view(),
              out);
    out->Append(' ');
    PutName(record, function, out);
    std::replace_if(
        out->begin() + start, out->end(),
        [](uint8_t byte) { return byte == '\n' || byte == '\r'; }, ' ');
    out->Append('\n');
  });
  return out->ok();
}

bool EncodeJitdumpHeader(Buffer* out) {
  out->Append(BytesOf(jitdump::FileHeader{.magic = jitdump::kMagic,
                                          .version = jitdump::kVersion,
                                          .size = sizeof(jitdump::FileHeader),
                                          .elf_machine = cpu::kElfMachine,
                                          .padding = jitdump::kExportedMark,
                                          .pid = ProcessId(),
                                          .timestamp = Timestamp(),
                                          .flags = 0}));
  return out->ok();
}

bool EncodeJitdumpRecords(const Record& record, uint64_t* next_index,
                          Buffer* out) {
  JitdumpEncoder encoder(record, out);
  // Each record holds a copy of the code, so leave out aliases and whole
  // arenas.
  constexpr uint64_t kMaxCodeSize = 16 << 20;
  uint64_t copied = 0;
  uint64_t written_end = 0;
  ForEachFunction(record, [&](const Record::Symbol& function) {
    if (function.code.start < written_end ||
        function.code.size() > kMaxCodeSize - copied)
      return;
    copied += function.code.size();
    written_end = function.code.end;
    encoder.PutFunction(function, (*next_index)++);
  });
  return out->ok();
}

}  // namespace unspool::jitreg

#include "jitreg/perf/map_reader.h"

#include <algorithm>

#include "jitreg/record.h"

namespace unspool::jitreg {
namespace {

bool IsSpace(int byte) { return byte == ' ' || byte == '\t'; }

// -1 if it is no hexadecimal digit.
int DigitValue(int byte) {
  if (byte >= '0' && byte <= '9') return byte - '0';
  if (byte >= 'a' && byte <= 'f') return byte - 'a' + 10;
  if (byte >= 'A' && byte <= 'F') return byte - 'A' + 10;
  return -1;
}

}  // namespace

int PerfMapReader::Peek() {
  if (!buffered_.Contains(position_)) [[unlikely]] {
    if (position_ >= end_) return kEnd;
    const size_t size = std::min(buffer_.size(), end_ - position_);
    if (!file_.Read(position_, buffer_.data(), size)) {
      buffered_ = {};
      end_ = position_;
      finished_ = false;
      return kEnd;
    }
    buffered_ = {position_, position_ + size};
  }
  return static_cast<uint8_t>(buffer_[position_ - buffered_.start]);
}

bool PerfMapReader::Accept(int expected) {
  if (Peek() != expected) return false;
  ++position_;
  return true;
}

// CRLF reads as a line and a blank line.
bool PerfMapReader::AtLineEnd() {
  const int next = Peek();
  return next == '\n' || next == '\r' || next == kEnd;
}

bool PerfMapReader::SkipSpaces() {
  const uint64_t start = position_;
  while (IsSpace(Peek())) ++position_;
  return position_ != start;
}

std::optional<uint64_t> PerfMapReader::ReadHex() {
  std::optional<uint64_t> value;
  if (Accept('0') && !Accept('x') && !Accept('X')) value = 0;
  for (int digit = 0; (digit = DigitValue(Peek())) >= 0; ++position_) {
    if (value.value_or(0) >> 60 != 0) return std::nullopt;
    value = value.value_or(0) << 4 | digit;
  }
  return value;
}

PerfMapLine PerfMapReader::ReadFields() {
  using Kind = PerfMapLine::Kind;
  // A file that is truncated under its writer starts with a hole.
  while (Accept('\0')) {
  }
  const bool broken_bom = Accept(0xef) && !(Accept(0xbb) && Accept(0xbf));
  if (broken_bom) return {};
  SkipSpaces();
  if (AtLineEnd()) return {Kind::kBlank};

  const std::optional<uint64_t> start = ReadHex();
  if (!start || !SkipSpaces()) return {};
  const uint64_t size_start = position_;
  const bool padded = Accept('0') && Peek() == '0';
  position_ = size_start;
  const std::optional<uint64_t> size = ReadHex();
  const bool exported = padded && position_ - size_start == kExportedSizeDigits;
  if (!size || !SkipSpaces()) return {};

  PerfMapLine line = {exported ? Kind::kExported : Kind::kEntry,
                      AddressRange::Sized(*start, *size),
                      {position_, position_}};
  for (; !AtLineEnd(); ++position_) {
    if (Peek() == '\0') return {};
    if (!IsSpace(Peek())) line.name.end = position_ + 1;
  }
  const bool valid =
      !line.code.empty() && !line.name.empty() && *size < kMaxRecordSize;
  return valid ? line : PerfMapLine{};
}

std::optional<PerfMapLine> PerfMapReader::Next() {
  if (Peek() == kEnd) return std::nullopt;
  const PerfMapLine line = ReadFields();
  while (!AtLineEnd()) ++position_;
  if (Peek() != kEnd) {
    ++position_;
  } else if (!finished_) {
    return std::nullopt;
  }
  line_start_ = position_;
  return line;
}

bool PerfMapReader::ReadName(const PerfMapLine& line,
                             std::span<char> out) const {
  if (!buffered_.Contains(line.name.start, out.size())) {
    return file_.Read(line.name.start, out.data(), out.size());
  }
  std::copy_n(buffer_.data() + (line.name.start - buffered_.start), out.size(),
              out.data());
  return true;
}

}  // namespace unspool::jitreg

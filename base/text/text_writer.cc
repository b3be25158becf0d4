#include "base/text/text_writer.h"

#include <algorithm>

#include "base/text/digits.h"
#include "base/text/utf8.h"

namespace unspool {

TextWriter& TextWriter::Put(char character) {
  if (size_ == sizeof buffer_) Flush();
  buffer_[size_++] = character;
  return *this;
}

TextWriter& TextWriter::Put(std::string_view text) {
  while (!text.empty()) {
    if (size_ == sizeof buffer_) Flush();
    const size_t count = std::min(text.size(), sizeof buffer_ - size_);
    std::copy_n(text.data(), count, buffer_ + size_);
    size_ += count;
    text.remove_prefix(count);
  }
  return *this;
}

TextWriter& TextWriter::Decimal(uint64_t value, int digits) {
  return Put(Digits(value, 10, digits).view());
}

TextWriter& TextWriter::Hex(uint64_t value, int digits) {
  return Put("0x").Put(Digits(value, 16, digits).view());
}

TextWriter& TextWriter::SignedDecimal(int64_t value) {
  return value < 0 ? Put('-').Decimal(-static_cast<uint64_t>(value))
                   : Decimal(value);
}

TextWriter& TextWriter::HexBytes(std::string_view bytes) {
  for (const char byte : bytes)
    Put(Digits(static_cast<uint8_t>(byte), 16, 2).view());
  return *this;
}

TextWriter& TextWriter::Escaped(std::string_view text) {
  if (std::ranges::all_of(text, [](char next) {
        return next >= ' ' && next <= '~' && next != '\\';
      }))
    return Put(text);
  while (!text.empty()) {
    const Utf8Character next = FirstCharacter(text);
    if (next.size == 0 || IsControl(next.code) || text.starts_with("\\x")) {
      Put("\\x").HexBytes({text.data(), 1});
      text.remove_prefix(1);
    } else {
      Put({text.data(), next.size});
      text.remove_prefix(next.size);
    }
  }
  return *this;
}

TextWriter& TextWriter::JsonString(std::string_view text) {
  Put('"');
  while (!text.empty()) {
    const Utf8Character next = FirstCharacter(text);
    if (next.size == 0) {
      Put("\\\\x").HexBytes({text.data(), 1});
    } else if (IsControl(next.code)) {
      Put("\\u").Put(Digits(next.code, 16, 4).view());
    } else {
      if (next.code == '"' || next.code == '\\') Put('\\');
      Put({text.data(), next.size});
    }
    text.remove_prefix(std::max<size_t>(next.size, 1));
  }
  return Put('"');
}

void TextWriter::Flush() {
  if (size_ != 0) sink_(context_, {buffer_, size_});
  size_ = 0;
}

void BoundedText::append(std::string_view text) {
  const size_t count = std::min(text.size(), storage_.size() - 1 - size_);
  std::copy_n(text.data(), count, storage_.data() + size_);
  size_ += count;
  storage_[size_] = '\0';
  is_cut_ |= count < text.size();
}

}  // namespace unspool

// Formats text into a buffer that empties into a sink. Signal-safe.
#ifndef UNSPOOL_BASE_TEXT_TEXT_WRITER_H_
#define UNSPOOL_BASE_TEXT_TEXT_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace unspool {

class TextWriter {
 public:
  using Sink = void (*)(void* context, std::string_view text);

  TextWriter(Sink sink, void* context) : sink_(sink), context_(context) {}

  // Calls target->append(text), as a std::string has it.
  template <typename Target>
  explicit TextWriter(Target* target)
      : TextWriter(
            [](void* self, std::string_view text) {
              static_cast<Target*>(self)->append(text);
            },
            target) {}

  ~TextWriter() { Flush(); }
  TextWriter(const TextWriter&) = delete;
  TextWriter& operator=(const TextWriter&) = delete;

  // As it is, so never for names or paths.
  TextWriter& Put(std::string_view text);
  TextWriter& Put(char character);

  // Both pad with zeros to `digits`, at most 20. Hex starts with 0x.
  TextWriter& Decimal(uint64_t value, int digits = 1);
  TextWriter& Hex(uint64_t value, int digits = 1);
  TextWriter& SignedDecimal(int64_t value);
  TextWriter& HexBytes(std::string_view bytes);

  // Each byte of a control character or of invalid UTF-8 becomes \xNN. So does
  // a backslash before an x, which lets a reader undo it.
  TextWriter& Escaped(std::string_view text);

  // With its quotes. A byte of invalid UTF-8 becomes the text \xNN.
  TextWriter& JsonString(std::string_view text);

  void Flush();

 private:
  Sink sink_;
  void* context_;
  size_t size_ = 0;
  char buffer_[512];
};

// A target for TextWriter that keeps as much as fits, and a NUL after it.
class BoundedText {
 public:
  // `storage` is not empty.
  explicit BoundedText(std::span<char> storage) : storage_(storage) {
    storage_[0] = '\0';
  }

  void append(std::string_view text);

  std::string_view view() const { return {storage_.data(), size_}; }
  bool is_cut() const { return is_cut_; }

 private:
  std::span<char> storage_;
  size_t size_ = 0;
  bool is_cut_ = false;
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_TEXT_TEXT_WRITER_H_

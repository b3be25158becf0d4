// The one way that a frame is shown to people. Signal-safe.
//
//   #2  0x000055d0c0de1234 Row::Get(int) at row.h:12:3 [inlined]
//   #2  0x000055d0c0de1234 main at main.cc:40:9 [engine+0x1233]
#ifndef UNSPOOL_BASE_TEXT_FRAME_LINE_H_
#define UNSPOOL_BASE_TEXT_FRAME_LINE_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/text/text_writer.h"

namespace unspool {

// What is unknown is empty, or 0.
struct SourcePlace {
  std::string_view function = {};
  std::string_view file = {};
  uint32_t line = 0;
  uint32_t column = 0;
  std::optional<uint32_t> bytecode_index = {};
};

struct FrameLine {
  // Counts machine frames from the innermost.
  uint64_t number = 0;
  uint64_t pc = 0;
  // Innermost first: each but the last is inlined into the next.
  std::span<const SourcePlace> places = {};
  // Empty outside modules.
  std::string_view module_path = {};
  // In the module's file. For a return address it lies inside the call.
  uint64_t offset = 0;
  bool is_generated = false;
  bool is_guessed = false;
  // Its code is no longer there.
  bool is_unloaded = false;
  // The lines around UserPlaceOf it, from the one before on.
  std::string_view excerpt = {};
};

struct TextStyle {
  bool has_colour = false;
  // Nothing is shortened, folded or quoted from the source.
  bool is_full = false;
};

enum class Style : uint8_t { kAlarm, kHeading, kFunction, kPlace, kFaint };

// Colours what is written while it lives.
class Styled {
 public:
  Styled(TextWriter& out, Style style, bool colour);
  ~Styled();
  Styled(const Styled&) = delete;
  Styled& operator=(const Styled&) = delete;

  TextWriter* operator->() const { return &out_; }

 private:
  TextWriter& out_;
  bool colour_;
};

// Whether `descriptor` is a terminal, and the environment does not object.
bool WantsColour(int descriptor);

// Whether the environment asks for TextStyle::is_full.
bool WantsFullText();

// Writes the line of one of its places, which are taken to be one if it has
// none.
void WriteCall(TextWriter& out, const FrameLine& frame, size_t index,
               TextStyle style);

// Writes all its lines.
void WriteFrame(TextWriter& out, const FrameLine& frame, TextStyle style);

// Says why a walk stopped before the root. `address` may be 0.
void WriteEarlyEnd(TextWriter& out, std::string_view reason, uint64_t address);

}  // namespace unspool

#endif  // UNSPOOL_BASE_TEXT_FRAME_LINE_H_

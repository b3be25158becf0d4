#include "base/text/frame_line.h"

#include <sys/ioctl.h>
#include <termios.h>

#include "base/environment.h"
#include "base/syscall.h"

namespace unspool {
namespace {

void WritePlace(TextWriter& out, const SourcePlace& place, bool colour) {
  Styled(out, Style::kFunction, colour)
      ->Escaped(place.function.empty() ? "??" : place.function);
  if (place.bytecode_index) {
    out.Put(" at bytecode ").Decimal(*place.bytecode_index);
  } else if (!place.file.empty()) {
    const Styled text(out.Put(" at "), Style::kPlace, colour);
    text->Escaped(place.file);
    if (place.line != 0) text->Put(':').Decimal(place.line);
    if (place.line != 0 && place.column != 0)
      text->Put(':').Decimal(place.column);
  }
}

void WriteOrigin(TextWriter& out, const FrameLine& frame) {
  if (!frame.module_path.empty()) {
    std::string_view name = frame.module_path;
    name.remove_prefix(name.rfind('/') + 1);
    out.Escaped(name).Put('+').Hex(frame.offset);
  } else {
    out.Put(frame.is_generated ? "JIT" : "no module");
  }
  if (frame.is_guessed) out.Put(", guessed");
}

}  // namespace

Styled::Styled(TextWriter& out, Style style, bool colour)
    : out_(out), colour_(colour) {
  static constexpr std::string_view kCodes[] = {"1;31", "1", "33", "32", "2"};
  if (colour_) out_.Put("\x1b[").Put(kCodes[static_cast<int>(style)]).Put('m');
}

Styled::~Styled() {
  if (colour_) out_.Put("\x1b[0m");
}

bool WantsColour(int descriptor) {
  termios settings;
  return Variable("NO_COLOR").empty() && Variable("TERM") != "dumb" &&
         Syscall(SYS_ioctl, descriptor, TCGETS, &settings) == 0;
}

void WriteFrame(TextWriter& out, const FrameLine& frame, bool colour) {
  static constexpr SourcePlace kUnknown[1] = {};
  const std::span<const SourcePlace> places =
      frame.places.empty() ? kUnknown : frame.places;
  for (const SourcePlace& place : places) {
    out.Put("  #").Decimal(frame.number).Put(frame.number < 10 ? "  " : " ");
    Styled(out, Style::kFaint, colour)->Hex(frame.pc, 16);
    WritePlace(out.Put(' '), place, colour);
    {
      const Styled origin(out.Put(' '), Style::kFaint, colour);
      out.Put('[');
      if (&place == &places.back()) {
        WriteOrigin(out, frame);
      } else {
        out.Put("inlined");
      }
      out.Put(']');
    }
    out.Put('\n');
  }
}

void WriteEarlyEnd(TextWriter& out, std::string_view reason, uint64_t address) {
  out.Put("  The stack is incomplete: ").Put(reason);
  if (address != 0) out.Put(" (").Hex(address).Put(')');
  out.Put(".\n");
}

}  // namespace unspool

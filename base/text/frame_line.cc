#include "base/text/frame_line.h"

#include <sys/ioctl.h>
#include <termios.h>

#include <algorithm>

#include "base/environment.h"
#include "base/syscall.h"
#include "base/text/short_name.h"

namespace unspool {
namespace {

void WritePlace(TextWriter& out, const SourcePlace& place, TextStyle style) {
  char storage[kShorteningRoom];
  const std::string_view name =
      style.is_full ? place.function : ShortName(place.function, storage);
  Styled(out, Style::kFunction, style.has_colour)
      ->Escaped(name.empty() ? "??" : name);
  if (place.bytecode_index) {
    out.Put(" at bytecode ").Decimal(*place.bytecode_index);
  } else if (!place.file.empty()) {
    const Styled text(out.Put(" at "), Style::kPlace, style.has_colour);
    text->Escaped(style.is_full ? place.file : TidyPath(place.file, storage));
    if (place.line != 0) text->Put(':').Decimal(place.line);
    if (place.line != 0 && place.column != 0)
      text->Put(':').Decimal(place.column);
  }
}

void WriteOrigin(TextWriter& out, const FrameLine& frame) {
  if (!frame.module_path.empty()) {
    out.Escaped(BaseName(frame.module_path)).Put('+').Hex(frame.offset);
  } else if (frame.is_unloaded) {
    out.Put("unloaded");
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

bool WantsFullText() {
  const std::string_view value = Variable(kFullTextVariable);
  return !value.empty() && value != "0";
}

void WriteCall(TextWriter& out, const FrameLine& frame, size_t index,
               TextStyle style) {
  out.Put("  #").Decimal(frame.number).Put(frame.number < 10 ? "  " : " ");
  Styled(out, Style::kFaint, style.has_colour)->Hex(frame.pc, 16);
  WritePlace(out.Put(' '),
             frame.places.empty() ? SourcePlace() : frame.places[index], style);
  {
    const Styled origin(out.Put(' '), Style::kFaint, style.has_colour);
    out.Put('[');
    if (index + 1 < frame.places.size()) {
      out.Put("inlined");
    } else {
      WriteOrigin(out, frame);
    }
    out.Put(']');
  }
  out.Put('\n');
}

void WriteFrame(TextWriter& out, const FrameLine& frame, TextStyle style) {
  for (size_t i = 0; i < std::max<size_t>(frame.places.size(), 1); ++i)
    WriteCall(out, frame, i, style);
}

void WriteEarlyEnd(TextWriter& out, std::string_view reason, uint64_t address) {
  out.Put("  The stack is incomplete: ").Put(reason);
  if (address != 0) out.Put(" (").Hex(address).Put(')');
  out.Put(".\n");
}

}  // namespace unspool

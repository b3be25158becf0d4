#include "base/text/stack_writer.h"

#include <algorithm>
#include <utility>

#include "base/text/digits.h"
#include "base/text/library_code.h"

namespace unspool {
namespace {

// These say how the code above them came to run.
bool IsLandmark(std::string_view name) {
  return name == "exit" || name == "__GI_exit" || name == "__restore_rt" ||
         name == "std::terminate()";
}

bool MayFold(const FrameLine& frame, const SourcePlace& place) {
  // Without its line, a template of the library may have the user's code
  // inlined into it, which `unspool symbolize` can still show.
  return !frame.is_guessed && !IsLandmark(place.function) &&
         IsLibraryCode(place, frame.module_path) &&
         (place.line != 0 || IsRuntimeModule(frame.module_path) ||
          place.function == "_start");
}

}  // namespace

void StackWriter::Add(const FrameLine& frame) {
  if (style_.is_full) return WriteFrame(out_, frame, style_);
  for (size_t i = 0; i < std::max<size_t>(frame.places.size(), 1); ++i) {
    const SourcePlace place =
        frame.places.empty() ? SourcePlace() : frame.places[i];
    const bool may_fold = MayFold(frame, place);
    if (!std::exchange(is_innermost_, false) && may_fold) {
      last_held_ = {frame, i};
      if (held_count_++ == 0) first_held_ = last_held_;
      continue;
    }
    Release(IsLandmark(place.function) ? Caller::kLandmark : Caller::kUser);
    has_user_code_ |= !may_fold;
    WriteCall(out_, frame, i, style_);
    if (!frame.excerpt.empty() && &frame.places[i] == UserPlaceOf(frame))
      WriteExcerpt(frame.excerpt, place.line);
  }
}

void StackWriter::Flush(bool is_at_root) {
  Release(is_at_root && has_user_code_ ? Caller::kNone : Caller::kUser);
}

void StackWriter::Release(Caller caller) {
  const size_t count = std::exchange(held_count_, 0);
  if (count == 0) return;
  const bool shows_last = caller == Caller::kUser || count == 1;
  const size_t hidden = count - (shows_last ? 1 : 0);
  if (hidden > 1) {
    Styled(out_.Put("      "), Style::kFaint, style_.has_colour)
        ->Put("... ")
        .Decimal(hidden)
        .Put(caller == Caller::kNone ? " start-up" : " library")
        .Put(kFoldEnd);
    out_.Put('\n');
  } else if (hidden == 1) {
    WriteCall(out_, first_held_.frame, first_held_.index, style_);
  }
  if (shows_last) WriteCall(out_, last_held_.frame, last_held_.index, style_);
}

void StackWriter::WriteExcerpt(std::string_view excerpt, uint32_t line) {
  constexpr size_t kMaxWidth = 160;
  constexpr size_t kNumberWidth = 5;
  for (uint64_t number = std::max<uint32_t>(line - 1, 1); !excerpt.empty();
       ++number) {
    const size_t end = std::min(excerpt.find_first_of("\r\n"), excerpt.size());
    size_t width = std::min(end, kMaxWidth);
    // Not within a character.
    while (width > 0 && width < end && (excerpt[width] & 0xc0) == 0x80) --width;
    {
      const Styled text(out_, number == line ? Style::kHeading : Style::kFaint,
                        style_.has_colour);
      out_.Put(number == line ? "      >" : "       ");
      for (size_t i = Digits(number, 10).view().size(); i < kNumberWidth; ++i)
        out_.Put(' ');
      out_.Decimal(number).Put(width == 0 ? " |" : " | ");
      for (std::string_view rest(excerpt.data(), width); !rest.empty();) {
        const size_t tab = std::min(rest.find('\t'), rest.size());
        out_.Escaped({rest.data(), tab}).Put(tab < rest.size() ? "    " : "");
        rest.remove_prefix(std::min(tab + 1, rest.size()));
      }
      if (width < end) out_.Put("...");
    }
    out_.Put('\n');
    excerpt.remove_prefix(end);
    if (!excerpt.empty())
      excerpt.remove_prefix(excerpt.starts_with("\r\n") ? 2 : 1);
  }
}

}  // namespace unspool

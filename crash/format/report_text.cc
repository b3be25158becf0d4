#include "crash/format/report_text.h"

#include <unspool/unspool.h>

#include <algorithm>
#include <tuple>

#include "base/text/short_name.h"
#include "base/text/stack_writer.h"
#include "crash/format/fingerprint.h"
#include "crash/format/format.h"
#include "crash/format/utc_time.h"

namespace unspool::crash {
namespace {

void WriteSignal(TextWriter& out, const Fault& fault) {
  out.Put("Signal:      ").Put(fault.signal_name).Put(" (");
  if (fault.code_name.empty()) {
    out.Put("code ").SignedDecimal(fault.code);
  } else {
    out.Put(fault.code_name);
  }
  out.Put(')');
  if (fault.address) out.Put(", address ").Hex(*fault.address);
  if (fault.sender) out.Put(", from process ").Decimal(*fault.sender);
  out.Put('\n');
}

void WriteInstruction(TextWriter& out, const Fault& fault) {
  if (fault.instruction_bytes.empty()) return;
  out.Put("Instruction: ");
  if (!fault.instruction.empty()) out.Put(fault.instruction).Put("  ");
  out.Put('(').HexBytes(fault.instruction_bytes).Put(')');
  if (fault.access)
    out.Put(fault.access->is_write ? ", which writes " : ", which reads ")
        .Hex(fault.access->address);
  out.Put('\n');
}

void WriteRegisters(TextWriter& out, std::span<const Register> registers,
                    bool colour) {
  constexpr size_t kColumns = 3;
  constexpr size_t kNameWidth = 5;
  Styled(out.Put('\n'), Style::kHeading, colour)->Put("Registers:");
  for (size_t i = 0; i < registers.size(); ++i) {
    if (i % kColumns == 0) out.Put('\n');
    for (size_t width = registers[i].name.size(); width < kNameWidth; ++width)
      out.Put(' ');
    out.Put(registers[i].name).Put(' ').Hex(registers[i].value, 16);
  }
  out.Put('\n');
}

void WriteWhatFollows(TextWriter& out, const Frame& frame) {
  if (frame.repeats != 0) {
    if (frame.cycle_length == 1) {
      out.Put("      ... frame ").Decimal(frame.number).Put(" repeats ");
    } else {
      out.Put("      ... frames ")
          .Decimal(frame.number + 1 - frame.cycle_length);
      out.Put(" to ").Decimal(frame.number).Put(" repeat ");
    }
    out.Decimal(frame.repeats).Put(" more times ...\n");
  }
  if (frame.omitted != 0)
    out.Put("      ... ")
        .Decimal(frame.omitted)
        .Put(" frames are left out ...\n");
}

void WriteAnnotations(TextWriter& out, std::string_view title,
                      std::span<const Annotation> annotations) {
  for (const auto& [key, value] : annotations)
    out.Put(title).Escaped(key).Put(" = \"").Escaped(value).Put("\"\n");
}

void WriteExceptions(TextWriter& out, const Report& report, TextStyle style) {
  for (const Exception& exception : report.exceptions) {
    char storage[kShorteningRoom];
    out.Put(&exception == report.exceptions.data() ? "Exception:   "
                                                   : "Nested:      ")
        .Escaped(style.is_full ? exception.type
                               : ShortName(exception.type, storage));
    if (exception.message) out.Put(": \"").Escaped(*exception.message).Put('"');
    out.Put('\n');
  }
}

void WriteStack(TextWriter& out, const Thread& thread, TextStyle style) {
  StackWriter stack(out, style);
  for (const Frame& frame : thread.frames) {
    stack.Add(LineOf(frame));
    if (frame.repeats != 0 || frame.omitted != 0) stack.Flush();
    WriteWhatFollows(out, frame);
  }
  stack.Flush(thread.end == UNSPOOL_END_ROOT);
  if (thread.end != UNSPOOL_END_ROOT)
    WriteEarlyEnd(out, unspool_end_name(thread.end), thread.end_address);
  for (const Refusal& refusal : thread.refusals)
    out.Put("      ")
        .Put(refusal.title)
        .Put(": ")
        .Put(refusal.reason)
        .Put('\n');
}

void WriteThrowSites(TextWriter& out, const Report& report, TextStyle style) {
  for (const Exception& exception : report.exceptions) {
    if (exception.throw_site.frames.empty()) continue;
    char storage[kShorteningRoom];
    Styled(out.Put('\n'), Style::kHeading, style.has_colour)
        ->Escaped(style.is_full ? exception.type
                                : ShortName(exception.type, storage))
        .Put(" was thrown at:");
    WriteStack(out.Put('\n'), exception.throw_site, style);
  }
}

// Whether one can stand for both.
bool AreAlike(const Thread& a, const Thread& b) {
  const auto pattern = [](const Frame& frame) {
    return std::tuple(frame.pc, frame.number, frame.repeats, frame.omitted);
  };
  return a.state == Thread::State::kAnswered && b.state == a.state &&
         a.end == b.end && a.annotations.empty() && b.annotations.empty() &&
         std::ranges::equal(a.frames, b.frames, {}, pattern, pattern);
}

void WriteIdentity(TextWriter& out, const Thread& thread) {
  out.Decimal(thread.id).Put(" \"").Escaped(thread.name).Put('"');
}

void WriteThoseAlike(TextWriter& out, const Thread& thread,
                     std::span<const Thread> others) {
  constexpr int64_t kMaxListed = 4;
  const auto is_alike = [&](const Thread& other) {
    return AreAlike(thread, other);
  };
  const int64_t count = std::ranges::count_if(others, is_alike);
  if (count == 0) return;
  out.Put("  The same in ").Decimal(count).Put(" more: ");
  auto next = others.begin();
  for (int64_t i = 0; i < std::min(count, kMaxListed); ++i) {
    next = std::find_if(next, others.end(), is_alike);
    WriteIdentity(out.Put(i != 0 ? ", " : ""), *next++);
  }
  out.Put(count > kMaxListed ? ", ...\n" : "\n");
}

void WriteThreads(TextWriter& out, std::string_view kind,
                  std::span<const Thread> threads, TextStyle style) {
  static constexpr std::string_view kEndings[] = {
      ":", ":", " did not answer.", " has exited.", " could not be stopped."};
  for (size_t i = 0; i < threads.size(); ++i) {
    const Thread& thread = threads[i];
    if (!style.is_full &&
        std::ranges::any_of(threads.first(i), [&](const Thread& other) {
          return AreAlike(thread, other);
        }))
      continue;
    {
      const Styled heading(out.Put('\n'), Style::kHeading, style.has_colour);
      WriteIdentity(out.Put(kind), thread);
      if (thread.state == Thread::State::kCrashed)
        out.Put(" crashed with ").Put(thread.signal);
      out.Put(kEndings[static_cast<int>(thread.state)]);
    }
    out.Put('\n');
    if (!style.is_full) WriteThoseAlike(out, thread, threads.subspan(i + 1));
    WriteAnnotations(out, "  Annotation: ", thread.annotations);
    WriteStack(out, thread, style);
  }
}

bool HasFrameIn(const Report& report, const Module& module) {
  bool has_frame = false;
  report.ForEachStack([&](const Thread& stack) {
    has_frame =
        has_frame || std::ranges::any_of(stack.frames, [&](const Frame& frame) {
          return frame.code->module == &module;
        });
  });
  return has_frame;
}

}  // namespace

void WriteTextHead(TextWriter& out, const Report& report, TextStyle style) {
  const bool colour = style.has_colour;
  const Fault* fault = report.fault;
  // The program may have left a line unfinished.
  Styled(out.Put('\n'), fault != nullptr ? Style::kAlarm : Style::kHeading,
         colour)
      ->Put(fault != nullptr ? "*** Crash report" : "*** Thread dump")
      .Put(kTextTitleEnd)
      .Decimal(kFormatVersion)
      .Put(") ***");
  out.Put("\nProgram:     ")
      .Escaped(report.program)
      .Put(", process ")
      .Decimal(report.process_id);
  WriteUtcTime(out.Put("\nTime:        "), report.time);
  WriteAnnotations(out.Put('\n'), "Annotation:  ", report.annotations);
  if (fault == nullptr) return;
  Styled(out.Put("Cause:       "), Style::kAlarm, colour)
      ->Put(fault->description);
  out.Put('\n');
  if (!fault->message.empty())
    out.Put("Message:     ").Escaped(fault->message).Put('\n');
  WriteExceptions(out, report, style);
  WriteSignal(out, *fault);
  WriteInstruction(out, *fault);
  WriteRegisters(out, fault->registers, colour);
}

void WriteTextBody(TextWriter& out, const Report& report, TextStyle style) {
  WriteThrowSites(out, report, style);
  WriteThreads(out, "Thread ", report.threads, style);
  WriteThreads(out, "Fiber ", report.fibers, style);
  if (report.fault != nullptr)
    out.Put("\nFingerprint: ").Hex(FingerprintOf(report), 16).Put('\n');
  Styled(out.Put('\n'), Style::kHeading, style.has_colour)->Put(kTextModules);
  out.Put('\n');
  for (const Module& module : report.modules) {
    if (!style.is_full && !HasFrameIn(report, module)) continue;
    out.Put("  ")
        .Hex(module.load_address, 16)
        .Put(' ')
        .HexBytes(module.build_id);
    out.Put(module.build_id.empty() ? "- " : " ")
        .Escaped(module.path)
        .Put('\n');
  }
  if (!report.notes.empty()) out.Put('\n');
  for (const std::string_view note : report.notes)
    out.Put("Note: ").Escaped(note).Put('\n');
  out.Put(kTextEnd).Put('\n');
}

}  // namespace unspool::crash

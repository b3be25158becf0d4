#include "crash/format/report_text.h"

#include <unspool/unspool.h>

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

void WriteThread(TextWriter& out, const Thread& thread, bool colour) {
  static constexpr std::string_view kEndings[] = {
      ":", ":", " did not answer.", " has exited.", " could not be stopped."};
  {
    const Styled heading(out.Put('\n'), Style::kHeading, colour);
    out.Put("Thread ")
        .Decimal(thread.id)
        .Put(" \"")
        .Escaped(thread.name)
        .Put('"');
    if (thread.state == Thread::State::kCrashed)
      out.Put(" crashed with ").Put(thread.signal);
    out.Put(kEndings[static_cast<int>(thread.state)]);
  }
  out.Put('\n');
  for (const Frame& frame : thread.frames) {
    FrameLine line = {.number = frame.number,
                      .pc = frame.pc,
                      .places = frame.code->places,
                      .is_generated = frame.code->is_generated,
                      .is_guessed = frame.method == UNSPOOL_METHOD_GUESS};
    if (const Module* module = frame.code->module) {
      line.module_path = module->path;
      line.offset = frame.code->address - module->load_address;
    }
    WriteFrame(out, line, colour);
    WriteWhatFollows(out, frame);
  }
  if (thread.end != UNSPOOL_END_ROOT)
    WriteEarlyEnd(out, unspool_end_name(thread.end), thread.end_address);
  for (const Refusal& refusal : thread.refusals)
    out.Put("      ")
        .Put(refusal.title)
        .Put(": ")
        .Put(refusal.reason)
        .Put('\n');
}

}  // namespace

void WriteTextHead(TextWriter& out, const Report& report, bool colour) {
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
  out.Put('\n');
  if (fault == nullptr) return;
  Styled(out.Put("Cause:       "), Style::kAlarm, colour)
      ->Put(fault->description);
  out.Put('\n');
  if (!fault->message.empty())
    out.Put("Message:     ").Escaped(fault->message).Put('\n');
  WriteSignal(out, *fault);
  WriteInstruction(out, *fault);
  WriteRegisters(out, fault->registers, colour);
}

void WriteTextBody(TextWriter& out, const Report& report, bool colour) {
  for (const Thread& thread : report.threads) WriteThread(out, thread, colour);
  Styled(out.Put('\n'), Style::kHeading, colour)->Put(kTextModules);
  out.Put('\n');
  for (const Module& module : report.modules) {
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

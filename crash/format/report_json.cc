#include "crash/format/report_json.h"

#include <unspool/unspool.h>

#include "crash/format/fingerprint.h"
#include "crash/format/format.h"
#include "crash/format/utc_time.h"

namespace unspool::crash {
namespace {

// By the values of the enumerations. Unlike the names that the core gives them,
// these never change.
constexpr std::string_view kMethodWords[] = {
    "registers",    "frame_pointer", "table",    "cfi",
    "signal_frame", "failed_call",   "analysis", "guess",
    "runtime",      "stored",        "unloaded"};
static_assert(std::size(kMethodWords) == UNSPOOL_METHOD_UNLOADED + 1);
constexpr std::string_view kEndWords[] = {"root",
                                          "buffer_full",
                                          "no_rule",
                                          "unreadable_memory",
                                          "bad_cfi",
                                          "bad_return_address",
                                          "zero_return_address",
                                          "no_progress",
                                          "unknown_register",
                                          "invalid_argument",
                                          "return_probe"};
static_assert(std::size(kEndWords) == UNSPOOL_END_RETURN_PROBE + 1);

std::string_view WordFor(uint32_t value,
                         std::span<const std::string_view> words) {
  return value < words.size() ? words[value] : "unknown";
}

// Open while it lives.
class Object {
 public:
  explicit Object(TextWriter& out) : out_(out) { out_.Put('{'); }
  ~Object() { out_.Put('}'); }
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  TextWriter& Key(std::string_view key) {
    if (!is_empty_) out_.Put(',');
    is_empty_ = false;
    return out_.JsonString(key).Put(':');
  }

  void Text(std::string_view key, std::string_view text) {
    Key(key).JsonString(text);
  }
  void Number(std::string_view key, uint64_t number) {
    Key(key).Decimal(number);
  }
  void Flag(std::string_view key, bool flag) {
    Key(key).Put(flag ? "true" : "false");
  }
  // As text: many readers keep only 53 bits of a number.
  void Address(std::string_view key, uint64_t address) {
    Key(key).Put('"').Hex(address).Put('"');
  }
  void Bytes(std::string_view key, std::string_view bytes) {
    Key(key).Put('"').HexBytes(bytes).Put('"');
  }

 private:
  TextWriter& out_;
  bool is_empty_ = true;
};

template <typename Items, typename Write>
void WriteArray(TextWriter& out, const Items& items, Write write) {
  out.Put('[');
  for (const auto& item : items) {
    if (&item != items.data()) out.Put(',');
    write(item);
  }
  out.Put(']');
}

void WriteSignalObject(TextWriter& out, const Fault& fault) {
  Object signal(out);
  signal.Number("number", fault.signal);
  signal.Text("name", fault.signal_name);
  signal.Key("code").SignedDecimal(fault.code);
  if (!fault.code_name.empty()) signal.Text("code_name", fault.code_name);
  if (fault.address) signal.Address("address", *fault.address);
  if (fault.sender) signal.Number("sender", *fault.sender);
}

void WriteInstructionObject(TextWriter& out, const Fault& fault) {
  Object instruction(out);
  instruction.Address("address", fault.instruction_address);
  instruction.Bytes("bytes", fault.instruction_bytes);
  if (!fault.instruction.empty()) instruction.Text("text", fault.instruction);
  if (fault.access)
    instruction.Address(fault.access->is_write ? "writes" : "reads",
                        fault.access->address);
}

void WriteAnnotations(Object& owner, std::span<const Annotation> annotations) {
  if (annotations.empty()) return;
  Object object(owner.Key("annotations"));
  for (const auto& [key, value] : annotations) object.Text(key, value);
}

void WriteFrame(TextWriter& out, const Frame& frame, const Report& report) {
  Object object(out);
  object.Number("number", frame.number);
  object.Address("pc", frame.pc);
  object.Address("sp", frame.sp);
  object.Flag("is_return_address", frame.is_return_address);
  object.Text("method", WordFor(frame.method, kMethodWords));
  if (const Module* module = frame.code->module) {
    object.Number("module", module - report.modules.data());
    object.Address("offset", frame.code->address - module->load_address);
  }
  if (frame.code->is_generated) object.Flag("is_generated", true);
  WriteJsonSymbols(object.Key("symbols"), frame.code->places);
  if (frame.repeats != 0) {
    object.Number("cycle_length", frame.cycle_length);
    object.Number("repeats", frame.repeats);
  }
  if (frame.omitted != 0) object.Number("omitted", frame.omitted);
}

void WriteStack(TextWriter& out, Object& object, const Thread& thread,
                const Report& report) {
  WriteArray(object.Key("frames"), thread.frames,
             [&](const Frame& frame) { WriteFrame(out, frame, report); });
  object.Flag("is_complete", thread.end == UNSPOOL_END_ROOT &&
                                 thread.was_walked() && !thread.frames.empty());
  if (thread.end == UNSPOOL_END_ROOT) return;
  object.Text("end", WordFor(thread.end, kEndWords));
  object.Address("end_address", thread.end_address);
  if (thread.refusals.empty()) return;
  WriteArray(object.Key("declined"), thread.refusals,
             [&](const Refusal& refusal) {
               Object entry(out);
               entry.Text("strategy", refusal.strategy);
               entry.Text("reason", refusal.reason);
             });
}

void WriteThread(TextWriter& out, const Thread& thread, const Report& report) {
  static constexpr std::string_view kStates[] = {
      "crashed", "answered", "no_answer", "exited", "not_stopped"};
  Object object(out);
  object.Number("id", thread.id);
  object.Text("name", thread.name);
  object.Text("state", kStates[static_cast<int>(thread.state)]);
  if (!thread.signal.empty()) object.Text("signal", thread.signal);
  WriteAnnotations(object, thread.annotations);
  WriteStack(out, object, thread, report);
}

void WriteFault(TextWriter& out, const Report& report) {
  const Fault& fault = *report.fault;
  Object crash(out);
  crash.Text("cause", fault.cause);
  crash.Text("description", fault.description);
  if (!fault.message.empty()) crash.Text("message", fault.message);
  crash.Key("fingerprint").Put('"').Hex(FingerprintOf(report), 16).Put('"');
  if (!report.exceptions.empty())
    WriteArray(crash.Key("exceptions"), report.exceptions,
               [&](const Exception& exception) {
                 Object object(out);
                 object.Text("type", exception.type);
                 if (exception.message)
                   object.Text("message", *exception.message);
                 WriteStack(out, object, exception.throw_site, report);
               });
  WriteSignalObject(crash.Key("signal"), fault);
  if (!fault.instruction_bytes.empty())
    WriteInstructionObject(crash.Key("instruction"), fault);
  Object registers(crash.Key("registers"));
  for (const Register& entry : fault.registers)
    registers.Address(entry.name, entry.value);
}

void WriteReport(TextWriter& out, const Report& report) {
  Object object(out);
  object.Text("format", kJsonFormatName);
  object.Number("version", kFormatVersion);
  object.Text("program", report.program);
  object.Number("process_id", report.process_id);
  WriteUtcTime(object.Key("time").Put('"'), report.time);
  out.Put('"');
  WriteAnnotations(object, report.annotations);
  if (report.fault != nullptr) WriteFault(object.Key("crash"), report);
  WriteArray(object.Key("threads"), report.threads,
             [&](const Thread& thread) { WriteThread(out, thread, report); });
  if (!report.fibers.empty())
    WriteArray(object.Key("fibers"), report.fibers,
               [&](const Thread& fiber) { WriteThread(out, fiber, report); });
  WriteArray(object.Key("modules"), report.modules, [&](const Module& module) {
    Object entry(out);
    entry.Text("path", module.path);
    entry.Address("load_address", module.load_address);
    if (!module.build_id.empty()) entry.Bytes("build_id", module.build_id);
  });
  WriteArray(object.Key("notes"), report.notes,
             [&](std::string_view note) { out.JsonString(note); });
}

}  // namespace

void WriteJson(TextWriter& out, const Report& report) {
  WriteReport(out, report);
  out.Put('\n');
}

void WriteJsonSymbols(TextWriter& out, std::span<const SourcePlace> places) {
  WriteArray(out, places, [&](const SourcePlace& place) {
    Object symbol(out);
    if (!place.function.empty()) symbol.Text("function", place.function);
    if (!place.file.empty()) symbol.Text("file", place.file);
    if (place.line != 0) symbol.Number("line", place.line);
    if (place.column != 0) symbol.Number("column", place.column);
    if (place.bytecode_index)
      symbol.Number("bytecode_index", *place.bytecode_index);
  });
}

}  // namespace unspool::crash

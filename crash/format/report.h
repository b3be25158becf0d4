// What a crash report or a thread dump says. It owns none of its memory.
#ifndef UNSPOOL_CRASH_FORMAT_REPORT_H_
#define UNSPOOL_CRASH_FORMAT_REPORT_H_

#include <unspool/unspool.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/text/frame_line.h"

namespace unspool::crash {

struct Module {
  std::string_view path = {};
  // Raw bytes.
  std::string_view build_id = {};
  // What is added to the addresses in its file.
  uint64_t load_address = 0;
};

// What is known of an address. Frames at one address share it.
struct Code {
  // Inside the call, for a return address.
  uint64_t address = 0;
  const Module* module = nullptr;
  bool is_generated = false;
  std::span<const SourcePlace> places = {};
};

struct Frame {
  // From the innermost. It jumps where frames are folded or left out.
  uint64_t number = 0;
  uint64_t pc = 0;
  uint64_t sp = 0;
  uint32_t method = 0;
  bool is_return_address = false;
  const Code* code = nullptr;
  // The `cycle_length` frames that end with this one then repeat so often.
  uint32_t cycle_length = 0;
  uint64_t repeats = 0;
  // How many more frames, of no one pattern, are left out after those.
  uint64_t omitted = 0;
  // As in FrameLine.
  std::string_view excerpt = {};
};

struct Annotation {
  std::string_view key;
  std::string_view value;
};

// Why a way of finding the caller had no answer.
struct Refusal {
  // A fixed word for machines, and a few for people.
  std::string_view strategy;
  std::string_view title;
  std::string_view reason;
};

// Also the stack of a fiber, or that of a throw.
struct Thread {
  enum class State : uint8_t {
    kCrashed,
    kAnswered,
    kSilent,
    kExited,
    kNotStopped
  };

  bool was_walked() const {
    return state == State::kCrashed || state == State::kAnswered;
  }

  uint64_t id = 0;
  std::string_view name = {};
  State state = State::kSilent;
  // What it crashed with. A thread other than the first may have crashed too.
  std::string_view signal = {};
  std::span<Frame> frames = {};
  // An unspool_end, and its address.
  uint32_t end = 0;
  uint64_t end_address = 0;
  // At that end, if they were asked for.
  std::span<const Refusal> refusals = {};
  std::span<const Annotation> annotations = {};
};

struct Exception {
  std::string_view type = {};
  // What what() returned, or the string that was thrown.
  std::optional<std::string_view> message = {};
  // Where it was first thrown. It has no frames if that is unknown.
  Thread throw_site = {.state = Thread::State::kAnswered};
};

struct Register {
  std::string_view name;
  uint64_t value;
};

struct Access {
  uint64_t address;
  bool is_write;
};

struct Fault {
  // A fixed word for machines, and a sentence for people.
  std::string_view cause = {};
  std::string_view description = {};
  // Of a failed assertion, or of malloc.
  std::string_view message = {};

  int signal = 0;
  std::string_view signal_name = {};
  int code = 0;
  std::string_view code_name = {};
  std::optional<uint64_t> address = {};
  std::optional<uint64_t> sender = {};

  uint64_t instruction_address = 0;
  // Empty if no instruction is to blame, or it cannot be read.
  std::string_view instruction_bytes = {};
  std::string_view instruction = {};
  std::optional<Access> access = {};

  std::span<const Register> registers = {};
};

struct Report {
  std::string_view program = {};
  uint64_t process_id = 0;
  // Seconds since 1970.
  uint64_t time = 0;
  // Null in a thread dump.
  const Fault* fault = nullptr;
  // The thread that crashed or asked is first.
  std::span<Thread> threads = {};
  std::span<Module> modules = {};
  // Sentences on what the report lacks, and why.
  std::span<std::string_view> notes = {};
  // The one that ended the program, and then each one nested in the one before.
  std::span<Exception> exceptions = {};
  std::span<Thread> fibers = {};
  std::span<const Annotation> annotations = {};

  template <typename Visitor>
  void ForEachStack(Visitor visit) const {
    for (Exception& exception : exceptions) visit(exception.throw_site);
    for (Thread& thread : threads) visit(thread);
    for (Thread& fiber : fibers) visit(fiber);
  }
};

inline FrameLine LineOf(const Frame& frame) {
  const Module* const module = frame.code->module;
  return {frame.number,
          frame.pc,
          frame.code->places,
          module != nullptr ? module->path : "",
          module != nullptr ? frame.code->address - module->load_address : 0,
          frame.code->is_generated,
          frame.method == UNSPOOL_METHOD_GUESS,
          frame.method == UNSPOOL_METHOD_UNLOADED,
          frame.excerpt};
}

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_FORMAT_REPORT_H_

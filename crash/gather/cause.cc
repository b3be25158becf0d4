#include "crash/gather/cause.h"

#include "analysis/disassembly.h"
#include "base/os/signal_stack.h"
#include "base/os/signals.h"
#include "crash/format/signals.h"
#include "crash/gather/cpu.h"
#include "crash/gather/signal_names.h"
#include "crash/gather/type_info.h"
#include "unwind/cpu.h"
#include "unwind/modules/exports.h"

namespace unspool::crash {
namespace {

using Kind = cfi::Disassembly::Kind;

// Linux maps nothing below this.
constexpr uint64_t kNullLimit = 64 << 10;

bool IsSentByProcess(const siginfo_t& info) {
  return info.si_code == SI_USER || info.si_code == SI_TKILL ||
         info.si_code == SI_QUEUE;
}

// What a failed assertion or one of glibc's own checks last printed, or "".
std::string_view AbortMessage(AddressSpace& space, uint64_t libc,
                              std::span<char> storage) {
  // It points to a struct abort_msg_s, of glibc's include/stdlib.h: a size, and
  // then the text.
  const AddressRange pointer = FindExport(space, libc, "__abort_msg");
  ByteSource memory(kAllAddresses, space.memory());
  uint64_t block = 0;
  if (pointer.empty() || !memory.Read(pointer.start, &block) || block == 0)
    return {};
  std::string_view message =
      ReadString(memory, block + sizeof(unsigned), storage);
  while (message.ends_with('\n')) message.remove_suffix(1);
  return message;
}

class Explainer {
 public:
  Explainer(AddressSpace& space, const Crash& crash,
            std::span<const Frame> frames, Arena& arena, Fault& fault)
      : space_(space),
        crash_(crash),
        info_(crash.info),
        frames_(frames),
        arena_(arena),
        fault_(fault) {
    cpu::LoadContext(crash.context, &start_);
  }

  void Run() {
    if (info_.si_code <= 0 || (MaskOf(info_.si_signo) & kCrashMask) == 0)
      return ExplainSentSignal();
    if (start_.pc_kind == PcKind::kUnfetchable && info_.si_signo == SIGSEGV)
      return ExplainJump(start_.registers.pc());
    ReadInstruction();
    switch (info_.si_signo) {
      case SIGSEGV:
      case SIGBUS:
        return info_.si_code == SI_KERNEL ? ExplainProtectionFault()
                                          : ExplainAccess();
      case SIGILL:
      case SIGTRAP:
        if (info_.si_signo == SIGTRAP && kind() != Kind::kTrap)
          return Say("breakpoint",
                     "breakpoint or single step, with no debugger attached");
        return kind() == Kind::kTrap
                   ? Say("trap",
                         "trap instruction, as from __builtin_trap or code "
                         "that should be unreachable")
                   : Say("illegal_instruction",
                         "illegal instruction: this CPU lacks it, or these "
                         "bytes are not code");
      case SIGFPE:
        return info_.si_code == FPE_INTDIV
                   ? Say("integer_division",
                         "integer division by zero, or one that overflows")
                   : Say("floating_point", "floating-point exception");
      case SIGSYS:
        return Say("forbidden_system_call",
                   arena_.Compose([&](TextWriter& out) {
                     out.Put("system call ")
                         .SignedDecimal(info_.si_syscall)
                         .Put(" is forbidden by a seccomp filter");
                   }));
      default:
        return;
    }
  }

 private:
  Kind kind() const { return instruction_ ? instruction_->kind : Kind::kOther; }

  void Say(std::string_view cause, std::string_view description) {
    fault_.cause = cause;
    fault_.description = description;
  }

  void Say(std::string_view cause, std::string_view before, uint64_t address,
           std::string_view after = "") {
    Say(cause, arena_.Compose([&](TextWriter& out) {
      out.Put(before).Hex(address).Put(after);
    }));
  }

  // "WHAT: write to 0x8"
  void SayAccess(std::string_view cause, std::string_view what,
                 uint64_t address) {
    Say(cause, arena_.Compose([&](TextWriter& out) {
      out.Put(what)
          .Put(!fault_.access            ? ": access to "
               : fault_.access->is_write ? ": write to "
                                         : ": read of ")
          .Hex(address);
    }));
  }

  std::optional<uint64_t> AddressOf(const cfi::MemoryOperand& operand) const {
    return operand.Address(start_.registers, crash_.thread_pointer);
  }

  void ReadInstruction() {
    const uint64_t address =
        start_.registers.pc() -
        cpu::SizeOfFinishedInstruction(info_, crash_.context);
    char bytes[cfi::kMaxInstructionSize];
    size_t size = 0;
    while (size < sizeof bytes &&
           space_.memory().Read(address + size, &bytes[size]))
      ++size;
    instruction_ = cfi::Disassemble({bytes, size}, address);
    fault_.instruction_address = address;
    fault_.instruction_bytes =
        arena_.Keep({bytes, instruction_ ? instruction_->size : size});
    if (!instruction_) return;
    fault_.instruction = arena_.Keep(instruction_->text);
    // Of two operands, the one that faulted.
    for (const cfi::MemoryOperand& operand : instruction_->memory()) {
      const std::optional<uint64_t> start = AddressOf(operand);
      if (!start) continue;
      const bool is_culprit =
          !cpu::IsValidAddress(*start) ||
          (fault_.address && *fault_.address - *start < operand.size);
      if (is_culprit || !fault_.access)
        fault_.access = {*start, operand.is_write};
      if (is_culprit) break;
    }
  }

  void ExplainSentSignal() {
    if (crash_.aborting_libc != 0) {
      char message[1024];
      fault_.message =
          arena_.Keep(AbortMessage(space_, crash_.aborting_libc, message));
      Say("abort", "abort was called");
    } else if (fault_.sender == crash_.process_id) {
      Say("raised", "the process sent itself this signal");
    } else {
      Say("sent",
          "the signal was sent from outside, so the stack shows only what was "
          "running");
    }
  }

  void ExplainJump(uint64_t target) {
    if (target < kNullLimit) {
      Say("bad_jump", "jump to a bad address: ", target,
          ", as through a null function pointer");
    } else {
      Say("bad_jump", "jump to a bad address: ", target,
          space_.IsReadable(target) ? " is not executable"
                                    : " is not mapped, or is protected");
    }
  }

  std::optional<uint64_t> JumpTarget() const {
    if (kind() != Kind::kJump) return std::nullopt;
    if (instruction_->target_register)
      return start_.registers.Get(*instruction_->target_register);
    uint64_t target = 0;
    if (!fault_.access || fault_.access->is_write ||
        !space_.memory().Read(fault_.access->address, &target))
      return std::nullopt;
    return target;
  }

  // The kernel tells no address for these.
  void ExplainProtectionFault() {
    constexpr uint64_t kLargestAlignment = 64;
    if (const auto target = JumpTarget();
        target && !cpu::IsValidAddress(*target)) {
      ExplainJump(*target);
    } else if (fault_.access && !cpu::IsValidAddress(fault_.access->address)) {
      SayAccess("wild_pointer", "wild pointer, outside the address space",
                fault_.access->address);
    } else if (kind() == Kind::kPrivileged) {
      Say("privileged_instruction",
          "an instruction that only the kernel may use");
    } else if (!space_.IsReadable(start_.registers.sp() - SignalFrameSize())) {
      Say("stack_overflow",
          "stack overflow: there was no room to deliver a signal");
    } else if (fault_.access && kind() == Kind::kOther &&
               fault_.access->address % kLargestAlignment != 0) {
      SayAccess("misaligned", "misaligned address, most likely",
                fault_.access->address);
    } else {
      Say("protection_fault", "general protection fault");
    }
  }

  // Just below sp, where calls and probes write, or within a frame that has
  // jumped past the end of the stack.
  bool IsStackOverflow(uint64_t address) const {
    constexpr uint64_t kProbeReach = 64 << 10;
    constexpr uint64_t kMaxFrameSize = uint64_t{1} << 30;
    const uint64_t sp = start_.registers.sp();
    if (sp < 2 * kProbeReach) return false;
    const bool has_caller =
        frames_.size() > 1 && frames_[1].sp - sp < kMaxFrameSize;
    // With no caller and no stack nearby, sp is just a bad pointer.
    if (!has_caller && !space_.IsReadable(sp + 4096) &&
        !space_.IsReadable(sp + kProbeReach))
      return false;
    return address >= sp - kProbeReach &&
           address < (has_caller ? frames_[1].sp : sp + 4096);
  }

  void ExplainAccess() {
    const uint64_t address = fault_.address.value_or(0);
    if (info_.si_signo == SIGBUS) {
      if (info_.si_code == BUS_ADRALN)
        return Say("misaligned", "misaligned address");
      if (info_.si_code == BUS_ADRERR)
        return SayAccess(
            "mapped_file",
            "a mapped file is too short, or its storage is full or failed",
            address);
      return SayAccess("hardware", "hardware memory error", address);
    }
    if (address < kNullLimit)
      return SayAccess("null_dereference", "null dereference", address);
    if (IsStackOverflow(address))
      return SayAccess("stack_overflow", "stack overflow", address);
    if (info_.si_code == SEGV_MAPERR)
      return SayAccess("unmapped", "unmapped memory", address);
    // GDB's cores say that all memory is readable.
    if (space_.IsReadable(address) &&
        (!fault_.access || fault_.access->is_write))
      return SayAccess("read_only", "read-only memory", address);
    SayAccess("protected", "protected memory", address);
  }

  AddressSpace& space_;
  const Crash& crash_;
  const siginfo_t& info_;
  std::span<const Frame> frames_;
  Arena& arena_;
  Fault& fault_;
  WalkFrame start_;
  std::optional<cfi::Disassembly> instruction_;
};

}  // namespace

Fault DescribeSignal(const siginfo_t& info, const ucontext_t& context,
                     Arena& arena) {
  Fault fault = {.cause = "unknown",
                 .description = "unknown",
                 .signal = info.si_signo,
                 .signal_name = SignalName(info.si_signo),
                 .code = info.si_code,
                 .code_name = SignalCodeName(info.si_signo, info.si_code),
                 .registers = cpu::NamedRegisters(context, arena)};
  if (IsSentByProcess(info)) fault.sender = info.si_pid;
  if (info.si_code > 0 && info.si_code != SI_KERNEL)
    fault.address = reinterpret_cast<uint64_t>(info.si_addr);
  return fault;
}

void MarkFinishedInstruction(const siginfo_t& info, const ucontext_t& context,
                             Thread& thread) {
  if (!thread.frames.empty() &&
      cpu::SizeOfFinishedInstruction(info, context) != 0)
    thread.frames[0].is_return_address = true;
}

void Explain(AddressSpace& space, const Crash& crash,
             std::span<const Frame> frames, Arena& arena, Fault& fault) {
  Explainer(space, crash, frames, arena, fault).Run();
}

}  // namespace unspool::crash

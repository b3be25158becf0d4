#include "crash/gather/signal_names.h"

#include <csignal>

namespace unspool::crash {
namespace {

struct SignalNames {
  int signal;
  std::string_view name;
  // From code 1 on.
  std::string_view codes[8];
};

constexpr SignalNames kSignals[] = {
    {SIGSEGV,
     "SIGSEGV",
     {"SEGV_MAPERR", "SEGV_ACCERR", "SEGV_BNDERR", "SEGV_PKUERR"}},
    {SIGBUS,
     "SIGBUS",
     {"BUS_ADRALN", "BUS_ADRERR", "BUS_OBJERR", "BUS_MCEERR_AR",
      "BUS_MCEERR_AO"}},
    {SIGILL,
     "SIGILL",
     {"ILL_ILLOPC", "ILL_ILLOPN", "ILL_ILLADR", "ILL_ILLTRP", "ILL_PRVOPC",
      "ILL_PRVREG", "ILL_COPROC", "ILL_BADSTK"}},
    {SIGFPE,
     "SIGFPE",
     {"FPE_INTDIV", "FPE_INTOVF", "FPE_FLTDIV", "FPE_FLTOVF", "FPE_FLTUND",
      "FPE_FLTRES", "FPE_FLTINV", "FPE_FLTSUB"}},
    {SIGABRT, "SIGABRT", {}},
    {SIGTRAP,
     "SIGTRAP",
     {"TRAP_BRKPT", "TRAP_TRACE", "TRAP_BRANCH", "TRAP_HWBKPT"}},
    {SIGSYS, "SIGSYS", {"SYS_SECCOMP", "SYS_USER_DISPATCH"}},
    // These leave a core file, but no crash report.
    {SIGQUIT, "SIGQUIT", {}},
    {SIGXCPU, "SIGXCPU", {}},
    {SIGXFSZ, "SIGXFSZ", {}},
};

}  // namespace

std::string_view SignalName(int signal) {
  for (const SignalNames& names : kSignals) {
    if (names.signal == signal) return names.name;
  }
  return {};
}

std::string_view SignalCodeName(int signal, int code) {
  if (code == SI_USER) return "SI_USER";
  if (code == SI_KERNEL) return "SI_KERNEL";
  if (code == SI_QUEUE) return "SI_QUEUE";
  if (code == SI_TKILL) return "SI_TKILL";
  for (const SignalNames& names : kSignals) {
    if (names.signal == signal && code >= 1 && code <= std::ssize(names.codes))
      return names.codes[code - 1];
  }
  return {};
}

}  // namespace unspool::crash

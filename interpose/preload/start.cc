// What libunspool_preload.so does as a program is loaded. It is initialised
// before every other library, libc included, so that it sees their crashes and
// their threads.
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>
#include <unspool/crash.h>

#include <cerrno>
#include <cstdio>
#include <span>

#include "base/environment.h"
#include "base/os/sandbox.h"
#include "base/text/text_writer.h"
#include "crash/format/signals.h"
#include "interpose/preload/actions.h"
#include "interpose/preload/exceptions.h"
#include "interpose/preload/guest.h"
#include "interpose/preload/hook.h"
#include "interpose/preload/imports.h"
#include "interpose/preload/variables.h"
#include "profile/heap/recorder.h"
#include "profile/inside/seccomp.h"
#include "profile/inside/session.h"
#include "unwind/self/loader.h"

namespace unspool::preload {

// The core's constructors call libc, so constructors.lds keeps them from the
// loader.
using Constructor = void (*)();
#pragma GCC visibility push(hidden)
extern "C" const Constructor unspool_constructors[], unspool_constructors_end[];
#pragma GCC visibility pop

// Every sanitizer with an allocator has it. That allocator looks at its caller,
// so LeakSanitizer would take the loader's blocks for leaks under our frames.
[[gnu::weak, gnu::visibility("default")]] void FunctionOfSanitizer() asm(
    "__sanitizer_get_allocated_size");

// Defined by libunspool_heap.so, if that is loaded.
[[gnu::weak, gnu::visibility("default")]] extern profile::HeapHookTable* const
    heap_hooks asm("_unspool_heap_hooks");

namespace {

bool IsCommandsStandardError() {
  const std::string_view wanted = Variable(kNoticeVariable);
  char storage[48];
  BoundedText present(storage);
  if (struct stat file = {}; Syscall(SYS_fstat, STDERR_FILENO, &file) == 0)
    TextWriter(&present).Decimal(file.st_dev).Put(' ').Decimal(file.st_ino);
  return !wanted.empty() && present.view() == wanted;
}

void SayNotServed(std::string_view why) {
  if (!IsCommandsStandardError()) return;
  char program[256];
  const int64_t size = Syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe",
                               program, sizeof program);
  char storage[2048];
  BoundedText line(storage);
  TextWriter(&line)
      .Put("unspool: '")
      .Escaped({program, static_cast<size_t>(std::max<int64_t>(size, 0))})
      .Put("' ")
      .Put(why)
      .Put(Variable(profile::kConfigVariable).empty()
               ? ", so it runs without crash reports.\n"
               : ", so it runs without being sampled.\n");
  const bool was_pending = (PendingSignals() & MaskOf(SIGPIPE)) != 0;
  Syscall(SYS_write, STDERR_FILENO, storage, line.view().size());
  if (!was_pending) Discard(SIGPIPE);
}

// libc is then there only because we need it. Such a program makes its threads
// and handlers by itself, and they lack glibc's thread-local storage.
bool NeedsNoLibrary() {
  const auto* program = reinterpret_cast<const link_map*>(FirstLinkMap());
  for (const Elf64_Dyn* entry = program->l_ld;
       entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED) return false;
  }
  return true;
}

// Returns whether the handler is installed.
bool StartCrashReports() {
  unspool_crash_options options = {};
  options.size = sizeof options;
  if (std::sscanf(Variable(kCrashVariable).data(), "%u %u %d", &options.flags,
                  &options.helper_timeout_ms, &options.dump_signal) != 3)
    return false;
  if (const std::string_view directory = Variable(kCrashDirectoryVariable);
      !directory.empty())
    options.directory = directory.data();
  int error = unspool_crash_install(&options);
  // A child may run as a user who cannot write there.
  if (error != 0 && options.directory != nullptr) {
    options.directory = nullptr;
    error = unspool_crash_install(&options);
  }
  // As for the helper, the filters that it started with let it make a child.
  profile::AssumeAllowance(profile::Allowance::kPrivateThreads);
  if (error != 0) SayNotServed("is short of memory");
  return error == 0;
}

AddressRange ModuleAround(const void* address) {
  const auto object = FindLibrary(reinterpret_cast<uint64_t>(address));
  return object ? AddressRange{object->placement.header, object->placement.end}
                : AddressRange{};
}

bool StartHeapProfile(const profile::Config& config) {
  if (&heap_hooks == nullptr) return false;
  profile::HeapSettings settings = {
      config,
      0,
      0,
      heap_hooks,
      {ModuleAround(heap_hooks), ModuleAround(&duties)},
      CallOnAlternateStack,
      FunctionOfSanitizer != nullptr};
  return std::sscanf(Variable(kHeapVariable).data(), "%u %d",
                     &settings.interval, &settings.snapshot_signal) == 2 &&
         profile::StartHeapRecorder(settings) == 0;
}

void StartRecording() {
  const auto config =
      profile::Config::Parse(Variable(profile::kConfigVariable).data());
  if (!config) return;
  const profile::Allowance allowance = profile::TrySeccompFilters();
  profile::AssumeAllowance(allowance);
  TrustSeccompFilters(allowance >= profile::Allowance::kPrivateThreads &&
                      IsSandboxed());
  if (config->source == profile::kHeap) {
    duties.records_heap = StartHeapProfile(*config);
  } else {
    duties.records = profile::StartSession(*config) == 0;
  }
}

void Serve() {
  if (&heap_hooks != nullptr) heap_hooks->bind();
  if (!BindLibc()) return SayNotServed("does not use glibc 2.35 or later");
  if (NeedsNoLibrary())
    return SayNotServed("does not use the C library, as Go without cgo");
  FindNextFunctions();
  PrepareForThrows();
  AlternateStack* stack = ClaimMemory() ? AlternateStack::Map() : nullptr;
  for (const Constructor construct :
       std::span(+unspool_constructors, +unspool_constructors_end))
    construct();
  if (stack == nullptr ||
      stack->Install(AlternateStack::Lifetime::kUntilThreadEnds) != 0)
    return SayNotServed("is short of memory");

  // The crash handler stands in for the default action, and so must not find
  // any other before it.
  SignalMask ignored = 0;
  for (const int signal : crash::kCrashSignals) {
    if (!ActionOf(signal).is_ignored()) continue;
    ignored |= MaskOf(signal);
    SetAction(signal, {});
  }
  duties.reports_crashes = StartCrashReports();
  StartRecording();
  TakeOverActions(ignored);
  if (!duties.any()) StandDown();
}

}  // namespace

// The library's DT_INIT. Only glibc passes these arguments.
extern "C" [[gnu::used]] void UnspoolPreloadStart(int /*count*/,
                                                  char** /*arguments*/,
                                                  char** environment) {
  const int saved_errno = errno;
  SetInitialEnvironment(environment);
  // A seccomp filter's trap kills if it is blocked.
  const SignalMask mask = SetMask(~MaskOf(SIGSYS));
  Serve();
  SetMask(mask);
  if (duties.any()) AdoptThread(*AlternateStack::OfCallingThread());
  errno = saved_errno;
}

// All libraries are initialised by now. It goes on by a jump, and so is in no
// trace.
UNSPOOL_HOOK(int, __libc_start_main, void* main, void* count, void* arguments,
             void* init, void* fini, void* loaders_fini, void* stack_end) {
  if (duties.any()) {
    const int saved_errno = errno;
    profile::RunUnrecorded(BindZydis);
    errno = saved_errno;
  }
  return UNSPOOL_NEXT(__libc_start_main)(main, count, arguments, init, fini,
                                         loaders_fini, stack_end);
}

}  // namespace unspool::preload

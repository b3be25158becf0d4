// Prints what libunwind's local API says of its stacks, in a form that does not
// depend on where things are loaded.
#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <libunwind.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <thread>

extern "C" {

[[gnu::noinline]] void Print(unw_cursor_t& cursor) {
  unw_word_t first_sp = 0;
  unw_get_reg(&cursor, UNW_REG_SP, &first_sp);
  int more = 0;
  do {
    unw_word_t pc = 0;
    unw_word_t sp = 0;
    unw_word_t rbx = 0;
    unw_word_t offset = 0;
    unw_get_reg(&cursor, UNW_REG_IP, &pc);
    unw_get_reg(&cursor, UNW_REG_SP, &sp);
    Dl_info module = {};
    dladdr(reinterpret_cast<void*>(pc), &module);
    std::printf("%s+%lx signal %d", std::strrchr(module.dli_fname, '/'),
                pc - reinterpret_cast<unw_word_t>(module.dli_fbase),
                unw_is_signal_frame(&cursor) > 0);
    // libunwind names a stripped library's code by the symbol before it.
    if (char name[256]; std::strstr(module.dli_fname, ".so") == nullptr) {
      unw_proc_info_t info = {};
      unw_get_proc_name(&cursor, name, sizeof name, &offset);
      unw_get_proc_info(&cursor, &info);
      unw_get_reg(&cursor, UNW_X86_64_RBX, &rbx);
      std::printf(" %s+%lx in %lx-%lx%s", name, offset, pc - info.start_ip,
                  info.end_ip - pc, rbx == 0x5eed ? " seeded" : "");
    }
    // The size of a signal frame depends on its alignment.
    if (sp - first_sp < 256) std::printf(" sp %lu", sp - first_sp);
    std::puts("");
  } while ((more = unw_step(&cursor)) > 0);
  std::printf("end %d\n", more);
}

[[gnu::noinline]] void PrintHere() {
  unw_context_t context;
  unw_cursor_t cursor;
  unw_getcontext(&context);
  unw_init_local(&cursor, &context);
  unw_cursor_t copy = cursor;
  Print(cursor);
  unw_step(&copy);
  Print(copy);
}

[[gnu::noinline]] void SeedRbx(void (*function)()) {
  register unw_word_t rbx asm("rbx") = 0x5eed;
  asm volatile("" : "+r"(rbx));
  function();
  asm volatile("" : "+r"(rbx));
}

void Handler(int /*signal*/, siginfo_t* /*info*/, void* context) {
  unw_cursor_t cursor;
  unw_init_local2(&cursor, static_cast<unw_context_t*>(context),
                  UNW_INIT_SIGNAL_FRAME);
  unw_step(&cursor);
  Print(cursor);
  PrintHere();
  asm volatile("");
}

}  // extern "C"

namespace {

int TryWhatIsNotOffered() {
  unw_context_t context;
  unw_cursor_t cursor;
  unw_word_t value = 0;
  char name[4];
  unw_getcontext(&context);
  unw_init_local(&cursor, &context);
  unw_step(&cursor);
  const bool refuses =
      unw_resume(&cursor) == -UNW_EINVAL &&
      unw_init_remote(&cursor, unw_local_addr_space, nullptr) == -UNW_EINVAL &&
      unw_set_reg(&cursor, UNW_REG_IP, 0) == -UNW_EREADONLYREG &&
      unw_get_reg(&cursor, UNW_X86_64_RAX, &value) == -UNW_EBADREG &&
      unw_get_proc_name(&cursor, name, sizeof name, &value) == -UNW_ENOMEM &&
      std::strlen(name) == sizeof name - 1;
  return refuses ? 0 : 1;
}

}  // namespace

int main(int argc, char** /*argv*/) {
  if (argc > 1) return TryWhatIsNotOffered();
  unw_set_caching_policy(unw_local_addr_space, UNW_CACHE_NONE);
  std::puts(unw_regname(UNW_X86_64_R12));
  SeedRbx(PrintHere);
  struct sigaction action = {};
  action.sa_sigaction = Handler;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGUSR1, &action, nullptr);
  SeedRbx([] { std::raise(SIGUSR1); });
  std::thread(SeedRbx, PrintHere).join();
  try {
    SeedRbx([] { throw std::runtime_error("caught"); });
  } catch (const std::runtime_error& error) {
    std::puts(error.what());
  }
}

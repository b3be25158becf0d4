// Throws in the way that its argument names. Tests find lines by their "mark:"
// comments.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <future>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#ifdef ASKS_FOR_SITES
#include <unspool/stack_trace.hpp>
#endif

namespace shop {

struct QueryError : std::runtime_error {
  using runtime_error::runtime_error;
};

[[gnu::noinline]] int OpenTable() {
  throw QueryError("no such table: \"orders\"\n\x1b[2J");  // mark: OpenTable
}

struct Tag {
  virtual ~Tag() = default;
  int padding = 0;
};
struct Virtual : virtual std::exception {};
// Its std::exception is neither first nor at a fixed offset.
struct Mixed : Tag, Virtual {
  const char* what() const noexcept override { return text.c_str(); }
  std::string text = "mixed";
};

struct Hostile : std::exception {
  explicit Hostile(void (*given)()) : deed(given) {}
  const char* what() const noexcept override {
    deed();
    return reinterpret_cast<const char*>(8);
  }
  void (*deed)();
};

template <typename T>
[[gnu::noinline]] void Throw(T value) {
  throw value;  // mark: Throw NOLINT(*-catch-by-reference,cert-err*)
}

[[gnu::noinline]] void Nest(void (*inner)()) {
  try {
    inner();
  } catch (...) {
    std::throw_with_nested(std::logic_error("outer"));  // mark: Nest
  }
}

[[gnu::noinline]] void Promise(
    int (*body)()) noexcept {  // NOLINT(bugprone-exception-escape)
  body();
}

// The runtime's own handler would call what() before we do.
void ThrowHostile(void (*deed)()) {
  std::set_terminate(std::abort);
  try {
    OpenTable();
  } catch (...) {
    std::throw_with_nested(Hostile(deed));
  }
}

}  // namespace shop

int main(int /*count*/,
         char** arguments) {  // NOLINT(bugprone-exception-escape)
  using namespace shop;       // NOLINT(google-build-using-namespace)
  const std::map<std::string, void (*)()> ways = {
      {"uncaught", [] { OpenTable(); }},
      {"rethrown",
       [] {
         try {
           OpenTable();
         } catch (...) {
           throw;
         }
       }},
      {"future", [] { std::async(std::launch::async, OpenTable).get(); }},
      {"thread", [] { std::thread(OpenTable).join(); }},
      {"noexcept", [] { Promise(OpenTable); }},
      {"nested", [] { Nest([] { OpenTable(); }); }},
      // NOLINTNEXTLINE(bugprone-unused-return-value)
      {"library", [] { (void)std::vector<int>().at(1); }},  // mark: at
      {"mixed", [] { Throw(Mixed()); }},
      {"int", [] { Throw(7); }},
      {"text", [] { Throw("out of paper"); }},
      {"faults",
       [] { ThrowHostile([] { *static_cast<volatile int*>(nullptr) = 0; }); }},
      {"hangs",
       [] {
         ThrowHostile([] {
           while (pause() != 0)
             ;
         });
       }},
      {"aborts", [] { ThrowHostile(std::abort); }},
      {"exits", [] { ThrowHostile([] { std::exit(0); }); }},
      {"handled",
       [] {
         try {
           OpenTable();
         } catch (...) {
           std::abort();
         }
       }},
      {"none", [] { std::terminate(); }}};
  const auto way = ways.at(arguments[1]);
#ifdef ASKS_FOR_SITES
  try {
    way();
  } catch (...) {
    unspool_frame frames[64];
    const unspool_result result =
        unspool_stack_trace(unspool::StackTrace::ThrowSite().id(), frames, 64);
    for (int i = 0; i < result.count; ++i)
      std::printf("%#zx\n", frames[i].pc - 1);
  }
#else
  way();
#endif
}

// Prints its stack, waits, or crashes. init.sh knows its line numbers.
#include <unistd.h>

#include <concepts>
#include <string_view>
#include <unspool/symbolize.hpp>

// The crash is in an inlined template.
template <std::integral T>
[[gnu::always_inline]] inline T Read(const T* place) {
  return *place;
}

[[gnu::noinline]] long Sum(const long* place) { return Read(place) + 1; }

namespace {
const long* volatile nowhere = nullptr;
}  // namespace

int main(int count, char** words) {
  const std::string_view task = count > 1 ? words[1] : "crash";
  long sum = 0;
  if (task == "print") unspool::PrintStack();
  if (task == "wait") pause();
  if (task == "crash") sum = Sum(nowhere);
  return sum == 7 ? 1 : 0;
}

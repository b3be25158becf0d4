// The name of a symbol, for the demanglers.
#include "base/text/demangle.h"
#include "fuzz/harness.h"
#include "symbolize/names/demangler.h"

namespace unspool::fuzz {

void Fuzz(Input input) {
  const std::string name(AsText(input));
  const std::string shown = symbolize::Demangled(name);
  FUZZ_CHECK(shown.empty() == name.empty() &&
             shown.size() < name.size() + kMaxDemangledSize);
}

}  // namespace unspool::fuzz

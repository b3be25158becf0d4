// The name of a symbol, for the demanglers and for what shortens their results.
#include "base/text/demangle.h"
#include "base/text/short_name.h"
#include "fuzz/harness.h"
#include "symbolize/names/demangler.h"

namespace unspool::fuzz {

void Fuzz(Input input) {
  const std::string name(AsText(input));
  const std::string shown = symbolize::Demangled(name);
  FUZZ_CHECK(shown.empty() == name.empty() &&
             shown.size() < name.size() + kMaxDemangledSize);
  char storage[kShorteningRoom];
  FUZZ_CHECK(ShortName(shown, storage).empty() == shown.empty());
  FUZZ_CHECK(BareName(shown, storage).size() < sizeof storage);
  FUZZ_CHECK(TidyPath(name, storage).size() <= name.size());
}

}  // namespace unspool::fuzz

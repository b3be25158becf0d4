#include "symbolize/place.h"

#include <memory>

#include "base/text/demangle.h"

namespace unspool::symbolize {

std::string Demangled(const std::string& function) {
  const auto buffer = std::make_unique_for_overwrite<char[]>(kMaxDemangledSize);
  return std::string(Demangle(function, {buffer.get(), kMaxDemangledSize}));
}

}  // namespace unspool::symbolize

// What is known of an address.
#ifndef UNSPOOL_SYMBOLIZE_PLACE_H_
#define UNSPOOL_SYMBOLIZE_PLACE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace unspool::symbolize {

// What is unknown is empty, or 0.
struct Place {
  // As the linker knows it, so perhaps mangled.
  std::string function = {};
  std::string file = {};
  uint32_t line = 0;
  uint32_t column = 0;
  uint32_t discriminator = 0;
  std::optional<uint32_t> bytecode_index = {};

  bool operator==(const Place&) const = default;
};

// Innermost first: each but the last is inlined into the next. Empty if nothing
// is known.
using Places = std::vector<Place>;

}  // namespace unspool::symbolize

#endif  // UNSPOOL_SYMBOLIZE_PLACE_H_

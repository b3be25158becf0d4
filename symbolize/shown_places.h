// Places as WriteFrame takes them: demangled, and as views.
#ifndef UNSPOOL_SYMBOLIZE_SHOWN_PLACES_H_
#define UNSPOOL_SYMBOLIZE_SHOWN_PLACES_H_

#include <span>
#include <vector>

#include "base/text/frame_line.h"
#include "symbolize/names/demangler.h"
#include "symbolize/place.h"

namespace unspool::symbolize {

class ShownPlaces {
 public:
  explicit ShownPlaces(Places places) : places_(std::move(places)) {
    for (Place& place : places_) {
      place.function = Demangled(place.function);
      views_.push_back({place.function, place.file, place.line, place.column,
                        place.bytecode_index});
    }
  }
  ShownPlaces(const ShownPlaces&) = delete;
  ShownPlaces& operator=(const ShownPlaces&) = delete;

  std::span<const SourcePlace> views() const { return views_; }

 private:
  Places places_;
  std::vector<SourcePlace> views_;
};

}  // namespace unspool::symbolize

#endif  // UNSPOOL_SYMBOLIZE_SHOWN_PLACES_H_

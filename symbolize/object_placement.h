// Does to an object file the little that a linker must for its code to be
// followed.
#ifndef UNSPOOL_SYMBOLIZE_OBJECT_PLACEMENT_H_
#define UNSPOOL_SYMBOLIZE_OBJECT_PLACEMENT_H_

#include <string>

#include "symbolize/elf_file.h"

namespace unspool::symbolize {

// Gives each section that is loaded its offset in the file for an address, and
// applies the relocations. `object` is a view of `contents`, and is out of date
// afterwards. Returns false if the relocations are damaged.
bool PlaceObject(const ElfFile& object, std::string& contents);

}  // namespace unspool::symbolize

#endif  // UNSPOOL_SYMBOLIZE_OBJECT_PLACEMENT_H_

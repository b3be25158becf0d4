#include "crash/gather/type_info.h"

namespace unspool::crash {
namespace {

// __base_class_type_info.
struct BaseClass {
  bool is_virtual() const { return (offset_and_flags & 1) != 0; }
  // For a virtual base, that of the vtable's entry which holds it.
  int64_t offset() const { return offset_and_flags >> 8; }

  uint64_t type = 0;
  int64_t offset_and_flags = 0;
};

uint64_t WordAt(ByteSource& memory, uint64_t address) {
  uint64_t word = 0;
  return memory.Read(address, &word) ? word : 0;
}

// Its `type` is 0 past the last.
BaseClass BaseOf(ByteSource& memory, uint64_t type, uint32_t index) {
  char storage[48];
  const std::string_view kind =
      NameOfType(memory, WordAt(memory, WordAt(memory, type) - 8), storage);
  if (kind == "N10__cxxabiv120__si_class_type_infoE")
    return {index == 0 ? WordAt(memory, type + 16) : 0};
  uint32_t count = 0;
  BaseClass base;
  const bool exists = kind == "N10__cxxabiv121__vmi_class_type_infoE" &&
                      memory.Read(type + 20, &count) && index < count &&
                      memory.Read(type + 24 + index * sizeof base, &base);
  return exists ? base : BaseClass();
}

uint64_t SearchBases(ByteSource& memory, uint64_t type, uint64_t object,
                     std::string_view name, int& budget) {
  if (char storage[48]; NameOfType(memory, type, storage) == name)
    return object;
  for (uint32_t i = 0; budget > 0; ++i) {
    const BaseClass base = BaseOf(memory, type, i);
    if (base.type == 0) break;
    const uint64_t offset =
        base.is_virtual()
            ? WordAt(memory, WordAt(memory, object) + base.offset())
            : base.offset();
    if (const uint64_t found =
            SearchBases(memory, base.type, object + offset, name, --budget))
      return found;
  }
  return 0;
}

}  // namespace

std::string_view ReadString(ByteSource& memory, uint64_t address,
                            std::span<char> storage) {
  size_t size = 0;
  while (size < storage.size() && memory.Read(address + size, &storage[size]) &&
         storage[size] != '\0')
    ++size;
  return {storage.data(), size};
}

std::string_view NameOfType(ByteSource& memory, uint64_t type,
                            std::span<char> storage) {
  std::string_view name = ReadString(memory, WordAt(memory, type + 8), storage);
  // GCC's mark on a type that is local to its file.
  if (name.starts_with('*')) name.remove_prefix(1);
  return name;
}

uint64_t FirstBaseOf(ByteSource& memory, uint64_t type) {
  return BaseOf(memory, type, 0).type;
}

uint64_t FindBasePart(ByteSource& memory, uint64_t type, uint64_t object,
                      std::string_view name) {
  int budget = 256;
  return SearchBases(memory, type, object, name, budget);
}

}  // namespace unspool::crash

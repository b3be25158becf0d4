// A debugging information entry. Whatever cannot be read counts as absent.
#ifndef UNSPOOL_SYMBOLIZE_DWARF_DIE_H_
#define UNSPOOL_SYMBOLIZE_DWARF_DIE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "symbolize/dwarf/object.h"

namespace unspool::symbolize::dwarf {

// The value of an attribute, before any table is consulted.
struct Number {
  enum class Kind : uint8_t {
    kConstant,
    kAddress,
    kAddressIndex,
    kRangeListIndex
  };

  Kind kind;
  uint64_t value;
};

class Die {
 public:
  Die() = default;

  static Die At(const Object& object, uint64_t offset);

  explicit operator bool() const { return die_ != nullptr; }
  Dwarf_Die get() const { return die_.get(); }
  const Object& object() const { return *object_; }

  uint16_t Tag() const;
  uint64_t Offset() const;
  Die FirstChild() const;
  Die NextSibling() const;

  std::optional<Number> NumberOf(uint16_t name) const;
  uint64_t ValueOr(uint16_t name, uint64_t absent) const;
  // It lives as long as the object.
  std::string_view StringOf(uint16_t name) const;
  Die ReferenceOf(uint16_t name) const;

  // The linkage name or else the plain one, from this entry or those that it
  // stands for.
  std::string_view FunctionName() const;

 private:
  friend void ForEachUnit(
      const Object&,
      const std::function<void(const struct UnitHeader&, const Die&)>&);
  class Attribute;

  Die(const Object& object, Dwarf_Die die)
      : object_(&object), die_(die, dwarf_dealloc_die) {}

  const Object* object_ = nullptr;
  std::unique_ptr<Dwarf_Die_s, void (*)(Dwarf_Die)> die_ = {nullptr, nullptr};
};

struct UnitHeader {
  uint16_t version;
  uint16_t offset_size;
  // Pairs a skeleton with its split unit.
  uint64_t split_id;
};

// Visits the root of each unit that can have code. Call it once for an object.
void ForEachUnit(
    const Object& object,
    const std::function<void(const UnitHeader&, const Die&)>& visit);

// To find an entry, libdwarf goes along a list of units from its current one.
// Moving that forward with the lookups spares the search if they come in order.
class UnitCursor {
 public:
  // Only after ForEachUnit.
  void Approach(const Object& object, uint64_t offset);

 private:
  // Of the current unit.
  uint64_t end_ = 0;
};

}  // namespace unspool::symbolize::dwarf

#endif  // UNSPOOL_SYMBOLIZE_DWARF_DIE_H_

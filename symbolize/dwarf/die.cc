#include "symbolize/dwarf/die.h"

#include <dwarf.h>

#include <cstring>

namespace unspool::symbolize::dwarf {

class Die::Attribute {
 public:
  Attribute(const Die& die, uint16_t name) {
    if (dwarf_attr(die.get(), name, &attribute_, Error(die.object())) ==
        DW_DLV_OK) {
      dwarf_whatform(attribute_, &form_, Error(die.object()));
    }
  }
  ~Attribute() {
    if (attribute_ != nullptr) dwarf_dealloc_attribute(attribute_);
  }
  Attribute(const Attribute&) = delete;
  Attribute& operator=(const Attribute&) = delete;

  Dwarf_Attribute get() const { return attribute_; }
  // 0 if the attribute is absent.
  Dwarf_Half form() const { return form_; }

 private:
  Dwarf_Attribute attribute_ = nullptr;
  Dwarf_Half form_ = 0;
};

Die Die::At(const Object& object, uint64_t offset) {
  Dwarf_Die die = nullptr;
  if (object.debug() == nullptr ||
      dwarf_offdie_b(object.debug(), offset, true, &die, Error(object)) !=
          DW_DLV_OK)
    return {};
  return {object, die};
}

uint16_t Die::Tag() const {
  Dwarf_Half tag = 0;
  dwarf_tag(get(), &tag, Error(*object_));
  return tag;
}

uint64_t Die::Offset() const {
  Dwarf_Off offset = 0;
  dwarf_dieoffset(get(), &offset, Error(*object_));
  return offset;
}

Die Die::FirstChild() const {
  Dwarf_Die die = nullptr;
  if (dwarf_child(get(), &die, Error(*object_)) != DW_DLV_OK) return {};
  return {*object_, die};
}

Die Die::NextSibling() const {
  Dwarf_Die die = nullptr;
  if (dwarf_siblingof_b(object_->debug(), get(), true, &die, Error(*object_)) !=
      DW_DLV_OK)
    return {};
  Die sibling(*object_, die);
  // A damaged DW_AT_sibling could lead round in a circle.
  return sibling.Offset() > Offset() ? std::move(sibling) : Die();
}

std::optional<Number> Die::NumberOf(uint16_t name) const {
  const Attribute attribute(*this, name);
  Error error(*object_);
  Dwarf_Unsigned value = 0;
  const auto result = [&](int status, Number::Kind kind) {
    return status == DW_DLV_OK ? std::optional(Number{kind, value})
                               : std::nullopt;
  };
  switch (attribute.form()) {
    case 0:
      return std::nullopt;
    case DW_FORM_addr:
      return result(dwarf_formaddr(attribute.get(), &value, error),
                    Number::Kind::kAddress);
    case DW_FORM_addrx:
    case DW_FORM_addrx1:
    case DW_FORM_addrx2:
    case DW_FORM_addrx3:
    case DW_FORM_addrx4:
    case DW_FORM_GNU_addr_index:
      return result(dwarf_get_debug_addr_index(attribute.get(), &value, error),
                    Number::Kind::kAddressIndex);
    case DW_FORM_rnglistx:
      return result(dwarf_formudata(attribute.get(), &value, error),
                    Number::Kind::kRangeListIndex);
    case DW_FORM_sec_offset:
      return result(dwarf_global_formref(attribute.get(), &value, error),
                    Number::Kind::kConstant);
    case DW_FORM_sdata:
    case DW_FORM_implicit_const:
      return result(
          dwarf_formsdata(attribute.get(),
                          reinterpret_cast<Dwarf_Signed*>(&value), error),
          Number::Kind::kConstant);
    default:
      return result(dwarf_formudata(attribute.get(), &value, error),
                    Number::Kind::kConstant);
  }
}

uint64_t Die::ValueOr(uint16_t name, uint64_t absent) const {
  const std::optional<Number> number = NumberOf(name);
  return number ? number->value : absent;
}

std::string_view Die::StringOf(uint16_t name) const {
  const Attribute attribute(*this, name);
  if (attribute.form() == 0) return {};
  if (attribute.form() != DW_FORM_GNU_strp_alt &&
      attribute.form() != DW_FORM_strp_sup) {
    char* text = nullptr;
    return dwarf_formstring(attribute.get(), &text, Error(*object_)) ==
                   DW_DLV_OK
               ? text
               : "";
  }
  // libdwarf cannot open a supplement that has only strings, and makes up a
  // string when it has none.
  const Bytes& entries = object_->Section(".debug_info");
  Dwarf_Off position = 0;
  uint32_t offset = 0;
  if (object_->supplement() == nullptr ||
      dwarf_attr_offset(get(), attribute.get(), &position, Error(*object_)) !=
          DW_DLV_OK ||
      !AddressRange{0, entries.size()}.Contains(position, sizeof offset)) {
    return {};
  }
  std::memcpy(&offset, entries.data() + position, sizeof offset);
  return object_->supplement()->Section(".debug_str").StringAt(offset);
}

Die Die::ReferenceOf(uint16_t name) const {
  const Attribute attribute(*this, name);
  const Dwarf_Half form = attribute.form();
  const bool is_elsewhere = form == DW_FORM_GNU_ref_alt ||
                            form == DW_FORM_ref_sup4 ||
                            form == DW_FORM_ref_sup8;
  const Object* target = is_elsewhere ? object_->supplement() : object_;
  Dwarf_Off offset = 0;
  if (form == 0 || form == DW_FORM_ref_sig8 || target == nullptr ||
      dwarf_global_formref(attribute.get(), &offset, Error(*object_)) !=
          DW_DLV_OK) {
    return {};
  }
  return At(*target, offset);
}

std::string_view Die::FunctionName() const {
  // An instance, its abstract origin and its declaration; more with LTO.
  constexpr int kMaxLinks = 8;
  std::string_view plain;
  Die linked;
  const Die* die = this;
  for (int i = 0; i < kMaxLinks && *die; ++i, die = &linked) {
    for (const uint16_t name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name}) {
      if (const std::string_view text = die->StringOf(name); !text.empty())
        return text;
    }
    if (plain.empty()) plain = die->StringOf(DW_AT_name);
    Die origin = die->ReferenceOf(DW_AT_abstract_origin);
    linked = origin ? std::move(origin) : die->ReferenceOf(DW_AT_specification);
  }
  return plain;
}

namespace {

struct RawHeader {
  Dwarf_Half version;
  Dwarf_Half address_size;
  Dwarf_Half offset_size;
  Dwarf_Half type;
  Dwarf_Sig8 signature;
  Dwarf_Unsigned end;
};

// Moves libdwarf's current unit on. After the last, it starts again.
std::optional<RawHeader> NextUnit(const Object& object) {
  RawHeader header = {};
  Dwarf_Unsigned unused = 0;
  Dwarf_Half extension_size = 0;
  if (object.debug() == nullptr ||
      dwarf_next_cu_header_d(object.debug(), true, &unused, &header.version,
                             &unused, &header.address_size, &header.offset_size,
                             &extension_size, &header.signature, &unused,
                             &header.end, &header.type,
                             Error(object)) != DW_DLV_OK) {
    return std::nullopt;
  }
  return header;
}

}  // namespace

void ForEachUnit(
    const Object& object,
    const std::function<void(const UnitHeader&, const Die&)>& visit) {
  while (const std::optional<RawHeader> raw = NextUnit(object)) {
    Dwarf_Die root = nullptr;
    if (raw->type == DW_UT_type || raw->type == DW_UT_split_type ||
        raw->address_size != sizeof(uint64_t) ||
        dwarf_siblingof_b(object.debug(), nullptr, true, &root,
                          Error(object)) != DW_DLV_OK) {
      continue;
    }
    const Die die(object, root);
    UnitHeader header = {raw->version, raw->offset_size, 0};
    std::memcpy(&header.split_id, raw->signature.signature,
                sizeof header.split_id);
    if (header.version < 5) header.split_id = die.ValueOr(DW_AT_GNU_dwo_id, 0);
    visit(header, die);
  }
}

void UnitCursor::Approach(const Object& object, uint64_t offset) {
  while (end_ <= offset) {
    const std::optional<RawHeader> next = NextUnit(object);
    end_ = next && next->end > end_ ? next->end : UINT64_MAX;
  }
}

}  // namespace unspool::symbolize::dwarf

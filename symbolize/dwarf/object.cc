#include "symbolize/dwarf/object.h"

#include <dwarf.h>

#include <algorithm>

namespace unspool::symbolize::dwarf {
namespace {

// Locations and macros are large, and tell nothing of names or lines.
constexpr const char* kSectionNames[] = {
    ".debug_info",        ".debug_abbrev", ".debug_str",
    ".debug_str_offsets", ".debug_line",   ".debug_line_str",
    ".debug_addr",        ".debug_ranges", ".debug_rnglists",
};

}  // namespace

struct Object::Access {
  static std::vector<NamedSection>& SectionsOf(void* object) {
    return static_cast<Object*>(object)->sections_;
  }

  template <typename Index>
  static int Load(void* object, Index index, Dwarf_Small** data,
                  int* /*error*/) {
    *data = SectionsOf(object)[index].bytes.data();
    return *data == nullptr ? DW_DLV_NO_ENTRY : DW_DLV_OK;
  }
  static Dwarf_Unsigned Count(void* object) {
    return SectionsOf(object).size();
  }
  // libdwarf checks sizes and counts against what it takes for the file's size.
  static Dwarf_Unsigned SizeLimit(void* object) {
    size_t largest = 0;
    for (const NamedSection& section : SectionsOf(object))
      largest = std::max(largest, section.bytes.size());
    return largest + 4096;
  }
  static Dwarf_Small LengthSize(void* /*object*/) { return 4; }
  static Dwarf_Small PointerSize(void* /*object*/) { return 8; }

// libdwarf's interface changed when it began to number its releases.
#ifdef DW_LIBDWARF_VERSION_MAJOR
  static int Describe(void* object, Dwarf_Unsigned index,
                      Dwarf_Obj_Access_Section_a* section, int* /*error*/) {
    *section = {};
    section->as_name = SectionsOf(object)[index].name.c_str();
    section->as_size = SectionsOf(object)[index].bytes.size();
    return DW_DLV_OK;
  }

  int Start(Object* object, unsigned group, Dwarf_Error* error) {
    methods.om_get_section_info = Describe;
    methods.om_get_byte_order = [](void*) -> Dwarf_Small {
      return DW_END_little;
    };
    methods.om_get_length_size = LengthSize;
    methods.om_get_pointer_size = PointerSize;
    methods.om_get_section_count = Count;
    methods.om_load_section = Load;
    methods.om_get_filesize = SizeLimit;
    interface = {object, &methods};
    return dwarf_object_init_b(&interface, nullptr, nullptr, group,
                               &object->debug_, error);
  }

  static void Finish(Dwarf_Debug debug) { dwarf_object_finish(debug); }

  Dwarf_Obj_Access_Methods_a methods = {};
  Dwarf_Obj_Access_Interface_a interface = {};
#else
  static int Describe(void* object, Dwarf_Half index,
                      Dwarf_Obj_Access_Section* section, int* /*error*/) {
    *section = {};
    section->name = SectionsOf(object)[index].name.c_str();
    section->size = SectionsOf(object)[index].bytes.size();
    return DW_DLV_OK;
  }

  int Start(Object* object, unsigned group, Dwarf_Error* error) {
    methods.get_section_info = Describe;
    methods.get_byte_order = [](void*) { return DW_OBJECT_LSB; };
    methods.get_length_size = LengthSize;
    methods.get_pointer_size = PointerSize;
    methods.get_section_count = Count;
    methods.load_section = Load;
    interface = {object, &methods};
    return dwarf_object_init_b(&interface, nullptr, nullptr, group,
                               &object->debug_, error);
  }

  static void Finish(Dwarf_Debug debug) {
    Dwarf_Error error = nullptr;
    dwarf_object_finish(debug, &error);
  }

  Dwarf_Obj_Access_Methods methods = {};
  Dwarf_Obj_Access_Interface interface = {};
#endif
};

Status OverLimit(const ElfFile& file, const Status& room) {
  return room.Within("cannot use the debug info of '" + file.path() + "': ");
}

// The first section must be an empty one, as in ELF.
Object::Object() : sections_(1), access_(std::make_unique<Access>()) {}

Object::~Object() {
  if (debug_ != nullptr) Access::Finish(debug_);
}

StatusOr<std::unique_ptr<Object>> Object::Open(const ElfFile& file, Kind kind,
                                               const Loading& loading) {
  std::vector<std::string> names;
  for (const std::string name : kSectionNames)
    names.push_back(kind == Kind::kSplit ? name + ".dwo" : name);
  if (kind == Kind::kSplit)
    names.insert(names.end(), {".debug_cu_index", ".debug_tu_index"});

  std::unique_ptr<Object> object(new Object);
  size_t next = 0;
  Status status;
  const auto load_next = [&](const Loading& how) {
    const std::string& name = names[next++];
    const ElfFile::Section* section = file.Find(name);
    if (section == nullptr) return;
    StatusOr<Bytes> bytes = file.Load(*section, how);
    status.Update(bytes.status());
    if (bytes.ok()) object->sections_.push_back({name, *std::move(bytes)});
  };
  const auto load_rest = [&] {
    while (next < names.size() && status.ok()) load_next(loading);
  };
  // .debug_info is first, and is larger than all the others. A program that has
  // linked us may not want a thread.
  if (loading.owns_process) load_next({loading.budget, true, load_rest});
  load_rest();
  if (!status.ok()) return status;
  if (object->Section(".debug_info").size() == 0) return object;

  // libdwarf's own memory, as measured: the abbreviations once parsed, and the
  // table in which it tracks its allocations, unless it was told not to.
  const size_t overhead =
      8 * object->Section(".debug_abbrev").size() +
      (loading.owns_process ? 0 : 2 * Access::SizeLimit(object.get()));
  if (const Status room = loading.budget->MakeRoom(overhead); !room.ok())
    return OverLimit(file, room);
  object->charge_ = Charge(*loading.budget, overhead);

  const unsigned group =
      kind == Kind::kSplit ? DW_GROUPNUMBER_DWO : DW_GROUPNUMBER_BASE;
  const int result =
      object->access_->Start(object.get(), group, Error(*object));
  if (result != DW_DLV_OK) {
    return Status("libdwarf cannot open '" + file.path() +
                  "': " + object->first_error_);
  }
  return object;
}

const Bytes& Object::Section(std::string_view name) const {
  for (const NamedSection& section : sections_) {
    const std::string_view stem =
        std::string_view(section.name).substr(0, section.name.find(".dwo"));
    if (stem == name) return section.bytes;
  }
  return sections_[0].bytes;
}

Error::~Error() {
  if (error_ == nullptr) return;
  if (object_.first_error_.empty()) object_.first_error_ = dwarf_errmsg(error_);
  dwarf_dealloc_error(object_.debug_, error_);
}

}  // namespace unspool::symbolize::dwarf

#include "profile/format/flame_graph.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/text/escaping.h"
#include "base/text/text_writer.h"
#include "profile/format/call_tree.h"
#include "profile/format/shown_name.h"

namespace unspool::profile {

// flame_graph.html, with flame_graph.js in it.
extern const char kFlameGraphPage[];

namespace {

std::string DataOf(const Profile& profile) {
  const CallTree tree(profile);
  std::string data;
  TextWriter out(&data);
  out.Put("{\"program\":")
      .JsonString(Escaped(profile.program))
      .Put(",\"event\":")
      .JsonString(Escaped(profile.event));
  const Unit unit = UnitNamed(profile.unit);
  out.Put(",\"unit\":").JsonString(Escaped(profile.unit));
  out.Put(",\"quantity\":").Decimal(static_cast<int>(unit.quantity));
  out.Put(absl::StrFormat(",\"unitSize\":%.17g", unit.size));
  std::string total = profile.AmountOfEvent(profile.TotalWeight());
  if (profile.event != "samples" && profile.TotalCount() != 0)
    absl::StrAppend(&total, ", ", profile.TotalCount(), " samples");
  out.Put(",\"total\":").JsonString(total);
  out.Put(",\"withoutStack\":").Decimal(tree.nodes[0].self);
  out.Put(",\"notes\":[");
  const std::vector<std::string> notes = profile.ShownNotes();
  for (const std::string& note : notes)
    out.Put(&note == notes.data() ? "" : ",").JsonString(Escaped(note));
  out.Put("],\"functions\":[");
  for (const CallTree::Function& function : tree.functions) {
    out.Put(&function == tree.functions.data() ? "[" : ",[")
        .JsonString(ShownName(function.name));
    out.Put(',').Decimal(static_cast<int>(function.kind)).Put(']');
  }
  // The depth, function and own weight of each node, parents first.
  out.Put("],\"nodes\":[");
  const char* separator = "";
  tree.Walk(
      [&](const CallTree::Node& node, size_t depth) {
        out.Put(std::exchange(separator, ","))
            .Decimal(depth)
            .Put(',')
            .Decimal(node.function)
            .Put(',')
            .Decimal(node.self);
      },
      [](const CallTree::Node&) {});
  out.Put("]}").Flush();
  // Nothing in a script element may look like a tag.
  return absl::StrReplaceAll(data, {{"<", "\\u003c"}});
}

}  // namespace

std::string WriteFlameGraph(const Profile& profile) {
  return absl::StrReplaceAll(kFlameGraphPage, {{"@DATA@", DataOf(profile)}});
}

}  // namespace unspool::profile

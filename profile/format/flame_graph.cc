#include "profile/format/flame_graph.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/text/escaping.h"
#include "base/text/text_writer.h"
#include "profile/difference.h"
#include "profile/format/call_tree.h"
#include "profile/format/shown_name.h"

namespace unspool::profile {

// flame_graph.html, with flame_graph.js in it.
extern const char kFlameGraphPage[];

namespace {

void WriteNumbers(TextWriter& out, const std::vector<uint64_t>& numbers) {
  out.Put('[');
  for (const uint64_t& number : numbers)
    out.Put(&number == numbers.data() ? "" : ",").Decimal(number);
  out.Put(']');
}

void WriteTexts(TextWriter& out, const std::vector<std::string>& texts) {
  out.Put('[');
  for (const std::string& text : texts)
    out.Put(&text == texts.data() ? "" : ",").JsonString(text);
  out.Put(']');
}

// flame_graph.js says what these lists hold.
void WriteStacks(TextWriter& out, const Profile& profile) {
  const CallTree tree(profile, CallTree::Grain::kLines);
  std::vector<std::string> names;
  std::vector<std::string> files;
  std::map<std::string, size_t> file_numbers;
  std::vector<uint64_t> kinds;
  std::vector<uint64_t> places;
  const CallTree::Function* last = nullptr;
  for (const CallTree::Function& place : tree.functions) {
    if (last == nullptr || last->name != place.name ||
        last->kind != place.kind) {
      names.push_back(ShownName(place.name));
      kinds.push_back(static_cast<uint64_t>(place.kind));
    }
    last = &place;
    const auto [file, is_new] =
        file_numbers.try_emplace(place.file, files.size());
    if (is_new) files.push_back(ShownPath(place.file));
    places.insert(places.end(), {names.size() - 1, file->second, place.line});
  }
  std::vector<uint64_t> nodes;
  for (size_t i = 0; i < tree.nodes.size(); ++i)
    nodes.insert(nodes.end(),
                 {i - tree.nodes[i].parent, tree.nodes[i].function});
  const bool is_difference = HasBaselineBeside(profile);
  std::vector<uint64_t> samples;
  for (size_t i = 0; i < profile.samples.size(); ++i) {
    const Sample& sample = profile.samples[i];
    samples.insert(samples.end(),
                   {tree.leaves[i], sample.thread, sample.weight,
                    is_difference ? Magnitude(sample.values[0]) : 0});
  }
  std::vector<std::string> thread_names;
  std::vector<uint64_t> thread_ids;
  for (const Thread& thread : profile.threads) {
    thread_names.push_back(Escaped(thread.name));
    thread_ids.push_back(thread.id);
  }
  out.Put(",\"isDifference\":").Put(is_difference ? "true" : "false");
  WriteTexts(out.Put(",\"names\":"), names);
  WriteNumbers(out.Put(",\"kinds\":"), kinds);
  WriteTexts(out.Put(",\"files\":"), files);
  WriteNumbers(out.Put(",\"places\":"), places);
  WriteNumbers(out.Put(",\"nodes\":"), nodes);
  WriteNumbers(out.Put(",\"samples\":"), samples);
  WriteTexts(out.Put(",\"threadNames\":"), thread_names);
  WriteNumbers(out.Put(",\"threadIds\":"), thread_ids);
}

std::string DataOf(const Profile& profile) {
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
  std::vector<std::string> notes = profile.ShownNotes();
  for (std::string& note : notes) note = Escaped(note);
  WriteTexts(out.Put(",\"notes\":"), notes);
  WriteStacks(out, profile);
  out.Put('}').Flush();
  // Nothing in a script element may look like a tag.
  return absl::StrReplaceAll(data, {{"<", "\\u003c"}});
}

}  // namespace

std::string WriteFlameGraph(const Profile& profile) {
  return absl::StrReplaceAll(kFlameGraphPage, {{"@DATA@", DataOf(profile)}});
}

}  // namespace unspool::profile

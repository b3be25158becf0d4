#include "cli/symbolize/report_lookup.h"

#include <algorithm>

#include "cli/terminal.h"
#include "elf/vdso.h"
#include "symbolize/hex.h"

namespace unspool::cli {

std::string_view FirstLine(std::string_view text) {
  const size_t end = std::min(text.find_first_of("\r\n"), text.size());
  const size_t after = std::min(text.find_first_not_of('\r', end), text.size());
  return text.substr(
      0, after < text.size() && text[after] == '\n' ? after + 1 : after);
}

size_t ReportLookup::AddModule(std::string path, std::string_view build_id) {
  modules_.push_back({{std::move(path), symbolize::BytesOfHex(build_id)}, {}});
  return modules_.size() - 1;
}

void ReportLookup::Run(const Lookup& lookup) {
  for (auto& [source, places] : modules_) {
    if (places.empty() || source.path == elf::kVdsoName) continue;
    if (source.build_id.empty()) {
      Say("'" + source.path +
          "' has no build ID, so no file can be shown to match it; link with "
          "--build-id");
      continue;
    }
    Request request = {source, {}};
    for (const auto& entry : places) request.addresses.push_back(entry.first);
    std::vector<symbolize::Places> found = lookup(request);
    for (size_t i = 0; i < found.size(); ++i)
      places[request.addresses[i]] = std::move(found[i]);
  }
}

const symbolize::Places* ReportLookup::Improved(size_t module, uint64_t offset,
                                                size_t place_count,
                                                bool has_function,
                                                bool has_line) const {
  const symbolize::Places& found = modules_[module].places.at(offset);
  if (found.empty()) return nullptr;
  const bool finds_function = !found.back().function.empty();
  const bool finds_line = std::ranges::any_of(
      found, [](const auto& place) { return place.line != 0; });
  const bool loses = found.size() < place_count ||
                     (has_function && !finds_function) ||
                     (has_line && !finds_line);
  const bool gains = found.size() > place_count ||
                     (finds_function && !has_function) ||
                     (finds_line && !has_line);
  return gains && !loses ? &found : nullptr;
}

}  // namespace unspool::cli

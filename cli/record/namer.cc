#include "cli/record/namer.h"

#include <set>

namespace unspool::cli {

symbolize::Answer Namer::Symbolize(const Request& request) {
  // The symbolizer's cache knows a file with no build ID only by its path.
  const symbolize::ModuleSource& source = request.source;
  if (!symbolizer_ ||
      (source.stamp != 0 &&
       stamps_.try_emplace(source.path, source.stamp).first->second !=
           source.stamp)) {
    symbolizer_.emplace(options_);
    stamps_ = {{source.path, source.stamp}};
  }
  return symbolizer_->Find(request);
}

profile::Profile Namer::Name(decltype(&profile::Builder::Finish) make,
                             profile::Builder& builder,
                             const std::function<void()>& meanwhile) {
  std::set<std::string> problems;
  profile::Profile profile =
      (builder.*make)([&](const symbolize::ModuleSource& source,
                          const std::vector<uint64_t>& addresses) {
        if (meanwhile) meanwhile();
        symbolize::Answer answer = Symbolize({source, addresses});
        if (!answer.problem.ok()) problems.emplace(answer.problem.message());
        return answer;
      });
  for (const std::string& problem : problems)
    profile.notes.push_back("Names or lines may be missing: " + problem + ".");
  return profile;
}

}  // namespace unspool::cli

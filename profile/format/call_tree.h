// A profile's stacks by function name, merged from the root.
#ifndef UNSPOOL_PROFILE_FORMAT_CALL_TREE_H_
#define UNSPOOL_PROFILE_FORMAT_CALL_TREE_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace unspool::profile {

struct CallTree {
  enum class Kind : uint8_t { kNative, kGenerated, kCutOff, kKernel };
  enum class Grain : bool { kFunctions, kLines };

  struct Function {
    std::string name;
    Kind kind;
    // With Grain::kLines, each line of a function is an entry of its own.
    std::string file = {};
    uint32_t line = 0;

    auto operator<=>(const Function&) const = default;
  };

  struct Node {
    uint32_t function = 0;
    uint32_t parent = 0;
    // These are negative only in a difference of profiles.
    int64_t self = 0;
    int64_t total = 0;
    // By function.
    std::map<uint32_t, uint32_t> children = {};
  };

  explicit CallTree(const Profile& profile, Grain grain = Grain::kFunctions);

  // Calls enter(node, depth) and leave(node) below the root, in order of name.
  // It does not recurse, since a file can make stacks of any depth.
  template <typename Enter, typename Leave>
  void Walk(Enter enter, Leave leave) const {
    std::vector<
        std::pair<const Node*, std::map<uint32_t, uint32_t>::const_iterator>>
        path = {{nodes.data(), nodes[0].children.begin()}};
    while (!path.empty()) {
      auto& [node, next] = path.back();
      if (next == node->children.end()) {
        if (path.size() > 1) leave(*node);
        path.pop_back();
        continue;
      }
      const Node& child = nodes[next++->second];
      enter(child, path.size() - 1);
      path.emplace_back(&child, child.children.begin());
    }
  }

  // In order of name.
  std::vector<Function> functions;
  // The first is the root, which is no function. Its own weight is that of the
  // samples with no stack.
  // A node comes after its parent.
  std::vector<Node> nodes = {{}};
  // For each of the profile's samples.
  std::vector<uint32_t> leaves;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_FORMAT_CALL_TREE_H_

#include "base/range_index.h"

#include <algorithm>

#include "base/scratch_vector.h"

namespace unspool {

// An element of the root. Its leaf holds the entries that start at or after
// `first`, and before the next child's. The first child's is 0.
struct RangeIndex::Child {
  uint64_t first;
  Block* leaf;
};

namespace {

constexpr size_t kMaxLeafEntries = 64;
constexpr int kMaxAttempts = 64;

// How many elements have a first word of at most `key`.
template <typename Element>
size_t CountUpTo(const BlockView& node, uint64_t key) {
  size_t count = node.size() / sizeof(Element);
  if (count == 0) return 0;
  size_t low = 0;
  while (count > 1) {
    const size_t half = count / 2;
    low +=
        node.Load<uint64_t>((low + half) * sizeof(Element)) <= key ? half : 0;
    count -= half;
  }
  return low + (node.Load<uint64_t>(low * sizeof(Element)) <= key ? 1 : 0);
}

template <typename Element>
size_t CountOf(const BlockView& node) {
  return node.size() / sizeof(Element);
}

template <typename Element>
Element ElementAt(const BlockView& node, size_t index) {
  return node.LoadStruct<Element>(index * sizeof(Element));
}

Block* CreateLeaf(const WriterLock& lock,
                  std::span<const RangeIndex::Entry> entries) {
  return Block::Create(lock, {{reinterpret_cast<const uint8_t*>(entries.data()),
                               entries.size_bytes()}});
}

}  // namespace

RangeIndex::Attempt RangeIndex::FindLastStartingBy(uint64_t address,
                                                   Found* found) const {
  // Pairs with the release in ReplaceChild.
  const Block* root_block = root_.load(std::memory_order_acquire);
  if (root_block == nullptr) return Attempt::kAbsent;
  const BlockView root(root_block);
  // Each view is checked against the pointer that led to it. Otherwise the
  // block might have been freed and put to another use in between.
  if (root_.load(std::memory_order_acquire) != root_block) {
    return Attempt::kOvertaken;
  }

  // A range may reach past the start of the next child, so this may step back.
  for (size_t child = CountUpTo<Child>(root, address); child-- > 0;) {
    const size_t slot = child * sizeof(Child) + offsetof(Child, leaf);
    const uint64_t leaf_address = root.LoadLatest(slot);
    if (!root.intact()) return Attempt::kOvertaken;
    const BlockView leaf(reinterpret_cast<const Block*>(leaf_address));
    if (root.LoadLatest(slot) != leaf_address || !root.intact()) {
      return Attempt::kOvertaken;
    }

    for (size_t index = CountUpTo<Entry>(leaf, address); index-- > 0;) {
      const auto entry = ElementAt<Entry>(leaf, index);
      if (entry.range.empty()) continue;
      if (!leaf.intact()) return Attempt::kOvertaken;
      *found = {entry.range, BlockView(entry.value)};
      // A value is older than its leaf. A younger block has taken its place.
      const uint64_t stamp = found->value.stamp();
      return stamp != 0 && stamp < leaf.stamp() ? Attempt::kFound
                                                : Attempt::kOvertaken;
    }
    // Empty ranges prove nothing in a leaf that has been replaced: the entry
    // may have moved within the new one.
    if (!leaf.intact() || root.LoadLatest(slot) != leaf_address) {
      return Attempt::kOvertaken;
    }
  }
  return root.intact() ? Attempt::kAbsent : Attempt::kOvertaken;
}

RangeIndex::Answer RangeIndex::Find(uint64_t address, Found* found) const {
  for (int attempts = 0; attempts < kMaxAttempts; ++attempts) {
    const Attempt attempt = FindLastStartingBy(address, found);
    if (attempt == Attempt::kOvertaken) continue;
    return attempt == Attempt::kFound && found->range.Contains(address)
               ? Answer::kFound
               : Answer::kAbsent;
  }
  return Answer::kBusy;
}

std::optional<RangeIndex::Entry> RangeIndex::LastOverlap(
    const WriterLock&, AddressRange range) const {
  Found found;
  if (range.empty() ||
      FindLastStartingBy(range.end - 1, &found) != Attempt::kFound ||
      found.range.end <= range.start) {
    return std::nullopt;
  }
  return Entry{found.range, const_cast<Block*>(found.value.block())};
}

bool RangeIndex::Insert(const WriterLock& lock, Entry entry) {
  Block* const root_block = root_.load(std::memory_order_relaxed);
  BlockView root;
  BlockView leaf;
  size_t index = 0;
  Child child = {0, nullptr};
  if (root_block != nullptr) {
    root = BlockView(root_block);
    index = CountUpTo<Child>(root, entry.range.start) - 1;
    child = ElementAt<Child>(root, index);
    leaf = BlockView(child.leaf);
  }

  Entry entries[kMaxLeafEntries + 1];
  size_t count = 0;
  const size_t position = CountUpTo<Entry>(leaf, entry.range.start);
  for (size_t i = 0; i <= CountOf<Entry>(leaf); ++i) {
    if (i == position) entries[count++] = entry;
    const auto old = ElementAt<Entry>(leaf, i);
    if (!old.range.empty() && old.range.start != entry.range.start) {
      entries[count++] = old;
    }
  }

  const bool split = count > kMaxLeafEntries;
  const std::span<const Entry> lower(entries, split ? count / 2 : count);
  const std::span<const Entry> upper(entries + lower.size(), entries + count);
  Child children[2] = {{child.first, CreateLeaf(lock, lower)}, {}};
  if (split) children[1] = {upper[0].range.start, CreateLeaf(lock, upper)};

  bool published =
      children[0].leaf != nullptr && (!split || children[1].leaf != nullptr);
  if (published && !split && root_block != nullptr) {
    root_block->Store(lock, index * sizeof(Child) + offsetof(Child, leaf),
                      reinterpret_cast<uint64_t>(children[0].leaf));
  } else if (published) {
    published = ReplaceChild(lock, root, index, {children, split ? 2U : 1U});
  }
  if (!published) {
    for (const Child& unused : children) {
      if (unused.leaf != nullptr) Block::Destroy(lock, unused.leaf);
    }
    return false;
  }
  Retire(lock, child.leaf);
  return true;
}

bool RangeIndex::Remove(const WriterLock& lock, uint64_t start,
                        const Block* value) {
  if (empty()) return false;
  const BlockView root(root_.load(std::memory_order_relaxed));
  const size_t index = CountUpTo<Child>(root, start) - 1;
  Block* const leaf_block = ElementAt<Child>(root, index).leaf;
  const BlockView leaf(leaf_block);

  const size_t count = CountUpTo<Entry>(leaf, start);
  if (count == 0) return false;
  const auto entry = ElementAt<Entry>(leaf, count - 1);
  if (entry.range.start != start || entry.range.empty() ||
      entry.value != value) {
    return false;
  }
  leaf_block->Store(
      lock, (count - 1) * sizeof(Entry) + offsetof(AddressRange, end), start);

  for (size_t i = 0; i < CountOf<Entry>(leaf); ++i) {
    if (!ElementAt<Entry>(leaf, i).range.empty()) return true;
  }
  // If this fails, the leaf of empty ranges stays and does no harm.
  if (ReplaceChild(lock, root, index, {})) Retire(lock, leaf_block);
  return true;
}

bool RangeIndex::ReplaceChild(const WriterLock& lock, const BlockView& root,
                              size_t index,
                              std::span<const Child> replacements) {
  ScratchVector<Child> children;
  for (size_t i = 0; i < index; ++i) children.Append(ElementAt<Child>(root, i));
  children.Append(replacements);
  for (size_t i = index + 1; i < CountOf<Child>(root); ++i) {
    children.Append(ElementAt<Child>(root, i));
  }
  if (!children.ok()) return false;

  Block* new_root = nullptr;
  if (!children.empty()) {
    children[0].first = 0;
    new_root = Block::Create(lock, {children.bytes()});
    if (new_root == nullptr) return false;
  }
  Retire(lock, root_.exchange(new_root, std::memory_order_release));
  return true;
}

void RangeIndex::Retire(const WriterLock& lock, Block* node) {
  if (node == nullptr) return;
  Block*& slot = retired_[next_retired_++ % kRetiredNodes];
  if (slot != nullptr) Block::Destroy(lock, slot);
  slot = node;
}

}  // namespace unspool

#include "base/sync/range_index.h"

#include <algorithm>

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
template <typename Element, typename Node>
size_t CountUpTo(const Node& node, uint64_t key) {
  size_t count = node.size() / sizeof(Element);
  if (count == 0) return 0;
  size_t low = 0;
  while (count > 1) {
    const size_t half = count / 2;
    low += node.template Load<uint64_t>((low + half) * sizeof(Element)) <= key
               ? half
               : 0;
    count -= half;
  }
  return low +
         (node.template Load<uint64_t>(low * sizeof(Element)) <= key ? 1 : 0);
}

// A node in another address space, with what CountUpTo needs of a BlockView.
class ForeignNode {
 public:
  ForeignNode(MemoryReader memory, uint64_t block)
      : memory_(memory),
        contents_(block + sizeof(Block)),
        header_(Block::HeaderAt(memory, block).value_or(Block::Header{})) {}

  uint64_t stamp() const { return header_.stamp; }
  size_t size() const { return header_.size; }

  template <typename T>
  T Load(size_t offset) const {
    T value = {};
    return memory_.Read(contents_ + offset, &value) ? value : T{};
  }

 private:
  MemoryReader memory_;
  uint64_t contents_;
  Block::Header header_;
};

template <typename Element>
std::span<const Element> ElementsOf(const WriterLock& lock, const Block* node) {
  if (node == nullptr) return {};
  const std::span<const uint8_t> bytes = node->contents(lock);
  return {reinterpret_cast<const Element*>(bytes.data()),
          bytes.size() / sizeof(Element)};
}

template <typename Element>
std::span<const uint8_t> BytesOfAll(std::span<const Element> elements) {
  return {reinterpret_cast<const uint8_t*>(elements.data()),
          elements.size_bytes()};
}

}  // namespace

RangeIndex::Attempt RangeIndex::FindLastStartingBy(uint64_t address,
                                                   Found* found) const {
  // Pairs with the release in ReplaceRoot.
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
    if (leaf_address == 0 || !root.intact()) return Attempt::kOvertaken;
    const BlockView leaf(reinterpret_cast<const Block*>(leaf_address));
    if (root.LoadLatest(slot) != leaf_address || !root.intact()) {
      return Attempt::kOvertaken;
    }

    for (size_t index = CountUpTo<Entry>(leaf, address); index-- > 0;) {
      const auto entry = leaf.LoadStruct<Entry>(index * sizeof(Entry));
      if (entry.range.empty()) continue;
      if (entry.value == nullptr || !leaf.intact()) {
        return Attempt::kOvertaken;
      }
      *found = {entry.range, BlockView(entry.value)};
      // A value is always created before its leaf. A later stamp means that the
      // value was freed and its block reused.
      const uint64_t stamp = found->value.stamp();
      return stamp != 0 && stamp < leaf.stamp() ? Attempt::kFound
                                                : Attempt::kOvertaken;
    }
    if (!leaf.intact()) return Attempt::kOvertaken;
  }
  return root.intact() ? Attempt::kAbsent : Attempt::kOvertaken;
}

RangeIndex::Answer RangeIndex::Find(uint64_t address, Found* found) const {
  for (int attempts = 0; attempts < kMaxAttempts; ++attempts) {
    // Pairs with the increment in Remove.
    const uint64_t removals = removals_.load(std::memory_order_acquire);
    const Attempt attempt = FindLastStartingBy(address, found);
    if (attempt == Attempt::kOvertaken) continue;
    if (attempt == Attempt::kFound && found->range.Contains(address)) {
      return Answer::kFound;
    }
    // An entry that is being moved can be missed at its new place, and then be
    // gone from its old one. intact() has ordered those reads before this one.
    if (removals_.load(std::memory_order_relaxed) == removals)
      return Answer::kAbsent;
  }
  return Answer::kBusy;
}

std::optional<RangeIndex::ForeignEntry> RangeIndex::FindElsewhere(
    MemoryReader memory, uint64_t index, uint64_t address) {
  // Only a leaf whose ranges are all removed is passed over, and few of those
  // stay.
  constexpr int kMaxLeaves = 64;
  uint64_t root_address = 0;
  if (!memory.Read(index + offsetof(RangeIndex, root_), &root_address) ||
      root_address == 0)
    return std::nullopt;
  const ForeignNode root(memory, root_address);
  size_t child = CountUpTo<Child>(root, address);
  for (int i = 0; i < kMaxLeaves && child-- > 0; ++i) {
    const ForeignNode leaf(memory, root.Load<uint64_t>(child * sizeof(Child) +
                                                       offsetof(Child, leaf)));
    if (leaf.size() > kMaxLeafEntries * sizeof(Entry)) break;
    for (size_t place = CountUpTo<Entry>(leaf, address); place-- > 0;) {
      const auto entry = leaf.Load<Entry>(place * sizeof(Entry));
      if (entry.range.empty()) continue;
      if (!entry.range.Contains(address)) return std::nullopt;
      return ForeignEntry{entry.range, reinterpret_cast<uint64_t>(entry.value),
                          leaf.stamp()};
    }
  }
  return std::nullopt;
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

// The child that an entry with this start belongs to.
size_t RangeIndex::ChildFor(std::span<const Child> children, uint64_t start) {
  return std::ranges::upper_bound(children, start, {}, &Child::first) -
         children.begin() - 1;
}

bool RangeIndex::Insert(const WriterLock& lock, Entry entry) {
  Block* const root = root_.load(std::memory_order_relaxed);
  const auto children = ElementsOf<Child>(lock, root);
  const size_t index =
      root == nullptr ? 0 : ChildFor(children, entry.range.start);
  const Child old = root == nullptr ? Child{0, nullptr} : children[index];

  Entry entries[kMaxLeafEntries + 1];
  size_t count = 0;
  size_t position = 0;
  for (const Entry& other : ElementsOf<Entry>(lock, old.leaf)) {
    if (other.range.empty() || other.range.start == entry.range.start) continue;
    // Those above the new entry leave a gap for it.
    const bool below = other.range.start < entry.range.start;
    entries[count + (below ? 0 : 1)] = other;
    position += below ? 1 : 0;
    ++count;
  }
  entries[position] = entry;
  ++count;

  const bool split = count > kMaxLeafEntries;
  const std::span<const Entry> lower(entries, split ? count / 2 : count);
  const std::span<const Entry> upper(entries + lower.size(), entries + count);
  Child made[2] = {{old.first, Block::Create(lock, {BytesOfAll(lower)})}, {}};
  if (split)
    made[1] = {upper[0].range.start, Block::Create(lock, {BytesOfAll(upper)})};

  bool published =
      made[0].leaf != nullptr && (!split || made[1].leaf != nullptr);
  if (published && !split && root != nullptr) {
    root->Store(lock, index * sizeof(Child) + offsetof(Child, leaf),
                reinterpret_cast<uint64_t>(made[0].leaf));
  } else if (published) {
    published =
        ReplaceRoot(lock, children.first(index), {made, split ? 2U : 1U},
                    children.subspan(root == nullptr ? 0 : index + 1));
  }
  if (!published) {
    for (const Child& unused : made) {
      if (unused.leaf != nullptr) Block::Destroy(lock, unused.leaf);
    }
    return false;
  }
  Retire(lock, old.leaf);
  return true;
}

bool RangeIndex::Remove(const WriterLock& lock, uint64_t start,
                        const Block* value) {
  if (empty()) return false;
  const auto children =
      ElementsOf<Child>(lock, root_.load(std::memory_order_relaxed));
  const size_t index = ChildFor(children, start);
  Block* const leaf = children[index].leaf;
  const auto entries = ElementsOf<Entry>(lock, leaf);
  const auto entry = std::ranges::partition_point(
      entries,
      [start](const Entry& other) { return other.range.start < start; });
  if (entry == entries.end() || entry->range.start != start ||
      entry->range.empty() || entry->value != value) {
    return false;
  }
  removals_.fetch_add(1, std::memory_order_release);
  leaf->Store(
      lock,
      (entry - entries.begin()) * sizeof(Entry) + offsetof(AddressRange, end),
      start);
  if (!std::ranges::all_of(entries, &AddressRange::empty, &Entry::range))
    return true;

  // The first child stands for all addresses below it too.
  std::span<const Child> after = children.subspan(index + 1);
  const bool renews_first = index == 0 && !after.empty();
  const Child first = {0, renews_first ? after[0].leaf : nullptr};
  // If this fails, the leaf of empty ranges stays and does no harm.
  if (ReplaceRoot(lock, children.first(index), {&first, renews_first ? 1U : 0U},
                  after.subspan(renews_first ? 1 : 0))) {
    Retire(lock, leaf);
  }
  return true;
}

bool RangeIndex::ReplaceRoot(const WriterLock& lock,
                             std::span<const Child> before,
                             std::span<const Child> middle,
                             std::span<const Child> after) {
  Block* root = nullptr;
  if (before.size() + middle.size() + after.size() != 0) {
    root = Block::Create(
        lock, {BytesOfAll(before), BytesOfAll(middle), BytesOfAll(after)});
    if (root == nullptr) return false;
  }
  Retire(lock, root_.exchange(root, std::memory_order_release));
  return true;
}

void RangeIndex::Retire(const WriterLock& lock, Block* node) {
  if (node == nullptr) return;
  Block*& slot = retired_[next_retired_++ % kRetiredNodes];
  if (slot != nullptr) Block::Destroy(lock, slot);
  slot = node;
}

}  // namespace unspool

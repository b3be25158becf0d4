// Ordinary C++, to be built with no unwind tables.
#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace {

using Variables = std::unordered_map<char, long>;

struct Node {
  virtual ~Node() = default;
  virtual long Evaluate(const Variables& variables) const = 0;
};

struct Leaf : Node {
  explicit Leaf(char text) : symbol(text) {}
  long Evaluate(const Variables& variables) const override {
    return symbol <= '9' ? symbol - '0' : variables.at(symbol);
  }
  char symbol;
};

struct Negation : Node {
  long Evaluate(const Variables& variables) const override {
    return -operand->Evaluate(variables);
  }
  std::unique_ptr<Node> operand;
};

struct Binary : Node {
  long Evaluate(const Variables& variables) const override {
    const long a = left->Evaluate(variables);
    switch (symbol) {
      case '*':
        return a * right->Evaluate(variables);
      case '+':
        return a + right->Evaluate(variables);
      case ',':
        return right->Evaluate(variables);
      case '-':
        return a - right->Evaluate(variables);
      case '/':
        return a / (right->Evaluate(variables) | 1);
      case '&':
        return a & right->Evaluate(variables);
      case '%':
        return a % (right->Evaluate(variables) | 1);
      default:
        std::abort();
    }
  }
  char symbol = 0;
  std::unique_ptr<Node> left;
  std::unique_ptr<Node> right;
};

// Of an expression in prefix notation.
std::unique_ptr<Node> Parse(std::string_view& text) {
  const char symbol = text.front();
  text.remove_prefix(1);
  if (symbol == '~') {
    auto node = std::make_unique<Negation>();
    node->operand = Parse(text);
    return node;
  }
  if (symbol >= '0') return std::make_unique<Leaf>(symbol);
  auto node = std::make_unique<Binary>();
  node->symbol = symbol;
  node->left = Parse(text);
  node->right = Parse(text);
  return node;
}

[[gnu::noinline]] void Repeat(int count, const std::function<void(int)>& body) {
  for (int i = 0; i < count; ++i) body(i);
}

}  // namespace

// Returns how many different values the expression takes for x below `count`.
extern "C" long CountValues(const char* expression, int count) {
  std::string_view text = expression;
  const std::unique_ptr<Node> tree = Parse(text);
  Variables variables = {{'y', 7}};
  std::vector<std::string> values;
  Repeat(count, [&](int x) {
    variables['x'] = x;
    values.push_back("value " + std::to_string(tree->Evaluate(variables)));
  });
  std::stable_sort(values.begin(), values.end(), std::greater<>());
  std::map<std::string, int> counts;
  for (const std::string& value : values) ++counts[value];
  return static_cast<long>(counts.size());
}

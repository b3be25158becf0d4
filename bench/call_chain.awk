# Writes `count` functions for call_chain.h. They differ in frame size, saved
# registers and code size, so their rules and addresses spread as in real code.

# The Lehmer generator: every awk gives the same numbers, unlike with rand().
function below(limit) {
  seed = seed * 16807 % 2147483647
  return seed % limit
}

# Mostly small, now and then large.
function skewed(unit, doublings) {
  return unit * (1 + below(2 ^ below(doublings + 1)))
}

function write_link(number, live, i) {
  printf "void Link%d(Step* step) {\n", number
  printf "  volatile char locals[%d];\n", skewed(16, 6)
  printf "  locals[0] = 0;\n"
  printf "  step->return_address = __builtin_return_address(0);\n"
  # Values that live across the call take up callee-saved registers.
  live = below(7)
  for (i = 0; i < live; i++) printf "  const long live%d = zero;\n", i
  printf "  step[1].link(step + 1);\n"
  for (i = 0; i < live; i++) printf "  zero = live%d;\n", i
  # Padding that never runs. The number keeps like functions from being merged.
  printf "  if (locals[0]) asm volatile(\".skip %d /* %d */\");\n", skewed(32, 6), number
  printf "}\n"
}

BEGIN {
  seed = 20240229
  print "#include \"bench/call_chain.h\""
  print "namespace unspool::bench {"
  print "namespace {"
  print "volatile long zero;"
  for (n = 0; n < count; n++) write_link(n)
  print "const Link kLinks[] = {"
  for (n = 0; n < count; n++) printf "  Link%d,\n", n
  print "};"
  print "}"
  print "std::span<const Link> LINKS() { return kLinks; }"
  print "}"
}

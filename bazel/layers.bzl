"""The order of the folders. Each may use only those that come before it."""

_LAYERS = [
    "base",
    "base/text",
    "base/os",
    "base/memory",
    "base/sync",
    "elf",
    "cfi",
    "analysis",
    "jitreg",
    "jitreg/object",
    "jitreg/gdb",
    "jitreg/registry",
    "jitreg/perf",
    "unwind/modules",
    "unwind/jit",
    "unwind/runtimes",
    "unwind/fallback",
    # Its :address_space comes before the four above.
    "unwind",
    "unwind/self",
    "unwind/self/stacks",
    "unwind/api",
    "symbolize",
    "remote",
    "remote/proc",
    "remote/core",
    "crash/format",
    "crash/gather",
    "crash/context",
    "crash/handler",
    "profile",
    "profile/inside",
    "profile/heap",
    "profile/format",
    "profile/collect",
    "profile/outside",
    "profile/calls",
]

def later_layers(layer):
    """Returns the visibility of a target in that folder."""
    return ["//%s:__pkg__" % later for later in _LAYERS[_LAYERS.index(layer) + 1:]] + [
        "//:__pkg__",
    ] + ["//%s:__subpackages__" % user for user in ["bench", "cli", "fuzz", "interpose", "tests"]]

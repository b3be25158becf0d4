"""Libraries that tests load, built with exactly the flags that they name."""

def fixture_library(name, src, flags, compiler = "gcc", hdrs = [], tags = []):
    """Builds NAME.so from one source file.

    Bazel's toolchain is passed by, because it has one compiler and adds frame
    pointers, sanitizers and eager binding to whatever it builds.

    Args:
      name: The target, and the stem of the library's file name.
      src: A C, C++ or assembly file.
      flags: Compiler and linker flags.
      compiler: The command to run.
      hdrs: The headers that src includes.
      tags: As for any target.
    """
    native.genrule(
        name = name,
        tags = tags,
        testonly = True,
        srcs = [src] + hdrs,
        outs = [name + ".so"],
        cmd = "%s -shared -fPIC -Wall -Wextra -I. $(location %s) %s -o $@" % (compiler, src, " ".join(flags)),
    )

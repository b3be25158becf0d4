"""What MODULE.bazel uses in place of a call in WORKSPACE."""

load(":system_libraries.bzl", "unspool_dependencies")

def _system_impl(_):
    unspool_dependencies()

system = module_extension(implementation = _system_impl)

#!/usr/bin/env bash
# offline_registry.sh FOLDER INSTALL_BASE: makes a registry with which Bazel 7 needs no
# network. It has empty stand-ins for the modules that Bazel itself asks for.
set -euo pipefail
registry=$1

for module in apple_support@1.23.1 buildozer@7.1.2 platforms@0.0.7 platforms@0.0.9 protobuf@3.19.6 \
  rules_cc@0.0.11 rules_java@7.6.5 rules_license@0.0.3 rules_proto@4.0.0 rules_python@0.22.1 zlib@1.3.1.bcr.3; do
  name=${module%@*} entry=$registry/modules/${module/@//} sources=$registry/sources/${module%@*}
  mkdir -p "$entry" "$sources"
  touch "$sources/BUILD"
  echo "module(name = '$name', version = '${module#*@}')" >"$entry/MODULE.bazel"
  if [[ $module == platforms@0.0.9 ]]; then
    cp -r "$2"/platforms/{BUILD,cpu,host,os} "$sources"
    echo 'use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")' >>"$entry/MODULE.bazel"
  fi
  cp "$entry/MODULE.bazel" "$sources"
  printf '{"type": "local_path", "path": "%s"}\n' "$sources" >"$entry/source.json"
  printf '{"versions": ["%s"]}\n' "${module#*@}" >"$entry/../metadata.json"
done
echo '{}' >"$registry/bazel_registry.json"

mkdir "$registry/sources/rules_cc/cc"
touch "$registry/sources/rules_cc/cc/BUILD"
for rule in cc_binary cc_library cc_test cc_toolchain cc_toolchain_suite; do
  printf 'def %s(**kwargs):\n    native.%s(**kwargs)\n' "$rule" "$rule"
done >"$registry/sources/rules_cc/cc/defs.bzl"

#!/usr/bin/env bash
# Cross-builds the command and the symbolizer with CMake, and tries them under a real AArch64
# kernel in QEMU. Its user mode has no ptrace, and its cores name no files.
set -euo pipefail
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
root=$(dirname "$(dirname "$here")")
# shellcheck source=bazel/tools.sh
source "$root/bazel/tools.sh"
require_packages "${TOOLCHAIN_PACKAGES[@]}"

runtime=$root/.tools/arm64-runtime sysroot=$root/.tools/arm64-build kernel=$root/.tools/arm64-kernel
libraries=(libabsl20220623 libdwarf1 libelf1 liblzma5 libzstd1 zlib1g)
unpack_debs "$runtime" bookworm arm64 busybox-static libc6 libgcc-s1 libstdc++6 "${libraries[@]}"
unpack_debs "$sysroot" bookworm arm64 libabsl-dev libdwarf-dev liblzma-dev libzstd-dev llvm-19-dev zlib1g-dev "${libraries[@]}"
unpack_debs "$kernel" bookworm arm64 @linux-image-cloud-arm64

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
# Libraries that are only headers come from this machine.
cmake -S "$root" -B build -DUNSPOOL_BUILD_COMMAND=ON -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
  -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_FIND_ROOT_PATH="$sysroot" \
  -DCMAKE_FIND_ROOT_PATH_MODE_{LIBRARY,PACKAGE}=ONLY -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON \
  -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath-link,$sysroot/usr/lib/aarch64-linux-gnu" >/dev/null
cmake --build build --parallel "$(nproc)" --target unspool_command unspool_symbolize >/dev/null

cp -a "$runtime" system
mkdir -p system/{dev,proc,tmp,usr/local}
cp -a build/{bin,lib} system/usr/local/
cp "$here/expect.sh" system/
install -m 755 "$here/aarch64/init.sh" system/init
aarch64-linux-gnu-g++ -std=c++20 -g -I"$root/include" "$here/aarch64/program.cc" -Lbuild/lib -lunspool_symbolize \
  -Wl,--allow-shlib-undefined,-rpath,/usr/local/lib -o system/program
aarch64-linux-gnu-g++ -g "$root/tests/crash/exceptions/program.cc" -o system/throwing
(cd system && find . | cpio --quiet --create --format=newc) >initrd
timeout 1500 qemu-system-aarch64 -machine virt -cpu max,pauth-impdef=on -m 1G -nographic -nic none -no-reboot \
  -kernel "$kernel"/boot/vmlinuz-* -initrd initrd -append 'console=ttyAMA0 quiet panic=-1' </dev/null | tr -d '\r' >console
grep -qx 'all passed' console || die "on AArch64:"$'\n'"$(head -n 100 console)"
say "the command and the symbolizer work on AArch64"

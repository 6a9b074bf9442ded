#!/usr/bin/env bash
# Makes a manylinux_2_28 wheel in build/wheel, and has auditwheel check it. Run it from the project's root.
# The compiler, LLVM and the libraries come from conda-forge, whose builds need no more than that version of glibc.
set -euo pipefail

machine=$(uname -m)
policy=manylinux_2_28_$machine
platform=linux-${machine/x86_64/64}
tools=${SERRATE_WHEEL_TOOLS:-$PWD/build/manylinux}
packages=("gcc_$platform=14" "gxx_$platform=14" "sysroot_$platform=2.28" llvmdev=22.1.2 json-c libzip patchelf pip
    pkg-config python=3.11 xxhash zlib zstd-static)

if [[ ${packages[*]} != "$(cat "$tools/installed" 2>/dev/null)" ]]; then
    if ! command -v micromamba >/dev/null; then
        echo "A manylinux wheel needs micromamba, which installs its tools from conda-forge." >&2
        exit 1
    fi
    rm -rf "$tools"
    micromamba create --yes --quiet --prefix "$tools" --override-channels --channel conda-forge "${packages[@]}"
    "$tools/bin/python" -m pip install --quiet auditwheel
    echo "${packages[*]}" >"$tools/installed"
fi

compiler=$tools/bin/$machine-conda-linux-gnu
export PATH=$tools/bin:$PATH CC=$compiler-gcc CXX=$compiler-g++ PKG_CONFIG_LIBDIR=$tools/lib/pkgconfig
export CFLAGS="-isystem $tools/include" LDFLAGS="-L$tools/lib -Wl,-rpath-link,$tools/lib"
export CMAKE_ARGS="-DLLVM_CONFIG=$tools/bin/llvm-config -DCMAKE_PREFIX_PATH=$tools -DSERRATE_CONDA_PREFIX=$tools"

rm -rf build/wheel
python -m pip wheel --quiet --no-deps --config-settings build-dir=build/manylinux-objects --wheel-dir build/wheel/raw .
# The wheel has its libraries already, so this only checks it against the policy, and gives it the tag.
auditwheel repair --plat "$policy" --only-plat --wheel-dir build/wheel build/wheel/raw/*.whl
rm -r build/wheel/raw
ls build/wheel/*"$policy".whl

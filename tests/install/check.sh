#!/usr/bin/env bash
# Installs a build, moves the prefix, and uses it as a newcomer would: check.sh BUILD_DIR LIBDIR
set -euo pipefail
build=$1 libdir=$2
here=$(dirname "$(realpath "$0")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cmake --install "$build" --prefix "$scratch/staged"
mv staged prefix

# The command loads the installed library, not the build's.
[[ $(ldd prefix/bin/serrate) == *"=> $(pwd -P)/prefix/"* ]]
[[ $(prefix/bin/serrate run -e 'x.sum(1)' 'x=[[1, 2], [4]]' --json) == *'"data": [3, 4]'* ]]

# Its workers would be left running in unmapped code.
[[ $(readelf --dynamic "prefix/$libdir/libserrate.so") == *NODELETE* ]]

cmake -S "$here" -B consumer -DCMAKE_PREFIX_PATH="$scratch/prefix"
cmake --build consumer
consumer/embed
consumer/runtime_only

read -ra flags <<<"$(PKG_CONFIG_PATH=prefix/$libdir/pkgconfig pkg-config --cflags --libs serrate)"
"$CC" -std=c99 -Wall -Wextra -Wpedantic -Werror "$here/../../examples/embed.c" "${flags[@]}" -lm -o embed
LD_LIBRARY_PATH=prefix/$libdir ./embed

for header in prefix/include/serrate/*.h; do
    "$CXX" -Wall -Wextra -Werror -fsyntax-only -Iprefix/include -x c++ "$header"
done

#!/usr/bin/env bash
# Makes build/serrate-cuda.tar.xz, which tests and times Serrate on an NVIDIA machine with no LLVM and no network.
# Usage: make.sh PYTHON, from the project's root, where PYTHON has pip.
set -euo pipefail

python=$1
bundle=build/serrate-cuda
limit_bytes=60000000
python_versions=(3.11 3.12 3.13 3.14)

install_into() {
    "$python" -m pip install --quiet --no-deps --no-compile --target "$@"
}

rm -rf $bundle $bundle.tar.xz
mkdir -p $bundle/{bench/groups,conformance,nvidia}
install_into $bundle/python --config-settings build-dir=build/bundle --config-settings cmake.define.SERRATE_BUILD_TESTS=ON \
    --config-settings 'build.targets=serrate_python;serrate_command;command_batch' .
rm -r $bundle/python/bin
ln -s python/serrate/bin/serrate $bundle/serrate
cp tools/bundle/run LICENSE $bundle
cp tests/bench/*.py $bundle/bench
cp tests/bench/groups/*.py $bundle/bench/groups
cp tests/conformance/{check.py,*.jsonl} $bundle/conformance

# Of NVIDIA's files only libdevice, which its licence lets a program carry.
nvidia=$(mktemp -d)
trap 'rm -rf "$nvidia"' EXIT
install_into "$nvidia" nvidia-cuda-nvcc-cu12
find "$nvidia" \( -name libdevice.10.bc -o -name License.txt \) -exec cp {} $bundle/nvidia \;

# The benchmark needs NumPy, whatever Python is there. The copies' common files are stored once.
for version in "${python_versions[@]}"; do
    install_into "$bundle/numpy/$version" --python-version "$version" --only-binary :all: \
        --platform "manylinux_2_28_$(uname -m)" 'numpy==2.3.*'
done
find $bundle/numpy -type d \( -name tests -o -name bin \) -prune -exec rm -r {} +
hardlink --quiet --ignore-time $bundle/numpy

tar --create --directory build --owner 0 --group 0 --use-compress-program 'xz --threads 0' \
    --file $bundle.tar.xz serrate-cuda
size_bytes=$(stat --format %s $bundle.tar.xz)
echo "$bundle.tar.xz: $((size_bytes / 1000000)) MB. On the NVIDIA machine: tar xf serrate-cuda.tar.xz && serrate-cuda/run"
if ((size_bytes >= limit_bytes)); then
    echo "That is not under $((limit_bytes / 1000000)) MB." >&2
    exit 1
fi

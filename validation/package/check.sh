#!/usr/bin/env bash
# Builds and runs the project in consumer/ outside the checkout, against ckw as a user would get it.
#   check.sh installed BUILD   from `cmake --install`, from CPack's packages, and by add_subdirectory
#   check.sh fetched BUILD     from a git URL, as shared libraries, with $CLANG; and then installed from there
set -euxo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
root=$(cd "$here/../.." && pwd)
build=$(cd "$2" && pwd)
work=$(mktemp -d -t 'ckw package XXXXXX')
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -r "$here/consumer" .

# configure FOLDER [CMAKE ARGS]
configure() {
  cmake -S consumer -B "$1" --log-level=WARNING "${@:2}"
}

build_and_run() {
  cmake --build "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
  "$1/from_cpp" consumer/linear.json
  "$1/from_c"
}

# Whatever compiled a command, it writes the same bytes as the one under test.
generates_alike() {
  local target
  for target in opencl-cpu cuda-sm90a; do
    "$1" generate consumer/linear.json --target $target -o theirs
    "$build/bin/ckw" generate consumer/linear.json --target $target -o ours
    diff -r ours theirs
  done
}

installed() {
  cmake --install "$build" --prefix first >/dev/null
  mv first moved
  configure out -G 'Unix Makefiles' -DCMAKE_PREFIX_PATH="$work/moved"
  build_and_run out

  # The graph is generated again when a constant's file changes, and only then.
  echo '{"version": 1, "constants": {"b": {"dtype": "f32", "value": [10, -20]}}, "outputs": ["b"]}' >bias.json
  "$build/bin/ckw" run bias.json -o consumer
  sed -i 's/"value": \[10, -20\]/"file": "b.npy"/' consumer/linear.json
  build_and_run out
  cmake --build out | (! grep Generating)
  touch consumer/b.npy
  cmake --build out | grep 'Generating the kernels linear'

  # The runtime's libraries are not needed for ckw::ckw, and asking for the runtime says what it lacks.
  (! configure lean -DCMAKE_PREFIX_PATH="$work/moved" -DCMAKE_DISABLE_FIND_PACKAGE_SQLite3=ON 2>&1) |
    tr -s ' \n' ' ' | grep 'The component runtime is missing. It needs the package SQLite3'

  cpack --config "$build/CPackConfig.cmake" -B packages
  dpkg-deb --field packages/*.deb Depends | grep libfmt-dev | grep libstdc++
  dpkg-deb --extract packages/*.deb deb
  generates_alike deb/usr/bin/ckw
  tar -xf packages/*.tar.gz
  configure unpacked -DCMAKE_PREFIX_PATH="$(echo "$work"/ckw-*)"

  # `fetched` builds this way too, since FetchContent calls add_subdirectory.
  configure inside -G Ninja -DCKW_FOLDER="$root"
  ninja -C inside -t targets all >targets
  grep -q libckw_runtime targets
  if grep -E 'validation|examples' targets; then exit 1; fi
}

fetched() {
  mkdir origin
  cp -r "$root"/{CMakeLists.txt,README.md,CHANGELOG.md,ckw,cli,cmake,docs} origin
  git -C origin init -q -b main
  git -C origin add .
  git -C origin -c user.name=test -c user.email=test@localhost commit -q -m 'The sources under test'

  export CXX=$CLANG CXXFLAGS=
  configure out -G Ninja -DCKW_URL="file://$work/origin" -DBUILD_SHARED_LIBS=ON -DCKW_INSTALL=ON -DCKW_ONNX=OFF
  build_and_run out

  cmake --install out --prefix shared >/dev/null
  rm -rf out
  ldd shared/bin/ckw | grep "$work/shared/.*/libckw.so"
  generates_alike shared/bin/ckw
  configure again -G Ninja -DCMAKE_PREFIX_PATH="$work/shared"
  build_and_run again
}

"$1"

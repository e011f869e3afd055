#!/usr/bin/env bash
# `./dev gpu-check`: packs the programs that need a GPU, and runs them from the pack. See docs/gpu-check.md.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
pack=$root/build-gpu-check/programs.tar.gz
emulator_library=$root/build/validation/emulator/libckw_emulator.so
all_parts=(probes suite hopper graphs opencl memcheck racecheck timings)
part_seconds=450
step_seconds=150
timings_seconds=1800

usage() {
  cat <<'END'
usage: ./dev gpu-check pack                 build the programs into build-gpu-check/
       ./dev gpu-check read [OPTIONS]       without a GPU, print the timed kernels' counts beside Triton's
       ./dev gpu-check [OPTIONS] [PART...]  run those parts, or all, without building anything

parts: probes     single instructions, whose results become the emulator's fixtures
       suite      the suite with the GPU's own target
       hopper     the suite with cuda-sm90a
       graphs     the tests of graphs, with both CUDA targets
       opencl     the suite on NVIDIA's OpenCL
       memcheck   a share of the suite under compute-sanitizer
       racecheck  the same, for races in shared memory
       timings    ckw beside cuBLAS, cuBLASLt, cuDNN, PyTorch, Triton and a copy

options: --out FOLDER     where results go; the default is $OUT, else build-gpu-results/
         --tests PATTERN  only these tests of the suite, as in 'Dot.*'
         --cases TEXT     only time or read the cases whose name contains this, as in softmax-bf16
         --shard I/N      only every Nth test, from the Ith
         --emulator       try this script without a GPU, on the machine that made the pack
END
}

die() {
  echo "gpu-check: $*" >&2
  exit 1
}

# Every library goes along but the C and C++ runtime. The driver and NVRTC are loaded at run time.
make_pack() {
  cp "$root"/build/bin/{ckw_probes,ckw_suite,ckw_graph_tests,ckw_gpu_bench} "$scratch"
  strip "$scratch"/ckw_*
  mkdir -p "$scratch/lib" "$(dirname "$pack")"
  ldd "$scratch"/ckw_* | awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so/ { print $3 }' |
    sort -u | xargs cp -t "$scratch/lib"
  tar -czf "$pack" -C "$scratch" .
  du -h "$pack"
}

read_kernels() {
  local target folder=$out/read
  mkdir -p "$folder"
  for target in cuda-sm90a cuda-sm80; do
    "$root/build/bin/ckw_gpu_bench" --emulator "$emulator_library" --device cuda:2 --target $target \
      --cases "$cases" --read "$folder" >"$folder/$target.jsonl" || die "a case failed; see $folder/$target.jsonl"
    "$root/build/triton/bin/python" -uB "$root/validation/bench/peers/read_gpu.py" "$folder/$target.jsonl"
  done | tee "$out/read.log"
}

# limited SECONDS COMMAND... stops it then, or when the part's time is up: a wrong kernel may hang.
limited() {
  local left=$((deadline - EPOCHSECONDS))
  if ((left <= 0)); then
    echo "not started, as this part's time is up" >&2
    return 124
  fi
  timeout --verbose --kill-after=5 $((left < $1 ? left : $1)) "${@:2}"
}

# Only ckw's programs get the packed libraries: PyTorch brings its own.
packed() {
  LD_LIBRARY_PATH=$scratch/lib:${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}${CUDA_HOME:-/usr/local/cuda}/lib64 \
    limited "$step_seconds" "$@"
}

# run_test [WRAPPER...] NAME leaves the output in tests/ and prints a verdict.
run_test() {
  local name=${*: -1} status=0 verdict=FAILED
  local log=$scratch/tests/${name//\//.}
  packed "${@:1:$#-1}" "$scratch/$program" --gtest_filter="$name" >"$log" 2>&1 || status=$?
  case $status in
    0) if grep -q '^\[  SKIPPED \]' "$log"; then verdict=skipped; else verdict=passed; fi ;;
    124 | 137) verdict=OUT-OF-TIME ;;
  esac
  echo "$verdict $name"
}

# list_tests RIGS LEFT_OUT, both patterns of GoogleTest's.
list_tests() {
  packed "$scratch/$program" --gtest_list_tests --gtest_filter="$tests/$1-$2" |
    awk -v shard="${shard%/*}" -v shards="${shard#*/}" \
      '/^[^ ]/ { suite = $1; next } count++ % shards == shard - 1 { print suite $1 }'
}

# run_suite RIGS LEFT_OUT [WRAPPER...]. Each test has its own process, since a fault spoils a CUDA context.
run_suite() {
  local verdicts=$scratch/verdicts verdict name
  rm -rf "$scratch/tests" "$out/$part-sources.tar.gz"
  mkdir "$scratch/tests"
  export -f limited packed run_test
  export scratch program deadline step_seconds
  list_tests "$1" "$2" | xargs -r -n 1 -P "$jobs" bash -c 'run_test "$@"' - "${@:3}" | sort >"$verdicts"
  [[ -s $verdicts ]] || die "no test matches $tests/$1"
  while read -r verdict name; do
    echo "$verdict $name"
    [[ $verdict == passed ]] || sed 's/^/    /' "$scratch/tests/${name//\//.}"
  done <"$verdicts"
  sed -n 's/^Kernel source: //p' "$scratch"/tests/* >"$scratch/sources"
  [[ ! -s $scratch/sources ]] ||
    tar -czPf "$out/$part-sources.tar.gz" --transform 's|.*/failed/||' -T "$scratch/sources"
  cut -d ' ' -f 1 "$verdicts" | uniq -c
  ! grep -E '^(FAILED|OUT-OF-TIME) ' "$verdicts"
}

part_probes() {
  local status=0 folder=$scratch/fixtures
  packed "$scratch/ckw_probes" "$folder" ${emulator:+"$emulator" "$emulator" 2} || status=$?
  # The emulator's results must never become its own fixtures.
  [[ $emulator ]] || tar -czf "$out/fixtures.tar.gz" -C "$scratch" fixtures
  return "$status"
}

part_suite() {
  run_suite "$own_rig" ''
}

part_hopper() {
  if [[ $gpu != *" sm=90 "* ]]; then
    echo "skipped: cuda-sm90a needs compute capability 9.0"
    return
  fi
  run_suite "$hopper_rig" ''
}

part_graphs() {
  program=ckw_graph_tests
  [[ ! $emulator ]] || tests=Fused.CastsStillRound
  run_suite "$own_rig*" ''
}

part_opencl() {
  if [[ $emulator ]]; then
    run_suite pocl_gpu ''
    return
  fi
  # Containers often have NVIDIA's library without the file that names it.
  export OCL_ICD_VENDORS=$scratch/vendors
  mkdir -p "$OCL_ICD_VENDORS"
  echo libnvidia-opencl.so.1 >"$OCL_ICD_VENDORS/nvidia.icd"
  packed "$scratch/ckw_gpu_bench" --list | grep '^opencl:0 ' || die "libnvidia-opencl.so.1 is missing, or finds no GPU"
  run_suite gpu_opencl0 ''
}

# It leaves out the tests of arithmetic and of the host's side, some of which go wrong on purpose.
sanitize() {
  if [[ $emulator ]]; then
    echo "skipped: compute-sanitizer cannot watch the emulator"
    return
  fi
  command -v compute-sanitizer >/dev/null || die "compute-sanitizer, from the CUDA Toolkit, is not on the PATH"
  run_suite "$own_rig*" 'Arguments.*:Casts.*:Devices.*:Floats.*:Harness.*:HostTensors.*:Integers.*:Maths.*:Programs.*:Text.*' \
    compute-sanitizer --tool "$1" --error-exitcode 1
}

part_memcheck() {
  sanitize memcheck
}

part_racecheck() {
  sanitize racecheck
}

part_timings() {
  local status=0 results=$out/timings.jsonl
  deadline=$((EPOCHSECONDS + timings_seconds)) step_seconds=$part_seconds
  local bench=("$scratch/ckw_gpu_bench" --device "$device" --cases "$cases" ${emulator:+--emulator "$emulator"})
  packed "${bench[@]}" >"$results" || status=$?
  if [[ $gpu == *" sm=90 "* ]]; then
    packed "${bench[@]}" --target cuda-sm90a >>"$results" || status=$?
  fi
  if python3 -c 'import torch' 2>/dev/null; then
    limited "$timings_seconds" python3 -uB "$root/validation/bench/peers/torch_gpu.py" "$results" ${emulator:+--cpu} ||
      status=$?
  else
    cat "$results"
    echo "missing: every peer, as python3 has no PyTorch"
  fi
  return "$status"
}

# It runs in a subshell of its own, so that an error ends this part alone.
run_part() {
  set -e
  deadline=$((EPOCHSECONDS + part_seconds))
  gpu=$(packed "$scratch/ckw_gpu_bench" --list ${emulator:+--emulator "$emulator"} | sed -n "/^$device /p")
  [[ $gpu ]] || die "no NVIDIA GPU: libcuda.so.1 is missing, or finds no device"
  echo "$part on $gpu"
  "part_$part"
}

out=${OUT:-$root/build-gpu-results}
parts=() program=ckw_suite tests='' cases='' shard=1/1 emulator=''
while (($#)); do
  case $1 in
    help | -h | --help) usage && exit ;;
    --out) out=${2:?--out needs a folder} && shift ;;
    --tests) tests=${2:?--tests needs a pattern} && shift ;;
    --cases) cases=${2:?--cases needs a text} && shift ;;
    --shard) shard=${2:?--shard needs I/N} && shift ;;
    --emulator) emulator=$emulator_library ;;
    *)
      [[ " pack read ${all_parts[*]} " == *" $1 "* ]] || die "no part or option is called $1; see ./dev gpu-check help"
      parts+=("$1")
      ;;
  esac
  shift
done
[[ $shard =~ ^[1-9][0-9]*/[1-9][0-9]*$ && ${shard%/*} -le ${shard#*/} ]] || die "--shard takes I/N, with I from 1 to N"
[[ $tests != *[:-]* ]] || die "--tests takes one pattern, with no : or -"
((${#parts[@]})) || parts=("${all_parts[@]}")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
if [[ " ${parts[*]} " =~ \ (pack|read)\  ]]; then
  ((${#parts[@]} == 1)) || die "${BASH_REMATCH[1]} takes no parts"
  if [[ ${parts[0]} == pack ]]; then make_pack; else read_kernels; fi
  exit
fi

if [[ $emulator ]]; then
  device=cuda:2 own_rig=emu_sm80 hopper_rig=emu_sm90a tests=${tests:-Dot.BrainFloats}
else
  device=cuda:0 own_rig=gpu_cuda0 hopper_rig=gpu_cuda0_sm90a tests=${tests:-*}
fi
# Each process holds a context in the GPU's memory.
jobs=$(($(nproc) < 16 ? $(nproc) : 16))

[[ -f $pack ]] || die "there is no $pack; make it with ./dev gpu-check pack"
tar -xzf "$pack" -C "$scratch"
mkdir -p "$out"
failures=0 summary=''
for part in "${parts[@]}"; do
  SECONDS=0
  set +e
  run_part 2>&1 | tee "$out/$part.log"
  status=$?
  set -e
  verdict=passed
  ! grep -q '^skipped: ' "$out/$part.log" || verdict=skipped
  ((status == 0)) || verdict=FAILED failures=$((failures + 1))
  summary+="$part: $verdict in $SECONDS s"$'\n'
done
echo "${summary}Results are in $out"
((failures == 0))

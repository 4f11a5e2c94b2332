# Sourced by the cross tests, which compare another platform's results with this machine's.

# usage: compile_programs HOST_BUILD
# Sets $programs to a temporary folder of programs, each with the bytes that it gives here.
compile_programs() {
  local host archives=tests/data/archives fashion=examples/fashion_mnist
  host=$(realpath "$1")/bin
  programs=$(mktemp -d)
  export programs
  trap 'rm -r "$programs"' EXIT

  compile() {
    local program=$programs/$1.q8p
    shift
    "$host/q8c" compile "$@" -o "$program" >/dev/null
    "$host/run_seeded" "$program" scalar 1 "$program.expected"
    [[ -s $program.expected ]]
  }
  compile fashion $fashion/model.pt2 --calib $fashion/calibration.npz --effort fast
  compile mobile_net $archives/mobile_net.pt2 --calib $archives/mobile_net.npz --int8-outputs
  compile mobile_net_dynamic $archives/mobile_net.pt2
  compile encoder $archives/encoder.pt2 --calib $archives/encoder.npz
  compile pt2e_static $archives/pt2e_static.pt2
  compile pt2e_affine $archives/pt2e_affine.pt2
}

# usage: check_same_bytes ISA COMMAND_OF_RUN_SEEDED...
check_same_bytes() {
  local isa=$1 program threads
  shift
  for program in "$programs"/*.q8p; do
    for threads in 1 3; do
      "$@" "$program" "$isa" $threads "$program.$isa"
      cmp "$program.$isa" "$program.expected"
      rm "$program.$isa"
    done
  done
}
export -f check_same_bytes

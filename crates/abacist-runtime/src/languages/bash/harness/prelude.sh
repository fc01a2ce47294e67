# shellcheck shell=bash
# shellcheck disable=SC2317 # Traps and the program call these functions.
# Runs the program that $0 names. Its `answer`, and the last command that failed, go to the harness
# on descriptor 3, as fields that each end with a null byte.

# Programs use descriptor 3 themselves.
exec 255>&3 3>&-

__abacist_failed() {
  local frame=${3-1} frames=
  [[ $BASHPID == "$$" && ${BASH_SOURCE[frame]-} == "$0" ]] || return 0
  for (( ; frame < ${#FUNCNAME[@]}; frame++)); do
    frames+="${BASH_LINENO[frame - 1]} ${FUNCNAME[frame]}"$'\n'
  done
  printf '%s\0' failed "$1" "$2" "$frames" >&255
}

__abacist_step() {
  local __abacist_status=$? __abacist_name __abacist_all
  for __abacist_name in "${@:2}"; do
    __abacist_all="${__abacist_name}[*]"
    printf '%s\0' step "$1" "$__abacist_name" "${!__abacist_all-}" >&255
  done
  return "$__abacist_status"
}

__abacist_report() {
  local key
  [[ $BASHPID == "$$" ]] && declare -p answer &>/dev/null || return 0
  # shellcheck disable=SC2154 # The program sets it.
  case ${answer@a} in
    *A*)
      printf '%s\0' map "${#answer[@]}"
      for key in "${!answer[@]}"; do printf '%s\0' "$key" "${answer[$key]}"; done
      ;;
    *a*) printf '%s\0' list "${#answer[@]}" "${answer[@]}" ;;
    *) [[ ! -v answer ]] || printf '%s\0' scalar 1 "$answer" ;;
  esac >&255
}

# The program may replace the trap on EXIT, so this and the last lines report too.
exit() {
  { local status=${1-$?}; set +xeu; } 2>/dev/null
  __abacist_failed "$status" "exit $status" 2
  __abacist_report
  builtin exit "$status"
}

set -E
trap '{ __abacist_failed "$?" "$BASH_COMMAND"; } 2>/dev/null' ERR
trap '{ set +xeu; } 2>/dev/null; __abacist_report' EXIT
# shellcheck source=/dev/null
source "$0"
{ __abacist_status=$?; set +xeu; } 2>/dev/null
printf '%s\0' __abacist_ended 0 >&255
__abacist_report
builtin exit "$__abacist_status"

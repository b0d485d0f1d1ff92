#!/usr/bin/env bash
# make image and make push run this from the repository's root. crane, a tool of this module, does the work.
#
#   image.sh pack DIR VERSION ARCH=BINARY...   write an OCI layout that holds nothing but the binaries
#   image.sh check REPOSITORY VERSION          try the name and the login before the long build
#   image.sh push REPOSITORY VERSION DIR
set -euo pipefail

fail() { echo "image: $*" >&2; exit 1; }
crane=$(go tool -n crane)
work=$(mktemp -d)
trap 'rm -rf "$work"; kill ${registry:-} 2>/dev/null || true' EXIT

# crane edits images only in a registry, so it runs one of its own on loopback.
pack() {
  local target arch port repository
  exec 3< <(exec "$crane" registry serve --address 127.0.0.1:0 2>&1)
  registry=$!
  read -r -u 3 port
  cat <&3 >/dev/null &
  repository=127.0.0.1:${port##* }/berth
  for target in "${@:3}"; do
    arch=${target%%=*}
    install -m 555 "${target#*=}" "$work/berth"
    TZ=UTC touch -t 197001010000 "$work/berth" # The same binary then gives the same digest.
    tar -cf "$work/layer.tar" --format=ustar --owner=0 --group=0 --numeric-owner -C "$work" berth
    "$crane" append --oci-empty-base --new_layer "$work/layer.tar" --new_tag "$repository:$arch"
    "$crane" mutate "$repository:$arch" --set-platform "linux/$arch" --entrypoint /berth --user 65532:65532 \
      --label "org.opencontainers.image.title=berth,org.opencontainers.image.version=$2"
    images+=(--manifest "$repository:$arch")
  done
  "$crane" index append "${images[@]}" --tag "$repository:all"
  "$crane" pull --format=oci "$repository:all" "$1"
}

# crane takes a name without a host for Docker Hub's, and a slip must not publish the image there.
log_in() {
  local host=${1%%/*} path=${1#*/}
  [[ $1 ]] || fail 'REPOSITORY is not set: run make push REPOSITORY=registry.example.com/team/berth'
  [[ $1 != *://* ]] || fail "REPOSITORY $1 is a URL: leave out the scheme"
  [[ $1 == */* && $host =~ [.:]|^localhost$ ]] || fail "REPOSITORY $1 needs both a registry's host and a path"
  [[ $path != *[:@]* ]] || fail "REPOSITORY $1 has a tag or a digest: leave it out, and name the tag with VERSION"
  [[ $path =~ ^[a-z0-9]+([._/-]+[a-z0-9]+)*$ ]] || fail "REPOSITORY $1 has a bad path: use lower-case letters, digits and . _ - /"
  login='the login from the Docker config, if it has one'
  if [[ ${REGISTRY_USERNAME:-}${REGISTRY_PASSWORD:-} ]]; then
    [[ ${REGISTRY_USERNAME:-} && ${REGISTRY_PASSWORD:-} ]] || fail 'set both REGISTRY_USERNAME and REGISTRY_PASSWORD, or neither'
    login='the login in REGISTRY_USERNAME and REGISTRY_PASSWORD'
    export DOCKER_CONFIG=$work
    printf %s "$REGISTRY_PASSWORD" | "$crane" auth login "$host" --username "$REGISTRY_USERNAME" --password-stdin 2>"$work/log" || fail "$(<"$work/log")"
  fi
}

[[ ${3:-} =~ ^[[:alnum:]_][[:alnum:]_.-]{0,127}$ ]] || fail "VERSION \"${3:-}\" cannot be a tag: use letters, digits and . _ -"
case $1 in
pack) pack "${@:2}" >/dev/null ;;
check)
  log_in "$2"
  # A repository that does not exist yet is no fault.
  "$crane" ls "$2" >"$work/log" 2>&1 || grep -qE 'NAME_UNKNOWN|NOT_FOUND|404' "$work/log" ||
    fail "the registry refused access to $2 with $login: $(<"$work/log")"
  ;;
push)
  log_in "$2"
  # The chart pulls the tag that is its appVersion.
  for tag in $(printf '%s\n' "$3" "$(sed -n 's/^appVersion: *"\{0,1\}\([^"]*\).*/\1/p' config/chart/Chart.yaml)" | uniq); do
    pushed=$("$crane" push "$4" "$2:$tag")
    echo "Pushed $2:$tag@${pushed#*@}"
  done
  printf '\nInstall it with:\n\n  helm upgrade --install berth config/chart --namespace berth-system --create-namespace --set image.repository=%s\n' "$2"
  ;;
esac

#!/bin/sh
# Pushes an image without layers, whose content is a text. As a builder it takes the name and the text from $BUILD.
set -eu
name=${1:-$(printf %s "$BUILD" | sed 's/.*"outputDockerImageReference":"\([^"]*\)".*/\1/')}
config=$(printf '{"os":"linux","architecture":"amd64","author":"%s"}' "$(printf %s "${2:-$BUILD}" | cksum)")
digest=sha256:$(printf %s "$config" | sha256sum | cut -d' ' -f1)
path=${name#*/}
repository=http://${name%%/*}/v2/${path%:*}
send() { curl --fail --silent --show-error --noproxy '*' "$@"; }

upload=$(send -X POST -D - "$repository/blobs/uploads/" | tr -d '\r' | sed -n 's/^[Ll]ocation: //p')
send -X PUT -H 'Content-Type: application/octet-stream' --data-binary "$config" "$upload&digest=$digest"
type=application/vnd.oci.image.manifest.v1+json
send -X PUT -H "Content-Type: $type" "$repository/manifests/${path##*:}" --data-binary "{
  \"schemaVersion\": 2, \"mediaType\": \"$type\", \"layers\": [],
  \"config\": {\"mediaType\": \"application/vnd.oci.image.config.v1+json\", \"digest\": \"$digest\", \"size\": ${#config}}
}"

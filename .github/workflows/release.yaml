name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  gate:
    uses: ./.github/workflows/gate.yaml
  release:
    needs: gate
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    steps:
    - uses: actions/checkout@v4
    - uses: actions/setup-go@v5
      with:
        go-version-file: go.mod
    - uses: azure/setup-helm@v4
    - name: Build, push and publish
      env:
        GH_TOKEN: ${{ github.token }}
        REGISTRY_USERNAME: ${{ github.actor }}
        REGISTRY_PASSWORD: ${{ github.token }}
      run: |
        version=${GITHUB_REF_NAME#v}
        grep -qx "version: $version" config/chart/Chart.yaml || { echo "Chart.yaml does not have the version $version." >&2; exit 1; }
        export IMAGE_REPOSITORY=ghcr.io/${GITHUB_REPOSITORY,,}
        export RELEASE_URL=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME
        make release VERSION="$version"
        bash config/image.sh push "$IMAGE_REPOSITORY" "$version" dist/image
        gh release create "$GITHUB_REF_NAME" --generate-notes dist/release/*

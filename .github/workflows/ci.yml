name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      image: debian:12
      options: --privileged # Some tests make network namespaces of their own.
    steps:
      - name: Install git
        run: apt-get update -qq && apt-get install -y -qq ca-certificates git
      - uses: actions/checkout@v4
      - name: Check
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          .ci/run
      - name: Build the wheel, whose version must be the tag's
        if: github.ref_type == 'tag'
        run: |
          make wheel
          ls dist/octavo-"${GITHUB_REF_NAME#v}"-*.whl
      - uses: actions/upload-artifact@v4
        if: github.ref_type == 'tag'
        with:
          name: wheel
          path: dist/*.whl

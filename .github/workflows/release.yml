# Builds the wheels and archives of a tagged version, and attaches them to a draft of its release.
name: Release

on:
  push:
    tags: ["v*"]

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: echo "$HOME/micromamba-bin" >> "$GITHUB_PATH"
      - run: rustup target add aarch64-unknown-linux-gnu
      - run: make check-release dist-aarch64
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: target/dist

  draft:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md" racetrace-* aarch64/racetrace-*

# `make dist` builds all of this in dist/. A tag publishes it: see .github/workflows/release.yml.
version: 2
project_name: convoke

before:
  hooks:
    - scripts/completions bin/completions

builds:
  - main: ./cmd/convoke
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=true] # `convoke --version` prints the tag that Go stamps
    ldflags: [-s -w]
    # These SDKs are mostly generated code that never runs. Without inlining in them, a download is 1.5 MB smaller.
    gcflags:
      - github.com/openai/...=-l
      - github.com/anthropics/...=-l
      - github.com/aws/...=-l
      - github.com/google/go-github/...=-l
      - gitlab.com/...=-l
      - go.temporal.io/...=-l
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]

# scripts/install-release, which the GitHub Action runs, relies on the names of the archives and the checksums.
archives:
  - name_template: "convoke_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - docs/**/*.md
      - docs/*.md
      - schemas
      - {src: bin/completions/*, dst: completions, strip_parent: true}

checksum:
  name_template: checksums.txt

nfpms:
  - formats: [deb, rpm]
    file_name_template: "{{ .ConventionalFileName }}"
    description: Runs teams of LLM agents that you can leave alone, and reviews code.
    homepage: https://github.com/convoke/convoke
    maintainer: The Convoke authors
    license: MIT
    section: devel
    dependencies: [git]
    recommends: [bubblewrap, ca-certificates] # the sandbox, and HTTPS to providers
    deb: {compression: xz}
    rpm: {compression: xz}
    contents:
      - {src: LICENSE, dst: /usr/share/doc/convoke/copyright}
      - {src: bin/completions/convoke.bash, dst: /usr/share/bash-completion/completions/convoke}
      - {src: bin/completions/convoke.fish, dst: /usr/share/fish/vendor_completions.d/convoke.fish}
      - {src: bin/completions/convoke.zsh, dst: /usr/share/zsh/vendor-completions/_convoke, packager: deb}
      - {src: bin/completions/convoke.zsh, dst: /usr/share/zsh/site-functions/_convoke, packager: rpm}

release:
  github: {owner: convoke, name: convoke}
  prerelease: auto

name: Installers

on:
  push:
    tags: ["v*"]
  pull_request:
    paths: [installer/**, pyproject.toml, .github/workflows/installers.yml]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-22.04, windows-2022, macos-15] # a Linux build runs on its own glibc and later ones
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install the system libraries
        if: runner.os == 'Linux'
        run: sudo "$(command -v python)" installer/start.py --libraries
      - run: python installer/build.py
      - uses: actions/upload-artifact@v4
        with:
          name: ShapeStudio-${{ runner.os }}
          path: dist
          compression-level: 0

  # On a new machine, which has neither the package's source nor the build's environment.
  check:
    needs: build
    if: ${{ !cancelled() }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, windows-2022, macos-15]
    steps:
      - uses: actions/checkout@v4
        with:
          sparse-checkout: |
            installer/check.py
            installer/start.py
          sparse-checkout-cone-mode: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v4
        with:
          name: ShapeStudio-${{ runner.os }}

      - name: Install and check on Linux
        if: runner.os == 'Linux'
        run: |
          sudo "$(command -v python)" installer/start.py --libraries
          tar -xzf ShapeStudio-*.tar.gz
          ShapeStudio/install.sh
          xvfb-run -a -s "-screen 0 1366x768x24" python installer/check.py ~/.local/bin/shapestudio --keep checked

      - name: Provide OpenGL, which the Windows runner lacks
        if: runner.os == 'Windows'
        uses: pyvista/setup-headless-display-action@v4
      - name: Install and check on Windows
        if: runner.os == 'Windows'
        shell: pwsh
        run: |
          Start-Process (Get-Item ShapeStudio-*.exe).FullName -Wait -ArgumentList /VERYSILENT, /CURRENTUSER, /DIR=C:\ShapeStudio
          python installer/check.py C:\ShapeStudio\shapestudio.exe --keep checked
          if ($LASTEXITCODE) { exit $LASTEXITCODE }
          exit (Start-Process C:\ShapeStudio\shapestudiow.exe -Wait -PassThru -ArgumentList --self-test, checked\windowed).ExitCode

      - name: Install and check on macOS
        if: runner.os == 'macOS'
        run: |
          hdiutil attach ShapeStudio-*.dmg -mountpoint image
          ditto image/ShapeStudio.app /Applications/ShapeStudio.app
          python installer/check.py /Applications/ShapeStudio.app/Contents/MacOS/shapestudio --keep checked

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: screenshots-${{ runner.os }}
          path: checked/window/*.png

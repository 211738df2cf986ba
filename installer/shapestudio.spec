# The PyInstaller recipe for all three systems. installer/build.py runs it where the wheel is installed.
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

sys.path.insert(0, SPECPATH)
import contents
from icons import write_icon
from notices import write_notices

from shapestudio.study.storage.project import PROJECT_SUFFIX

work = Path(workpath)
# Commands and panels are imported by name, and so is most of pyvista and VTK.
by_name = [
    *collect_submodules("shapestudio"),
    "shapestudio_manual",
    "shapestudio_resources",
    # filelock and tensorly load their parts from strings too.
    *collect_submodules("filelock"),
    "tensorly.backend.numpy_backend",
    *collect_submodules("tensorly.tenalg", contents.wanted_module),
    *collect_submodules("pyvista", contents.wanted_module, on_error="ignore"),
    *contents.vtk_modules(),
    *collect_submodules("vtkmodules.util"),
    *collect_submodules("vtkmodules.numpy_interface"),
]
analysis = Analysis(
    [str(Path(SPECPATH, "entry.py"))],
    hiddenimports=by_name,
    datas=[
        *collect_data_files("shapestudio"),
        *collect_data_files("shapestudio_manual"),
        *collect_data_files("shapestudio_resources"),
        *collect_data_files("highdicom"),
        *copy_metadata("shapestudio", recursive=True),
    ],
    excludes=list(contents.UNWANTED_MODULES),
    hooksconfig={"matplotlib": {"backends": ["Agg", "SVG", "PDF"]}},
)
if sys.platform == "linux":
    analysis.exclude_system_libraries(contents.CARRIED_LIBRARIES)
analysis.binaries = [entry for entry in analysis.binaries if contents.wanted_file(entry[0])]
analysis.datas = [entry for entry in analysis.datas if contents.wanted_file(entry[0])]

notices = work / "THIRD-PARTY-NOTICES.txt"
sources = [source for _, source, kind in (*analysis.pure, *analysis.binaries, *analysis.datas) if kind != "SYMLINK"]
write_notices(notices, [Path(source) for source in sources if source and Path(source).is_file()])
documents = [notices, Path(SPECPATH).parent / "LICENSE"]

suffix = {"win32": ".ico", "darwin": ".icns"}.get(sys.platform)
icon = str(write_icon(work / f"shapestudio{suffix}")) if suffix else None
# A Windows program has either a console or none, so there it takes two.
consoles = {"shapestudio": sys.platform != "darwin"} | ({"shapestudiow": False} if sys.platform == "win32" else {})
archive = PYZ(analysis.pure)
programs = [
    EXE(archive, analysis.scripts, exclude_binaries=True, name=name, console=console, icon=icon, upx=False)
    for name, console in consoles.items()
]
folder = COLLECT(*programs, analysis.binaries, analysis.datas, name="ShapeStudio", upx=False)
for document in documents:
    shutil.copy(document, folder.name)

if sys.platform == "darwin":
    project_type = "org.shapestudio.project"
    BUNDLE(
        folder,
        [(document.name, str(document), "DATA") for document in documents],
        name="ShapeStudio.app",
        icon=icon,
        bundle_identifier="org.shapestudio.ShapeStudio",
        version=version("shapestudio"),
        info_plist={
            "NSHighResolutionCapable": True,
            "CFBundleDocumentTypes": [
                {
                    "CFBundleTypeName": "ShapeStudio project",
                    "CFBundleTypeRole": "Editor",
                    "CFBundleTypeIconFile": Path(icon).name,
                    "LSHandlerRank": "Owner",
                    "LSItemContentTypes": [project_type],
                }
            ],
            "UTExportedTypeDeclarations": [
                {
                    "UTTypeIdentifier": project_type,
                    "UTTypeDescription": "ShapeStudio project",
                    "UTTypeConformsTo": ["public.data"],
                    "UTTypeTagSpecification": {"public.filename-extension": [PROJECT_SUFFIX[1:]]},
                }
            ],
        },
    )

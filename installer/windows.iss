; The Windows installer, for Inno Setup 6. installer/build.py defines Version and Frozen.

[Setup]
AppId=ShapeStudio
AppName=ShapeStudio
AppVersion={#Version}
DefaultDirName={autopf}\ShapeStudio
DisableProgramGroupPage=yes
PrivilegesRequired=lowest
PrivilegesRequiredOverridesAllowed=dialog
ArchitecturesAllowed=x64compatible
ArchitecturesInstallIn64BitMode=x64compatible
ChangesAssociations=yes
UninstallDisplayIcon={app}\shapestudiow.exe
SolidCompression=yes
WizardStyle=modern

[InstallDelete]
; An earlier version's libraries must not mix with these.
Type: filesandordirs; Name: "{app}\_internal"

[Files]
Source: "{#Frozen}\*"; DestDir: "{app}"; Flags: recursesubdirs ignoreversion

[Icons]
Name: "{autoprograms}\ShapeStudio"; Filename: "{app}\shapestudiow.exe"

[Registry]
Root: HKA; Subkey: "Software\Classes\.ssp"; ValueType: string; ValueData: "ShapeStudio.Project"; Flags: uninsdeletevalue
Root: HKA; Subkey: "Software\Classes\ShapeStudio.Project"; ValueType: string; ValueData: "ShapeStudio project"; Flags: uninsdeletekey
Root: HKA; Subkey: "Software\Classes\ShapeStudio.Project\DefaultIcon"; ValueType: string; ValueData: "{app}\shapestudiow.exe,0"
Root: HKA; Subkey: "Software\Classes\ShapeStudio.Project\shell\open\command"; ValueType: string; ValueData: """{app}\shapestudiow.exe"" ""%1"""

[Run]
Filename: "{app}\shapestudiow.exe"; Description: "Open ShapeStudio"; Flags: nowait postinstall skipifsilent

# Compiles the harness with the C# compiler that comes with pwsh. A warning is an error.
$ErrorActionPreference = 'Stop'
Add-Type -Path (Get-ChildItem "$PSScriptRoot/*.cs") -OutputAssembly "$PSScriptRoot/harness.dll" -CompilerOptions '-optimize'

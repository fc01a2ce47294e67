New-Item -ItemType Directory -Force archive | Out-Null
$logs = @(Get-ChildItem -Recurse -File -Filter *.log |
    Where-Object { $_.Length -gt 1MB -and $_.LastWriteTime -gt (Get-Date).AddDays(-7) })
foreach ($log in $logs) {
    Compress-Archive -LiteralPath $log.FullName -DestinationPath "archive/$($log.Name).zip"
    Remove-Item -LiteralPath $log.FullName
}
$answer = $logs.Count

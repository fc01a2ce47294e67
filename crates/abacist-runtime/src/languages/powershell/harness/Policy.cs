// The lists behind the static check.

using System;
using System.Text.RegularExpressions;

namespace Abacist;

internal static class Policy
{
    public const string Outside = @"^(?!/(?:tmp|scratch|dev)/)/|(?:^|[/\\])\.\.(?:[/\\]|$)";

    public static readonly string[] Writers = Words("""
        Add-Content Clear-Content Copy-Item Export-Csv Move-Item New-Item Out-File Remove-Item
        Rename-Item Set-Content Tee-Object
        """);

    /// <summary>Computation and files, and nothing that reaches outside.</summary>
    public static readonly string[] AllowedCommands = [.. Writers, .. Words("""
        Add-Member Clear-Variable Compare-Object Convert-Path ConvertFrom-Csv ConvertFrom-Json
        ConvertFrom-StringData ConvertTo-Csv ConvertTo-Html ConvertTo-Json ConvertTo-Xml
        ForEach-Object Format-Hex Format-List Format-Table Format-Wide Get-ChildItem Get-Content
        Get-Culture Get-Date Get-FileHash Get-Item Get-Location Get-Member Get-Random Get-TimeZone
        Get-Unique Get-Variable Group-Object Import-Csv Join-Path Join-String Measure-Command
        Measure-Object New-Guid New-Object New-TemporaryFile New-TimeSpan New-Variable Out-Host
        Out-Null Out-String Pop-Location Push-Location Read-Host Remove-Variable Resolve-Path
        Select-Object Select-String Select-Xml Set-Location Set-StrictMode Set-Variable Sort-Object
        Split-Path Start-Sleep Test-Json Test-Path Where-Object Write-Debug Write-Error Write-Host
        Write-Information Write-Output Write-Progress Write-Verbose Write-Warning
        """)];

    /// <summary>Methods that run text as code.</summary>
    public static readonly string[] Evaluators = Words("AddScript ExpandString InvokeScript NewScriptBlock");

    private static string[] Words(string text) => text.Split([' ', '\n'], StringSplitOptions.RemoveEmptyEntries);

    /// <summary>The rule that a command outside the list breaks.</summary>
    public static string CommandRule(string name) => name.ToLowerInvariant() switch
    {
        "invoke-expression" or "invoke-command" or "add-type" => "eval",
        "start-process" or "start-job" or "invoke-item" or "pwsh" => "subprocess",
        "invoke-webrequest" or "invoke-restmethod" or "test-connection" or "curl" or "wget" => "network",
        _ => "command",
    };

    public static string TypeRule(string name) =>
        Regex.IsMatch(name, @"(?i)^(System\.)?Net\.(Http\.Http(Client)?|Http$|Sockets|Dns|Mail|(Http)?Web(Client|Request))") ? "network"
        : Regex.IsMatch(name, @"(?i)^(System\.)?Diagnostics\.Process") ? "subprocess"
        : null;
}
